"""Initialize the novel proxies, and mine PCL's positives and ignored negatives from a cluster ensemble."""

import numpy as np
import torch

from ...clustering.consensus import compute_coassociation, compute_ensemble_assignments
from ...clustering.constrained import Constraints, cluster_with_constraints
from ...clustering.kmeans import cluster_with_kmeans
from ...clustering.parameters import DEFAULT_PARAMETERS
from ...constants import NO_CLASS
from ...features.array_ops import (
    compute_centroids,
    encode_labels,
    find_nearest_neighbors,
    l2_normalize,
    split_indices_by_cluster,
)
from ...features.nuisance import Domains
from ...settings import TrainingSettings
from ...training.state import PseudoLabels
from .training_set import TrainingSet

POSITIVE_SAMPLE_COUNT = 24
SAME_DOMAIN_POSITIVE_WEIGHT = 0.15  # a positive from another domain has this plus 1
TRAINED_EMBEDDING_SCALE = 0.7  # relative to the pretrained vectors


def compute_pseudo_labels(
    training_set: TrainingSet, settings: TrainingSettings, embeddings: np.ndarray
) -> PseudoLabels:
    """`embeddings` are the network's unit vectors of the training set's leaves."""
    labels, is_labeled, vectors = training_set.labels, training_set.labels != NO_CLASS, embeddings
    if training_set.pretrained_vectors is not None:
        vectors = l2_normalize(np.hstack([training_set.pretrained_vectors, TRAINED_EMBEDDING_SCALE * embeddings]))
    closed_indices = np.flatnonzero(np.isin(training_set.class_ids, training_set.closed_class_ids))
    constraints = Constraints(labels, closed_class_ids=closed_indices.tolist())
    novel_count = min(training_set.novel_count, int((~is_labeled).sum()))
    if settings.get_recipe().use_constrained_clustering:
        clusters = cluster_with_constraints(vectors, constraints, novel_count=novel_count)
    else:
        clusters = labels.copy()
        if novel_count:
            clusters[~is_labeled] = len(labels) + cluster_with_kmeans(
                embeddings[~is_labeled], novel_count, settings.seed
            )
        clusters = encode_labels(clusters)
    novel_clusters = np.setdiff1d(clusters, clusters[is_labeled])
    novel_proxies = torch.from_numpy(compute_centroids(embeddings, clusters)[novel_clusters].astype(np.float32))
    if not settings.neighbours:
        return PseudoLabels(novel_proxies, torch.arange(len(labels))[:, None])
    assignments = compute_ensemble_assignments(vectors, constraints, novel_count)
    positives = _sample_positives(vectors, clusters, assignments, training_set.domains, settings.neighbours)
    known_rows = np.flatnonzero(is_labeled)[np.unique(labels[is_labeled], return_index=True)[1]]
    proxy_rows = np.concatenate([known_rows, _find_medoids(vectors, clusters)[novel_clusters]])
    all_assignments = np.concatenate([assignments, assignments[proxy_rows]])
    return PseudoLabels(novel_proxies, torch.from_numpy(positives), torch.from_numpy(all_assignments))


def _sample_positives(
    vectors: np.ndarray,
    clusters: np.ndarray,
    assignments: np.ndarray,
    domains: Domains,
    neighbor_count: int,
) -> np.ndarray:
    """Sample, for each leaf, from itself and those of its nearest neighbors that have a high co-association.

    With only the leaf itself as a positive, PCL spreads a class; with its whole cluster, it learns the cluster's
    errors. Positives from another domain are preferred, because they teach invariance.
    """
    positives = np.empty((len(vectors), POSITIVE_SAMPLE_COUNT), np.int64)
    quantiles = (np.arange(POSITIVE_SAMPLE_COUNT)[:, None] + 0.5) / POSITIVE_SAMPLE_COUNT
    for rows in split_indices_by_cluster(clusters):
        neighbors = rows[find_nearest_neighbors(vectors[rows], vectors[rows], neighbor_count + 1)]
        neighbors[:, 0] = rows  # a duplicate may have ranked first
        coassociation = compute_coassociation(assignments[rows, None], assignments[neighbors])
        is_reliable = (coassociation >= DEFAULT_PARAMETERS.min_positive_coassociation) | (neighbors == rows[:, None])
        affinity = np.concatenate(
            [
                domains.select_rows(candidates[:1]).compute_affinity(domains.select_rows(candidates))
                for candidates in neighbors
            ]
        )
        weights = is_reliable * (SAME_DOMAIN_POSITIVE_WEIGHT + 1 - affinity)
        cumulative = weights.cumsum(axis=1) / weights.sum(axis=1, keepdims=True)
        positives[rows] = np.take_along_axis(neighbors, (cumulative[:, None] < quantiles).sum(axis=2), axis=1)
    return positives


def _find_medoids(vectors: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    members = split_indices_by_cluster(clusters)
    return np.array([rows[(vectors[rows] @ vectors[rows].sum(axis=0)).argmax()] for rows in members])
