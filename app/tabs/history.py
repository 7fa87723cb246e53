"""The History tab: the decision log, the runs and the choice of the active model."""

import gradio as gr

from ..context import RequestContext
from ..rendering import render_template
from .events import EventBinder, create_fragment

_PAGE_SIZE = 200


def build_tab(binder: EventBinder, tab: gr.Tab, page: gr.Blocks) -> None:
    with gr.Column(elem_classes="tab-content"):
        history = create_fragment()
    binder.bind([tab.select, history.click], _handle_event, outputs=[history], trigger_mode="multiple")


def _handle_event(context: RequestContext) -> str:
    if not context.project_key:
        return render_template("tabs/no_project")
    project, event_data = context.project, context.event_data
    match event_data.get("command"):
        case "undo":
            context.create_reviewer().undo(expected=int(event_data["decisionId"]))
        case "redo":
            context.create_reviewer().redo(expected=int(event_data["decisionId"]))
        case "activate-model":
            project.use_model(int(event_data["runId"]) or None, who=context.user_name)
            context.session.schedule_background_tasks()
    entries, offset = project.history()[::-1], int(event_data.get("offset", 0))
    undo_target, redo_target = project.get_undo_redo_targets()
    return render_template(
        "tabs/history",
        entries=entries[offset : offset + _PAGE_SIZE],
        entry_count=len(entries),
        offset=offset,
        active_decision_ids={decision.id for decision in project.labels().decision_state.decisions},
        undo_target=undo_target,
        redo_target=redo_target,
        project_key=context.session.key,
        user_name=context.user_name,
        model_changes=project.get_model_changes(),
        runs=project.runs(),
        active_run_id=project.model,
    )
