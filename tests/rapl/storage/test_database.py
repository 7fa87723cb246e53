import shutil
import sqlite3

import pytest

import rapl
from tests.support.files import ROOT, get_labels_by_file


def test_format_1_project_loads_completely(tmp_path):
    """tests/fixtures/format-1 was written by the first release. It must never be regenerated."""
    project = rapl.Project(shutil.copytree(ROOT / "tests/fixtures/format-1", tmp_path / "moved"))
    assert get_labels_by_file(project) == {
        "A/1.jpg": "Alba",
        "B/2.jpg": "Alba",
        "3.jpg": "Béclan",
        "4.jpg": "New class 1",
        "5.jpg": "",
        "6.jpg": "",
        "7.jpg": "",
        "8.jpg": "",
    }
    assert project.labels().counts() == {"unlabeled": 2, "given": 2, "confirmed": 2, "unsure": 1, "excluded": 1}
    assert [entry.kind for entry in project.history()] == [
        "label", "label", "rename", "merge", "split", "take out", "join", "unsure", "excluded", "note", "label", "undo",
    ]  # fmt: skip
    assert project.labels().catalog.columns == {"plot": {7: "007"}}
    assert [(run.id, run.state) for run in project.runs()] == [(1, "done")] and project.model == 1
    assert sum(len(group.leaves) for group in project.discover().groups) == 2
    project.review().redo()
    assert get_labels_by_file(project)["7.jpg"] == "Undone"


def test_newer_format_version_is_rejected(project):
    sqlite3.connect(project.folder / "project.sqlite").execute("PRAGMA user_version = 7")
    with pytest.raises(rapl.RaplError, match="format 7"):
        rapl.Project(project.folder)


def test_create_rejects_non_empty_directory(photos):
    (photos / "1.jpg").touch()
    with pytest.raises(rapl.RaplError, match="not empty"):
        rapl.Project(photos, create=True)


def test_full_disk_raises_and_preserves_committed_decisions(synthetic_project):
    db, committed_count = synthetic_project._store.db, 0
    db.execute(f"PRAGMA max_page_count = {db.fetch_value('PRAGMA page_count')}")
    with pytest.raises(rapl.RaplError, match="disk is full"):
        while committed_count < 1000:
            synthetic_project.review().label([50], f"Class {committed_count}")
            committed_count += 1
    for project in (synthetic_project, rapl.Project(synthetic_project.folder)):
        assert len(project.history()) == committed_count and project.labels().find(f"Class {committed_count - 1}")
    assert db.fetch_value("PRAGMA integrity_check") == "ok"
