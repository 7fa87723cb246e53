"""Exports that contain image files: one directory per class, and a Hugging Face imagefolder."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from ..filesystem import find_unique_name
from .directory_labels import sanitize_name
from .export_records import ExportRecord, iter_table_rows
from .spreadsheet import write_csv

# Writes a record's image to a path, in the format that the path's suffix names.
type ImageWriter = Callable[[ExportRecord, Path], None]

_PORTABLE_SUFFIXES = (".jpg", ".jpeg", ".png")


def write_class_directories(output_directory: Path, records: Sequence[ExportRecord], write_image: ImageWriter) -> None:
    """Write one directory per class, and a metadata.csv with the unsanitized class names.

    Proposals are written under unlabeled/, so that an import never reads them as labels.
    """
    used_names: set[str] = set()
    class_names = dict.fromkeys(record.label for record in records if record.has_human_label)
    class_directories = {name: _reserve_name(sanitize_name(name), "", used_names) for name in class_names}
    exported_records = []
    for record in records:
        if record.has_human_label:
            subdirectory = class_directories[record.label]
        else:
            subdirectory = f"unlabeled/group {record.group}" if record.group else f"unlabeled/{record.status}"
        suffix = ".jpg" if record.box else PurePosixPath(record.file_name).suffix
        file_name = _reserve_name(f"{subdirectory}/{_get_file_stem(record)}", suffix, used_names)
        exported_records.append(_export_image(record, output_directory, file_name, write_image))
    write_csv(output_directory / "metadata.csv", iter_table_rows(exported_records))


def write_imagefolder(output_directory: Path, records: Sequence[ExportRecord], write_image: ImageWriter) -> None:
    """Write an imagefolder. Files are named by leaf id, because `datasets` infers splits from words such as "test"."""
    used_names: set[str] = set()
    exported_records = []
    for record in records:
        suffix = PurePosixPath(record.file_name).suffix.lower()
        suffix = suffix if suffix in _PORTABLE_SUFFIXES and not record.box else ".jpg"
        file_name = _reserve_name(f"{record.leaf_id:06d}", suffix, used_names)
        exported_record = _export_image(record, output_directory / "train", file_name, write_image)
        exported_records.append(exported_record if record.has_human_label else replace(exported_record, label=""))
    header, *rows = iter_table_rows(exported_records)
    header = [f"{name} (table)" if name.endswith(("_file_name", "_file_names")) else name for name in header]
    lines = (json.dumps(dict(zip(header, row, strict=True)), ensure_ascii=False) + "\n" for row in rows)
    (output_directory / "train" / "metadata.jsonl").write_text("".join(lines), encoding="utf-8")


def _get_file_stem(record: ExportRecord) -> str:
    stem = sanitize_name(PurePosixPath(record.file_name).stem)
    return f"{stem} leaf {record.leaf_id}" if record.box else stem


def _export_image(record: ExportRecord, directory: Path, file_name: str, write_image: ImageWriter) -> ExportRecord:
    """Write the image of `record`, and return the record that describes the new file."""
    (directory / file_name).parent.mkdir(parents=True, exist_ok=True)
    write_image(record, directory / file_name)
    return replace(record, file_name=file_name, box="", columns={"original": record.file_name} | record.columns)


def _reserve_name(stem: str, suffix: str, used_names: set[str]) -> str:
    """Return a name that is unique on a case-insensitive file system, and add it to `used_names`."""
    name = find_unique_name(stem, lambda candidate: candidate.casefold() in used_names, suffix)
    used_names.add(name.casefold())
    return name
