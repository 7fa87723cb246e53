"""The public API. The app, the command and Python callers all go through `Project`."""

import getpass
from collections.abc import Iterable, Mapping
from pathlib import Path
from subprocess import Popen
from typing import Any, Self

import numpy as np

from .errors import RaplError
from .io.preview import ImportOptions, ImportPreview
from .jobs.runner import JobRunner, spawn_worker
from .jobs.status import WORKER_LOST_MESSAGE, JobProgressReporter, JobStatus
from .progress import ProgressCallback, ignore_progress
from .services.cache.extractor_spec import PRELIMINARY_SPEC
from .services.cache.features import FeatureCache
from .services.cache.images import LeafImageCache
from .services.cache.migration import migrate_cache
from .services.embedding.pipeline import FeaturePipeline
from .services.export.archive import pack_project
from .services.export.formats import export_labels
from .services.grouping import queries
from .services.grouping.accuracy import describe_accuracy, get_accuracy_estimate
from .services.grouping.confounding import ConfoundingReport, detect_confounding
from .services.grouping.options import DiscoveryOptions, load_discovery_options, save_discovery_options
from .services.grouping.projections import Projection, compute_projection, get_cached_projection
from .services.grouping.proposals import Proposals
from .services.grouping.service import GroupingService
from .services.ingestion import demos, source_registry
from .services.ingestion.importer import ImportReport, import_source
from .services.ingestion.planning import plan_import
from .services.training.plan import TrainingPlan, plan_training
from .storage import runs
from .storage.catalog import increment_revision
from .storage.decision_log import Decision
from .storage.labels import Labels
from .storage.reviewer import Reviewer
from .storage.runs import AccuracyEstimate, ModelChange, Run
from .storage.store import ProjectStore


