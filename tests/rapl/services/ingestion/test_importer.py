import json
import shutil
import unicodedata
import zipfile

import pytest
from PIL import Image

import rapl
from tests.support.files import (
    create_leaf_image,
    create_multi_leaf_image,
    get_labels_by_file,
    get_leaf_id,
    write_leaves,
)


def write_label_table(directory, text):
    (directory.parent / "labels.csv").write_text(text, encoding="utf-8")
    return directory.parent / "labels.csv"


def create_zip(directory, name="photos.zip", prefix="wrapper/"):
    with zipfile.ZipFile(directory.parent / name, "w") as archive:
        for file in directory.rglob("*.*"):
            archive.write(file, prefix + file.relative_to(directory).as_posix())
    return directory.parent / name


def test_invalid_files_are_skipped_with_a_reason(project, photos):
    write_leaves(photos, "A/good.jpg", "A/cut.jpg", "A/jpeg.png")
    (photos / "A/cut.jpg").write_bytes((photos / "A/cut.jpg").read_bytes()[:900])
    (photos / "A/empty.jpg").touch()
    (photos / "A/text.jpg").write_text("hello")
    (photos / "notes.doc").write_text("hello")
    for _ in range(2):
        skipped = project.import_photos(photos).skipped
        assert {name: reason.split()[0] for name, reason in skipped.items()} == {
            "A/cut.jpg": "damaged", "A/empty.jpg": "empty", "A/text.jpg": "not", "notes.doc": "its",
        }  # fmt: skip
    assert get_labels_by_file(project) == {"A/good.jpg": "A", "A/jpeg.png": "A"}


@pytest.mark.parametrize("as_zip", [False, True])
def test_system_files_are_ignored_and_unicode_names_are_preserved(project, photos, as_zip):
    composed, decomposed = (unicodedata.normalize(form, "Müller-Thurgau") for form in ("NFC", "NFD"))
    write_leaves(
        photos,
        f"train/{composed}/IMG_0001.jpg",
        f"test/{decomposed}/IMG_0001.jpg",
        "train/거봉/잎.jpg",
        "train/巨峰/a.jpg",
    )
    write_leaves(
        photos, "__MACOSX/A/._x.jpg", "._y.jpg", ".DS_Store", "Thumbs.db", ".ipynb_checkpoints/z.jpg", first_seed=9
    )
    report = project.import_photos(
        create_zip(photos) if as_zip else photos, labels=write_label_table(photos, "image,label\n잎,거봉\n")
    )
    assert (
        not report.skipped and not project.labels().conflicts and not any("not used" in note for note in report.notes)
    )
    assert {leaf_class.name: leaf_class.size for leaf_class in project.labels().classes.values()} == {
        composed: 2,
        "거봉": 1,
        "巨峰": 1,
    }


def test_duplicate_files_share_a_leaf_and_conflict_across_classes(project, photos):
    write_leaves(photos, "A/1.jpg", "A/2.jpg", "B/3.jpg")
    shutil.copy(photos / "A/1.jpg", photos / "copy.jpg")
    shutil.copy(photos / "A/2.jpg", photos / "B/2.jpg")
    report = project.import_photos(photos)
    assert len(project.labels().leaves) == 3
    assert get_labels_by_file(project) == {
        "A/1.jpg": "A",
        "copy.jpg": "A",
        "A/2.jpg": "",
        "B/2.jpg": "",
        "B/3.jpg": "B",
    }
    assert any("Conflict: A/2.jpg = B/2.jpg" in note for note in report.notes)


def test_table_conflicts_are_reported_and_stay_unlabeled(project, photos):
    write_leaves(photos, "Merlot/1.jpg", "Merlot/2.jpg", "3.jpg", "4.jpg", "5.jpg")
    rows = "image,label\n1,Syrah\n2,merlot\n3,A\n3,B\n4,Merlot \n5,\n9,A\n"
    notes = " ".join(project.import_photos(photos, labels=write_label_table(photos, rows)).notes)
    assert {name: label.lower() for name, label in get_labels_by_file(project).items()} == {
        "Merlot/1.jpg": "", "Merlot/2.jpg": "merlot", "3.jpg": "", "4.jpg": "merlot", "5.jpg": "",
    }  # fmt: skip
    for expected_note in (
        "Merlot/1.jpg is given as",
        "3.jpg is given as A and as B",
        "'9' fits no photo",
        "'Merlot' and 'merlot'",
    ):
        assert expected_note in notes


def test_table_overrides_non_class_directories(project, photos):
    write_leaves(photos, "monday/1.jpg", "friday/2.jpg")
    project.import_photos(photos, labels=write_label_table(photos, "image,label,plot\n1,A,007\n2,B,8\n"))
    write_leaves(photos, "monday/3.jpg", first_seed=2)
    project.import_photos(photos)
    assert get_labels_by_file(project) == {"monday/1.jpg": "A", "friday/2.jpg": "B", "monday/3.jpg": ""}
    assert sorted(project.labels().catalog.columns["plot"].values()) == ["007", "8"]


