"""The Review tab. It only mounts the client in static/review/, which calls the routes in the `review` package."""

import gradio as gr

import rapl

from ..rendering import render_template
from .events import EventBinder


def build_tab(binder: EventBinder, tab: gr.Tab, page: gr.Blocks) -> None:
    gr.HTML(
        html_template=render_template("review/review", evidence_types=rapl.EVIDENCE_TYPES),
        js_on_load="import('/rapl/static/review/main.js').then(module => module.mount(element))",
        apply_default_css=False,
        elem_classes="rapl",
    )
