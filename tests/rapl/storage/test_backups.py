import shutil
from datetime import UTC, datetime, timedelta

import pytest

import rapl
from rapl.storage import backups
from tests.support.files import run_rapl


def test_copy_of_the_open_database_has_every_decision(synthetic_project, tmp_path):
    for leaf_id in range(60, 80):
        synthetic_project.review().label([leaf_id], "Mine")
    (tmp_path / "copy").mkdir()
    shutil.copy(synthetic_project.folder / rapl.PROJECT_FILE, tmp_path / "copy")
    with rapl.Project(tmp_path / "copy") as copy:
        assert len(copy.history()) == 20


def test_decision_writes_a_snapshot_when_one_is_due(synthetic_project):
    synthetic_project.review().label([60], "Mine")
    assert not rapl.list_snapshots(synthetic_project.folder)
    synthetic_project._store.snapshots._next_time = 0
    for leaf_id in (61, 62):
        synthetic_project.review().label([leaf_id], "Mine")
        assert len(rapl.list_snapshots(synthetic_project.folder)) == 1


@pytest.mark.parametrize("kept_byte_count", [0, 50, 20_000])
def test_damaged_project_is_restored_from_the_newest_intact_snapshot(synthetic_project, kept_byte_count):
    directory, reviewer = synthetic_project.folder, synthetic_project.review()
    for leaf_id in (60, 61, 62):
        reviewer.label([leaf_id], "Mine")
        synthetic_project.back_up()
    synthetic_project.close()
    assert "not damaged" in run_rapl("restore", directory).stderr
    for path in (directory / rapl.PROJECT_FILE, rapl.list_snapshots(directory)[0][1]):
        path.write_bytes(path.read_bytes()[:kept_byte_count])
    assert "rapl restore" in run_rapl("history", directory).stderr
    assert "Restored" in run_rapl("restore", directory).stdout
    with rapl.Project(directory) as project:
        assert project.labels().find("Mine").size == 2
    assert list(directory.glob("backups/damaged-*-project.sqlite")) and not (directory / "cache/features").exists()


def test_recent_and_daily_snapshots_are_kept(tmp_path):
    moments = [datetime(2026, 1, 20, 23, tzinfo=UTC) - timedelta(hours=4 * index) for index in range(60)]
    (tmp_path / "backups").mkdir()
    for moment in moments:
        (tmp_path / "backups" / moment.strftime(backups._NAME_FORMAT)).touch()
    backups._prune_snapshots(tmp_path)
    assert [moment for moment, _ in rapl.list_snapshots(tmp_path)] == moments[:3] + moments[6:42:6]
