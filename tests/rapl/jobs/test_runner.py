import pytest

import rapl
from tests.support.files import MINIMAL_SETTINGS, run_rapl, write_leaves
from tests.support.polling import wait_until

LONG_RUN_SETTINGS = MINIMAL_SETTINGS | {"discover_epochs": 1000}


def test_running_job_blocks_other_jobs_allows_decisions_and_stops_on_request(demo):
    demo.start("train", settings=LONG_RUN_SETTINGS)
    wait_until(lambda: demo.job().phase == "Discovering new classes" and demo.job().seconds_left)
    assert demo.job().device and demo.runs()[0].state == "running"
    with pytest.raises(rapl.RaplError, match="busy"):
        demo.start("train")
    assert "busy with another run" in run_rapl("discover", demo.folder).stderr
    assert run_rapl("label", demo.folder, "Meanwhile", 100).returncode == 0 and demo.labels().find("Meanwhile")
    run_rapl("stop", demo.folder)
    wait_until(lambda: demo.job().state == "stopped" and demo.can_resume())


def test_killed_worker_is_reported_as_failed(demo):
    demo.start("train", settings=LONG_RUN_SETTINGS)
    wait_until(demo.runs)
    demo._jobs._worker.kill()
    wait_until(lambda: not demo.job().running)
    for project in (demo, rapl.Project(demo.folder)):
        assert (project.job().state, project.runs()[0].state) == ("failed", "failed")
        assert "The worker" in project.runs()[0].message and project.can_resume()


def test_terminated_worker_is_reported_as_stopped(demo):
    demo.start("train", settings=LONG_RUN_SETTINGS)
    wait_until(demo.runs)
    demo._jobs._worker.terminate()
    wait_until(lambda: not demo.job().running)
    assert (demo.job().state, demo.runs()[0].state, demo.can_resume()) == ("stopped", "stopped", True)


def test_stop_request_is_visible_until_the_job_ends(project):
    with project._jobs.status_store.acquire_job("train", lambda *arguments: None):
        assert not project.job().is_stopping
        project.stop()
        assert project.job().is_stopping
    assert not project.job().is_stopping


def test_missing_weights_error_names_the_flag(project, photos, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "no-weights"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    project.import_photos(write_leaves(photos, "1.jpg"))
    project.start("discover")
    wait_until(lambda: not project.job().running)
    assert "could not be downloaded" in project.job().error and "--weights" in project.job().error
    assert not project.groups().groups


def test_cached_weights_load_offline(demo, photos, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    demo.import_photos(write_leaves(photos, "1.jpg"))
    assert run_rapl("discover", demo.folder).returncode == 0 and not demo.needs_embedding()
