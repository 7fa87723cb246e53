"""Parse label tables, which give each file a class and optional metadata columns."""

import csv
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO

from .. import limits
from ..errors import RaplError
from ..text import get_name_key, normalize_name
from .directory_labels import UNLABELED_NAMES
from .export_records import HUMAN_LABEL_STATUSES, RESERVED_COLUMNS
from .spreadsheet import (
    MAX_HEADER_LINE,
    DateCell,
    UncalculatedCell,
    decode_text,
    is_workbook,
    iter_candidate_sheets,
    unescape_formula,
)

type _NumberedRows = Iterator[tuple[int, Sequence[str]]]  # 1-based line number, cells

_FILE_HEADER_PATTERN = re.compile(r"(file|image|img|photo|picture|scan)(file)?(name|path|id)?|path|associatedmedia")
_LABEL_HEADER_PATTERN = re.compile(
    r"(label|class|cultivar|variety|accession|genotype|species|taxon)(name)?|verbatimidentification"
)
_ERROR_VALUE_PATTERN = re.compile(r"#(N/A|NAME\?|(REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC)!)")


@dataclass(frozen=True)
class LabelRow:
    line: int
    file: str
    label: str | None
    columns: dict[str, str] = field(default_factory=dict)
    box: tuple[int, ...] | None = None  # exported tables only: the pixel box that identifies one leaf of the photo
    source: str = ""  # exported tables only: the name of the photo's source
    label_column: str = ""  # empty if the row says nothing about the class; else a blank `label` withdraws it
    warning: str = ""

    @property
    def names_taxon(self) -> bool:
        return get_name_key(self.label_column).startswith(("species", "taxon"))


@dataclass(frozen=True)
class ColumnOverrides:
    """Column names that replace header detection. An empty `label` means that the table has no label column."""

    file: str | None = None
    label: str | None = None


def read_label_table(
    file: IO[bytes],
    table_name: str,
    *,
    encoding: str = "utf-8",
    overrides: ColumnOverrides | None = None,
    requires_labels: bool = True,
) -> list[LabelRow]:
    """Read a CSV, TSV, XLSX or JSON Lines table whose header is in its first 50 rows; of a workbook, every such sheet.

    With `requires_labels`, some sheet must have a label column, unless `overrides` says that there is none.
    """
    overrides = overrides or ColumnOverrides()
    is_jsonl = table_name.endswith(".jsonl")
    sheets = [_iter_jsonl_rows(file, table_name)] if is_jsonl else iter_candidate_sheets(file, table_name, encoding)
    headers: list[list[str]] = []
    rows: list[LabelRow] = []
    for sheet in sheets:
        numbered_rows = enumerate(sheet, 1)
        if header := _find_header(numbered_rows, overrides):
            headers.append(header)
            try:
                rows += _parse_rows(header, numbered_rows, table_name, overrides)
            except csv.Error as error:
                raise RaplError(f"{table_name} has a stray or unclosed quotation mark ({error}).") from error
            if not is_workbook(table_name):
                break
    if headers:
        has_labels = any(_find_matching_columns(item, _LABEL_HEADER_PATTERN, overrides.label) for item in headers)
        if not has_labels and overrides.label != "" and (requires_labels or overrides.label):
            raise RaplError(
                f"{table_name} has no label column among {', '.join(map(repr, filter(None, headers[0])))}. Name it "
                "(--label-column), or give an empty name if the table has no labels."
            )
        return rows
    raise RaplError(
        f"{table_name} has no header row with a column of files (such as '{overrides.file or 'file_name'}'). "
        "Add one, or name the column (--file-column)."
    )


def read_ufg_annotations(file: IO[bytes], table_name: str) -> list[LabelRow]:
    """Read an annotation file of the UFG datasets, in which each line is `path label`."""
    lines = decode_text(file.read(limits.MAX_TABLE_BYTES), table_name, "utf-8").splitlines()
    pairs = [(number, line.strip().rsplit(None, 1)) for number, line in enumerate(lines, 1) if line.strip()]
    if invalid_lines := [number for number, pair in pairs if len(pair) != 2]:
        raise RaplError(f"Line {invalid_lines[0]} of {table_name} is not 'path label'.")
    split = table_name.rpartition("/")[2].removesuffix(".txt")
    return [LabelRow(number, path, label, {"split": split}) for number, (path, label) in pairs]


def _iter_jsonl_rows(file: IO[bytes], table_name: str) -> Iterator[Sequence[str]]:
    lines = decode_text(file.read(limits.MAX_TABLE_BYTES), table_name, "utf-8").split("\n")
    try:
        records = [dict(json.loads(line)) for line in lines if line.strip()]
    except (ValueError, TypeError) as error:
        raise RaplError(f"{table_name} is not one JSON object a line ({error}).") from error
    header = list(dict.fromkeys(key for record in records for key in record))
    yield header
    yield from (["" if record.get(key) is None else str(record[key]) for key in header] for record in records)


def _find_matching_columns(header: Sequence[str], pattern: re.Pattern[str], override: str | None) -> list[int]:
    if override:
        return [index for index, cell in enumerate(header) if get_name_key(cell) == get_name_key(override)]
    return [index for index, cell in enumerate(header) if pattern.fullmatch(re.sub(r"[\W_]", "", get_name_key(cell)))]


