"""The Export tab: download an export format or the packed project."""

import shutil
import uuid

import gradio as gr

import rapl

from ..context import RequestContext
from ..rendering import render_template
from .events import EventBinder, create_fragment

_PACKED_PROJECT = "project.zip"


def build_tab(binder: EventBinder, tab: gr.Tab, page: gr.Blocks) -> None:
    choices = [
        (f"{export_format.title} ({suffix[1:].upper()})", f"{name}{suffix}")
        for name, export_format in rapl.EXPORT_FORMATS.items()
        for suffix in export_format.suffixes
    ]
    with gr.Column(elem_classes="tab-content narrow"):
        gr.Markdown("## Export")
        summary = create_fragment(min_height=40)
        format_choice = gr.Radio(
            [*choices, ("The project with its photos, for a colleague (ZIP)", _PACKED_PROJECT)],
            value="table.csv",
            label="What",
            elem_id="formats",
        )
        include_proposals = gr.Checkbox(
            label="Add the undecided leaves, with the model's proposals marked as such", container=False
        )
        download_button = gr.Button("Download", variant="primary")
    binder.bind(tab.select, _render_summary, outputs=[summary])
    export_event = binder.bind(
        download_button.click, _write_export, [format_choice, include_proposals], [summary], show_progress="minimal"
    )
    export_event.success(None, js="() => import('/rapl/static/client.js').then(client => client.startDownload())")


def _render_summary(context: RequestContext, download_path: str = "") -> str:
    if not context.project_key:
        return render_template("tabs/no_project")
    labels = context.project.labels()
    return render_template(
        "tabs/export",
        counts=labels.counts(),
        provisional_count=sum(leaf_class.provisional for leaf_class in labels.classes.values()),
        download_path=download_path,
    )


def _write_export(context: RequestContext, format_choice: str, include_proposals: bool) -> str:
    """`format_choice` is a format name with a file suffix, such as "table.csv"."""
    project, workspace = context.project, context.workspace
    if workspace.quotas:
        shutil.rmtree(workspace.download_directory, ignore_errors=True)
    download_path = f"{uuid.uuid4().hex}/{project.folder.name}-{format_choice.replace('table.', 'labels.')}"
    output_path = workspace.download_directory / download_path
    if format_choice == _PACKED_PROJECT:
        project.pack(output_path)
    else:
        project.export(output_path, format=format_choice.partition(".")[0], proposals=include_proposals)
    return _render_summary(context, download_path)
