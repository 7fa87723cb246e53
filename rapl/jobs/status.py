"""The per-project job lock, and the status file from which any process can read the job's progress.

The operating system releases the file lock when the process exits, even if it is killed.
"""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import JobCancelledError, RaplError
from ..filesystem import atomic_write_path
from ..progress import ProgressCallback

JOB_RUNNING_MESSAGE = (
    "This project is busy with another run or with finding groups. Wait for that to end, or stop it (rapl stop)."
)
WORKER_LOST_MESSAGE = "The worker ended without a word. It was killed, or the computer was shut down."
_WRITE_INTERVAL_SECONDS = 0.3


@dataclass
class JobStatus:
    """The state and progress of a job. The field names are the keys of `cache/job.json`."""

    kind: str = ""  # "discover" or "train"; empty if there has been no job
    state: str = "done"  # "running", "done", "stopped" or "failed"
    phase: str = ""
    done: int = 0
    total: int = 0
    seconds_left: float | None = None
    device: str = ""
    error: str = ""
    is_stopping: bool = False  # a stop has been requested, and the job is still running

    @property
    def running(self) -> bool:
        return self.state == "running"


class JobStatusStore:
    def __init__(self, project_directory: Path) -> None:
        self._lock_path = project_directory / ".job.lock"
        self._status_path = project_directory / "cache" / "job.json"
        self._stop_path = project_directory / "cache" / "stop"

    def is_locked(self) -> bool:
        try:
            with FileLock(self._lock_path, timeout=0):
                return False
        except Timeout:
            return True

    def read(self) -> JobStatus:
        """Return the last written status. The state of a killed job is still "running"."""
        try:
            status = JobStatus(**json.loads(self._status_path.read_text(encoding="utf-8")))
        except (OSError, ValueError, TypeError):
            return JobStatus()
        status.is_stopping = status.running and self._stop_path.exists()
        return status

    def write(self, status: JobStatus) -> None:
        """Write `status`. An OSError is ignored, so that a failed status update does not fail the job."""
        with suppress(OSError), atomic_write_path(self._status_path) as temporary_path:
            temporary_path.write_text(json.dumps(asdict(status)), encoding="utf-8")

    def write_initial_status(self, kind: str) -> JobStatus:
        """Write the status of a job that is starting, and discard any stop request of an earlier one."""
        with suppress(OSError):
            self._stop_path.unlink()
        self.write(status := JobStatus(kind, "running", "Starting"))
        return status

    def request_stop(self) -> None:
        self._stop_path.parent.mkdir(exist_ok=True)
        self._stop_path.touch()

    @contextmanager
    def acquire_job(self, kind: str, progress_callback: ProgressCallback) -> Iterator["JobProgressReporter"]:
        """Hold the job lock for the duration of the block, and record the block's outcome in the status file."""
        lock = FileLock(self._lock_path, timeout=1)
        try:
            lock.acquire()
        except Timeout as error:
            raise RaplError(JOB_RUNNING_MESSAGE) from error
        status = self.write_initial_status(kind)
        try:
            yield JobProgressReporter(self, status, progress_callback, self._stop_path)
            status.state = "done"
        except (JobCancelledError, KeyboardInterrupt):
            status.state = "stopped"
            raise
        except BaseException as error:
            status.state = "failed"
            status.error = str(error) if isinstance(error, RaplError) else f"{type(error).__name__}: {error}"
            raise
        finally:
            self.write(status)
            lock.release()


class JobProgressReporter:
    """A `ProgressCallback` that writes the job's status, and raises `JobCancelledError` after a stop request."""

    def __init__(
        self, status_store: JobStatusStore, status: JobStatus, progress_callback: ProgressCallback, stop_path: Path
    ) -> None:
        self.status = status
        self._status_store = status_store
        self._progress_callback = progress_callback
        self._stop_path = stop_path
        self._phase_start_time = 0.0
        self._phase_start_step = 0
        self._next_write_time = 0.0

    def __call__(self, phase: str, done: int, total: int) -> None:
        status, now = self.status, time.monotonic()
        if phase != status.phase:
            self._phase_start_time, self._phase_start_step, self._next_write_time = now, done, 0
        elapsed_seconds, step_count = now - self._phase_start_time, done - self._phase_start_step
        status.seconds_left = elapsed_seconds / step_count * (total - done) if step_count > 0 else None
        status.phase, status.done, status.total = phase, done, total
        if now > self._next_write_time:
            self._status_store.write(status)
            self._next_write_time = now + _WRITE_INTERVAL_SECONDS
        if self._stop_path.exists():
            raise JobCancelledError("Stopped.")
        self._progress_callback(phase, done, total)
