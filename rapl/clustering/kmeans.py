"""Hartigan's k-means under constraints, and plain k-means."""

from functools import partial

import numpy as np

from ..constants import NO_CLASS
from ..features.array_ops import iter_row_chunks
from .parameters import ClusteringParameters
from .statistics import ClusterStatistics, compute_cluster_objective, compute_indexed_dots

MIN_MOVE_GAIN = 1e-4


def refine_with_hartigan(
    components: ClusterStatistics,
    initial: np.ndarray,
    parameters: ClusteringParameters,
    *,
    threshold: float,
    is_changed: np.ndarray | None = None,
) -> np.ndarray:
    """Reassign the unlabeled must-link `components` among the clusters of `initial`, respecting cannot-links.

    A component is scored against its own cluster with itself removed. One that is a cluster by itself moves only
    to a cluster whose mean similarity exceeds `threshold`.

    `is_changed` marks the clusters that differ from an earlier refined result. Moves between two of the others were
    rejected then, and are not evaluated again.
    """
    assignments = initial.copy()
    clusters = components.aggregate_by_cluster(assignments)
    sums, sizes, cannot_link = clusters.sums, clusters.sizes, components.cannot_link
    squared_norms = np.einsum("ij,ij->i", sums, sums)
    component_squared_norms = np.einsum("ij,ij->i", components.sums, components.sums)
    compute_objective = partial(compute_cluster_objective, prior_count=parameters.centroid_prior_count)

    def find_best_clusters(rows: np.ndarray) -> np.ndarray:
        dots, row_sizes, current = components.sums[rows] @ sums.T, components.sizes[rows], assignments[rows]
        row_norms, objectives = component_squared_norms[rows], compute_objective(squared_norms, sizes)
        gains = (
            compute_objective(squared_norms + 2 * dots + row_norms[:, None], sizes + row_sizes[:, None]) - objectives
        )
        gains[cannot_link.find_forbidden_clusters(rows, assignments, len(sizes))] = -np.inf
        indices = np.arange(len(rows))
        objectives_without = compute_objective(
            squared_norms[current] - 2 * dots[indices, current] + row_norms, sizes[current] - row_sizes
        )
        is_singleton = sizes[current] == row_sizes
        gains[:, sizes == 0] = -np.inf
        is_similar = dots[is_singleton] / row_sizes[is_singleton, None] > threshold * sizes.clip(1)
        gains[is_singleton] = np.where(is_similar, gains[is_singleton], -np.inf)
        gains[indices, current] = np.where(
            is_singleton, -1e30, objectives[current] - objectives_without + MIN_MOVE_GAIN
        )
        return gains.argmax(axis=1)

    unlabeled_rows = np.flatnonzero(components.classes == NO_CLASS)
    removal_losses = np.full(len(components), np.nan)  # in the objective, if the component leaves its cluster

    def find_affected_rows(is_changed: np.ndarray) -> np.ndarray:
        """Return the unlabeled rows that are in a changed cluster, or would gain by moving to one."""
        changed, is_affected = np.flatnonzero(is_changed), is_changed[assignments]
        if not len(changed):
            return changed
        removal_losses[is_affected] = np.nan
        other_rows = unlabeled_rows[~is_affected[unlabeled_rows]]
        rows = other_rows[np.isnan(removal_losses[other_rows])]
        current, dots = assignments[rows], compute_indexed_dots(components.sums, sums, rows, assignments)
        objectives = compute_objective(squared_norms, sizes)
        removal_losses[rows] = objectives[current] - compute_objective(
            squared_norms[current] - 2 * dots + component_squared_norms[rows], sizes[current] - components.sizes[rows]
        )
        changed_sums = sums[changed]
        for chunk in iter_row_chunks(len(other_rows), max(changed_sums.shape)):
            rows = other_rows[chunk]
            merged_objectives = compute_objective(
                squared_norms[changed]
                + 2 * (components.sums[rows] @ changed_sums.T)
                + component_squared_norms[rows, None],
                sizes[changed] + components.sizes[rows, None],
            )
            is_affected[rows] = (merged_objectives - objectives[changed]).max(axis=1) > removal_losses[rows]
        return unlabeled_rows[is_affected[unlabeled_rows]]

    for _ in range(parameters.max_iterations):
        active_rows = unlabeled_rows if is_changed is None else find_affected_rows(is_changed)
        move_count, has_moves = 0, np.zeros(len(sizes), bool)
        for chunk in iter_row_chunks(len(active_rows), len(sizes)):
            rows = active_rows[chunk]
            for row in rows[find_best_clusters(rows) != assignments[rows]]:
                source, target = assignments[row], find_best_clusters(np.array([row]))[0]
                for cluster, sign in ((source, -1), (target, 1)):
                    sums[cluster] += sign * components.sums[row]
                    sizes[cluster] += sign * components.sizes[row]
                    squared_norms[cluster] = sums[cluster] @ sums[cluster]
                assignments[row] = target
                move_count += source != target
                has_moves[[source, target]] |= source != target
        if move_count <= len(active_rows) // 1000:
            break
        is_changed = None if is_changed is None else has_moves
    return assignments


def cluster_with_kmeans(vectors: np.ndarray, cluster_count: int, seed: int) -> np.ndarray:
    """Run unconstrained k-means, as the RAPL paper does."""
    from sklearn.cluster import KMeans

    n_init = 10 if len(vectors) * cluster_count < 10**6 else 1
    return KMeans(cluster_count, n_init=n_init, random_state=seed).fit_predict(vectors)
