"""Tables and layouts as other programs and people write them."""

import zipfile

import openpyxl
import pytest

import rapl

EXPECTED_LABELS = {"a.jpg": ["Merlot"], "b.jpg": ["Syrah"]}


@pytest.fixture
def create_preview(photos, tmp_path):
    def create(table=None, paths=("a.jpg", "b.jpg"), **options):
        for path in paths:
            (photos / path).parent.mkdir(parents=True, exist_ok=True)
            (photos / path).touch()
        if isinstance(table, str):
            (tmp_path / "key.csv").write_text(table, encoding="utf-8")
            options["labels"] = tmp_path / "key.csv"
        elif table:
            table.save(options.setdefault("labels", tmp_path / "key.xlsx"))
        return rapl.preview_import(photos, rapl.ImportOptions(**options))

    return create


def get_labels(preview):
    return {photo: preview.get_given_labels(photo) for photo in preview.photos}


def create_workbook(*sheets):
    workbook = openpyxl.Workbook()
    for rows in sheets:
        sheet = workbook.create_sheet()
        for row in [("file", "cultivar"), *rows]:
            sheet.append(row)
    return workbook


def test_every_visible_sheet_is_read_and_remarks_are_ignored(create_preview):
    workbook = create_workbook([("a.jpg", "Old")], [("a.jpg", "Merlot", None, "ask Jo")], [("b.jpg", "Syrah")])
    workbook.worksheets[1].sheet_state = "hidden"
    assert get_labels(create_preview(workbook)) == EXPECTED_LABELS


def test_formula_without_a_value_is_refused_only_where_it_matters(create_preview):
    assert (
        get_labels(create_preview(create_workbook([("a.jpg", "Merlot", "=1+1"), ("b.jpg", "Syrah")])))
        == EXPECTED_LABELS
    )
    with pytest.raises(rapl.RaplError, match=r"Line 2 .* formula without a saved value"):
        create_preview(create_workbook([("a.jpg", '="Mer"&"lot"')]))


@pytest.mark.parametrize(
    ("cell", "is_noted"), [("unknown", False), ("Unlabelled", False), ("#N/A", True), ("#REF!", True)]
)
def test_placeholder_is_not_a_class(create_preview, cell, is_noted):
    preview = create_preview(f"file,cultivar\na.jpg,Merlot\nb.jpg,{cell}")
    assert get_labels(preview) == {"a.jpg": ["Merlot"], "b.jpg": []} and bool(preview.notes) == is_noted


def test_bare_na_is_a_class_with_a_note(create_preview):
    preview = create_preview("file,cultivar\na.jpg,NA")
    assert get_labels(preview)["a.jpg"] == ["NA"] and "read as a class" in preview.notes[0]


def test_row_numbers_without_a_header_are_named(create_preview):
    with pytest.raises(rapl.RaplError, match="row number"):
        create_preview('"file"\t"cultivar"\n"1"\t"a.jpg"\t"Merlot"')


@pytest.mark.parametrize(
    ("cell", "path"),
    [
        ("content://documents/primary%3AfieldBook%2Fphotos%2Fp1%20leaf.jpg", "p1 leaf.jpg"),
        ("file:///home/me/p1%20leaf.jpg", "p1 leaf.jpg"),
        ("101.0", "101.jpg"),
        ("E:\\DCIM\\100CANON\\IMG_1.HIF", "unlabeled/IMG_1.HIF"),
    ],
)
def test_row_finds_its_photo(create_preview, cell, path):
    assert get_labels(create_preview(f"file,cultivar\n{cell},Merlot", [path])) == {path: ["Merlot"]}


def test_row_of_another_directory_does_not_match_by_file_name(create_preview):
    table = "path,cultivar\nD:\\leaves\\day1\\2.jpg,Merlot\nD:\\leaves\\day2\\1.jpg,Syrah"
    assert get_labels(create_preview(table, ["day1/1.jpg", "day1/2.jpg"])) == {
        "day1/1.jpg": [],
        "day1/2.jpg": ["Merlot"],
    }


def test_one_class_with_plants(create_preview):
    assert set(create_preview(paths=["Merlot/plant 1/a.jpg", "Merlot/plant 2/b.jpg"]).folders.values()) == {"Merlot"}


def test_accessions_under_sites_are_asked_about(create_preview):
    paths = [f"{site}/PI {number}/a.jpg" for site in ("North", "South") for number in (588, 589)]
    assert "either level" in create_preview(paths=paths).question


def test_species_column_over_class_directories_is_asked_about(create_preview):
    arguments = "file,species\na.jpg,Vitis vinifera\nb.jpg,Vitis vinifera", ["Merlot/a.jpg", "Syrah/b.jpg"]
    assert "Either the folders or" in create_preview(*arguments).question
    assert not create_preview(*arguments, label_column="species").question
    assert set(create_preview(*arguments, label_column="").folders.values()) == {"Merlot", "Syrah"}


def test_tables_inside_the_source_and_twin_photos(create_preview, photos):
    (photos / "metadata.csv").write_text("file_name,plant\nMerlot/a.jpg,v1")
    preview = create_preview(paths=["Merlot/a.jpg", "Merlot/a.HEIC", "Syrah/b.jpg", "key.csv"])
    assert preview.tables == ["metadata.csv"] and get_labels(preview)["Merlot/a.jpg"] == ["Merlot"]
    assert "--labels" in preview.skipped["key.csv"] and "only in their file type" in preview.notes[0]


@pytest.mark.parametrize("encoding", ["cp850", "cp1252"])
def test_one_encoding_serves_a_windows_zip_and_its_table(tmp_path, encoding):
    with zipfile.ZipFile(path := tmp_path / "photos.zip", "w") as archive:
        archive.writestr("X.jpg", b"")
    path.write_bytes(path.read_bytes().replace(b"X.jpg", "é.jpg".encode("cp850")))
    (tmp_path / "key.csv").write_text("file;cultivar\né.jpg;Gewürztraminer", encoding="cp1252")
    preview = rapl.preview_import(path, rapl.ImportOptions(labels=tmp_path / "key.csv", encoding=encoding))
    assert get_labels(preview) == {"é.jpg": ["Gewürztraminer"]}
