"""The similarity threshold for merging clusters, and the within-class similarity, estimated from the known classes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..features.array_ops import compute_centroids, encode_labels
from ..features.cross_validation import iter_folds
from ..features.nuisance import NuisanceStrength
from ..features.reduction import FeatureBlock
from .parameters import DEFAULT_PARAMETERS, ClusteringParameters

PRIOR_SAMPLE_COUNT = 200


class SimilarityScale(NamedTuple):
    threshold: float  # the minimum mean cosine similarity at which two clusters are merged
    within_class: float  # cross-validated; between different sampling units, where enough classes have two


def estimate_similarity_scale(
    blocks: Sequence[FeatureBlock],
    classes: np.ndarray,
    vectors: np.ndarray,
    *,
    strength: NuisanceStrength | None = None,
    batch_ids: np.ndarray | None = None,
    unit_ids: np.ndarray | None = None,
    parameters: ClusteringParameters = DEFAULT_PARAMETERS,
) -> SimilarityScale:
    """Measure the known classes by cross-validation. `unit_ids` has each sample's plant or batch, or 0.

    The threshold is a little above the similarity of a known class to its nearest other class. That needs no pairs
    within a class, which are biased where a class was labeled from one plant. Its floor follows from the
    within-class similarity; with few labels, that is shrunk toward a prior from the nearest neighbors in `vectors`.
    """
    strength, pair_count = strength or NuisanceStrength(), 0
    within_class, between_class, across_units = [], [], []
    for fold in iter_folds(blocks, classes, batch_ids if strength.use_batches else None):
        fold_vectors, is_positive = fold.compensate_vectors(strength), fold.positive_mask
        pair_count += is_positive.sum() // 2
        similarities, has_positive = fold_vectors @ fold_vectors.T, is_positive.any(axis=1)
        within_class.extend(
            (similarities * is_positive).sum(axis=1)[has_positive] / is_positive.sum(axis=1)[has_positive]
        )
        if unit_ids is not None:
            units = unit_ids[fold.rows]
            across_units.extend(similarities[is_positive & (units[:, None] < units) & (units[:, None] > 0)])
        centroids = compute_centroids(fold_vectors, encode_labels(fold.classes))
        if len(centroids) >= 2:
            between_class.extend((centroids @ centroids.T - 2 * np.eye(len(centroids))).max(axis=1))
    prior = parameters.neighbor_prior_scale * _compute_neighbor_similarity(vectors)
    observed = np.mean(within_class) if within_class else 0
    within = max(
        0, (pair_count * observed + parameters.prior_pair_count * prior) / (pair_count + parameters.prior_pair_count)
    )
    threshold = min(within**parameters.threshold_exponent, within - parameters.min_threshold_gap)
    if between_class:
        between = min(float(np.mean(between_class)), parameters.max_between_class_ratio * within)
        threshold = max(threshold, between + parameters.threshold_interpolation * (within - between))
    has_unit_pairs = len(across_units) >= parameters.prior_pair_count
    return SimilarityScale(float(max(threshold, 0.01)), float(np.mean(across_units) if has_unit_pairs else within))


def _compute_neighbor_similarity(vectors: np.ndarray) -> float:
    """Return the median similarity to the nearest neighbor, over a subsample."""
    if len(vectors) < 2:
        return 0.0
    queries = vectors[:: 1 + len(vectors) // PRIOR_SAMPLE_COUNT]
    return float(np.median(np.partition(queries @ vectors.T, -2, axis=1)[:, -2]))
