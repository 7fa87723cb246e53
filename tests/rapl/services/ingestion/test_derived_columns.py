import pytest

import rapl
from rapl.io.export_records import EXPORT_COLUMNS
from rapl.storage.catalog import EXIF_SETTING_PREFIX, increment_revision
from tests.support.exif import write_exif_photo
from tests.support.files import read_csv, write_leaves

EXPECTED_COLUMNS = {
    "EXIF date": {1: "2023-06-01", 2: "2024-06-01", 3: "2024-06-02"},
    "EXIF year": {1: "2023", 2: "2024", 3: "2024"},
    "EXIF camera": {1: "Scanner", 2: "Phone", 3: "Phone"},
}


@pytest.fixture
def exif_photos(photos):
    write_exif_photo(photos / "A/1.jpg", 1, "2023:06:01 10:00:00", "Scanner")
    write_exif_photo(photos / "A/2.jpg", 2, "2024:06:01 10:00:00", "Phone")
    write_exif_photo(photos / "B/3.jpg", 3, "2024:06:02 10:00:00", "Phone")
    write_exif_photo(photos / "B/4.jpg", 4, "0000:00:00 00:00:00")
    return photos


def test_exif_column_is_usable_as_batch_column(project, exif_photos):
    project.import_photos(exif_photos)
    assert project.labels().catalog.columns == EXPECTED_COLUMNS
    project.batch_column = "EXIF year"
    assert project.labels().catalog.batch_ids.tolist() == [0, 1, 2, 2, 0]
    with pytest.raises(rapl.RaplError, match="no column called 'EXIF year'"):
        project.plant_column = "EXIF year"


def test_constant_derived_columns_are_omitted(project, photos):
    write_exif_photo(photos / "1.jpg", 1, "2024:06:01 10:00:00", "Phone")
    write_exif_photo(photos / "2.jpg", 2, "2024:06:02 10:00:00", "PHONE")
    project.import_photos(photos)
    assert list(project.labels().catalog.columns) == ["EXIF date"]


def test_source_column_uses_the_first_source_of_a_duplicate(project, tmp_path):
    project.import_photos(write_leaves(tmp_path / "spring", "1.jpg"))
    assert project.labels().catalog.columns == {}
    project.import_photos(write_leaves(tmp_path / "autumn", "1.jpg", "2.jpg"))
    assert project.labels().catalog.columns == {"source": {1: "spring", 2: "autumn"}}


def test_table_column_with_a_derived_name_is_preserved(project, exif_photos, tmp_path):
    (tmp_path / "table.csv").write_text("file,EXIF year\n1.jpg,first\n")
    project.import_photos(exif_photos, labels=tmp_path / "table.csv", label_column="")
    columns = project.labels().catalog.columns
    assert columns["EXIF year"] == {1: "first"}
    assert columns["EXIF year (automatic)"] == EXPECTED_COLUMNS["EXIF year"]


def test_derived_columns_are_not_exported(project, exif_photos, tmp_path):
    project.import_photos(exif_photos)
    project.batch_column = "EXIF year"
    project.export(tmp_path / "out.csv")
    assert tuple(read_csv(tmp_path / "out.csv")[0]) == EXPORT_COLUMNS


def test_reimport_backfills_exif_once_without_decoding(project, exif_photos, monkeypatch):
    project.import_photos(exif_photos)
    project._store.db.execute("DELETE FROM settings WHERE key LIKE ?", f"{EXIF_SETTING_PREFIX}%")  # as 0.5.0 imports
    increment_revision(project._store.db)
    assert project.labels().catalog.columns == {}
    assert project.import_photos(exif_photos).decoded == 0
    assert project.labels().catalog.columns == EXPECTED_COLUMNS
    read_paths = []
    monkeypatch.setattr("rapl.services.ingestion.importer.read_exif_metadata", read_paths.append)
    project.import_photos(exif_photos)
    assert read_paths == []


def test_reimport_updates_edited_tags_and_keeps_stripped_tags(project, exif_photos):
    project.import_photos(exif_photos)
    write_exif_photo(exif_photos / "A/1.jpg", 1, "2022:06:01 10:00:00")
    project.import_photos(exif_photos)
    columns = project.labels().catalog.columns
    assert (columns["EXIF year"][1], columns["EXIF camera"][1]) == ("2022", "Scanner")
