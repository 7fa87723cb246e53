"""Read and write CSV, TSV and XLSX cells as strings, with no conversion to numbers, dates or formulas."""

import codecs
import csv
import datetime
import io
import itertools
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import webencodings

from .. import limits
from ..errors import RaplError

_FORMULA_PATTERN = re.compile(r"'*[=+\-@\t\r]")
_NUMBER_PATTERN = re.compile(r"[+-]?\d+([.,]\d+)?")
# Each matches at most once per non-empty line or row, which bounds the row count before any parsing.
_TEXT_ROW_PATTERN, _WORKSHEET_ROW_PATTERN = re.compile(rb"\w[^\r\n]*"), re.compile(rb"</(?:v|is)></c></row>")
MAX_HEADER_LINE = 50
# A formula without a saved value. One whose value is the empty string has the type "str".
_UNCALCULATED_PATTERN = re.compile(rb'<c\b(?![^>]*t="str")[^>]*><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')


class UncalculatedCell(str):
    """An empty string for a formula that has never been evaluated, as in a workbook that a script wrote."""


class DateCell(str):
    """The ISO 8601 text of a cell that the workbook stores as a date."""


def is_workbook(table_name: str) -> bool:
    return table_name.lower().endswith((".xlsx", ".xlsm"))


def iter_candidate_sheets(file: IO[bytes], table_name: str, encoding: str) -> Iterator[Iterator[Sequence[str]]]:
    """Yield one row iterator per visible worksheet of a workbook, or per candidate delimiter of a text file."""
    content = file.read(limits.MAX_TABLE_BYTES + 1)
    _validate_table_size(table_name, len(content))
    if is_workbook(table_name):
        yield from _iter_worksheets(content, table_name)
    elif table_name.lower().endswith((".xls", ".ods", ".numbers")):
        raise RaplError(f"{table_name} is in a format that cannot be read. Save it as XLSX or CSV.")
    else:
        _validate_row_count(table_name, _TEXT_ROW_PATTERN.finditer(content))
        text = decode_text(content, table_name, encoding)
        for delimiter in ",;\t|":
            yield csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)


def decode_text(content: bytes, table_name: str, encoding: str) -> str:
    try:
        return webencodings.decode(content, webencodings.Encoding(encoding, codecs.lookup(encoding)), "strict")[0]
    except UnicodeError as error:
        raise RaplError(
            f"{table_name} is not in the encoding {encoding}. Save it as 'CSV UTF-8', or give its encoding "
            "(--encoding): cp1252 for Windows or mac_roman for older Macs."
        ) from error


def write_csv(path: Path, rows: Iterable[Sequence[str]]) -> None:
    """Write UTF-8 with a BOM, which Excel requires. A cell that would evaluate as a formula gets an apostrophe."""
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([f"'{cell}" if _is_formula(cell) else cell for cell in row] for row in rows)


def unescape_formula(cell: str) -> str:
    """Remove the leading apostrophe that `write_csv` adds to a formula."""
    return cell[1:] if cell.startswith("'") and _is_formula(cell[1:]) else cell


def write_xlsx(path: Path, rows: Iterable[Sequence[str]]) -> None:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet("labels")
    sheet.freeze_panes = "A2"

    def create_text_cell(value: str) -> Any:
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("", value))
        cell.data_type = "s"
        return cell

    for row in rows:
        sheet.append([create_text_cell(value) if value else None for value in row])
    workbook.save(path)


def _is_formula(cell: str) -> bool:
    return bool(_FORMULA_PATTERN.match(cell)) and not _NUMBER_PATTERN.fullmatch(cell)


def _validate_table_size(table_name: str, byte_count: int) -> None:
    if byte_count > limits.MAX_TABLE_BYTES:
        raise RaplError(f"{table_name} is over the limit of {limits.MAX_TABLE_BYTES // 1024**2} MB for a table.")


def _validate_row_count(table_name: str, rows: Iterator[object]) -> None:
    if next(itertools.islice(rows, limits.MAX_TABLE_ROWS + MAX_HEADER_LINE, None), None):
        raise RaplError(f"{table_name} is over the limit of {limits.MAX_TABLE_ROWS:,} rows.")


def _iter_worksheets(content: bytes, table_name: str) -> Iterator[Iterator[Sequence[str]]]:
    import openpyxl

    advice = "Open it in Excel or LibreOffice, and save it as an ordinary XLSX workbook."
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        _validate_table_size(table_name, sum(entry.file_size for entry in archive.infolist()))
        sheet_names = [name for name in archive.namelist() if name.startswith("xl/worksheets/")]
        has_uncalculated = False
        for xml in map(archive.read, sheet_names):
            _validate_row_count(table_name, _WORKSHEET_ROW_PATTERN.finditer(xml))
            has_uncalculated |= b"<f" in xml and bool(_UNCALCULATED_PATTERN.search(xml))
        workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        formulas = openpyxl.load_workbook(io.BytesIO(content), read_only=True) if has_uncalculated else None
    except (zipfile.BadZipFile, KeyError, OSError, SyntaxError) as error:
        raise RaplError(f"{table_name} is damaged, or is not an XLSX file.") from error
    except (TypeError, ValueError) as error:
        raise RaplError(f"{table_name} has styles or values that cannot be read. {advice}") from error
    if not workbook.worksheets:
        raise RaplError(f"{table_name} has no readable sheet; it may be in the Strict Open XML format. {advice}")
    for sheet in workbook.worksheets:
        if sheet.sheet_state == "visible":
            yield _iter_rows(sheet, formulas[sheet.title] if formulas else None)


def _iter_rows(sheet: Any, formula_sheet: Any) -> Iterator[Sequence[str]]:
    """`formula_sheet` is the same sheet with formulas in place of their values; None if all have been evaluated."""
    for item in filter(None, (sheet, formula_sheet)):
        item.reset_dimensions()
    formula_rows = formula_sheet.iter_rows() if formula_sheet else itertools.repeat(())
    for row, formula_row in zip(sheet.iter_rows(), formula_rows, strict=False):
        cells = [_format_cell(cell) for cell in row]
        for index, formula_cell in enumerate(formula_row):
            if formula_cell.data_type == "f" and row[index].value is None and row[index].data_type == "n":
                cells[index] = UncalculatedCell()
        yield cells


def _format_cell(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.date):
        return DateCell(value.isoformat().removesuffix("T00:00:00"))
    if isinstance(value, int | float) and not isinstance(value, bool) and value == int(value):
        digit_count = len(cell.number_format) if re.fullmatch("0+", cell.number_format) else 0
        return str(int(value)).zfill(digit_count)
    return "" if value is None else str(value)
