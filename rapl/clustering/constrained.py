"""Semi-supervised clustering with must-link and cannot-link constraints."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..constants import NO_CLASS
from ..features.array_ops import l2_normalize
from .agglomerative import cluster_agglomeratively
from .cannot_link import CannotLinkSets
from .id_matching import match_identical_clusters
from .incremental import resolve_cannot_link_violations, update_clusters
from .kmeans import refine_with_hartigan
from .parameters import DEFAULT_PARAMETERS, ClusteringParameters
from .statistics import ClusterStatistics, merge_same_class_clusters


@dataclass(frozen=True)
class Constraints:
    classes: np.ndarray  # each sample's class, or NO_CLASS
    must_link_ids: Sequence[np.ndarray] = ()  # in each array, samples with the same positive id share a cluster
    cannot_link_pairs: Sequence[tuple[np.ndarray, np.ndarray]] = ()  # two sets of rows that never share a cluster
    closed_class_ids: Sequence[int] = ()  # classes that no unlabeled sample belongs to

    @staticmethod
    def create_empty(sample_count: int) -> "Constraints":
        return Constraints(np.full(sample_count, NO_CLASS))


def cluster_with_constraints(
    vectors: np.ndarray,
    constraints: Constraints,
    *,
    similarity_threshold: float = 0.0,
    novel_count: int | None = None,
    count_estimation_vectors: np.ndarray | None = None,
    previous: np.ndarray | None = None,
    refined: np.ndarray | None = None,
    parameters: ClusteringParameters = DEFAULT_PARAMETERS,
) -> np.ndarray:
    """Return each sample's cluster. The labeled samples of a class share one, with the samples proposed for it.

    Args:
        vectors: (samples, d) unit vectors.
        similarity_threshold: the minimum mean similarity at which clusters merge. Unused with `novel_count`.
        novel_count: the number of clusters without a class; estimated if None.
        count_estimation_vectors: other vectors of the same samples in which to estimate `novel_count`. A trained
            encoder has overfitted the known classes, so the threshold does not apply to its vectors.
        previous: each sample's previous cluster, or -1, to update incrementally.
        refined: with `previous`, the output of `find_unchanged_clusters` for an earlier result on the same vectors.
            Refinement then evaluates only the moves into or out of a cluster that differs from it.
    """
    if novel_count is not None and novel_count < 0:
        raise ValueError(f"novel_count must be at least 0; got {novel_count}.")
    component_ids, components = _build_must_link_components(vectors, constraints, parameters)
    open_rows = np.flatnonzero(~np.isin(components.classes, constraints.closed_class_ids))
    assignments = np.arange(len(components)) + len(components)
    if (components.classes == NO_CLASS).any():
        open_components, threshold = components.select_rows(open_rows), similarity_threshold
        is_changed = None
        if previous is None:
            if novel_count is None and count_estimation_vectors is not None:
                reference = _build_must_link_components(count_estimation_vectors, constraints, parameters)[1]
                novel_count = _estimate_novel_count(reference.select_rows(open_rows), parameters, threshold)
            initial = cluster_agglomeratively(open_components, parameters, threshold=threshold, novel_count=novel_count)
            initial = resolve_cannot_link_violations(open_components, initial, parameters, threshold=threshold)
        else:
            component_previous = np.full(len(components), -1)
            np.maximum.at(component_previous, component_ids, previous)
            initial = update_clusters(open_components, component_previous[open_rows], parameters, threshold=threshold)
            if refined is not None:
                assignments[open_rows] = initial
                is_changed = _find_changed_clusters(assignments[component_ids], refined)[: initial.max() + 1]
        singleton_threshold = threshold if previous is None and novel_count is None else np.inf
        assignments[open_rows] = refine_with_hartigan(
            open_components, initial, parameters, threshold=singleton_threshold, is_changed=is_changed
        )
    return merge_same_class_clusters(assignments, components.classes)[component_ids]


def find_unchanged_clusters(
    constraints: Constraints,
    previous_constraints: Constraints,
    previous_clusters: np.ndarray,
    previous_rows: np.ndarray,
) -> np.ndarray:
    """Return each sample's previous cluster, or -1 if any sample of that cluster is gone or has other constraints.

    `previous_rows` has each sample's row in `previous_constraints` and `previous_clusters`, or -1.
    """
    if set(constraints.closed_class_ids) != set(previous_constraints.closed_class_ids):
        return np.full(len(previous_rows), -1)
    is_unchanged = previous_rows >= 0
    for ids, previous_ids in zip(
        [constraints.classes, *constraints.must_link_ids],
        [previous_constraints.classes, *previous_constraints.must_link_ids],
        strict=True,
    ):
        is_unchanged &= ids == previous_ids[previous_rows]
    is_retained = np.zeros(len(previous_clusters), bool)
    is_retained[previous_rows[is_unchanged]] = True
    # A cannot-link that is new or stricter enables no move, so only the previous ones that no longer hold matter.
    pairs = {
        (previous_rows[first].tobytes(), previous_rows[second].tobytes())
        for first, second in constraints.cannot_link_pairs
    }
    for first, second in previous_constraints.cannot_link_pairs:
        if (first.tobytes(), second.tobytes()) not in pairs:
            is_retained[first] = is_retained[second] = False
    is_changed = np.bincount(previous_clusters, ~is_retained) > 0
    clusters = previous_clusters[previous_rows]
    return np.where(is_unchanged & ~is_changed[clusters], clusters, -1)


def bisect_cluster(vectors: np.ndarray, must_link_ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split the rows in two: the larger part first, each sorted from its most typical row. The second may be empty."""
    constraints = Constraints(np.full(len(vectors), NO_CLASS), [must_link_ids])
    assignments = cluster_with_constraints(l2_normalize(vectors - vectors.mean(axis=0)), constraints, novel_count=2)
    first, second = sorted((np.flatnonzero(assignments == cluster) for cluster in (0, 1)), key=len, reverse=True)
    if not len(second):
        return first, second
    scores = vectors @ (vectors[first].mean(axis=0) - vectors[second].mean(axis=0))
    return first[np.argsort(-scores[first])], second[np.argsort(scores[second])]


