"""Projects written by released versions open whole. See tests/fixtures/README.md."""

import shutil

import numpy as np
import pytest

import rapl
from tests.support.files import ROOT, read_csv
from tests.support.proposals import summarize_groups

FIXTURE = ROOT / "tests/fixtures/format-1-trained"
CACHED_GROUPS = [(1, [7, 8], 3), (6, [12, 16], 0), (2, [9, 15], 0), (3, [14], 2), (4, [13], 1), (5, [10], 0)]


@pytest.fixture
def trained_project(tmp_path, monkeypatch):
    monkeypatch.setenv("RAPL_WEIGHTS", str(FIXTURE / "weights"))
    with rapl.Project(shutil.copytree(FIXTURE / "project", tmp_path / "project")) as project:
        yield project


def test_cached_groups_and_images_are_available_without_the_photos(trained_project, tmp_path):
    shutil.rmtree(trained_project.folder / "uploads")
    assert summarize_groups(trained_project.groups()) == CACHED_GROUPS and trained_project.model == 1
    assert trained_project.groups().groups[0].probability is None
    assert trained_project.images.get_crop_path(1).is_file() and trained_project.images.get_thumbnail_path(1).is_file()
    trained_project.export(tmp_path / "labels.csv", proposals=True)
    assert {row["leaf_id"] for row in read_csv(tmp_path / "labels.csv") if row["group"] == "6"} == {"12", "16"}


def test_class_count_and_constraints_are_preserved(trained_project):
    assert (trained_project.discovery_options.new_classes, trained_project.discovery_options.only_new) == (2, False)
    for new_class_count in (1, 4):
        group_numbers = trained_project.discover(new_classes=new_class_count).get_group_numbers(17)
        assert group_numbers[7] == group_numbers[8]
        assert group_numbers[10] not in group_numbers[[8, 12, 16]]


def test_trained_encoder_reproduces_the_released_features(trained_project):
    expected = np.load(FIXTURE / "project/cache/features/tuned-1.npz")["vectors"]
    trained_project.discover()
    actual = trained_project.get_pipeline().blocks[-1].vectors
    assert np.linalg.norm(actual @ actual.T - expected @ expected.T) < 0.05 * np.linalg.norm(expected @ expected.T)


def test_stopped_run_resumes_at_its_step(trained_project):
    steps = []

    def record_step(phase, done, total):
        if phase == "Discovering new classes":
            steps.append(done)

    assert [run.state for run in trained_project.runs()] == ["done", "stopped"]
    run = trained_project.train(resume=True, progress=record_step)
    assert (run.id, run.state, run.parent, steps) == (2, "done", 1, list(range(9, 17)))
