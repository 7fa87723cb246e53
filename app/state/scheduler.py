"""The job queue."""

import threading
import time
from subprocess import Popen

import rapl


class JobScheduler:
    """Starts worker processes.

    If `job_timeout_seconds` is None, a job starts immediately. Otherwise jobs run one at a time in submission order,
    and `process_queue` must be called periodically.
    """

    def __init__(self, job_timeout_seconds: float | None) -> None:
        self._job_timeout_seconds = job_timeout_seconds
        self._lock = threading.RLock()
        self._queued_jobs: dict[rapl.Project, tuple[str, dict[str, object]]] = {}  # kind and options
        self._running_job: tuple[rapl.Project, float] | None = None  # with its start time
        self._projection_worker: Popen[bytes] | None = None

    def submit(self, project: rapl.Project, kind: str, **options: object) -> None:
        if self._job_timeout_seconds is None:
            return project.start(kind, **options)
        with self._lock:
            if project in self._queued_jobs or project.job().running:
                raise rapl.RaplError("This project has a job already.")
            self._queued_jobs[project] = kind, options
            return self.process_queue()

    def get_queue_position(self, project: rapl.Project) -> int:
        """Return the 1-based position of the project's job, or 0 if it has none in the queue."""
        with self._lock:
            return list(self._queued_jobs).index(project) + 1 if project in self._queued_jobs else 0

    def cancel(self, project: rapl.Project) -> None:
        """Dequeue or stop the project's job."""
        with self._lock:
            self._queued_jobs.pop(project, None)
            project.stop()

    def process_queue(self) -> None:
        """Stop the running job if it has timed out. If none is running, start the next."""
        with self._lock:
            if self._running_job and self._job_timeout_seconds:
                project, start_time = self._running_job
                if project.job().running:
                    if time.monotonic() - start_time > self._job_timeout_seconds:
                        project.stop()
                    return
                self._running_job = None
            if self._queued_jobs:
                project = next(iter(self._queued_jobs))
                kind, options = self._queued_jobs.pop(project)
                project.start(kind, **options)
                self._running_job = project, time.monotonic()

    def start_projection_worker(self, project: rapl.Project) -> Popen[bytes] | None:
        """Return None if a projection worker is already running, for any project."""
        with self._lock:
            if self._projection_worker and self._projection_worker.poll() is None:
                return None
            self._projection_worker = project.start_projection_worker()
            return self._projection_worker
