"""Similarity margins and label error detection."""

from collections.abc import Sequence

import numpy as np

from ..constants import NO_CLASS
from ..features.array_ops import build_indicator_matrix, compute_centroids, iter_row_chunks
from ..features.reduction import FeatureBlock
from ..features.whitening import whiten_held_out
from .parameters import DEFAULT_PARAMETERS, ClusteringParameters
from .statistics import compute_indexed_dots, compute_leave_one_out_similarities

FOLD_COUNT = 4


def compute_margins(
    vectors: np.ndarray, clusters: np.ndarray, *, singleton_similarity: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return each sample's margin and its nearest other cluster.

    The margin is the mean similarity to the rest of its own cluster (`singleton_similarity` if there is no rest),
    minus that to the nearest other cluster.
    """
    centroids, sizes = compute_centroids(vectors, clusters), np.bincount(clusters)[clusters]
    margins, nearest_other = np.empty(len(clusters)), np.empty(len(clusters), int)
    for rows in iter_row_chunks(len(clusters), len(centroids)):
        similarities = vectors[rows] @ centroids.T
        own_cells = np.arange(len(similarities)), clusters[rows]
        leave_one_out = compute_leave_one_out_similarities(similarities[own_cells] * sizes[rows], sizes[rows])
        similarities[own_cells] = -1 if len(centroids) > 1 else 0
        margins[rows] = np.where(sizes[rows] > 1, leave_one_out, singleton_similarity) - similarities.max(axis=1)
        nearest_other[rows] = similarities.argmax(axis=1)
    return margins, nearest_other


def find_label_errors(
    blocks: Sequence[FeatureBlock], classes: np.ndarray, parameters: ClusteringParameters = DEFAULT_PARAMETERS
) -> list[tuple[int, int]]:
    """Return (row, nearest other class) for the labeled rows with a clearly negative margin, the lowest first.

    Margins are cross-validated: a whitening that is fitted on a wrong label would hide it.
    """
    labeled_rows = np.flatnonzero(classes != NO_CLASS)
    class_ids, class_indices = np.unique(classes[labeled_rows], return_inverse=True)
    if len(class_ids) < 2:
        return []
    margins, nearest_other = np.zeros(len(labeled_rows)), np.zeros(len(labeled_rows), int)
    folds = np.argsort(np.argsort(class_indices, kind="stable")) % FOLD_COUNT
    for fold in range(FOLD_COUNT):
        in_fold = folds == fold
        vectors = whiten_held_out(blocks, classes, held_out_rows=labeled_rows[in_fold], output_rows=labeled_rows)
        fold_margins, fold_nearest = compute_margins(vectors, class_indices, singleton_similarity=1)
        margins[in_fold], nearest_other[in_fold] = fold_margins[in_fold], fold_nearest[in_fold]
    typical_margin = max(float(np.median(margins)), parameters.min_median_margin)
    errors = np.flatnonzero(margins < -parameters.label_error_margin_scale * typical_margin)
    return [(int(labeled_rows[i]), int(class_ids[nearest_other[i]])) for i in errors[np.argsort(margins[errors])]]


def find_inconsistent_sets(
    vectors: np.ndarray,
    set_ids: np.ndarray,
    *,
    similarity_threshold: float,
    parameters: ClusteringParameters = DEFAULT_PARAMETERS,
) -> list[int]:
    """Return the positive `set_ids` of the sets that contain an outlier."""
    rows = np.flatnonzero(set_ids > 0)
    unique_ids, sets, sizes = np.unique(set_ids[rows], return_inverse=True, return_counts=True)
    set_vectors = vectors[rows]
    dots = compute_indexed_dots(set_vectors, build_indicator_matrix(sets) @ set_vectors, np.arange(len(rows)), sets)
    leave_one_out = compute_leave_one_out_similarities(dots, sizes[sets])
    is_outlier = (sizes[sets] > 1) & (leave_one_out < parameters.inconsistency_threshold_scale * similarity_threshold)
    return unique_ids[np.unique(sets[is_outlier])].tolist()
