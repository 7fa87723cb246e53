"""Greedy agglomerative clustering, which initializes k-means and estimates the cluster count."""

import math
from itertools import compress

import numpy as np

from ..constants import NO_CLASS
from ..features.array_ops import (
    build_indicator_matrix,
    encode_labels,
    iter_row_chunks,
    l2_normalize,
    split_indices_by_cluster,
)
from .graph_kernel import compute_graph_kernel
from .parameters import ClusteringParameters
from .statistics import ClusterStatistics, compute_cluster_objective, merge_same_class_clusters

MAX_PARTITION_ROUNDS = 8

type MergeSequence = list[tuple[int, int]]  # (target, source); the source is never the larger


def cluster_agglomeratively(
    clusters: ClusterStatistics, parameters: ClusteringParameters, *, threshold: float, novel_count: int | None
) -> np.ndarray:
    """Return an assignment for each row of `clusters`.

    Merging stops at `novel_count` clusters without a class or, if that is None, at the similarity `threshold`.
    """
    assignments, use_graph = np.arange(len(clusters)), True
    for round_index in range(MAX_PARTITION_ROUNDS):
        if len(clusters) <= parameters.max_pairwise_size:
            return _merge_pairwise(clusters, parameters, threshold, novel_count, use_graph=use_graph)[assignments]
        unlabeled_count = int((clusters.classes == NO_CLASS).sum())
        kept_fraction = max(
            0.2, (novel_count or 0) / max(unlabeled_count, 1), 0.7 * parameters.max_pairwise_size / len(clusters)
        )
        merged = np.empty(len(clusters), int)
        for rows in _partition_samples(l2_normalize(clusters.sums), parameters, seed=round_index):
            partition = clusters.select_rows(rows)
            min_count = math.ceil(kept_fraction * (partition.classes == NO_CLASS).sum())
            local_count = None if novel_count is None else min_count
            local = _merge_pairwise(
                partition, parameters, threshold, local_count, use_graph=use_graph, min_count=min_count
            )
            merged[rows] = rows[np.unique(local, return_index=True)[1]][local]
        merged = merge_same_class_clusters(merged, clusters.classes)
        previous_count = len(clusters)
        assignments, clusters, use_graph = merged[assignments], clusters.aggregate_by_cluster(merged), False
        if len(clusters) > 0.98 * previous_count:
            break
    return assignments


def _merge_pairwise(
    clusters: ClusterStatistics,
    parameters: ClusteringParameters,
    threshold: float,
    novel_count: int | None,
    *,
    use_graph: bool,
    min_count: int = 0,
) -> np.ndarray:
    kernel = clusters.sums @ clusters.sums.T
    if graph_weight := use_graph * _get_graph_weight(clusters, parameters, novel_count):
        graph_kernel = compute_graph_kernel(
            kernel, clusters.sizes, neighbor_count=parameters.neighbor_count, step_count=parameters.random_walk_steps
        )
        kernel = (1 - graph_weight) * kernel + graph_weight * graph_kernel
    initial = merge_same_class_clusters(np.arange(len(clusters)), clusters.classes)
    indicator, clusters = build_indicator_matrix(initial), clusters.aggregate_by_cluster(initial)
    is_known, rows = clusters.classes != NO_CLASS, np.arange(len(clusters))
    merges, kernel_similarities = _compute_merge_sequence(
        np.ascontiguousarray(indicator @ (indicator @ kernel).T),
        clusters.sizes.copy(),
        is_forbidden=clusters.cannot_link.find_forbidden_clusters(rows, rows, len(rows)) | np.outer(is_known, is_known),
        max_merge_count=int((~is_known).sum()) - (min_count if novel_count is None else novel_count),
        prior_count=parameters.centroid_prior_count,
    )
    if novel_count is None:
        cosines, is_into_known, source_sizes = _compute_merge_statistics(clusters, merges)
        weight = parameters.graph_similarity_weight
        similarities = (1 - weight) * cosines + weight * kernel_similarities
        is_plausible = similarities > threshold - parameters.merge_rejection_margin
        is_valid = similarities - parameters.known_class_merge_margin * is_into_known > threshold
        merges = list(compress(merges[: _select_merge_count(is_valid, source_sizes * is_plausible)], is_plausible))
    assignments = np.arange(len(clusters))
    for target, source in reversed(merges):
        assignments[source] = assignments[target]
    return encode_labels(assignments)[initial]


def _get_graph_weight(clusters: ClusterStatistics, parameters: ClusteringParameters, novel_count: int | None) -> float:
    """Reduce the weight where `novel_count` implies tiny classes: a singleton's neighbors are of other classes."""
    if len(clusters) <= 2:
        return 0.0
    if novel_count is None:
        return parameters.graph_kernel_weight
    mean_size = len(clusters) / max(1, novel_count + len(set(clusters.classes.tolist()) - {NO_CLASS}))
    return float(np.interp(mean_size, parameters.graph_cluster_size_range, (0, parameters.graph_kernel_weight)))


