"""An open project and its background tasks: embedding, regrouping and 2D projection."""

import hashlib
import logging
import threading
from pathlib import Path
from subprocess import Popen

import rapl

from .scheduler import JobScheduler

RUN_NOTICE_DECISION_COUNT = 5


def compute_project_key(directory: Path) -> str:
    """Return the project's identifier in URLs."""
    return hashlib.sha256(str(directory).encode()).hexdigest()[:16]


class ProjectSession:
    def __init__(self, project: rapl.Project, scheduler: JobScheduler) -> None:
        self.project, self.scheduler = project, scheduler
        self.key = compute_project_key(project.folder)
        self.regroup_error = ""  # empty unless the last regrouping failed
        self.confounding_warnings: list[rapl.ConfoundingWarning] = []  # updated after each regrouping
        self._ended_run: tuple[rapl.Run, int] | None = None  # with the decision count when its end was noticed
        self._is_training = False
        self._lock = threading.Lock()
        self._regroup_thread: threading.Thread | None = None
        self._regrouped_for: object = None  # a result of `_get_grouping_inputs`
        self._embedding_requested_for: tuple[int, int | None] | None = None  # catalog revision, active run id
        self._projection_worker: Popen[bytes] | None = None
        self._projection_requested_for = ""  # a features version

    def schedule_background_tasks(self) -> None:
        """Start each task whose inputs have changed. It does not block, and every poll and action calls it."""
        with self._lock:
            job = self.project.job()
            self._detect_end_of_run(job)
            self._schedule_embedding(job)
            self._schedule_regrouping()
            self._schedule_projection()

    def submit_job(self, kind: str, **options: object) -> None:
        """Submit a "discover" or "train" job with the project's stored discovery options."""
        stored = self.project.discovery_options
        self.scheduler.submit(self.project, kind, new_classes=stored.new_classes, only_new=stored.only_new, **options)

    @property
    def is_regrouping(self) -> bool:
        return bool(self._regroup_thread and self._regroup_thread.is_alive())

    @property
    def has_projection_failed(self) -> bool:
        return bool(self._projection_worker and self._projection_worker.poll())

    def get_ended_run(self) -> rapl.Run | None:
        """Return the run that ended while this session was open, until the user has made some further decisions."""
        if not self._ended_run:
            return None
        run, decision_count = self._ended_run
        return run if self._count_decisions() < decision_count + RUN_NOTICE_DECISION_COUNT else None

    def close(self) -> None:
        self.scheduler.cancel(self.project)
        self.project.back_up()
        if self._projection_worker:
            self._projection_worker.kill()

    def _count_decisions(self) -> int:
        return len(self.project.labels().decision_state.decisions)

    def _detect_end_of_run(self, job: rapl.JobStatus) -> None:
        was_training = self._is_training
        self._is_training = job.running and job.kind == "train"
        if self._is_training:
            self._ended_run = None
        elif was_training and (runs := self.project.runs()) and runs[-1].state == job.state:
            self._ended_run = runs[-1], self._count_decisions()

    def _schedule_embedding(self, job: rapl.JobStatus) -> None:
        """Submit at most one job per catalog revision and model, so that a failed job is not retried in a loop."""
        project = self.project
        if job.running or self.scheduler.get_queue_position(project):
            return
        inputs = project.labels().catalog.revision, project.model
        if project.needs_embedding() and inputs != self._embedding_requested_for:
            self._embedding_requested_for = inputs
            self.submit_job("discover")

    def _schedule_regrouping(self) -> None:
        if not self.is_regrouping and self._get_grouping_inputs() != self._regrouped_for:
            self._regroup_thread = threading.Thread(target=self._regroup_until_current, daemon=True)
            self._regroup_thread.start()

    def _schedule_projection(self) -> None:
        project = self.project
        features_version = project.get_features_version()
        if not features_version or features_version == self._projection_requested_for or project.needs_embedding():
            return
        if not project.get_cached_map("UMAP") and (worker := self.scheduler.start_projection_worker(project)):
            self._projection_requested_for, self._projection_worker = features_version, worker

    def _get_grouping_inputs(self) -> object:
        return self.project.labels().version, self.project.get_features_version(), self.project.discovery_options

    def _regroup_until_current(self) -> None:
        while (inputs := self._get_grouping_inputs()) != self._regrouped_for:
            self._regrouped_for, self.regroup_error = inputs, ""
            try:
                self.project.groups()
                self.confounding_warnings = self.project.detect_confounding().get_warnings()
            except Exception as error:
                logging.getLogger(__name__).exception("Regrouping failed")
                self.regroup_error = f"The groups could not be updated: {error} Your decisions are saved."
