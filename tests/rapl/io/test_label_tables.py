import datetime
import io

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rapl import RaplError, limits
from rapl.io.label_tables import ColumnOverrides, read_label_table
from rapl.io.path_matching import FilePathMatcher
from rapl.io.spreadsheet import iter_candidate_sheets, unescape_formula, write_csv

CLASS_NAMES = ["NA", "nan", "None", "001", "1", "1E5", "3-12", "Béclan"]
REFERENCE_CSV = "file_name,label\n" + "".join(f"{index}.jpg,{name}\n" for index, name in enumerate(CLASS_NAMES))


def read_labels(content, name="t.csv", **options):
    content = content.encode() if isinstance(content, str) else content
    return [(row.file, row.label) for row in read_label_table(io.BytesIO(content), name, **options)]


def create_workbook(*rows, formats=()):
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        workbook.active.append(row)
    for cell, number_format in formats:
        workbook.active[cell].number_format = number_format
    workbook.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        REFERENCE_CSV,
        REFERENCE_CSV.encode("utf-8-sig"),
        REFERENCE_CSV.replace(",", ";"),
        REFERENCE_CSV.replace(",", "\t").encode("utf-16"),
        REFERENCE_CSV.replace("\n", "\r"),
        REFERENCE_CSV.replace("\n", "\r\n"),
        REFERENCE_CSV.replace("\n", "\n\n,\n"),
        "Leaves of 2026, block 4\n\n" + REFERENCE_CSV,
        REFERENCE_CSV.replace("file_name,label", " Filename , Cultivar "),
        REFERENCE_CSV.replace("file_name,label", "IMAGE,variety"),
        REFERENCE_CSV.replace("file_name,label", "File Name,accession"),
    ],
)
def test_csv_variants_parse_like_reference(content):
    assert read_labels(content) == [(f"{index}.jpg", name) for index, name in enumerate(CLASS_NAMES)]


def test_workbook_cells_are_read_as_displayed():
    content = create_workbook(
        ["Title"], ["image", "cultivar"], ["a.jpg", "001"], ["b.jpg", 1.0], ["c.jpg", 7], formats=[("B5", "000")]
    )
    assert read_labels(content, "t.xlsx") == [("a.jpg", "001"), ("b.jpg", "1"), ("c.jpg", "007")]


def test_empty_label_is_none():
    assert read_labels("image,label\na.jpg,\nb.jpg\nc.jpg, \n") == [("a.jpg", None), ("b.jpg", None), ("c.jpg", None)]


@pytest.mark.parametrize(
    ("content", "name", "expected_message"),
    [
        ("image,cultivar,accession\na.jpg,A,1\n", "t.csv", "'cultivar' and 'accession'"),
        ("image,plot\na.jpg,1\n", "t.csv", "no label column"),
        ("a.jpg,A\n", "t.csv", "no header"),
        ("image,label\na.jpg,Pinot, noir\n", "t.csv", "Line 2"),
        ('image,label\na.jpg,"A\nb.jpg,B\n', "t.csv", "quotation mark"),
        (REFERENCE_CSV.encode("mac_roman"), "t.txt", "--encoding"),
        (create_workbook(["image", "label"], ["a.jpg", datetime.date(2026, 3, 12)]), "t.xlsx", "turned into the date"),
        (b"not a workbook", "t.xlsx", "damaged"),
    ],
)
def test_invalid_table_error_states_the_cause(content, name, expected_message):
    with pytest.raises(RaplError, match=expected_message):
        read_labels(content, name)


def test_column_and_encoding_overrides():
    assert read_labels("image,cultivar,accession\na.jpg,A,1\n", overrides=ColumnOverrides(label="Accession")) == [
        ("a.jpg", "1")
    ]
    mac_roman_table = "variety\ttype\timage\tleaf\rBéclan\twine\tK01\tLeaf1\r".encode("mac_roman")
    assert read_labels(mac_roman_table, "key.txt", encoding="mac_roman") == [("K01", "Béclan")]


@pytest.mark.parametrize("limit_name", ["MAX_TABLE_BYTES", "MAX_TABLE_ROWS", "MAX_TABLE_COLUMNS"])
def test_table_over_limit_is_rejected(monkeypatch, limit_name):
    monkeypatch.setattr(limits, limit_name, 1)
    with pytest.raises(RaplError, match="over the limit"):
        read_labels(REFERENCE_CSV + "x.jpg,A\n" * 100)


@pytest.mark.parametrize(
    ("cell", "expected_paths"),
    [
        ("day1\\a.JPG", ["day1/a.JPG"]),
        ("a", ["day1/a.JPG"]),
        ("a.jpg", ["day1/a.JPG"]),
        ("C:\\Users\\me\\day2\\b.jpg", ["day2/b.jpg"]),
        ("b.jpg", ["day1/b.jpg", "day2/b.jpg"]),
        ("day3/a.JPG", []),
        ("Mu\u0308ller.jpg", ["Müller.jpg"]),
        ("", []),
    ],
)
def test_file_path_matching(cell, expected_paths):
    assert (
        FilePathMatcher(["day1/a.JPG", "day1/b.jpg", "day2/b.jpg", "Müller.jpg"]).match_cells([cell])[0]
        == expected_paths
    )


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.text("=+-@'\"1a,;", min_size=1, max_size=5), min_size=2, max_size=4))
def test_formula_escaping_round_trip(tmp_path_factory, cells):
    path = tmp_path_factory.mktemp("csv") / "t.csv"
    write_csv(path, [cells])
    (written,) = next(iter_candidate_sheets(io.BytesIO(path.read_bytes()), "t.csv", "utf-8"))
    assert not any(cell[0] in "=@" or (cell[0] in "+-" and not cell[1:].replace(",", "").isdigit()) for cell in written)
    assert list(map(unescape_formula, written)) == cells