class Project:
    """A directory that holds leaves, decisions and models. Several threads and processes may use one at a time.

    Only `discover`, `train`, `explain` and `FeaturePipeline.transform` import torch; only `map("UMAP")` imports umap.
    """

    def __init__(self, folder: str | Path, *, create: bool = False) -> None:
        self.folder = Path(folder).expanduser().resolve()
        self._store = ProjectStore(self.folder, create=create)
        self._features = FeatureCache(self._store)
        self._grouping = GroupingService(self._store, self._features)
        self._jobs = JobRunner(self.folder)
        self.images = LeafImageCache(self._store)
        migrate_cache(self._store.cache_directory)

    def close(self) -> None:
        self.back_up()
        self._store.db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    # Import

    def preview(self, source: str | Path, *, copy: bool = False, **options: Any) -> ImportPreview:
        """Return how `import_photos` would read `source`, without writing anything."""
        return plan_import(self._store, Path(source), ImportOptions(**options), copy=copy).preview

    def import_photos(
        self, source: str | Path, *, copy: bool = False, progress: ProgressCallback = ignore_progress, **options: Any
    ) -> ImportReport:
        """Import a directory or zip, or what has changed in it. `options` are the fields of ImportOptions.

        A zip is copied into the project, and so is a directory with `copy`.
        """
        return import_source(self._store, Path(source), ImportOptions(**options), copy=copy, progress=progress)

    def make_demo(self, kind: str = "synthetic", *, progress: ProgressCallback = ignore_progress) -> None:
        """Fill a new project with "synthetic" leaves, or download the "grapevines"."""
        demos.make_demo(self._store, kind, progress)

    @property
    def notice(self) -> str:
        """The credit or disclaimer to display with a demo's leaves; empty for any other project."""
        return str(self._store.db.get_setting("notice", ""))

    def score_demo(self) -> demos.DemoScore:
        """Return a demo's hidden labels, and how many confirmed labels agree with them."""
        return demos.score_demo(self._store)

    def get_missing_sources(self) -> list[str]:
        return source_registry.find_missing_sources(self._store)

    def relink(self, source: str, folder: str | Path) -> None:
        """Point the source named `source` at the new path of its directory."""
        source_registry.relink_source(self._store, source, Path(folder).expanduser().resolve())

    @property
    def plant_column(self) -> str | None:
        """The column of the label table that identifies the plant. A plant's leaves are must-linked."""
        return self._store.db.get_setting("plant_column")

    @plant_column.setter
    def plant_column(self, column: str | None) -> None:
        if column and column not in (columns := self.labels().catalog.table_columns):
            raise RaplError(f"There is no column called {column!r}. The project has: {', '.join(columns) or 'none'}.")
        with self._store.db.transaction():
            self._store.db.set_setting("plant_column", column or None)
            increment_revision(self._store.db)

    @property
    def batch_column(self) -> str | None:
        """The key of `labels().catalog.columns` that identifies the batch: photos taken under the same conditions."""
        return self._store.db.get_setting("batch_column")

    @batch_column.setter
    def batch_column(self, column: str | None) -> None:
        if column and column not in (columns := self.labels().catalog.columns):
            choices = ", ".join(map(repr, columns)) or "none (import a table, or photos of several dates or cameras)"
            raise RaplError(f"There is no column called {column!r} to use as the batch column. Choices: {choices}.")
        with self._store.db.transaction():
            if self.batch_column != (column or None):  # a new revision reclusters from scratch
                self._store.db.set_setting("batch_column", column or None)
                increment_revision(self._store.db)

    # Labels and decisions

    def labels(self) -> Labels:
        return self._store.get_labels()

    def review(self, who: str | None = None, basis: str = "eye", *, seen_entry_id: int | None = None) -> Reviewer:
        """Return a reviewer that records decisions under `who`, by default the logged-in user.

        With `seen_entry_id`, the id of an entry of `history`, it refuses to act on what has changed since that entry.
        """
        return Reviewer(self._store, who, basis, seen_entry_id=seen_entry_id)

    def history(self) -> list[Decision]:
        """Return every entry of the decision log, the oldest first."""
        with self._store.db.lock:
            self._store.log.load_new_entries()
            return list(self._store.log.entries)

    def get_undo_redo_targets(self) -> tuple[Decision | None, Decision | None]:
        """Return the decision that an undo would revert, and the one that a redo would restore."""
        with self._store.db.lock:
            log = self._store.log
            log.load_new_entries()
            return next(reversed(log.active_decisions), None), next(reversed(log.redo_stack), None)

    # Groups

    def discover(
        self,
        *,
        new_classes: int | None = None,
        only_new: bool = False,
        background: bool = False,
        progress: ProgressCallback = ignore_progress,
    ) -> Proposals:
        """Embed the leaves that have no features with the active model, and cluster from scratch.

        Args:
            new_classes: the number of novel classes among the unlabeled leaves; estimated if None.
            only_new: no unlabeled leaf belongs to a class that exists now.
            background: publish preliminary groups after each extractor, and recluster only if an input changed.
        """
        with self._jobs.status_store.acquire_job("discover", progress) as reporter:
            self._set_discovery_options(new_classes, only_new, from_scratch=not background)
            self._embed_leaves(reporter, publish_preliminary=background)
            reporter("Grouping", 0, 1)
            return self.groups()

    def regroup(self, *, new_classes: int | None = None, only_new: bool = False) -> Proposals:
        """Cluster the leaves that have features from scratch."""
        self._set_discovery_options(new_classes, only_new)
        return self.groups()

    @property
    def discovery_options(self) -> DiscoveryOptions:
        """The last given `new_classes` and `only_new`."""
        return load_discovery_options(self._store)

    def groups(self, *, wait: bool = True) -> Proposals:
        """Return the groups, updated for all decisions. With `wait=False`, those are applied without clustering."""
        if wait:
            self._grouping.compute_proposals()
        return self._grouping.get_cached_proposals()

    def detect_confounding(self) -> ConfoundingReport:
        """Return the columns that `groups(wait=False)` align with, and whether the batch column is ignored."""
        return detect_confounding(self.groups(wait=False), self.labels(), self.plant_column, self.batch_column)

    def get_features_version(self) -> str:
        """Return a string that changes with the active model's features; empty while there are none."""
        features = self._features.get_active_features()
        return features.version if features else ""

    def needs_embedding(self) -> bool:
        """Return whether `discover` has features to extract."""
        features = self._features.get_active_features()
        return bool(len(self.labels().leaves)) and not (features and features.is_complete)

    def get_pipeline(self) -> FeaturePipeline:
        """Return the feature pipeline of the active model, fitted on the current labels."""
        return self._grouping.get_context().pipeline

    def halve(self, leaves: Iterable[int]) -> tuple[list[int], list[int]]:
        """Return the best split of `leaves` in two, for `Reviewer.split`."""
        context = self._grouping.get_context(allow_stale_labels=True)
        return queries.bisect_leaves(context, leaves, self.labels().catalog.plant_ids)

    def more_like(self, name: str, count: int = 100) -> list[tuple[int, float]]:
        """Return the `count` unlabeled leaves most similar to the class `name`, each with its mean similarity."""
        return queries.find_similar_leaves(self._grouping.get_context(allow_stale_pipeline=True), name, count)

    def find_nearest_candidate(self, leaves: list[int], candidates: Mapping[str, list[int]]) -> str:
        """Return the key of the candidate set most similar to `leaves`."""
        context = self._grouping.get_context(allow_stale_labels=True)
        return queries.find_nearest_candidate(context, leaves, candidates, len(self.labels().status))

    def suspects(self) -> list[tuple[int, str]]:
        """Return the leaves whose given label is probably wrong, each with the nearest other class; the worst first."""
        return queries.find_suspect_labels(self._grouping.get_context())

    def estimate(self) -> AccuracyEstimate | None:
        """Return the expected clustering accuracy of the current groups; None where `describe_accuracy` says why."""
        return get_accuracy_estimate(self.groups(), self.labels())

    def describe_accuracy(self, *, wait: bool = True) -> str:
        """Return `estimate` as text for the user, with its limits. `wait` is as for `groups`."""
        return describe_accuracy(self.groups(wait=wait), self.labels())

    def map(self, kind: str = "UMAP") -> Projection:
        """Return the "PCA", "UMAP" or "t-SNE" projection, computing it unless it is cached."""
        return compute_projection(self._store, kind, self._grouping.get_context(allow_stale_labels=True))

    def get_cached_map(self, kind: str) -> Projection | None:
        return get_cached_projection(self._store, kind, self.get_features_version())

    def explain(self, leaf: int, *, like: list[int], unlike: list[int]) -> np.ndarray:
        """Return an RGB heat map on the leaf: orange where it resembles the leaves `like`, blue for `unlike`."""
        from .services.embedding.attribution import HEATMAP_SIZE, compute_heatmap, render_heatmap_overlay

        pipeline = self._grouping.get_context(allow_stale_pipeline=True).pipeline
        heatmap = compute_heatmap(self.images, pipeline, leaf, like, unlike)
        return render_heatmap_overlay(self.images.load_image(leaf, HEATMAP_SIZE), heatmap)

    # Training

    def train(
        self,
        preset: str | None = None,
        *,
        settings: Mapping[str, Any] | None = None,
        new_classes: int | None = None,
        only_new: bool = False,
        resume: bool = False,
        adopt: bool | None = None,
        who: str | None = None,
        progress: ProgressCallback = ignore_progress,
    ) -> Run | None:
        """Train RAPL, then cluster. In a distributed run, every rank but 0 returns None.

        Args:
            preset: "quick", "full" or "paper"; by default "full" on CUDA and "quick" elsewhere.
            settings: overrides of the preset.
            resume: continue the last run, with the settings and labels that it started with.
            adopt: whether to activate the model; by default, if it is measurably better on held-out classes or if
                `hold_out` is false.
            who: the user name that the run records; by default the logged-in user.
        """
        from .models.device import format_device_name, select_device
        from .services.training import fit, lifecycle

        with fit.run_distributed(self._store) as is_primary:
            if not is_primary:
                return None
            with self._jobs.status_store.acquire_job("train", progress) as reporter:
                for orphaned_run in runs.get_runs(self._store):
                    if orphaned_run.state == "running":
                        runs.save_run(self._store, _mark_run_interrupted(orphaned_run, JobStatus()))
                reporter.status.device = format_device_name(select_device())
                if not resume or new_classes is not None or only_new:
                    self._set_discovery_options(new_classes, only_new, from_scratch=False)
                if resume:
                    run = lifecycle.require_resumable_run(self._store)
                else:
                    run = lifecycle.create_run(self._store, self._features, preset, settings or {}, reporter)
                run.who = run.who or who or getpass.getuser()
                lifecycle.execute_run(self._store, self._features, run, reporter, adopt=adopt)
                reporter("Grouping", 0, 1)
                self.groups()
                return run

    def plan_training(self, preset: str | None = None, *, settings: Mapping[str, Any] | None = None) -> TrainingPlan:
        """Return what `train` would do with these arguments, and about how long it would take."""
        return plan_training(self._store, preset, settings or {})

    def runs(self) -> list[Run]:
        job = self.job()
        is_training = job.running and job.kind == "train"
        return [
            _mark_run_interrupted(run, job) if run.state == "running" and not is_training else run
            for run in runs.get_runs(self._store)
        ]

    def can_resume(self) -> bool:
        return not self.job().running and runs.get_resumable_run(self._store) is not None

    @property
    def model(self) -> int | None:
        """The id of the run whose model is active; None for the pretrained encoder. Call `discover` after a change."""
        return runs.get_active_run_id(self._store)

    @model.setter
    def model(self, run_id: int | None) -> None:
        self.use_model(run_id)

    def use_model(self, run_id: int | None, *, who: str | None = None) -> None:
        """Set `model`, under the user name `who` or that of the logged-in user."""
        runs.set_active_run(self._store, run_id, who or getpass.getuser())

    def get_model_changes(self) -> list[ModelChange]:
        """Return every change of `model`, the oldest first."""
        return runs.get_model_changes(self._store)

    # Background jobs

    def start(self, kind: str, **options: Any) -> None:
        """Run "discover" or "train", with these keyword arguments, in a worker process that exits with this one."""
        if kind not in ("discover", "train"):
            raise RaplError(f"kind must be 'discover' or 'train'; got {kind!r}.")
        self._jobs.start(kind, options)

    def start_projection_worker(self) -> Popen[bytes]:
        """Compute the t-SNE and UMAP projections in a worker process."""
        return spawn_worker(self.folder, "maps", {})

    def job(self) -> JobStatus:
        """Return the status of the running or last job, whichever process started it."""
        return self._jobs.get_status()

    def stop(self) -> None:
        self._jobs.stop()

    # Export

    def export(self, out: str | Path, *, format: str | None = None, proposals: bool = False) -> int:
        """Write the given and confirmed labels; with `proposals`, every other leaf too. Returns the row count."""
        return export_labels(self._store, self._grouping, Path(out), format, proposals=proposals)

    def back_up(self) -> None:
        """Write a snapshot of the database to `backups/`, if this object has changed it since the last."""
        self._store.snapshots.write_if_changed()

    def pack(self, out: str | Path) -> None:
        """Write the project with its photos as a self-contained zip."""
        pack_project(self._store, Path(out))

    def _set_discovery_options(self, new_classes: int | None, only_new: bool, *, from_scratch: bool = True) -> None:
        if not len(self.labels().leaves):
            raise RaplError("The project has no leaves. Import photos first.")
        current = self.discovery_options
        if from_scratch or (new_classes, only_new) != (current.new_classes, current.only_new):
            save_discovery_options(self._store, new_classes, only_new)

    def _embed_leaves(self, reporter: JobProgressReporter, *, publish_preliminary: bool) -> None:
        if not self.needs_embedding():
            return
        from .models.device import format_device_name, select_device
        from .services.embedding.extraction import update_feature_block

        reporter.status.device = format_device_name(select_device())
        specs = self._features.get_specs(self.model)
        if publish_preliminary and not self._features.read(specs[0]):
            specs = (PRELIMINARY_SPEC, *specs)
        for spec in specs:
            update_feature_block(self._store, self._features, spec, reporter)
            if publish_preliminary and self.needs_embedding():
                self.groups()


def _mark_run_interrupted(run: Run, job: JobStatus) -> Run:
    """Return the state of a run whose process ended without storing one."""
    if job.state == "stopped":
        return run.model_copy(update={"state": "stopped"})
    return run.model_copy(update={"state": "failed", "message": job.error or WORKER_LOST_MESSAGE})