def test_imports_imagefolder_and_ufg_layouts(project, photos):
    write_leaves(photos, "hf/train/1.jpg", "hf/test/1.jpg", "ufg/images/a b.jpg", "ufg/images/c.jpg")
    (photos / "hf/train/metadata.csv").write_text("file_name,label\n1.jpg,A\n")
    (photos / "hf/test/metadata.jsonl").write_text(json.dumps({"file_name": "1.jpg", "label": "B"}))
    (photos / "ufg/anno").mkdir()
    (photos / "ufg/anno/train.txt").write_text("a b.jpg 1\n")
    (photos / "ufg/anno/test.txt").write_text("c.jpg 2\n")
    assert not project.import_photos(photos / "hf").skipped | project.import_photos(photos / "ufg").skipped
    assert get_labels_by_file(project) == {
        "train/1.jpg": "A",
        "test/1.jpg": "B",
        "images/a b.jpg": "1",
        "images/c.jpg": "2",
    }


def test_reimport_decodes_only_new_files_and_preserves_decisions(project, photos):
    write_leaves(photos, "A/1.jpg", "2.jpg")
    project.import_photos(photos)
    project.review().label([get_leaf_id(project, "2.jpg")], "B")
    project.review().rename_class("A", "Alba")
    assert project.import_photos(photos).decoded == 0
    write_leaves(photos, "A/3.jpg", first_seed=2)
    (photos / "2.jpg").rename(photos / "renamed.jpg")
    assert project.import_photos(photos).decoded == 1
    assert get_labels_by_file(project) == {"A/1.jpg": "Alba", "renamed.jpg": "B", "A/3.jpg": "Alba"}


def test_label_follows_image_content_not_file_name(project, photos):
    create_leaf_image(0).save(photos / "1.jpg", quality=95)
    project.import_photos(photos)
    project.review().label([1], "B")
    Image.open(photos / "1.jpg").rotate(90).save(photos / "1.jpg", quality=80)
    project.import_photos(photos)
    assert get_labels_by_file(project) == {"1.jpg": "B"}
    original_bytes = (photos / "1.jpg").read_bytes()
    create_leaf_image(1).save(photos / "1.jpg")
    assert "another picture" in project.import_photos(photos).notes[0]
    assert get_labels_by_file(project) == {"1.jpg": ""}
    (photos / "1.jpg").write_bytes(original_bytes)
    project.import_photos(photos)
    assert get_labels_by_file(project) == {"1.jpg": "B"}


def test_relink_moved_source(project, photos, tmp_path):
    project.import_photos(write_leaves(photos, "A/1.jpg"))
    photos.rename(tmp_path / "moved")
    assert project.get_missing_sources() == ["photos"] and project.images.get_thumbnail_path(1).exists()
    with pytest.raises(rapl.RaplError, match="relink"):
        project.images.encode_original(1)
    with pytest.raises(rapl.RaplError, match="does not hold"):
        project.relink("photos", tmp_path)
    project.relink("photos", tmp_path / "moved")
    assert project.images.encode_original(1)
    project.import_photos((tmp_path / "moved").rename(tmp_path / "again"))
    assert len(project.labels().catalog.sources) == 1 and not project.get_missing_sources()


def test_zips_with_the_same_name_do_not_overwrite_each_other(project, photos):
    for seed in (0, 1):
        project.import_photos(create_zip(write_leaves(photos, "IMG_0001.jpg", first_seed=seed)))
    assert project.images.encode_original(1) != project.images.encode_original(2)


@pytest.mark.parametrize("entry", ["../outside.jpg", "/outside.jpg", "C:\\outside.jpg", "a\\..\\..\\outside.jpg"])
def test_zip_path_traversal_is_rejected(project, tmp_path, entry):
    with zipfile.ZipFile(tmp_path / "bad.zip", "w") as archive:
        archive.writestr(entry, b"x")
    with pytest.raises(rapl.RaplError, match=r"outside\.jpg"):
        project.import_photos(tmp_path / "bad.zip")
    assert not list(tmp_path.rglob("*outside*"))


@pytest.mark.parametrize("limit_name", ["MAX_UNPACKED_BYTES", "MAX_FILES"])
def test_zip_over_limit_is_rejected(project, photos, monkeypatch, limit_name):
    monkeypatch.setattr(rapl.limits, limit_name, 1)
    with pytest.raises(rapl.RaplError, match=r"photos\.zip .* limit"):
        project.import_photos(create_zip(write_leaves(photos, "1.jpg", "2.jpg")))
    assert not (project.folder / "uploads").exists()


def test_reimport_with_split_preserves_existing_leaf(project, photos):
    create_multi_leaf_image(3).save(photos / "sheet.jpg")
    assert rapl.preview_import(photos).has_multi_leaf_photos()
    project.import_photos(photos)
    project.review().label([1], "A")
    assert project.import_photos(photos, split_leaves=True).new_leaves == 2
    assert project.labels().counts() == {"unlabeled": 2, "given": 0, "confirmed": 1, "unsure": 0, "excluded": 0}


def test_source_is_unmodified_and_deleted_cache_is_rebuilt(project, photos):
    write_leaves(photos, "A/1.jpg")
    original_mtimes = {path: path.stat().st_mtime_ns for path in photos.rglob("*")}
    project.import_photos(photos)
    normalized_crop = project.images.get_crop_path(1).read_bytes()
    shutil.rmtree(project.folder / "cache")
    assert project.images.get_crop_path(1).read_bytes() == normalized_crop
    assert {path: path.stat().st_mtime_ns for path in photos.rglob("*")} == original_mtimes
