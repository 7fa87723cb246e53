"""Handlers of the import form on the Photos tab: browse, preview and import."""

import shutil
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import rapl

from ..context import RequestContext
from ..rendering import render_template
from ..state.workspace import UPLOAD_PREFIX
from .events import create_progress_callback

_ROOT_DIRECTORY_TITLE = "(loose photos)"
_MAX_LISTED_ENTRIES = 300
_MAX_DIRECTORY_ROWS = 5000

type DirectoryRows = list[list[str]]  # [directory, class name], as in the editable table


@dataclass(frozen=True)
class ImportForm:
    """The form's values, in the order of its Gradio inputs."""

    source: str
    label_table: str
    split_leaves: bool
    add_to_open_project: bool
    encoding: str
    file_column: str
    label_column: str
    class_level: int

    def build_options(self, context: RequestContext) -> dict[str, Any]:
        """Return keyword arguments for `rapl.ImportOptions`."""
        return {
            "labels": context.workspace.resolve_allowed_path(self.label_table) if self.label_table else None,
            "split_leaves": self.split_leaves,
            "encoding": self.encoding or "utf-8",
            "file_column": self.file_column or None,
            "label_column": "" if self.label_column == "-" else self.label_column or None,
            "class_level": self.class_level or None,
        }

    def compute_preview(self, context: RequestContext, **extra_options: Any) -> rapl.ImportPreview:
        """Raise RaplError if the source exceeds the visitor's photo quota."""
        path = context.workspace.resolve_allowed_path(self.source or "")
        options = self.build_options(context) | extra_options
        if self.add_to_open_project:
            preview = context.project.preview(path, copy=self.source.startswith(UPLOAD_PREFIX), **options)
        else:
            preview = rapl.preview_import(path, rapl.ImportOptions(**options))
        context.workspace.require_allowed_files(path, preview.source.file_names)
        if (quotas := context.workspace.quotas) and len(preview.photos) > quotas.max_photo_count:
            raise rapl.RaplError(
                f"A visitor can load {quotas.max_photo_count} photos at a time, and this has {len(preview.photos):,}."
            )
        return preview


@dataclass(frozen=True)
class PreviewedRows:
    """The directory table as a preview filled it. An import compares against it to find the user's edits."""

    source: str
    rows: DirectoryRows
    class_overrides: dict[str, str]  # the earlier edits, which `rows` already show


def browse_directory(context: RequestContext, source: str | None) -> tuple[str, str]:
    """Return the clicked or typed path, and the rendered list of its subdirectories and zip files."""
    allowed_directories = context.workspace.allowed_directories
    requested_path = context.event_data.get("location") or source
    if not requested_path or requested_path.startswith(UPLOAD_PREFIX):
        if allowed_directories is not None:
            entries = [(str(directory), directory) for directory in allowed_directories]
            return "", render_template("tabs/directory_list", parent=None, entries=entries)
        requested_path = str(Path.home())
    path = context.workspace.resolve_allowed_path(requested_path)
    directory = path if path.is_dir() else path.parent
    children = sorted(
        child
        for child in directory.iterdir()
        if not child.name.startswith(".") and (child.suffix.lower() == ".zip" or child.is_dir())
    )
    is_root = directory.parent == directory or directory in (allowed_directories or ())
    return str(path), render_template(
        "tabs/directory_list",
        parent=None if is_root else directory.parent,
        entries=[(child.name, child) for child in children[:_MAX_LISTED_ENTRIES]],
    )


def preview_source(
    context: RequestContext,
    edited_rows: DirectoryRows,
    previewed: PreviewedRows | None,
    *form_values: Any,
    is_browsing: bool = False,
) -> tuple[str, DirectoryRows, PreviewedRows | None]:
    """Return the rendered preview, the directory table and a snapshot of that table.

    With `is_browsing`, errors are not shown, and the home directory and its ancestors, which are too large, are not
    scanned.
    """
    form = ImportForm(*form_values)
    try:
        path = context.workspace.resolve_allowed_path(form.source) if form.source else None
        if path is None or (is_browsing and Path.home().is_relative_to(path)):
            return "", [], None
        if (path / rapl.PROJECT_FILE).exists() or rapl.find_packed_project(path) is not None:
            return render_template("tabs/preview", is_project=True), [], None
        class_overrides = _find_class_overrides(form, edited_rows, previewed)
        preview = form.compute_preview(context, folders=class_overrides)
    except (rapl.RaplError, OSError) as error:
        return "" if is_browsing else render_template("tabs/preview", error=error), [], None
    html = render_template(
        "tabs/preview",
        preview=preview,
        counts=preview.count_photos_by_class(),
        should_suggest_split=not form.split_leaves and preview.has_multi_leaf_photos(),
    )
    rows = [
        [directory or _ROOT_DIRECTORY_TITLE, class_name or ""]
        for directory, class_name in sorted(preview.folders.items())[:_MAX_DIRECTORY_ROWS]
    ]
    return html, rows, PreviewedRows(form.source, rows, class_overrides)


def import_photos(
    context: RequestContext, edited_rows: DirectoryRows, previewed: PreviewedRows | None, *form_values: Any
) -> tuple[Any, ...]:
    """Import the source, or open it if it is a project. Return the project key, the report and the label table field.

    That field is cleared: the table must not label the next source's photos of the same names.
    """
    form, workspace = ImportForm(*form_values), context.workspace
    path, is_upload = workspace.resolve_allowed_path(form.source or ""), form.source.startswith(UPLOAD_PREFIX)
    if (path / rapl.PROJECT_FILE).exists() and not is_upload and workspace.can_open_project(path):
        return workspace.open_project(path).key, "", ""
    if rapl.find_packed_project(path) is not None:
        session = workspace.unpack_project(path)
        _delete_upload(context, form)
        return session.key, "", ""
    class_overrides = _find_class_overrides(form, edited_rows, previewed)
    preview = form.compute_preview(context, folders=class_overrides)
    if workspace.quotas:
        workspace.check_quota(preview.source.get_total_bytes())
    project_name = path.stem if path.is_file() else path.name
    with (
        nullcontext(context.session) if form.add_to_open_project else workspace.create_project(project_name) as session
    ):
        report = session.project.import_photos(
            path,
            copy=is_upload,
            progress=create_progress_callback(),
            folders=class_overrides,
            **form.build_options(context),
        )
        if not report.photos and not form.add_to_open_project:
            file_name, reason = next(iter(report.skipped.items()))
            raise rapl.RaplError(f"None of the photos could be read: {file_name} ({reason}).")
    _delete_upload(context, form)
    session.schedule_background_tasks()
    return session.key, render_template("tabs/import_report", report=report), ""


def _find_class_overrides(
    form: ImportForm, edited_rows: DirectoryRows, previewed: PreviewedRows | None
) -> dict[str, str]:
    """Return the class of each directory that the user has edited since the source was chosen."""
    if not previewed or previewed.source != form.source:
        return {}
    previewed_classes = dict(previewed.rows)
    return previewed.class_overrides | {
        "" if directory == _ROOT_DIRECTORY_TITLE else directory: class_name
        for directory, class_name in edited_rows
        if previewed_classes.get(directory, class_name) != class_name
    }


def _delete_upload(context: RequestContext, form: ImportForm) -> None:
    """Call it once the project has its own copy."""
    if form.source.startswith(UPLOAD_PREFIX):
        shutil.rmtree(context.workspace.resolve_allowed_path(form.source.partition("/")[0]), ignore_errors=True)
