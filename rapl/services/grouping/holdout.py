"""Keep some known classes out of training, and compare two models on them."""

from typing import NamedTuple

import numpy as np

from ...clustering.metrics import compute_average_precisions, compute_mean_interval
from ...storage.leaf_status import Status
from ...storage.runs import AccuracyEstimate, get_active_run_id, get_run
from ...storage.store import ProjectStore
from ..cache.features import FeatureSet
from .context import ClusteringContext

MIN_CLASS_COUNT = 6
MIN_HELD_OUT_COUNT, MAX_HELD_OUT_COUNT = 3, 40
MAX_LEAVES_PER_CLASS = 40
MAX_DISTRACTOR_COUNT = 2000
INSUFFICIENT_CLASSES_MESSAGE = (
    f"There are too few known classes to judge this run: that takes {MIN_CLASS_COUNT} given classes with two or more "
    "leaves each, some of which the model has not trained on."
)


class ModelComparison(NamedTuple):
    """The mean average precision of two models on the same held-out classes, and its paired difference."""

    before: AccuracyEstimate
    after: AccuracyEstimate
    gain: AccuracyEstimate


def select_holdout(store: ProjectStore) -> list[int]:
    """Return a quarter of the given classes that the active model has not seen; those of earlier runs come first."""
    labels, trained_ids = store.get_labels(), _get_trained_class_ids(store, get_active_run_id(store))
    given_ids = [leaf_class.id for leaf_class in labels.classes.values() if leaf_class.given >= 2]
    stored_ids = set(map(labels.decision_state.resolve_merged_class, store.db.get_setting("holdout", [])))
    unseen_ids = np.random.default_rng(0).permutation(sorted(set(given_ids) - trained_ids)).tolist()
    count = min(MAX_HELD_OUT_COUNT, max(MIN_HELD_OUT_COUNT, len(given_ids) // 4))
    class_ids = sorted(unseen_ids, key=lambda class_id: class_id not in stored_ids)[:count]
    return class_ids if len(given_ids) >= MIN_CLASS_COUNT and len(class_ids) >= MIN_HELD_OUT_COUNT else []


def get_or_create_holdout(store: ProjectStore) -> frozenset[int]:
    with store.db.transaction():
        class_ids = select_holdout(store)
        store.db.set_setting("holdout", class_ids)
    return frozenset(class_ids)


def compare_models(store: ProjectStore, before: FeatureSet, after: FeatureSet) -> ModelComparison | None:
    """Return None if too few classes are unseen by both models. Their labels do not reach the pipelines.

    Each held-out leaf retrieves its class from among the other held-out classes and the unlabeled leaves. Where a class
    spans several plants or batches, only the leaves of the others count.
    """
    labels = store.get_labels()
    held_out_ids = set(map(labels.decision_state.resolve_merged_class, store.db.get_setting("holdout", [])))
    hidden_leaf_ids = np.flatnonzero(np.isin(labels.class_of, list(held_out_ids)))
    # A class merge, or a run with hold_out = false, can leak a held-out class into training.
    held_out_ids -= _get_trained_class_ids(store, before.run_id) | _get_trained_class_ids(store, after.run_id)
    leaves = np.intersect1d(before.leaves, after.leaves)
    given_leaves = leaves[labels.status[leaves] == Status.GIVEN]
    members = [given_leaves[labels.class_of[given_leaves] == class_id] for class_id in sorted(held_out_ids)]
    members = [leaf_ids[:: 1 + len(leaf_ids) // MAX_LEAVES_PER_CLASS] for leaf_ids in members if len(leaf_ids) >= 2]
    if len(members) < MIN_HELD_OUT_COUNT:
        return None
    queries, distractors = np.concatenate(members), leaves[labels.status[leaves] == Status.UNLABELED]
    gallery = np.concatenate([queries, distractors[:: 1 + len(distractors) // MAX_DISTRACTOR_COUNT]])
    catalog = labels.catalog
    unit_ids = (catalog.plant_ids if catalog.plant_ids.any() else catalog.batch_ids)[queries]
    before_scores, after_scores = (
        compute_average_precisions(
            ClusteringContext(features, labels, hidden_leaf_ids=hidden_leaf_ids).pipeline.transform_leaves(gallery),
            labels.class_of[queries],
            unit_ids,
        )
        for features in (before, after)
    )
    return ModelComparison(
        *(
            AccuracyEstimate(*compute_mean_interval(scores, lower_bound), len(members))
            for scores, lower_bound in ((before_scores, 0), (after_scores, 0), (after_scores - before_scores, -1))
        )
    )


def _get_trained_class_ids(store: ProjectStore, run_id: int | None) -> set[int]:
    """Return the classes that a run or any of its ancestors trained on."""
    if run_id is None:
        return set()
    run = get_run(store, run_id)
    class_ids = set(map(store.get_labels().decision_state.resolve_merged_class, run.classes))
    return class_ids | _get_trained_class_ids(store, run.parent)
