"""The Classes tab: edit classes, resolve suspected label errors, and set the plant and batch columns."""

import html
from functools import partial
from typing import Any, Literal, NamedTuple

import gradio as gr

import rapl

from ..context import RequestContext
from ..rendering import render_template
from ..state.workspace import UPLOAD_PREFIX
from .events import EventBinder, create_fragment

_MAX_LISTED_CLASSES = 100
_NO_COLUMN = "(none)"
_PLANT_COLUMN_HELP = "The leaves of one plant then stay together: they are grouped and accepted as one."
_BATCH_COLUMN_HELP = (
    "A batch is photos taken under the same conditions, such as one year or one scanner. "
    "The groups then allow for what differs between batches."
)

type _ColumnSetting = Literal["plant_column", "batch_column"]  # properties of `rapl.Project`


class _LabelIssue(NamedTuple):
    leaf_id: int
    reason: str
    candidate_names: list[str]


def build_tab(binder: EventBinder, tab: gr.Tab, page: gr.Blocks) -> None:
    with gr.Column(elem_classes="tab-content"):
        with gr.Row():
            query = gr.Textbox(label="Find a class", max_lines=1)
            _build_column_dropdown(binder, tab, "plant_column", "Column that names the plant", _PLANT_COLUMN_HELP)
            _build_column_dropdown(binder, tab, "batch_column", "Column that names the batch", _BATCH_COLUMN_HELP)
        class_list = create_fragment()
    binder.bind(tab.select, _load_tab, [query], [class_list])
    binder.bind(query.input, _render_classes, [query], [class_list], trigger_mode="always_last")
    binder.bind(class_list.click, _handle_click, [query], [class_list], trigger_mode="multiple")


def _build_column_dropdown(binder: EventBinder, tab: gr.Tab, setting: _ColumnSetting, label: str, info: str) -> None:
    dropdown = gr.Dropdown([], label=label, info=info, visible=False, allow_custom_value=True)
    displayed_value = gr.State(_NO_COLUMN)
    components = [dropdown, displayed_value]
    binder.bind(tab.select, partial(_load_column_dropdown, setting=setting), outputs=components)
    binder.bind(
        dropdown.input, partial(_set_column, setting=setting), components, components, trigger_mode="always_last"
    )


def _load_tab(context: RequestContext, query: str | None) -> str:
    return _render_classes(context, query) if context.project_key else render_template("tabs/no_project")


def _render_classes(context: RequestContext, query: str | None) -> str:
    project = context.project
    labels, query_key = project.labels(), rapl.get_name_key(query or "")
    issues = [_LabelIssue(leaf_id, "Its labels disagree.", names) for leaf_id, names in labels.conflicts.items()]
    if project.get_features_version() and not query_key:
        for leaf_id, predicted_name in project.suspects():
            given_name = labels.name(labels.class_of[leaf_id])
            reason = f"Given as {given_name}, but it looks like {predicted_name}."
            issues.append(_LabelIssue(leaf_id, reason, [given_name, predicted_name]))
    classes = [leaf_class for leaf_class in labels.classes.values() if query_key in rapl.get_name_key(leaf_class.name)]
    return render_template(
        "tabs/classes",
        project_key=context.session.key,
        labels=labels,
        classes=sorted(classes, key=lambda leaf_class: (not leaf_class.provisional, leaf_class.name.casefold())),
        max_listed_classes=_MAX_LISTED_CLASSES,
        label_issues=issues,
        files={file.leaf_id: file for file in labels.catalog.get_leaf_files([issue.leaf_id for issue in issues])},
        missing_sources=project.get_missing_sources(),
    )


def _handle_click(context: RequestContext, query: str | None) -> str:
    try:
        _apply_command(context)
    except rapl.ConflictError as error:  # the list is rendered anew, so that the next click is on what is current
        gr.Warning(html.escape(str(error)))
    return _render_classes(context, query)


def _apply_command(context: RequestContext) -> None:
    event_data = context.event_data
    name, input_text = event_data["name"], event_data.get("inputText", "")
    reviewer = context.create_reviewer(event_data.get("evidenceType", "eye"), int(event_data["seenEntryId"]))
    match event_data["command"]:
        case "rename":
            reviewer.rename_class(name, input_text)
        case "merge":
            reviewer.merge_classes(name, input_text)
        case "dissolve":
            reviewer.dissolve_class(name)
        case "label":
            labels, leaf_id = context.project.labels(), int(event_data["leafId"])
            if not labels.find(name) and name not in labels.conflicts.get(leaf_id, []):
                raise rapl.ConflictError(f"The class {name} has been changed elsewhere. Look again.")
            reviewer.label([leaf_id], name)
        case "relink":
            if input_text.startswith(UPLOAD_PREFIX):
                raise rapl.RaplError("Give a folder on the computer that runs RAPL Studio.")
            context.project.relink(name, context.workspace.resolve_allowed_path(input_text))


def _load_column_dropdown(context: RequestContext, *, setting: _ColumnSetting) -> tuple[Any, Any]:
    if not context.project_key:
        return gr.skip(), gr.skip()
    catalog = context.project.labels().catalog
    choices = [_NO_COLUMN, *(catalog.table_columns if setting == "plant_column" else catalog.columns)]
    value = getattr(context.project, setting) or _NO_COLUMN
    return gr.Dropdown(choices, value=value, visible=len(choices) > 1 or value != _NO_COLUMN), value


def _set_column(
    context: RequestContext, value: str, displayed_value: str, *, setting: _ColumnSetting
) -> tuple[Any, Any]:
    """Gradio also fires `input` on blur. An unchanged value may be stale, so it is reloaded instead of written."""
    if value == displayed_value:
        return _load_column_dropdown(context, setting=setting)
    setattr(context.project, setting, None if value == _NO_COLUMN else value)
    return gr.skip(), value
