"""The warm start after a decision: the previous clusters, changed as little as the constraints allow."""

import numpy as np

from ..constants import NO_CLASS
from ..features.array_ops import encode_labels, iter_row_chunks
from .agglomerative import cluster_agglomeratively
from .parameters import ClusteringParameters
from .statistics import ClusterStatistics, merge_same_class_clusters


def update_clusters(
    components: ClusterStatistics, previous: np.ndarray, parameters: ClusteringParameters, *, threshold: float
) -> np.ndarray:
    """Return an assignment for each component. `previous` has its last cluster, or -1.

    An unassigned component joins a very similar cluster or forms its own. Two existing clusters never merge, but
    one may be attached to a very similar class that has no cluster.
    """
    is_unlabeled = components.classes == NO_CLASS
    is_unassigned = is_unlabeled & (previous < 0)
    previous_classes = np.full(previous.max() + 2, NO_CLASS)  # the last element collects the index -1
    np.maximum.at(previous_classes, previous, components.classes)
    previous = np.where(is_unlabeled | (previous_classes[previous] == components.classes), previous, -1)
    assignments = np.where(previous < 0, previous.max() + 1 + np.arange(len(components)), previous)
    assignments = merge_same_class_clusters(assignments, components.classes)
    is_unassigned[_find_violating_unlabeled_rows(components, assignments)] = True
    assignments = _recluster_rows(components, assignments, np.flatnonzero(is_unassigned), parameters, threshold)
    clusters = components.aggregate_by_cluster(assignments)
    is_existing = np.bincount(assignments[is_unlabeled & ~is_unassigned], minlength=len(clusters)) > 0
    return _attach_clusters(clusters, is_existing, parameters, threshold)[assignments]


def resolve_cannot_link_violations(
    components: ClusterStatistics, assignments: np.ndarray, parameters: ClusteringParameters, *, threshold: float
) -> np.ndarray:
    """Move the unlabeled components that violate a cannot-link into new clusters.

    Partitioned merging can cause violations: it joins the parts of a class from different partitions unconditionally.
    """
    rows = _find_violating_unlabeled_rows(components, assignments)
    return _recluster_rows(components, assignments, rows, parameters, threshold)


def _find_violating_unlabeled_rows(components: ClusterStatistics, assignments: np.ndarray) -> np.ndarray:
    rows = components.cannot_link.find_violating_rows(assignments)
    return rows[components.classes[rows] == NO_CLASS]


def _recluster_rows(
    components: ClusterStatistics,
    assignments: np.ndarray,
    rows: np.ndarray,
    parameters: ClusteringParameters,
    threshold: float,
) -> np.ndarray:
    """Return `assignments`, numbered from 0, with the unlabeled `rows` clustered among themselves."""
    if len(rows):
        assignments = assignments.copy()
        assignments[rows] = len(components) + cluster_agglomeratively(
            components.select_rows(rows), parameters, threshold=threshold, novel_count=None
        )
    return encode_labels(assignments)


def _attach_clusters(
    clusters: ClusterStatistics, is_existing: np.ndarray, parameters: ClusteringParameters, threshold: float
) -> np.ndarray:
    """Attach each new cluster to an existing cluster or a class, and each existing cluster to a class."""
    is_known = clusters.classes != NO_CLASS
    strict_threshold = threshold**parameters.reassignment_threshold_exponent
    nearest_targets = np.full(len(clusters), -1)
    for is_source, is_target, min_similarity in (
        (~is_existing & ~is_known, is_existing | is_known, strict_threshold),
        (is_existing & ~is_known, ~is_existing & is_known, strict_threshold * parameters.labeled_sample_weight),
    ):
        nearest_targets[is_source] = _find_nearest_targets(
            clusters, np.flatnonzero(is_source), np.flatnonzero(is_target), min_similarity
        )
    assignments = np.arange(len(clusters))
    for source in np.flatnonzero(nearest_targets >= 0):
        target = assignments[nearest_targets[source]]
        source_rows, target_rows = np.flatnonzero(assignments == source), np.flatnonzero(assignments == target)
        are_both_existing = is_existing[source] and is_existing[target_rows].any()
        if not are_both_existing and not clusters.cannot_link.are_separated(source_rows, target_rows):
            assignments[source_rows] = target
    return encode_labels(assignments)


def _find_nearest_targets(
    clusters: ClusterStatistics, sources: np.ndarray, targets: np.ndarray, min_similarity: float
) -> np.ndarray:
    """Return each source's most similar target without a cannot-link, or -1 if none exceeds `min_similarity`."""
    nearest_targets = np.full(len(sources), -1)
    if not len(sources) or not len(targets):
        return nearest_targets
    target_centroids = clusters.sums[targets] / clusters.sizes[targets, None]
    for chunk in iter_row_chunks(len(sources), len(clusters)):
        rows = sources[chunk]
        similarities = (clusters.sums[rows] / clusters.sizes[rows, None]) @ target_centroids.T
        indices = np.flatnonzero(similarities.max(axis=1) > min_similarity)
        is_forbidden = clusters.cannot_link.find_forbidden_clusters(
            rows[indices], np.arange(len(clusters)), len(clusters)
        )
        similarities = np.where(is_forbidden[:, targets], -np.inf, similarities[indices])
        is_similar = similarities.max(axis=1) > min_similarity
        nearest_targets[chunk][indices[is_similar]] = targets[similarities[is_similar].argmax(axis=1)]
    return nearest_targets