def _find_header(numbered_rows: _NumberedRows, overrides: ColumnOverrides) -> list[str] | None:
    """Consume `numbered_rows` up to and including the header row, and return that row."""
    try:
        for _, cells in itertools.islice(numbered_rows, MAX_HEADER_LINE):
            if sum(map(bool, cells)) > 1 and _find_matching_columns(cells, _FILE_HEADER_PATTERN, overrides.file):
                return [normalize_name(cell) for cell in cells]
    except csv.Error:
        pass  # the text does not parse with this delimiter; the caller tries the next one
    return None


def _resolve_column_index(
    header: list[str], pattern: re.Pattern[str], override: str | None, role: str, table_name: str
) -> int | None:
    indices = _find_matching_columns(header, pattern, override)
    if len(indices) > 1:
        candidates = " and ".join(repr(header[index]) for index in indices)
        raise RaplError(f"In {table_name}, {candidates} could each be the {role} column. Say which (--{role}-column).")
    return indices[0] if indices else None


def _parse_rows(
    header: list[str], numbered_rows: _NumberedRows, table_name: str, overrides: ColumnOverrides
) -> list[LabelRow]:
    if len(header) > limits.MAX_TABLE_COLUMNS:
        raise RaplError(f"{table_name} is over the limit of {limits.MAX_TABLE_COLUMNS:,} columns.")
    is_export = {"file_name", "label", "status", "leaf_id"} <= set(header)
    if is_export:
        overrides = ColumnOverrides(overrides.file or "file_name", overrides.label or "label")
    file_index = _resolve_column_index(header, _FILE_HEADER_PATTERN, overrides.file or None, "file", table_name) or 0
    label_index = None
    if overrides.label != "":
        label_index = _resolve_column_index(header, _LABEL_HEADER_PATTERN, overrides.label, "label", table_name)
    metadata_columns = {
        index: name if name not in header[:index] else f"{name} ({index + 1})"
        for index, name in enumerate(header)
        if name and index not in (file_index, label_index) and not (is_export and name in RESERVED_COLUMNS)
    }
    rows: list[LabelRow] = []
    for line, raw_cells in numbered_rows:
        if line > limits.MAX_TABLE_ROWS + MAX_HEADER_LINE and (len(rows) >= limits.MAX_TABLE_ROWS or line > 2**20):
            raise RaplError(f"{table_name} is over the limit of {limits.MAX_TABLE_ROWS:,} rows.")
        is_empty = not any(cell.strip() or isinstance(cell, UncalculatedCell) for cell in raw_cells[: len(header)])
        if is_empty or all(
            normalize_name(cell) == name for cell, name in itertools.zip_longest(raw_cells, header, fillvalue="")
        ):
            continue
        if any(cell.strip() for cell in raw_cells[len(header) :]) and not is_workbook(table_name):
            has_row_numbers = not rows and raw_cells[0] == "1" and len(raw_cells) == len(header) + 1
            advice = "If the first cell is a row number, as R writes, give that column a header too. Otherwise put"
            raise RaplError(
                f"Line {line} of {table_name} has more cells than the header. {advice if has_row_numbers else 'Put'} "
                "quotes around the value."
            )
        cells = [*raw_cells, *[""] * (len(header) - len(raw_cells))]
        if any(isinstance(cells[index], UncalculatedCell) for index in (file_index, label_index) if index is not None):
            raise RaplError(
                f"Line {line} of {table_name} has a formula without a saved value. Open the workbook in Excel or "
                "LibreOffice, and save it."
            )
        if label_index is not None and isinstance(cells[label_index], DateCell):
            raise RaplError(
                f"The label on line {line} of {table_name} has been turned into the date {cells[label_index]}. "
                "Format the column as text and type the name again."
            )
        if is_export and not table_name.lower().endswith((".xlsx", ".jsonl")):
            cells = [unescape_formula(cell) for cell in cells]
        export_cells = dict(zip(header, cells, strict=False)) if is_export else {}
        has_human_label = export_cells.get("status", "given") in HUMAN_LABEL_STATUSES  # false for a proposal
        label = normalize_name(cells[label_index]) if label_index is not None and has_human_label else ""
        label_column, warning = header[label_index] if label_index is not None and has_human_label else "", ""
        if not is_export and _ERROR_VALUE_PATTERN.fullmatch(label):
            label, label_column, warning = "", "", f"has the spreadsheet error {label}, so it gives no label"
        elif not is_export and get_name_key(label) in UNLABELED_NAMES:
            label = ""
        elif not is_export and label == "NA":
            warning = "has the label NA, which is read as a class. If it means no label, clear the cell"
        box = tuple(map(int, re.findall(r"\d+", export_cells.get("box", ""))))
        rows.append(
            LabelRow(
                line=line,
                file=cells[file_index].strip(),
                label=label or None,
                columns={
                    name: cells[index].strip() for index, name in metadata_columns.items() if cells[index].strip()
                },
                box=box if len(box) == 4 else None,
                source=export_cells.get("source", ""),
                label_column=label_column,
                warning=warning,
            )
        )
    return rows
