"""Build the groups of a clustering, with their probabilities and their neighbors."""

import numpy as np

from ...clustering.calibration import predict_probabilities
from ...clustering.calibration_features import CANDIDATE_COUNT, CalibrationFeatures, compute_calibration_features
from ...clustering.neighbors import NO_NEIGHBOR
from ...clustering.similarities import ClusterSimilarities, compute_cluster_similarities
from ...clustering.statistics import get_cluster_classes
from ...clustering.threshold import SimilarityScale
from ...constants import NO_CLASS
from .context import ClusteringContext
from .group import Group


def compute_group_features(
    context: ClusteringContext,
    clusters: np.ndarray,
    scale: SimilarityScale,
    previous: tuple[ClusterSimilarities, np.ndarray] | None = None,
) -> tuple[CalibrationFeatures, ClusterSimilarities]:
    """Measure `clusters` in the pretrained features: a trained encoder has fitted them, so its own are inflated.

    `previous` is as for `compute_cluster_similarities`.
    """
    vectors = context.pretrained_vectors
    similarities = compute_cluster_similarities(
        vectors, clusters, context.classes, cluster_neighbor_count=CANDIDATE_COUNT, previous=previous
    )
    return compute_calibration_features(vectors, context.constraints, similarities, scale), similarities


def build_groups(
    context: ClusteringContext, features: CalibrationFeatures, similarities: ClusterSimilarities
) -> dict[int, Group]:
    """Return a group for each cluster that has unlabeled leaves. Group numbers are still cluster indices."""
    probabilities, groups = predict_probabilities(features), features.group_indices
    own, other = (values[features.rows] for values in similarities.get_sample_similarities(singleton_similarity=0))
    order = np.lexsort((other - own, -probabilities.proposal, groups))

    # By leaf, in that order: each group is one slice. Lists, because NumPy calls per group are slow.
    leaf_ids = context.leaves[features.rows[order]].tolist()
    proposal_probabilities = probabilities.proposal[order].round(3).tolist()
    candidate_probabilities = np.column_stack([probabilities.novel, probabilities.candidates])[order].round(3).tolist()

    # By cluster
    class_ids = get_cluster_classes(similarities.clusters, context.classes).clip(0).tolist()
    nearest_known = similarities.known_clusters.clusters.tolist()
    nearest_proposed = similarities.proposed_clusters.clusters.tolist()

    offsets, result = [0, *np.cumsum(np.bincount(groups)).tolist()], {}
    group_clusters = np.unique(similarities.clusters[features.rows]).tolist()
    for index, (cluster, candidates) in enumerate(
        zip(group_clusters, features.candidate_classes.tolist(), strict=True)
    ):
        members = slice(offsets[index], offsets[index + 1])
        result[cluster] = Group(
            number=cluster,
            leaves=leaf_ids[members],
            class_id=class_ids[cluster],
            probabilities=dict(zip(leaf_ids[members], proposal_probabilities[members], strict=True)),
            candidate_class_ids=[0, *(None if class_id == NO_CLASS else class_id for class_id in candidates)],
            candidate_probabilities=dict(zip(leaf_ids[members], candidate_probabilities[members], strict=True)),
            nearest_class_ids=[class_ids[other] for other in nearest_known[cluster] if other != NO_NEIGHBOR],
            nearest_group_numbers=[other for other in nearest_proposed[cluster] if other != NO_NEIGHBOR],
        )
    return result
