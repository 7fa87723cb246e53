"""The Gradio `Blocks`."""

import gradio as gr

from ..state.app_state import AppState
from . import classes, export, history, photos, review, train
from .events import EventBinder

_TAB_BUILDERS = {
    "Photos": photos.build_tab,
    "Review": review.build_tab,
    "Train": train.build_tab,
    "Classes": classes.build_tab,
    "History": history.build_tab,
    "Export": export.build_tab,
}
_OPEN_INITIAL_PROJECT_JS = "() => import('/rapl/static/client.js').then(client => client.openInitialProject())"


def build_page(app_state: AppState) -> gr.Blocks:
    with gr.Blocks(title="RAPL Studio", analytics_enabled=False, fill_width=True) as page:
        binder = EventBinder(app_state)
        with gr.Tabs(elem_id="app-tabs") as tabs:
            for title, build_tab in _TAB_BUILDERS.items():
                with gr.Tab(title, id=title, render_children=True) as tab:
                    build_tab(binder, tab, page)
        for tab, timer in binder.timers.items():
            deselect_events = [
                other.select for other in tabs.children if isinstance(other, gr.Tab) and other is not tab
            ]
            tab.select(lambda: gr.Timer(active=True), None, timer, api_visibility="private")
            gr.on(deselect_events, lambda: gr.Timer(active=False), None, timer, api_visibility="private")
        page.load(None, None, binder.project_key, js=_OPEN_INITIAL_PROJECT_JS)
    return page
