"""Kills the app or its worker at random times, and checks that no acknowledged decision is lost."""

import random
import shutil
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

import httpx
import psutil

import rapl
from app.state.project_session import compute_project_key
from tests.support.browser import run_app
from tests.support.polling import wait_until

_COMMANDS = ["label", "label", "take-out", "mark-unsure", "undo", "undo", "undo", "redo"]


@dataclass
class CrashReport:
    app_kill_count: int = 0
    worker_kill_count: int = 0
    acknowledged_count: int = 0


def inject_crashes(project_directory, kill_count, seed=0):
    """Start and kill the app until `kill_count` processes are killed. Every second round kills a worker first.

    The project must be fully embedded.
    """
    rng, acknowledged, report = random.Random(seed), [], CrashReport()
    (feature_path,) = project_directory.glob("cache/features/*.npz")
    feature_bytes = feature_path.read_bytes()
    while report.app_kill_count + report.worker_kill_count < kill_count:
        should_kill_worker = report.app_kill_count % 2 == 1
        if should_kill_worker:  # makes the app start a worker
            shutil.rmtree(project_directory / "cache/maps", ignore_errors=True)
            feature_path.unlink()
        with run_app(project_directory.parent) as app:
            project_url = f"{app.url}rapl/p/{compute_project_key(project_directory)}/"
            client = threading.Thread(target=_post_actions_until_disconnected, args=[project_url, acknowledged, rng])
            client.start()
            time.sleep(rng.uniform(0.2, 1.5))
            workers = psutil.Process(app.process.pid).children()
            if workers and should_kill_worker:
                workers[0].kill()
                report.worker_kill_count += 1
                time.sleep(rng.uniform(0, 0.3))
            workers += psutil.Process(app.process.pid).children()
            app.process.kill()
            report.app_kill_count += 1
            client.join()
        for worker in workers:
            _assert_process_exits(worker)
        if not feature_path.exists():  # the worker was killed before it wrote them, and regrouping needs them
            feature_path.write_bytes(feature_bytes)
        _assert_project_is_consistent(project_directory, acknowledged)
    report.acknowledged_count = len(acknowledged)
    return report


def _post_actions_until_disconnected(project_url, acknowledged, rng):
    """Append the log entry id and summary of each acknowledged action to `acknowledged`."""
    view = None
    with httpx.Client(base_url=project_url, timeout=30) as client, suppress(httpx.TransportError):
        while True:
            request = {"command": "refresh"}
            if view:
                request = {"command": rng.choice(_COMMANDS), "view": view, "selected_leaf_ids": view["leaf_ids"][:1]}
            if request["command"] == "label":
                request["text"] = f"Class {rng.randrange(5)}"
            response = client.post("actions", json=request).json()
            view = response.get("view")
            if response.get("message"):
                _, entry_id = response["status"]["labels_version"]
                acknowledged.append((entry_id, response["message"]))


def _assert_process_exits(process):
    with suppress(psutil.NoSuchProcess):
        wait_until(lambda: process.status() == psutil.STATUS_ZOMBIE, timeout=20)


def _assert_project_is_consistent(project_directory, acknowledged):
    with rapl.Project(project_directory) as project:
        assert set(acknowledged) <= {(entry.id, entry.summary) for entry in project.history()}
        assert project._store.db.fetch_value("PRAGMA integrity_check") == "ok"
        assert not project.job().running
        assert sum(len(group.leaves) for group in project.groups().groups) == project.labels().counts()["unlabeled"]
