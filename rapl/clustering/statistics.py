"""Sufficient statistics of clusters, and the k-means objective on them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..constants import NO_CLASS
from ..features.array_ops import build_indicator_matrix, encode_labels, iter_row_chunks
from .cannot_link import CannotLinkSets


@dataclass(frozen=True)
class ClusterStatistics:
    sums: np.ndarray  # (clusters, d), of the members' unit vectors
    sizes: np.ndarray
    classes: np.ndarray  # of the labeled members, or NO_CLASS
    cannot_link: CannotLinkSets

    def __len__(self) -> int:
        return len(self.sizes)

    def aggregate_by_cluster(self, assignments: np.ndarray, weights: np.ndarray | None = None) -> "ClusterStatistics":
        """Merge the rows that share a value in `assignments`. `weights` scale the rows' sums, but not their sizes."""
        indicator = build_indicator_matrix(assignments)
        return ClusterStatistics(
            (indicator if weights is None else indicator @ sparse.diags_array(weights)) @ self.sums,
            indicator @ self.sizes,
            get_cluster_classes(assignments, self.classes),
            self.cannot_link.merge_rows(indicator),
        )

    def select_rows(self, rows: np.ndarray) -> "ClusterStatistics":
        if np.array_equal(rows, np.arange(len(self))):
            return self
        return ClusterStatistics(
            self.sums[rows], self.sizes[rows], self.classes[rows], self.cannot_link.select_rows(rows)
        )


def compute_cluster_objective(squared_norm: np.ndarray, size: np.ndarray, prior_count: float) -> np.ndarray:
    """Return a cluster's term of the k-means objective, which is maximized, from the squared norm of its sum."""
    return squared_norm / (size + prior_count)


def compute_indexed_dots(
    vectors: np.ndarray, cluster_vectors: np.ndarray, rows: np.ndarray, assignments: np.ndarray
) -> np.ndarray:
    """Return `vectors[row] @ cluster_vectors[assignments[row]]` for each of `rows`."""
    dots = np.empty(len(rows), vectors.dtype)
    for chunk in iter_row_chunks(len(rows), vectors.shape[1]):
        dots[chunk] = np.einsum("ij,ij->i", vectors[rows[chunk]], cluster_vectors[assignments[rows[chunk]]])
    return dots


def get_cluster_classes(assignments: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the class of each cluster's labeled members, or NO_CLASS."""
    cluster_classes = np.full(assignments.max(initial=-1) + 1, NO_CLASS)
    np.maximum.at(cluster_classes, assignments, classes)
    return cluster_classes


def merge_same_class_clusters(assignments: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Merge the clusters that have members of the same class, and number the result from 0."""
    row_classes = get_cluster_classes(assignments, classes)[assignments]
    return encode_labels(np.where(row_classes == NO_CLASS, assignments + classes.max() + 1, row_classes))


def compute_leave_one_out_similarities(sum_dots: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return each unit vector's mean similarity to the rest of its cluster, from its dot with the cluster's sum."""
    return (sum_dots - 1) / np.maximum(sizes - 1, 1)