def _find_changed_clusters(clusters: np.ndarray, refined: np.ndarray) -> np.ndarray:
    return match_identical_clusters(clusters, refined, np.bincount(refined[refined >= 0])) < 0


def _estimate_novel_count(components: ClusterStatistics, parameters: ClusteringParameters, threshold: float) -> int:
    assignments = cluster_agglomeratively(components, parameters, threshold=threshold, novel_count=None)
    return int((components.aggregate_by_cluster(assignments).classes == NO_CLASS).sum())


def find_must_link_components(constraints: Constraints) -> tuple[np.ndarray, np.ndarray]:
    """Return each sample's component among the unlabeled samples, and its class, given or implied by a must-link.

    A must-link never joins two classes: its unlabeled samples take one of them.
    """
    sample_count, classes = len(constraints.classes), constraints.classes.copy()
    is_unlabeled = classes == NO_CLASS
    links = sparse.csr_array((sample_count, sample_count))
    for link_ids in constraints.must_link_ids:
        rows = np.flatnonzero(is_unlabeled & (link_ids > 0))
        _, first_indices, inverse = np.unique(link_ids[rows], return_index=True, return_inverse=True)
        links += sparse.csr_array((np.ones(len(rows)), (rows, rows[first_indices][inverse])), shape=links.shape)
        link_classes = np.full(link_ids.max(initial=0) + 1, NO_CLASS)
        link_classes[link_ids[~is_unlabeled]] = classes[~is_unlabeled]
        classes[rows] = np.maximum(classes[rows], link_classes[link_ids[rows]])
    return connected_components(links, directed=False)[1], classes


def _build_must_link_components(
    vectors: np.ndarray, constraints: Constraints, parameters: ClusteringParameters
) -> tuple[np.ndarray, ClusterStatistics]:
    """Return each sample's component, and the components' statistics."""
    component_ids, classes = find_must_link_components(constraints)
    sample_count, is_unlabeled = len(vectors), constraints.classes == NO_CLASS
    weights = np.where(is_unlabeled, 1, parameters.labeled_sample_weight).astype(np.float32)
    samples = ClusterStatistics(
        vectors,
        np.ones(sample_count, np.float32),
        classes,
        CannotLinkSets.from_pairs(constraints.cannot_link_pairs, sample_count),
    )
    return component_ids, samples.aggregate_by_cluster(component_ids, weights)
