"""The inputs of the probability model: statistics of each unlabeled sample, of its cluster and of nearby classes.

A group is the unlabeled part of a cluster. Its candidates are the known classes nearest to that cluster.
"""

from dataclasses import dataclass

import numpy as np

from ..constants import NO_CLASS
from ..features.array_ops import build_indicator_matrix
from .constrained import Constraints, find_must_link_components
from .neighbors import NO_NEIGHBOR
from .similarities import ClusterSimilarities
from .statistics import compute_leave_one_out_similarities, get_cluster_classes
from .threshold import SimilarityScale

CANDIDATE_COUNT = 3
NOISE_SAMPLE_COUNT = 300
SIMILARITY_UNIT = 0.2  # brings similarities to the scale of the other features, for the L2 penalty of the fit

type FeatureColumns = dict[str, np.ndarray | float]  # by name; the values broadcast against each other


@dataclass(frozen=True)
class CalibrationFeatures:
    rows: np.ndarray  # of the unlabeled samples
    group_indices: np.ndarray  # by sample
    is_constrained: np.ndarray  # by sample: it is must-linked to a labeled sample
    candidate_classes: np.ndarray  # (groups, CANDIDATE_COUNT); padded with NO_CLASS
    is_proposed: np.ndarray  # (groups, CANDIDATE_COUNT): the candidate is the class of the group's cluster
    sample_columns: FeatureColumns  # (samples,)
    candidate_columns: FeatureColumns  # (groups, CANDIDATE_COUNT)
    group_columns: FeatureColumns  # (groups,)


def compute_calibration_features(
    vectors: np.ndarray, constraints: Constraints, similarities: ClusterSimilarities, scale: SimilarityScale
) -> CalibrationFeatures:
    """`similarities` must have CANDIDATE_COUNT neighbors per cluster, and at least one sample must be unlabeled."""
    clusters, is_labeled = similarities.clusters, constraints.classes != NO_CLASS
    rows, cluster_classes = np.flatnonzero(~is_labeled), get_cluster_classes(clusters, constraints.classes)
    cluster_count, cluster_sizes = len(cluster_classes), np.bincount(clusters)
    group_clusters, groups, sizes = np.unique(clusters[rows], return_inverse=True, return_counts=True)
    labeled_counts = np.bincount(clusters[is_labeled], minlength=cluster_count)
    sums = build_indicator_matrix(clusters + cluster_count * is_labeled, 2 * cluster_count) @ vectors
    group_sums, labeled_sums = sums[group_clusters], sums[cluster_count:]
    component_ids, linked_classes = find_must_link_components(constraints)
    components = component_ids[rows]
    component_sizes = np.bincount(components)[components]

    own, other = (values[rows] for values in similarities.get_sample_similarities(scale.threshold))
    median_margin, noise = float(np.median(own - other)), _estimate_noise(vectors)
    group_own, group_other = (np.bincount(groups, values) / sizes for values in (own, other))
    component_own, component_other = (
        np.bincount(components, values)[components] / component_sizes for values in (own, other)
    )
    mean_dots = np.einsum("ij,ij->i", group_sums, group_sums) / sizes
    cohesion = np.where(sizes > 1, compute_leave_one_out_similarities(mean_dots, sizes), scale.threshold)
    nearest_group = np.nan_to_num(similarities.proposed_clusters.similarities[group_clusters, 0], neginf=0)

    candidates = similarities.known_clusters.clusters[group_clusters]
    is_proposed = candidates == group_clusters[:, None]
    is_closed = np.isin(cluster_classes[candidates], constraints.closed_class_ids)
    is_valid = is_proposed | ((candidates != NO_NEIGHBOR) & ~is_closed)
    dots = np.column_stack([np.einsum("ij,ij->i", group_sums, labeled_sums[column]) for column in candidates.T])
    affinity = is_valid * dots / (sizes[:, None] * labeled_counts[candidates].clip(1))
    attached_counts = (cluster_sizes - labeled_counts)[candidates] * ~is_proposed

    collection: FeatureColumns = {
        "intercept": 1.0,
        "log_cluster_count": np.log(cluster_count),
        "labeled_fraction": is_labeled.mean(),
    }
    log_sizes = np.log(sizes)[:, None]
    return CalibrationFeatures(
        rows,
        groups,
        is_constrained=linked_classes[rows] != NO_CLASS,
        candidate_classes=np.where(is_valid, cluster_classes[candidates], NO_CLASS),
        is_proposed=is_proposed,
        sample_columns={
            "intercept": 1.0,
            "margin_to_noise": (component_own - component_other) / (2 * noise),
            "group_margin_to_noise": (group_own - group_other)[groups] / (2 * noise),
            "other_similarity": component_other / SIMILARITY_UNIT,
            "nearest_group_similarity": nearest_group[groups] / SIMILARITY_UNIT,
            "inverse_size": 1 / sizes[groups],
            "log_relative_size": np.log(cluster_sizes[clusters[rows]] / cluster_sizes.mean()),
            "is_whole_group": component_sizes == sizes[groups],
            "median_margin": median_margin / SIMILARITY_UNIT,
            # Clusters that are tighter than cross-validated known classes have fitted noise, or a nuisance factor.
            "excess_similarity": (float(np.median(own)) - scale.within_class) / SIMILARITY_UNIT,
            "named_fraction": is_proposed.any(axis=1)[groups].mean(),
        },
        candidate_columns=collection
        | {
            "affinity_to_noise": affinity / (2 * noise),
            "affinity_to_within_class": (affinity / max(scale.within_class, 0.02)).clip(-1, 3),
            "affinity_to_cohesion": (affinity / cohesion[:, None].clip(0.05)).clip(-1, 2),
            "affinity_to_other": (affinity / group_other[:, None].clip(0.03)).clip(-1, 4),
            "affinity_by_log_size": affinity * log_sizes / SIMILARITY_UNIT,
            "competing_affinity": _find_competing_affinity(affinity, candidates, cluster_count) / SIMILARITY_UNIT,
            "log_attached_ratio": np.log1p(attached_counts / sizes[:, None]),
            "inverse_size": 1 / sizes[:, None],
            "log_size": log_sizes,
            "log_mean_cluster_size": np.log(cluster_sizes.mean()),
        },
        group_columns=collection
        | {"affinity": affinity[:, 0] / SIMILARITY_UNIT, "median_margin": median_margin / SIMILARITY_UNIT},
    )


def _estimate_noise(vectors: np.ndarray) -> float:
    """Return a robust standard deviation of the similarity of two random samples."""
    sample = vectors[:: 1 + len(vectors) // NOISE_SAMPLE_COUNT]
    return max(float(np.median(np.abs(sample @ sample.T))) / 0.675, 0.01)


def _find_competing_affinity(affinity: np.ndarray, candidates: np.ndarray, cluster_count: int) -> np.ndarray:
    """Return, for each group and candidate, the highest affinity of any other group to that candidate, or 0."""
    highest, second_highest = np.zeros((2, cluster_count))
    np.maximum.at(highest, candidates, affinity)
    is_highest = affinity >= highest[candidates]
    np.maximum.at(second_highest, candidates, affinity * ~is_highest)
    return np.where(is_highest, second_highest[candidates], highest[candidates])
