"""Keep cluster ids stable from one clustering to the next."""

from collections import Counter

import numpy as np


def match_cluster_ids(clusters: np.ndarray, previous_ids: np.ndarray) -> tuple[dict[int, int], dict[int, int]]:
    """Match clusters greedily by overlap. `previous_ids` is -1 for a sample that had no cluster.

    Returns:
        The previous id that a cluster inherits, for those that inherit one, and each cluster's parent: the previous
        cluster with the largest overlap.
    """
    was_assigned = previous_ids >= 0
    overlaps = Counter(zip(clusters[was_assigned].tolist(), previous_ids[was_assigned].tolist(), strict=True))
    inherited_ids: dict[int, int] = {}
    parent_ids: dict[int, int] = {}
    used_ids = set()
    for (cluster, previous_id), _ in overlaps.most_common():
        parent_ids.setdefault(cluster, previous_id)
        if cluster not in inherited_ids and previous_id not in used_ids:
            inherited_ids[cluster] = previous_id
            used_ids.add(previous_id)
    return inherited_ids, parent_ids


def match_identical_clusters(clusters: np.ndarray, previous_ids: np.ndarray, previous_sizes: np.ndarray) -> np.ndarray:
    """Return, for each cluster, the id of the previous cluster with exactly the same samples, or -1.

    `previous_ids` is -1 for a sample that had no cluster. `previous_sizes` also counts the samples that are gone.
    """
    sizes = np.bincount(clusters)
    matches = np.full(len(sizes), -1)
    matches[clusters] = previous_ids
    matches[clusters[matches[clusters] != previous_ids]] = -1
    return np.where(np.append(previous_sizes, -1)[matches] == sizes, matches, -1)
