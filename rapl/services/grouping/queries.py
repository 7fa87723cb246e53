"""Similarity queries on a clustering context."""

from collections.abc import Iterable, Mapping

import numpy as np

from ...clustering.confidence import find_label_errors
from ...clustering.constrained import bisect_cluster
from ...constants import NO_CLASS
from ...errors import RaplError
from ...storage.reviewer import require_class
from .context import ClusteringContext


def bisect_leaves(context: ClusteringContext, leaves: Iterable[int], plants: np.ndarray) -> tuple[list[int], list[int]]:
    """Split `leaves` in two. `plants` is indexed by leaf id, and a plant is never split."""
    leaf_ids = np.fromiter(leaves, int)
    first, second = bisect_cluster(context.get_vectors(leaf_ids), plants[leaf_ids])
    if not len(second):
        raise RaplError("It takes two leaves, from different plants, to split a group.")
    return leaf_ids[first].tolist(), leaf_ids[second].tolist()


def find_similar_leaves(context: ClusteringContext, class_name: str, count: int) -> list[tuple[int, float]]:
    """Return the unlabeled leaves with the highest mean similarity to a class, except those with a cannot-link."""
    vectors, is_member = context.vectors, context.classes == require_class(context.labels, class_name).id
    similarities = vectors @ vectors[is_member].sum(axis=0) / max(1, is_member.sum())
    is_candidate = context.classes == NO_CLASS
    for first_rows, second_rows in context.constraints.cannot_link_pairs:
        is_candidate[first_rows] &= ~is_member[second_rows].any()
    rows = np.flatnonzero(is_candidate)
    return [
        (int(context.leaves[row]), float(similarities[row])) for row in rows[np.argsort(-similarities[rows])][:count]
    ]


def find_nearest_candidate(
    context: ClusteringContext, leaves: list[int], candidates: Mapping[str, list[int]], leaf_id_limit: int
) -> str:
    """Return the key of the candidate set with the highest mean similarity to `leaves`."""
    if not candidates:
        raise RaplError("There is no other group or class to compare with.")
    similarities = np.zeros(leaf_id_limit)
    similarities[context.leaves] = context.whitened_vectors @ context.get_vectors(leaves).mean(axis=0)
    return max(candidates, key=lambda key: similarities[candidates[key]].mean())


def find_suspect_labels(context: ClusteringContext) -> list[tuple[int, str]]:
    """Return (leaf, nearest other class) for the probable errors among the given labels that no decision covers."""
    labels, errors = context.labels, find_label_errors(context.pipeline.pretrained.blocks, context.classes)
    suspects = ((int(context.leaves[row]), labels.name(class_id)) for row, class_id in errors)
    return [(leaf, name) for leaf, name in suspects if not labels.decision_state.decision_ids[leaf]]
