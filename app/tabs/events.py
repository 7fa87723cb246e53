"""Binding of Gradio events to handlers."""

import html
from collections.abc import Callable
from functools import partial
from typing import Any

import gradio as gr

import rapl

from ..context import RequestContext
from ..rendering import format_message
from ..state.app_state import AppState

_DELEGATE_CLICKS_JS = (
    "import('/rapl/static/html_events.js').then(module => module.bindEvents(element, data => trigger('click', data)))"
)
_OPEN_PROJECT_JS = "key => import('/rapl/static/client.js').then(client => client.openProject(key))"


class EventBinder:
    """Binds Gradio events to handlers whose first parameter is a RequestContext."""

    def __init__(self, app_state: AppState) -> None:
        self.app_state = app_state
        self.project_key = gr.Textbox(visible=False)  # the project that is open in this browser tab
        self.timers: dict[gr.Tab, gr.Timer] = {}  # each is active only while its tab is selected

    def bind(
        self, events: Any, handler: Callable[..., Any], inputs: Any = (), outputs: Any = (), **options: Any
    ) -> Any:
        """Call `handler(context, *inputs)` on one event or a list of events. Show expected errors as a toast."""

        def handle_event(request: gr.Request, event: gr.EventData, project_key: str, *values: Any) -> Any:
            assert request.request is not None
            event_data = event._data if isinstance(event._data, dict) else {}
            context = RequestContext(self.app_state, request.request.scope["user_id"], project_key, event_data)
            try:
                return handler(context, *values)
            except (rapl.RaplError, OSError) as error:
                raise gr.Error(
                    html.escape(format_message(error)), title="That did not work", print_exception=False
                ) from error

        options = {"show_progress": "hidden", "api_visibility": "private", "concurrency_limit": None} | options
        add_listener = partial(gr.on, events) if isinstance(events, list) else events
        return add_listener(handle_event, [self.project_key, *inputs], list(outputs), **options)

    def open_project_after(self, event: Any) -> None:
        """When `event` succeeds, switch the client to the project in `project_key`."""
        event.success(None, [self.project_key], js=_OPEN_PROJECT_JS)


def create_fragment(value: str = "", **options: Any) -> gr.HTML:
    """Create a container for rendered HTML. A click on an element with `data-command` fires its click event."""
    return gr.HTML(value, js_on_load=_DELEGATE_CLICKS_JS, apply_default_css=False, elem_classes="rapl", **options)


def create_progress_callback() -> Callable[[str, int, int], None]:
    """Return a callback that updates the progress bar of the current Gradio event."""
    progress_bar = gr.Progress()

    def report_progress(phase: str, completed: int, total: int) -> None:
        progress_bar((completed, total), phase, unit="")

    return report_progress
