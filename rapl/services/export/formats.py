"""The registry of export formats. A new format needs one writer function and one entry in `EXPORT_FORMATS`."""

import datetime
import itertools
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...errors import RaplError
from ...filesystem import atomic_write_path
from ...io import image_export, spreadsheet
from ...io.export_records import iter_darwin_core_rows, iter_table_rows
from ...io.report import ReportMetadata, write_report
from ...storage import runs
from ...storage.store import ProjectStore
from ..grouping.service import GroupingService
from .context import ExportContext

GENOTYPE_SAMPLE_COUNT = 2  # per class, for both the most typical and the least typical leaves


def _write_rows(path: Path, rows: Iterable[Sequence[str]]) -> int:
    """Return the number of rows below the header."""
    counter = itertools.count(-1)
    write = spreadsheet.write_xlsx if path.suffix.lower() == ".xlsx" else spreadsheet.write_csv
    write(path, (row for row, _ in zip(rows, counter, strict=False)))
    return next(counter)


def _write_label_table(context: ExportContext, path: Path) -> int:
    return _write_rows(path, iter_table_rows(context.records))


def _write_darwin_core(context: ExportContext, path: Path) -> int:
    return _write_rows(path, iter_darwin_core_rows(context.records))


def _write_genotype_candidates(context: ExportContext, path: Path) -> int:
    """For each class without a given label, write the leaves most and least similar to its centroid."""
    clustering_context = context.grouping.get_context()
    first_record_by_leaf = {record.leaf_id: record for record in reversed(context.records)}
    reason_by_leaf: dict[int, str] = {}
    for leaf_class in context.labels.classes.values():
        if not leaf_class.given:
            member_ids = context.labels.members(leaf_class.id)
            vectors = clustering_context.get_vectors(member_ids)
            ranked_ids = member_ids[np.argsort(-vectors @ vectors.mean(axis=0))].tolist()
            typical_count = min(GENOTYPE_SAMPLE_COUNT, (len(ranked_ids) + 1) // 2)
            reason_by_leaf |= dict.fromkeys(ranked_ids[:typical_count], "most typical")
            reason_by_leaf |= dict.fromkeys(ranked_ids[typical_count:][::-1][:GENOTYPE_SAMPLE_COUNT], "most doubtful")
    reason_column = ["why", *reason_by_leaf.values()]
    rows = iter_table_rows([first_record_by_leaf[leaf_id] for leaf_id in reason_by_leaf])
    return _write_rows(path, ([reason, *row] for reason, row in zip(reason_column, rows, strict=True)))


def _write_embeddings(context: ExportContext, path: Path) -> int:
    clustering_context, projections = context.grouping.get_context(), context.get_projections()
    leaf_ids = clustering_context.features.leaves
    index_by_leaf = {leaf_id: index for index, leaf_id in enumerate(leaf_ids.tolist())}
    records = [record for record in context.records if record.leaf_id in index_by_leaf]
    values = np.hstack([*(projection.points for projection in projections), clustering_context.get_vectors(leaf_ids)])
    value_columns = [f"{projection.kind}_{axis}" for projection in projections for axis in "xy"]
    value_columns += [f"e{dimension}" for dimension in range(values.shape[1] - len(value_columns))]
    table_rows = iter_table_rows(records)
    header = [*next(table_rows), *value_columns]
    rows = (
        [*row, *(f"{value:.5f}" for value in values[index_by_leaf[record.leaf_id]].tolist())]
        for record, row in zip(records, table_rows, strict=True)
    )
    return _write_rows(path, itertools.chain([header], rows))


def _write_html_report(context: ExportContext, path: Path) -> int:
    projection = context.get_projections()[-1] if context.grouping.has_features() else None
    model_description = "a pretrained image encoder"
    if run_id := runs.get_active_run_id(context.store):
        preset = runs.get_run(context.store, run_id).preset
        model_description += f", then trained with RAPL (run {run_id}, preset {preset})"
    write_report(
        path,
        context.records,
        metadata=ReportMetadata(
            title=context.store.directory.name,
            date=datetime.date.today().isoformat(),
            model_description=model_description,
            projection_kind=projection.kind if projection else "",
        ),
        get_thumbnail_path=context.image_cache.get_thumbnail_path,
        points=dict(zip(projection.leaves.tolist(), projection.points, strict=True)) if projection else {},
    )
    return len(context.records)


def _write_class_directories(context: ExportContext, directory: Path) -> int:
    image_export.write_class_directories(directory, context.records, context.write_image)
    return len(context.records)


def _write_imagefolder(context: ExportContext, directory: Path) -> int:
    image_export.write_imagefolder(directory, context.records, context.write_image)
    return len(context.records)


@dataclass(frozen=True)
class ExportFormat:
    title: str
    suffixes: tuple[str, ...]  # with ".zip", `write` creates a directory, which is zipped if the output has that suffix
    write: Callable[[ExportContext, Path], int]  # returns the number of rows written


_TABLE_SUFFIXES = (".csv", ".xlsx")
EXPORT_FORMATS = {
    "table": ExportFormat("Labels", _TABLE_SUFFIXES, _write_label_table),
    "genotype": ExportFormat("What to genotype", _TABLE_SUFFIXES, _write_genotype_candidates),
    "darwin-core": ExportFormat("Darwin Core table", _TABLE_SUFFIXES, _write_darwin_core),
    "embeddings": ExportFormat("Embeddings and map coordinates", (".csv",), _write_embeddings),
    "report": ExportFormat("Report with contact sheets", (".html",), _write_html_report),
    "folders": ExportFormat("A folder per class", (".zip",), _write_class_directories),
    "imagefolder": ExportFormat("Hugging Face imagefolder", (".zip",), _write_imagefolder),
}


def export_labels(
    store: ProjectStore, grouping: GroupingService, output_path: Path, format_name: str | None, *, proposals: bool
) -> int:
    """Write an export atomically, and return its record count. If `format_name` is None, the suffix selects it."""
    output_path = output_path.expanduser().resolve()
    suffix = output_path.suffix.lower()
    format_name = format_name or {".html": "report", ".zip": "folders"}.get(suffix, "table")
    if format_name not in EXPORT_FORMATS:
        raise RaplError(f"There is no export called {format_name!r}. Choose one of {', '.join(EXPORT_FORMATS)}.")
    export_format = EXPORT_FORMATS[format_name]
    contains_images = ".zip" in export_format.suffixes
    if contains_images:
        validate_output_path(store, output_path)
    elif suffix not in export_format.suffixes or output_path.is_dir():
        expected_suffixes = " or ".join(export_format.suffixes)
        raise RaplError(f"This export needs a file name that ends in {expected_suffixes}; got {output_path.name}.")
    elif output_path.exists() or output_path.is_relative_to(store.directory / "uploads"):
        _require_outside_sources(store, output_path)
    context = ExportContext(store, grouping, include_proposals=proposals)
    if contains_images:
        return _write_image_export(context, export_format, output_path)
    with atomic_write_path(output_path) as temporary_path:
        return export_format.write(context, temporary_path)


def validate_output_path(store: ProjectStore, output_path: Path) -> None:
    """Raise `RaplError` if `output_path` is an existing file, a non-empty directory or inside a source."""
    if output_path.is_file() or any(output_path.glob("*")):
        raise RaplError(
            f"{output_path} exists already. Give a new name: an export with photos never overwrites anything."
        )
    _require_outside_sources(store, output_path)


def _require_outside_sources(store: ProjectStore, output_path: Path) -> None:
    if output_path.is_relative_to(store.directory / "uploads"):
        raise RaplError("The project's uploads are only ever read. Export to another place.")
    for source in store.get_labels().catalog.sources.values():
        if output_path.is_relative_to(source.root):
            raise RaplError(
                f"{output_path} lies inside the source {source.name}, which is only ever read. Choose another place."
            )


def _write_image_export(context: ExportContext, export_format: ExportFormat, output_path: Path) -> int:
    """Write the directory or zip in a temporary directory, then rename it to `output_path`."""
    if not context.records:
        raise RaplError("No leaf has a label yet, so there is nothing to copy.")
    output_path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=output_path.parent) as temporary_directory:
        staging_path = Path(temporary_directory, "export")
        row_count = export_format.write(context, staging_path)
        if output_path.suffix.lower() == ".zip":
            with zipfile.ZipFile(staging_path.with_suffix(".zip"), "w") as archive:
                for file in sorted(path for path in staging_path.rglob("*") if path.is_file()):
                    archive.write(file, file.relative_to(staging_path))
            staging_path = staging_path.with_suffix(".zip")
        elif output_path.exists():
            output_path.rmdir()
        staging_path.rename(output_path)
    return row_count
