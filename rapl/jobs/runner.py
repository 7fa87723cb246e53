"""Start, monitor and stop the worker process of a project."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import RaplError
from .status import JOB_RUNNING_MESSAGE, WORKER_LOST_MESSAGE, JobStatus, JobStatusStore


def spawn_worker(project_directory: Path, kind: str, options: dict[str, Any]) -> subprocess.Popen[bytes]:
    """Start a worker that exits when this process does. `options` are the keyword arguments of the job's method."""
    (project_directory / "cache").mkdir(exist_ok=True)
    import_paths = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
    arguments = [str(project_directory), kind, json.dumps(options), str(os.getpid())]
    with get_log_path(project_directory, kind).open("wb") as log_file:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "rapl.worker", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=log_file,
            stderr=log_file,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(import_paths)},
        )


def get_log_path(project_directory: Path, kind: str) -> Path:
    return project_directory / "cache" / f"{kind}.log"


class JobRunner:
    def __init__(self, project_directory: Path) -> None:
        self.status_store = JobStatusStore(project_directory)
        self._project_directory = project_directory
        self._worker: subprocess.Popen[bytes] | None = None

    def start(self, kind: str, options: dict[str, Any]) -> None:
        if self.get_status().running or self.status_store.is_locked():
            raise RaplError(JOB_RUNNING_MESSAGE)
        self.status_store.write_initial_status(kind)
        self._worker = spawn_worker(self._project_directory, kind, options)

    def get_status(self) -> JobStatus:
        """Return the stored status, as "failed" or "stopped" if it is "running" but no process holds the job."""
        worker = self._worker
        is_alive = worker is not None and worker.poll() is None
        if self.status_store.read().running and not is_alive and not self.status_store.is_locked():
            status = self.status_store.read()  # the job may have finished since the first read
            if not status.running:
                return status
            error_message = self._format_exit_error(worker, status.kind) if worker else WORKER_LOST_MESSAGE
            # SIGTERM before the worker's handler is installed, or an exit with its parent after a stop request
            was_stopped = status.is_stopping or (worker and worker.returncode == -signal.SIGTERM)
            state, error_message = ("stopped", "") if was_stopped else ("failed", error_message)
            final_status = replace(status, state=state, error=error_message, is_stopping=False)
            if worker:
                self.status_store.write(final_status)
                self._worker = None
            return final_status
        return self.status_store.read()

    def stop(self) -> None:
        if self.status_store.is_locked():
            self.status_store.request_stop()
        elif self._worker and self.get_status().running:  # the worker has not acquired the lock or written anything
            self._worker.kill()
            self._worker.wait()
            self.status_store.write(replace(self.status_store.read(), state="stopped"))

    def _format_exit_error(self, worker: subprocess.Popen[bytes], kind: str) -> str:
        if worker.returncode < 0:
            hint = " The system does that when memory runs out." if worker.returncode == -9 else ""
            return f"The worker was killed by signal {-worker.returncode}.{hint}"
        log_path = get_log_path(self._project_directory, kind)
        log_tail = log_path.read_text(errors="replace").strip().splitlines()[-1:] if log_path.exists() else []
        return " ".join([f"The worker ended with code {worker.returncode}.", *log_tail])
