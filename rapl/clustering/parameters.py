"""Every tuned constant of the clustering. They were chosen on the five smaller sets of docs/benchmarks.md."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ClusteringParameters:
    # The objective. A centroid is shrunk toward the origin as if by this many zero vectors.
    centroid_prior_count: float = 2.5
    # Whitening overfits the labeled samples, which would otherwise attract nearby novel classes.
    labeled_sample_weight: float = 0.9

    # The k-nearest-neighbor graph kernel
    neighbor_count: int = 15
    random_walk_steps: int = 5
    graph_kernel_weight: float = 0.7
    graph_cluster_size_range: tuple[int, int] = (2, 4)  # mean cluster sizes over which that weight ramps up from 0

    # The cluster count
    graph_similarity_weight: float = 0.1  # of the kernel, against the cosine, in validating a merge
    known_class_merge_margin: float = 0.02  # above the threshold, required to merge into a known class
    merge_rejection_margin: float = 0.3  # a merge that is this far below the threshold is skipped
    threshold_interpolation: float = 0.15  # from the between-class similarity (0) to the within-class one (1)
    max_between_class_ratio: float = 0.7  # of the within-class similarity
    threshold_exponent: float = 1.83  # applied to the within-class similarity, for the threshold's floor
    min_threshold_gap: float = 0.155  # between that similarity and the floor
    prior_pair_count: int = 10  # weight of the nearest-neighbor prior, in labeled pairs
    neighbor_prior_scale: float = 0.75  # of the median nearest-neighbor similarity

    # Refinement and incremental updates
    max_iterations: int = 8
    reassignment_threshold_exponent: float = 0.6  # raises the threshold: a wrong reassignment costs a user action

    # Scale. Above `max_pairwise_size` clusters, merging starts within partitions.
    max_pairwise_size: int = 3000
    partition_size: int = 700

    # Outlier detection, in units of the similarity margin
    label_error_margin_scale: float = 0.4  # of the median margin; a given label is suspect below its negative
    min_median_margin: float = 0.2
    inconsistency_threshold_scale: float = 0.5  # of the threshold; below it, a must-link set is inconsistent

    # The cluster ensemble behind pseudo-labels
    ensemble_size: int = 24
    cluster_count_factor_range: tuple[float, float] = (0.5, 1.6)
    subsample_fraction: float = 0.85
    min_positive_coassociation: float = 0.85
    overclustering_factor: float = 2.5  # clusters per proposed group, to estimate within-class scatter without labels

    # Reuse of a fitted feature pipeline in incremental updates
    max_always_refit_size: int = 2000  # up to this many samples, it is refitted after every decision
    refit_label_fraction: float = 0.1  # of the labeled samples, or of that size if larger; more changes cause a refit


DEFAULT_PARAMETERS = ClusteringParameters()
