import zipfile

import pytest

import rapl
from tests.support.files import get_labels_by_file, run_rapl, write_leaves


def test_import_of_a_packed_project_opens_it(project, photos, tmp_path):
    project.import_photos(write_leaves(photos, "Merlot/a.jpg", "b.jpg"))
    project.review().label(project.labels().get_leaves_with_status(rapl.Status.UNLABELED), "Syrah")
    project.pack(tmp_path / "packed.zip")
    assert run_rapl("import", tmp_path / "opened", tmp_path / "packed.zip").returncode == 0
    with rapl.Project(tmp_path / "opened") as opened:
        assert get_labels_by_file(opened) == get_labels_by_file(project) and opened.history() == project.history()
        assert opened.images.encode_original(1)
    assert "only as a new one" in run_rapl("import", project.folder, tmp_path / "packed.zip").stderr
    with pytest.raises(rapl.RaplError, match="packed project"):
        project.import_photos(tmp_path / "packed.zip")


def test_project_that_refers_to_other_directories_is_refused(project, photos, tmp_path):
    project.import_photos(write_leaves(photos, "a.jpg"))
    with zipfile.ZipFile(tmp_path / "zipped.zip", "w") as archive:
        archive.write(project.folder / rapl.PROJECT_FILE, rapl.PROJECT_FILE)
    with pytest.raises(rapl.RaplError, match="outside itself"):
        rapl.unpack_project(tmp_path / "zipped.zip", tmp_path / "opened")
    assert not (tmp_path / "opened").exists()
