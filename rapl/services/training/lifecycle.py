"""Create a run, execute it, validate its model, and activate the model if it is measurably better."""

import shutil
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...constants import NO_CLASS
from ...errors import JobCancelledError, RaplError
from ...models.device import format_device_name, is_cpu_without_bfloat16, select_device
from ...models.encoder import Encoder
from ...models.weights import fetch_weights
from ...progress import ProgressCallback
from ...settings import TrainingSettings, get_default_preset, load_stored_settings, make_settings
from ...storage import runs
from ...storage.database import get_timestamp
from ...storage.runs import Run
from ...storage.store import ProjectStore
from ..cache.device_profile import save_device_profile
from ..cache.features import FeatureCache, FeatureSet
from ..embedding.extraction import ensure_features
from ..grouping.context import ClusteringContext
from ..grouping.holdout import INSUFFICIENT_CLASSES_MESSAGE, ModelComparison, compare_models, get_or_create_holdout
from ..grouping.options import load_discovery_options
from .fit import TEMPORARY_DIRECTORY_PREFIX, FitRequest, fit_model
from .metrics_logger import RunMetricsLogger
from .plan import count_megapixels
from .training_set import TrainingSet

MIN_LEAF_COUNT = 4
_ARCHITECTURE_KEYS = ("encoder", "side", "trained_blocks", "head", "recipe")  # must match for a warm start


def resolve_settings(preset: str | None, overrides: Mapping[str, Any]) -> tuple[str, TrainingSettings]:
    preset = preset or get_default_preset(select_device().type)
    return preset, make_settings(preset, overrides)


def apply_dataset_defaults(store: ProjectStore, settings: TrainingSettings, leaves: np.ndarray) -> TrainingSettings:
    leaf_sizes = store.get_labels().catalog.get_leaf_sizes(leaves)
    return settings.with_dataset_defaults(leaf_sizes, is_slow_device=is_cpu_without_bfloat16(select_device()))


def require_resumable_run(store: ProjectStore) -> Run:
    if run := runs.get_resumable_run(store):
        return run
    raise RaplError("There is no unfinished run to resume.")


def create_run(
    store: ProjectStore,
    cache: FeatureCache,
    preset: str | None,
    overrides: Mapping[str, Any],
    progress: ProgressCallback,
) -> Run:
    preset, settings = resolve_settings(preset, overrides)
    progress("Preparing", 0, 1)
    fetch_weights(settings.encoder, progress)
    Encoder(settings.encoder, settings.side)  # an unusable encoder must fail before a checkpoint is discarded
    active_run_id = runs.get_active_run_id(store)
    ensure_features(store, cache, active_run_id, progress)
    held_out_ids = get_or_create_holdout(store) if settings.hold_out else frozenset()
    pretrained, labels = ensure_features(store, cache, None, progress), store.get_labels()
    leaves = pretrained.leaves[~np.isin(labels.class_of[pretrained.leaves], list(held_out_ids))]
    context = ClusteringContext(replace(pretrained, leaves=leaves), labels, load_discovery_options(store))
    if (leaf_count := len(context.leaves)) < MIN_LEAF_COUNT:
        raise RaplError(
            f"Training needs at least {MIN_LEAF_COUNT} leaves, and there are {leaf_count}. Add more photos."
        )
    training_set = TrainingSet.from_context(context, settings.get_recipe(), settings.most_leaves)
    stored_settings = apply_dataset_defaults(store, settings, training_set.leaves).model_dump(mode="json")
    active_settings = runs.get_run(store, active_run_id).settings if active_run_id else {}
    can_warm_start = all(active_settings.get(key) == stored_settings[key] for key in _ARCHITECTURE_KEYS)
    run = Run(
        id=runs.get_next_run_id(store),
        preset=preset,
        settings=stored_settings,
        device=format_device_name(select_device()),
        started=get_timestamp(),
        parent=active_run_id if can_warm_start else None,
        classes={class_id: labels.name(class_id) for class_id in training_set.class_ids.tolist()},
        leaves=len(training_set.leaves),
    )
    shutil.rmtree(runs.get_checkpoint_path(store, run.id).parent, ignore_errors=True)  # only the last run is resumable
    training_set.save(runs.get_training_set_path(store, run.id))
    return run


def execute_run(
    store: ProjectStore, cache: FeatureCache, run: Run, progress: ProgressCallback, *, adopt: bool | None
) -> None:
    """Train from the run's checkpoint, if any, to the end. `adopt` overrides the result of the validation."""
    checkpoint_path = runs.get_checkpoint_path(store, run.id)
    for directory in checkpoint_path.parent.glob(f"{TEMPORARY_DIRECTORY_PREFIX}*"):
        shutil.rmtree(directory, ignore_errors=True)
    run.state, run.ended, run.message = "running", None, ""
    runs.save_run(store, run)
    logger, start_time, is_resumed = RunMetricsLogger(store, run), time.monotonic(), checkpoint_path.exists()
    try:
        request = FitRequest(
            TrainingSet.load(runs.get_training_set_path(store, run.id)),
            load_stored_settings(run.settings),
            initial_model_path=runs.get_model_path(store, run.parent) if run.parent else None,
            checkpoint_path=checkpoint_path,
            model_path=runs.get_model_path(store, run.id),
        )
        fit_model(store, request, progress, logger.log_losses, logger.log_retry)
        cache.invalidate(run.id)
        features = ensure_features(store, cache, run.id, progress)
        progress("Judging the model", 0, 1)
        _validate_model(store, cache, run, features, adopt)
        run.state = "done"
        if not is_resumed:
            labeled_count = int((request.training_set.labels != NO_CLASS).sum())
            megapixels = count_megapixels(request.settings, run.leaves, labeled_count, len(features.leaves))
            save_device_profile(store, time.monotonic() - start_time, megapixels)
    except BaseException as error:
        is_cancelled = isinstance(error, JobCancelledError | KeyboardInterrupt)
        run.state, run.message = ("stopped", "") if is_cancelled else ("failed", str(error) or type(error).__name__)
        raise
    finally:
        run.ended = get_timestamp()
        with store.db.transaction():
            runs.save_run(store, run)
            if run.adopted:
                runs.set_active_run(store, run.id, run.who)
    shutil.rmtree(checkpoint_path.parent, ignore_errors=True)


def _validate_model(
    store: ProjectStore, cache: FeatureCache, run: Run, features: FeatureSet, adopt: bool | None
) -> None:
    active_features, is_held_out = cache.get_active_features(), run.settings["hold_out"]
    if is_held_out and active_features and (comparison := compare_models(store, active_features, features)):
        run.before, run.after, run.gain = comparison
        is_better, result = comparison.gain.low > 0, _describe_comparison(comparison)
    elif is_held_out:
        is_better, result = False, INSUFFICIENT_CLASSES_MESSAGE  # with few classes, a regression is most likely
    else:
        is_better, result = True, "No classes were held out to judge this run."
    run.adopted = is_better if adopt is None else adopt
    run.message = " ".join(filter(None, [run.message, result]))


def _describe_comparison(comparison: ModelComparison) -> str:
    before, after, gain = comparison
    verdict = "a gain" if gain.low > 0 else "a loss" if gain.high < 0 else "within the noise"
    return (
        f"On {gain.classes} known classes that it never saw, the leaves of a class find each other with a score of "
        f"{100 * after.accuracy:.1f} out of 100, against {100 * before.accuracy:.1f} before. The change, "
        f"{100 * gain.accuracy:+.1f} (from {100 * gain.low:+.1f} to {100 * gain.high:+.1f}), is {verdict}."
    )
