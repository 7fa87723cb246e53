"""The Train tab: start, monitor, stop and resume a run."""

from contextlib import suppress
from functools import partial
from typing import Any

import gradio as gr

import rapl

from ..context import RequestContext
from ..rendering import render_template
from .events import EventBinder, create_fragment

_VISITOR_RUN_BYTES = 64 * 1024**2
_VISITOR_SETTINGS_TOML = "most_leaves = 200\nside = 128"
_INTRO = """## Train the model on your leaves
Training learns from the labels, also those that you confirmed, and then regroups the rest. It runs in the background,
so you can go on reviewing. The earlier model stays in use unless your own known classes show that the new one is
better. History lets you choose."""


def build_tab(binder: EventBinder, tab: gr.Tab, page: gr.Blocks) -> None:
    with gr.Column(elem_classes="tab-content narrow"):
        gr.Markdown(_INTRO)
        with gr.Row():
            start_button = gr.Button("Start training", variant="primary")
            resume_button = gr.Button("Go on with the last run", variant="primary", visible=False)
            restart_button = gr.Button("Discard it and start anew", visible=False)
            stop_button = gr.Button("Stop", variant="stop", visible=False)
        status = create_fragment()
        with gr.Accordion("Model settings", open=False, visible=binder.app_state.config.quotas is None):
            preset = gr.Radio(
                [("to suit this computer", ""), *((name, name) for name in rapl.PRESETS)], value="", label="Preset"
            )
            settings_toml = gr.Textbox(label="Changes to the preset, as TOML", placeholder="batch = 16", lines=3)
            presets = {name: rapl.make_settings(name).model_dump() for name in rapl.PRESETS}
            create_fragment(
                render_template("tabs/settings", presets=presets, fields=rapl.TrainingSettings.model_fields)
            )
    timer = binder.timers[tab] = gr.Timer(1, active=False)
    inputs, outputs = [preset, settings_toml], [status, start_button, resume_button, restart_button, stop_button]
    binder.bind([tab.select, timer.tick], _refresh_status, inputs, outputs)
    binder.bind(start_button.click, _start_run, inputs, outputs)
    binder.bind(restart_button.click, partial(_start_run, discard_unfinished=True), inputs, outputs)
    binder.bind(resume_button.click, _resume_run, inputs, outputs)
    binder.bind(stop_button.click, _stop_job, inputs, outputs)


def _refresh_status(context: RequestContext, preset: str, settings_toml: str | None) -> tuple[Any, ...]:
    """Return the rendered status and the updates of the start, resume, restart and stop buttons."""
    if not context.project_key:
        return render_template("tabs/no_project"), *[gr.skip()] * 4
    session, project = context.session, context.project
    session.schedule_background_tasks()
    job, queue_position, runs = project.job(), session.scheduler.get_queue_position(project), project.runs()
    is_busy = job.running or bool(queue_position)
    can_resume, plan = not is_busy and project.can_resume(), None
    if not is_busy:
        with suppress(rapl.RaplError):  # the settings may be half typed; Start reports the error
            plan = project.plan_training(**_get_training_options(context, preset, settings_toml))
    html = render_template(
        "tabs/train",
        job=job,
        queue_position=queue_position,
        plan=plan,
        run=runs[-1] if runs else None,
        active_run_id=project.model,
        accuracy_message="" if is_busy or project.needs_embedding() else project.describe_accuracy(wait=False),
    )
    return (
        html,
        gr.Button(visible=not can_resume, interactive=not is_busy),
        gr.Button(visible=can_resume),
        gr.Button(visible=can_resume),
        gr.Button(visible=is_busy, interactive=not job.is_stopping),
    )


def _get_training_options(context: RequestContext, preset: str, settings_toml: str | None) -> dict[str, Any]:
    if context.workspace.quotas:
        preset, settings_toml = "quick", _VISITOR_SETTINGS_TOML
    overrides = rapl.parse_settings(settings_toml or "")
    rapl.make_settings(preset or "quick", overrides)  # validate before a worker starts
    return {"preset": preset or None, "settings": overrides}


def _start_run(
    context: RequestContext, preset: str, settings_toml: str | None, *, discard_unfinished: bool = False
) -> tuple[Any, ...]:
    if context.project.can_resume() and not discard_unfinished:
        raise rapl.RaplError("The last run is unfinished. Go on with it, or discard it and start anew.")
    if context.workspace.quotas:
        context.workspace.check_quota(_VISITOR_RUN_BYTES)
    context.session.submit_job("train", who=context.user_name, **_get_training_options(context, preset, settings_toml))
    return _refresh_status(context, preset, settings_toml)


def _resume_run(context: RequestContext, preset: str, settings_toml: str | None) -> tuple[Any, ...]:
    context.session.submit_job("train", resume=True)
    return _refresh_status(context, preset, settings_toml)


def _stop_job(context: RequestContext, preset: str, settings_toml: str | None) -> tuple[Any, ...]:
    context.session.scheduler.cancel(context.project)
    return _refresh_status(context, preset, settings_toml)
