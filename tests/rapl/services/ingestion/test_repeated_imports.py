"""A label stays with its own photo over several imports."""

import shutil

import pytest
from PIL import Image

import rapl
from tests.support.files import create_leaf_image, create_multi_leaf_image, get_labels_by_file, read_csv, write_leaves


def write_table(path, *rows, header="file,cultivar"):
    path.write_text("\n".join([header, *rows]), encoding="utf-8")
    return path


def write_leaf(path, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    create_leaf_image(seed).save(path)


def get_exported_labels(project, tmp_path):
    project.export(tmp_path / "exported.csv")
    return sorted((row["source"], row["file_name"], row["label"]) for row in read_csv(tmp_path / "exported.csv"))


@pytest.mark.parametrize("is_table_given_again", [False, True])
def test_new_picture_inherits_nothing_from_its_file_name(project, photos, tmp_path, is_table_given_again):
    write_leaves(photos, "1.jpg", "2.jpg")
    table = write_table(tmp_path / "key.csv", "1.jpg,Merlot,v1", "2.jpg,Syrah,v2", header="file,cultivar,plant")
    project.import_photos(photos, labels=table)
    write_leaf(photos / "1.jpg", 77)
    report = project.import_photos(photos, labels=table if is_table_given_again else None)
    assert get_exported_labels(project, tmp_path) == [("photos", "2.jpg", "Syrah")]
    assert list(project.labels().catalog.table_columns["plant"].values()) == ["v2"]
    assert any("earlier picture" in note for note in report.notes) == is_table_given_again


@pytest.mark.parametrize("prefix", ["", "D:\\leaves\\", "/home/me/"])
def test_rows_of_another_directory_do_not_label_this_one(project, tmp_path, prefix):
    for seed, path in enumerate(["y2024/1.jpg", "y2024/2.jpg", "y2025/1.jpg", "y2025/2.jpg"]):
        write_leaf(tmp_path / path, seed)
    rows = [f"{prefix}y2024/1.jpg,Merlot", f"{prefix}y2025/1.jpg,Syrah", f"{prefix}y2025/2.jpg,Durif"]
    for name in ("y2024", "y2025"):
        project.import_photos(tmp_path / name, labels=write_table(tmp_path / "key.csv", *rows))
    expected = [("y2024", "1.jpg", "Merlot"), ("y2025", "1.jpg", "Syrah"), ("y2025", "2.jpg", "Durif")]
    assert get_exported_labels(project, tmp_path) == expected


def test_export_returns_to_two_sources_of_one_name(project, tmp_path):
    for seed, name in enumerate(["Merlot", "Syrah"]):
        write_leaf(tmp_path / name / "photos/1.jpg", seed)
        project.import_photos(tmp_path / name / "photos", labels=write_table(tmp_path / "key.csv", f"1.jpg,{name}"))
    expected = get_exported_labels(project, tmp_path)
    table = shutil.copy(tmp_path / "exported.csv", tmp_path / "returned.csv")
    project.import_photos(tmp_path / "Syrah/photos", labels=table)
    assert get_exported_labels(project, tmp_path) == expected
    with pytest.raises(rapl.RaplError, match="could be either"):
        rapl.preview_import(tmp_path / "Syrah/photos", rapl.ImportOptions(labels=table))


def test_name_means_the_class_that_has_it_now(project, photos):
    project.import_photos(write_leaves(photos, "Beclan/a.jpg", "b.jpg"))
    project.review().rename_class("Beclan", "Mataro")
    write_leaf(photos / "Beclan/c.jpg", 77)
    assert project.preview(photos).notes == ["Beclan is now called Mataro, so its photos join that class."]
    project.review().label(project.labels().get_leaves_with_status(rapl.Status.UNLABELED), "Beclan")
    assert project.preview(photos).notes == []
    for _ in range(2):
        project.import_photos(photos)
        assert get_labels_by_file(project) == {"Beclan/a.jpg": "Mataro", "b.jpg": "Beclan", "Beclan/c.jpg": "Beclan"}


def test_reused_name_of_a_dissolved_class_stays_one_class(project, photos):
    project.import_photos(write_leaves(photos, "Merlot/a.jpg", "b.jpg"))
    unlabeled_ids = project.labels().get_leaves_with_status(rapl.Status.UNLABELED)
    project.review().dissolve_class("Merlot")
    project.review().label(unlabeled_ids, "Merlot")
    write_leaf(photos / "Merlot/c.jpg", 77)
    project.import_photos(photos)
    assert [(item.name, item.size) for item in project.labels().classes.values()] == [("Merlot", 2)]


def test_later_table_replaces_directories_that_were_not_classes(project, photos, tmp_path):
    project.import_photos(write_leaves(photos, "monday/a.jpg", "friday/b.jpg"))
    table = write_table(tmp_path / "key.csv", "a.jpg,Merlot", "b.jpg,Syrah")
    assert (
        "The given label of monday/a.jpg changes from monday to Merlot." in project.preview(photos, labels=table).notes
    )
    for labels in (table, None):
        project.import_photos(photos, labels=labels)
        assert get_labels_by_file(project) == {"monday/a.jpg": "Merlot", "friday/b.jpg": "Syrah"}


def test_blank_cell_withdraws_a_label_as_previewed(project, photos, tmp_path):
    write_leaves(photos, "a.jpg", "b.jpg")
    project.import_photos(photos, labels=write_table(tmp_path / "key.csv", "a.jpg,Merlot", "b.jpg,Syrah"))
    table = write_table(tmp_path / "key.csv", "a.jpg,")
    assert project.preview(photos, labels=table).notes == ["The given label of a.jpg changes from Merlot to none."]
    project.import_photos(photos, labels=table)
    assert get_exported_labels(project, tmp_path) == [("photos", "b.jpg", "Syrah")]


def test_grown_zip_is_the_same_source_with_the_same_overrides(project, photos, tmp_path):
    write_leaves(photos, "Merlot/a.jpg", "misc/b.jpg")
    project.import_photos(shutil.make_archive(tmp_path / "season", "zip", photos), folders={"misc": None})
    write_leaf(photos / "Merlot/c.jpg", 77)
    project.import_photos(shutil.make_archive(tmp_path / "season", "zip", photos))
    assert get_exported_labels(project, tmp_path) == [("season", f"Merlot/{name}.jpg", "Merlot") for name in "ac"]
    assert project.images.encode_original(3)
    write_leaf(photos / "Merlot/a.jpg", 78)
    assert project.import_photos(shutil.make_archive(tmp_path / "season", "zip", photos)).source == "season (2)"


def test_boxes_follow_a_photo_that_is_rotated_and_restored(project, photos):
    create_multi_leaf_image(3).save(path := photos / "sheet.png")
    original = path.read_bytes()
    project.import_photos(photos, split_leaves=True)
    expected = [(file.box, file.image_size) for file in project.labels().catalog.get_leaf_files()]
    Image.open(path).transpose(Image.Transpose.ROTATE_90).save(path)
    project.import_photos(photos)
    path.write_bytes(original)
    project.import_photos(photos)
    actual = [(file.box, file.image_size) for file in project.labels().catalog.get_leaf_files()]
    assert actual == [(pytest.approx(box), size) for box, size in expected]


def test_other_photos_of_the_same_names_and_sizes_do_not_take_over_a_missing_source(project, tmp_path):
    for seed, path in enumerate(["drive/1.bmp", "other/1.bmp"]):
        write_leaf(tmp_path / path, seed)
    assert (tmp_path / "drive/1.bmp").stat().st_size == (tmp_path / "other/1.bmp").stat().st_size
    project.import_photos(tmp_path / "drive")
    project.review().label([1], "Merlot")
    (tmp_path / "drive").rename(tmp_path / "unplugged")
    assert project.import_photos(tmp_path / "other").source == "other"
    assert get_exported_labels(project, tmp_path) == [("drive", "1.bmp", "Merlot")]
    with pytest.raises(rapl.RaplError, match="does not hold the photos"):
        project.relink("drive", tmp_path / "other")