def _compute_merge_sequence(
    kernel: np.ndarray, sizes: np.ndarray, *, is_forbidden: np.ndarray, max_merge_count: int, prior_count: float
) -> tuple[MergeSequence, np.ndarray]:
    """Return the greedy merges, and the mean kernel value between the two clusters of each. Modifies its arrays."""
    squared_norms = kernel.diagonal().copy()
    objectives = compute_cluster_objective(squared_norms, sizes, prior_count)
    gains = compute_cluster_objective(
        squared_norms + squared_norms[:, None] + 2 * kernel, sizes + sizes[:, None], prior_count
    )
    gains = gains - objectives - objectives[:, None]
    np.fill_diagonal(is_forbidden, True)
    gains[is_forbidden] = -np.inf
    best_partners, best_gains = gains.argmax(axis=1), gains.max(axis=1)
    is_merged = np.zeros(len(sizes), bool)
    merges: MergeSequence = []
    similarities = []
    while len(merges) < max_merge_count and best_gains.max() > -np.inf:
        best = int(best_gains.argmax())
        target, source = sorted((best, int(best_partners[best])), key=lambda index: -sizes[index])
        best_partners[target] = source
        merges.append((target, source))
        similarities.append(kernel[target, source] / (sizes[target] * sizes[source]))
        is_merged[source] = True
        squared_norms[target] += squared_norms[source] + 2 * kernel[target, source]
        sizes[target] += sizes[source]
        objectives[target] = compute_cluster_objective(squared_norms[target], sizes[target], prior_count)
        kernel[:, target] = kernel[target] = kernel[target] + kernel[source]
        is_forbidden[:, target] = is_forbidden[target] = is_forbidden[target] | is_forbidden[source]
        target_gains = compute_cluster_objective(
            squared_norms + squared_norms[target] + 2 * kernel[target], sizes + sizes[target], prior_count
        )
        target_gains = target_gains - objectives - objectives[target]
        target_gains[is_forbidden[target] | is_merged] = -np.inf
        gains[:, target] = gains[target] = target_gains
        gains[:, source] = best_gains[source] = -np.inf
        is_stale = (best_partners == target) | (best_partners == source) | (target_gains > best_gains)
        stale_rows = np.flatnonzero(is_stale & ~is_merged)
        best_partners[stale_rows] = gains[stale_rows].argmax(axis=1)
        best_gains[stale_rows] = gains[stale_rows, best_partners[stale_rows]]
    return merges, np.array(similarities)


def _compute_merge_statistics(
    clusters: ClusterStatistics, merges: MergeSequence
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return, per merge: the mean cosine between its clusters, whether either has a class, and the source's size."""
    sums, sizes, is_known = clusters.sums.copy(), clusters.sizes.copy(), clusters.classes != NO_CLASS
    cosines, is_into_known, source_sizes = np.empty(len(merges)), np.empty(len(merges), bool), np.empty(len(merges))
    for index, (target, source) in enumerate(merges):
        cosines[index] = sums[target] @ sums[source] / (sizes[target] * sizes[source])
        is_into_known[index] = is_known[target] = is_known[target] | is_known[source]
        source_sizes[index] = sizes[source]
        sums[target] += sums[source]
        sizes[target] += sizes[source]
    return cosines, is_into_known, source_sizes


def _select_merge_count(is_valid: np.ndarray, weights: np.ndarray) -> int:
    """Return the equal-error cut, where the weight of invalid merges made equals that of valid merges missed.

    Valid and invalid merges alternate near the end, so the minimum-error cut jumps by dozens of clusters with a
    small change in the threshold. The equal-error cut does not.
    """
    invalid_made, valid_made = np.cumsum([0, *(weights * ~is_valid)]), np.cumsum([0, *(weights * is_valid)])
    return int(np.abs(invalid_made - (valid_made[-1] - valid_made)).argmin())


def _partition_samples(vectors: np.ndarray, parameters: ClusteringParameters, *, seed: int) -> list[np.ndarray]:
    """Partition the rows by spherical k-means: about `partition_size` each, and at most `max_pairwise_size`."""
    partition_count = math.ceil(len(vectors) / parameters.partition_size)
    centroids = vectors[np.random.default_rng(seed).choice(len(vectors), partition_count, replace=False)]
    for _ in range(parameters.max_iterations):
        chunks = iter_row_chunks(len(vectors), partition_count)
        assignments = np.concatenate([(vectors[rows] @ centroids.T).argmax(axis=1) for rows in chunks])
        centroids = l2_normalize(build_indicator_matrix(assignments, partition_count) @ vectors)
    partitions = []
    for rows in split_indices_by_cluster(encode_labels(assignments)):
        sorted_rows = rows[np.argsort(vectors[rows] @ vectors[rows[0]])]
        partitions += np.array_split(sorted_rows, math.ceil(len(rows) / parameters.max_pairwise_size))
    return partitions
