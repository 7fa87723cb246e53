"""The similarities of the unlabeled samples to the clusters, and of the clusters to each other."""

from dataclasses import dataclass

import numpy as np

from ..constants import NO_CLASS
from ..features.array_ops import compute_centroids, l2_normalize
from .id_matching import match_identical_clusters
from .neighbors import Neighbors, find_neighbors
from .statistics import compute_indexed_dots, compute_leave_one_out_similarities, get_cluster_classes


@dataclass(frozen=True)
class ClusterSimilarities:
    """The per-sample values are computed only for the unlabeled samples."""

    clusters: np.ndarray  # by sample
    own_similarities: np.ndarray  # by sample: the mean similarity to the rest of its cluster; nan if there is no rest
    other_clusters: Neighbors  # by sample: the nearest cluster but its own, by mean similarity
    known_clusters: Neighbors  # by cluster with unlabeled samples: the nearest clusters with a class, by cosine
    proposed_clusters: Neighbors  # likewise, the nearest other clusters with unlabeled samples

    def get_sample_similarities(self, singleton_similarity: float) -> tuple[np.ndarray, np.ndarray]:
        """Return each sample's similarity to its own cluster and to the nearest other one, or 0 if there is none."""
        nearest = self.other_clusters.similarities[:, 0]
        own = np.where(np.isnan(self.own_similarities), singleton_similarity, self.own_similarities)
        return own, np.where(np.isneginf(nearest), 0, nearest)


def compute_cluster_similarities(
    vectors: np.ndarray,
    clusters: np.ndarray,
    classes: np.ndarray,
    *,
    cluster_neighbor_count: int,
    previous: tuple[ClusterSimilarities, np.ndarray] | None = None,
) -> ClusterSimilarities:
    """`clusters` is numbered from 0, and `classes` has each sample's class or NO_CLASS.

    `previous` is an earlier result for the same vectors and neighbor count, with each sample's row in it or -1.
    It only saves time: what the changed clusters cannot affect is copied from it.
    """
    centroids, sizes = compute_centroids(vectors, clusters), np.bincount(clusters)
    is_unlabeled = classes == NO_CLASS
    is_proposed = np.bincount(clusters[is_unlabeled], minlength=len(sizes)) > 0
    is_known = get_cluster_classes(clusters, classes) != NO_CLASS
    own_similarities, is_stale = np.full(len(clusters), np.nan), is_unlabeled
    cached_other = cached_known = cached_proposed = None
    if previous:
        result, previous_rows = previous
        previous_clusters = match_identical_clusters(
            clusters, np.where(previous_rows >= 0, result.clusters[previous_rows], -1), np.bincount(result.clusters)
        )
        unchanged_rows = np.where(previous_clusters[clusters] >= 0, previous_rows, -1)
        cached_other = result.other_clusters.reindex(unchanged_rows, previous_clusters)
        cached_known = result.known_clusters.reindex(previous_clusters, previous_clusters)
        cached_proposed = result.proposed_clusters.reindex(previous_clusters, previous_clusters)
        is_reused, is_stale = is_unlabeled & cached_other.is_query, is_unlabeled & ~cached_other.is_query
        own_similarities[is_reused] = result.own_similarities[previous_rows[is_reused]]
    rows = np.flatnonzero(is_stale & (sizes[clusters] > 1))
    row_sizes = sizes[clusters[rows]]
    sum_dots = compute_indexed_dots(vectors, centroids, rows, clusters) * row_sizes
    own_similarities[rows] = compute_leave_one_out_similarities(sum_dots, row_sizes)
    directions = l2_normalize(centroids)
    return ClusterSimilarities(
        clusters,
        own_similarities,
        other_clusters=find_neighbors(
            vectors,
            centroids,
            1,
            is_query=is_unlabeled,
            is_candidate=sizes > 0,
            excluded_clusters=clusters,
            cached=cached_other,
        ),
        known_clusters=find_neighbors(
            directions,
            directions,
            cluster_neighbor_count,
            is_query=is_proposed,
            is_candidate=is_known,
            cached=cached_known,
        ),
        proposed_clusters=find_neighbors(
            directions,
            directions,
            cluster_neighbor_count,
            is_query=is_proposed,
            is_candidate=is_proposed,
            excluded_clusters=np.arange(len(sizes)),
            cached=cached_proposed,
        ),
    )
