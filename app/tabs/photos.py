"""The Photos tab: the project list, the demos and the components of the import form."""

from functools import partial
from typing import Any

import gradio as gr

import rapl

from ..context import RequestContext
from ..rendering import IMPORT_OPTIONS_TITLE, render_template
from ..state.project_session import compute_project_key
from ..state.workspace import UPLOAD_PREFIX
from . import import_form
from .events import EventBinder, create_fragment, create_progress_callback

_MAX_LISTED_PROJECTS = 12
_BIND_UPLOAD_JS = (
    "import('/rapl/static/upload.js').then(module => module.bindEvents(element, data => trigger('upload', data)))"
)
_INTRO = """## Load your leaves
Put each known cultivar's photos in a folder with its name, and the rest in a folder called `unlabeled`.
Or give a table of file names and labels. Your photos are only ever read."""


def build_tab(binder: EventBinder, tab: gr.Tab, page: gr.Blocks) -> None:
    with gr.Row(elem_classes="tab-content"):
        with gr.Column(scale=1, min_width=280):
            _build_project_list(binder, tab, page)
        with gr.Column(scale=3):
            _build_import_form(binder, allow_server_paths=binder.app_state.config.quotas is None)


def _build_project_list(binder: EventBinder, tab: gr.Tab, page: gr.Blocks) -> None:
    gr.Markdown("## Your projects")
    recent_projects = create_fragment()
    gr.Markdown("## Try it first")
    demo_buttons = {
        "synthetic": gr.Button("Demo: synthetic leaves"),
        "grapevines": gr.Button("Demo: real grapevines"),
    }
    progress_area = create_fragment(min_height=70)
    binder.bind([page.load, tab.select], _render_recent_projects, outputs=[recent_projects])
    open_event = binder.bind(recent_projects.click, _open_project, outputs=[binder.project_key])
    binder.open_project_after(open_event)
    binder.bind(open_event.failure, _render_recent_projects, outputs=[recent_projects])
    for kind, button in demo_buttons.items():
        demo_event = binder.bind(
            button.click,
            partial(_create_demo, kind=kind),
            outputs=[binder.project_key, progress_area],
            show_progress="full",
        )
        binder.open_project_after(demo_event)


def _build_import_form(binder: EventBinder, *, allow_server_paths: bool) -> None:
    gr.Markdown(_INTRO)
    with gr.Row(equal_height=True):
        source = gr.Textbox(
            label="Folder or zip",
            placeholder="Browse, upload, or type a path and press Enter" if allow_server_paths else "Upload one below",
            scale=5,
            max_lines=1,
            interactive=allow_server_paths,
            container=False,
        )
        browse_button = gr.Button("Browse…", scale=1, min_width=100, visible=allow_server_paths)
    directory_list = create_fragment()
    uploader = gr.HTML(
        html_template=render_template("tabs/upload"),
        js_on_load=_BIND_UPLOAD_JS,
        apply_default_css=False,
        elem_classes="rapl",
    )
    preview = create_fragment(elem_id="preview")
    with gr.Row(equal_height=True):
        split_leaves = gr.Checkbox(label="Cut each photo into its leaves", container=False)
        add_to_open_project = gr.Checkbox(label="Add to the open project", container=False)
        import_button = gr.Button("Import", variant="primary")
    report = create_fragment(elem_id="import-report")
    with gr.Accordion(IMPORT_OPTIONS_TITLE, open=False):
        label_table = gr.Textbox(label="Label table (CSV, TSV or XLSX)", max_lines=1, interactive=allow_server_paths)
        with gr.Row():
            encodings = ["utf-8", "cp1252", "mac_roman", "cp949", "gbk", "cp850"]
            encoding = gr.Dropdown(encodings, value="utf-8", label="Encoding", allow_custom_value=True)
            file_column = gr.Textbox(label="File column", placeholder="found by its name", max_lines=1)
            label_column = gr.Textbox(label="Label column", placeholder="found by its name; - for none", max_lines=1)
            class_level = gr.Dropdown(
                [("as it seems", 0), ("1: outer folder", 1), ("2: inner folder", 2)], value=0, label="Class level"
            )
        directory_table = gr.Dataframe(
            headers=["Folder", "Class (empty: unlabeled)"],
            datatype="str",
            type="array",
            static_columns=[0],
            interactive=True,
            max_height=280,
            label="Change a folder's class here",
            elem_id="directory-table",
        )
    previewed_rows = gr.State(None)
    # In the order of the fields of ImportForm.
    form = [source, label_table, split_leaves, add_to_open_project, encoding, file_column, label_column, class_level]
    inputs = [directory_table, previewed_rows, *form]
    preview_outputs = [preview, directory_table, previewed_rows]
    change_events = [
        *(textbox.submit for textbox in (source, label_table, file_column, label_column)),
        *(control.input for control in (encoding, class_level, add_to_open_project)),
        binder.bind(uploader.upload, _handle_upload, outputs=[source, label_table]).success,
    ]
    for event in change_events:
        binder.bind(event, import_form.preview_source, inputs, preview_outputs)
    browse_event = binder.bind(
        [browse_button.click, directory_list.click], import_form.browse_directory, [source], [source, directory_list]
    )
    binder.bind(browse_event.success, partial(import_form.preview_source, is_browsing=True), inputs, preview_outputs)
    import_event = binder.bind(
        import_button.click,
        import_form.import_photos,
        inputs,
        [binder.project_key, report, label_table],
        show_progress="full",
    )
    binder.open_project_after(import_event)


def _render_recent_projects(context: RequestContext) -> str:
    directories = context.workspace.list_projects()[:_MAX_LISTED_PROJECTS]
    return render_template(
        "tabs/recent_projects",
        projects=[(compute_project_key(directory), directory) for directory in directories],
        snapshots={directory: rapl.list_snapshots(directory) for directory in context.workspace.damaged_directories},
        show_paths=not context.workspace.quotas,
    )


def _open_project(context: RequestContext) -> str:
    if context.event_data.get("command") == "restore-project":
        context.workspace.restore_project(context.event_data.get("projectKey"))
    session = context.workspace.get_session(context.event_data.get("projectKey"))
    return context.workspace.open_project(session.project.folder).key  # moves it to the top of the list


def _create_demo(context: RequestContext, kind: str) -> tuple[str, str]:
    with context.workspace.create_project("Demo" if kind == "synthetic" else "Grapevines") as session:
        session.project.make_demo(kind, progress=create_progress_callback())
    return session.key, ""


def _handle_upload(context: RequestContext) -> tuple[Any, Any]:
    """Put the upload's path in the source field or in the label table field."""
    path = UPLOAD_PREFIX + context.event_data["location"]
    return (gr.skip(), path) if context.event_data["kind"] == "table" else (path, gr.skip())
