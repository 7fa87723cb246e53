"""A cluster ensemble over subsamples and cluster counts, and its co-association."""

import math

import numpy as np

from ..constants import NO_CLASS
from .constrained import Constraints, cluster_with_constraints
from .parameters import DEFAULT_PARAMETERS, ClusteringParameters

NOT_SAMPLED = -1


def compute_ensemble_assignments(
    vectors: np.ndarray,
    constraints: Constraints,
    novel_count: int,
    parameters: ClusteringParameters = DEFAULT_PARAMETERS,
) -> np.ndarray:
    """Return the (samples, ensemble_size) cluster ids, or NOT_SAMPLED. Of `constraints`, only the classes apply."""
    rng, unlabeled_rows = np.random.default_rng(0), np.flatnonzero(constraints.classes == NO_CLASS)
    subsample_size = round(parameters.subsample_fraction * len(unlabeled_rows))
    assignments = np.full((len(vectors), parameters.ensemble_size), NOT_SAMPLED, np.int32)
    for column, factor in enumerate(np.geomspace(*parameters.cluster_count_factor_range, parameters.ensemble_size)):
        rows = np.delete(np.arange(len(vectors)), rng.permutation(unlabeled_rows)[subsample_size:])
        assignments[rows, column] = cluster_with_constraints(
            vectors[rows],
            Constraints(constraints.classes[rows], closed_class_ids=constraints.closed_class_ids),
            novel_count=max(math.ceil(factor * novel_count), min(novel_count, 2)),
            parameters=parameters,
        )
    return assignments


def compute_coassociation(assignments: np.ndarray, other_assignments: np.ndarray) -> np.ndarray:
    """Return the fraction of the clusterings with both samples that co-cluster them. The arguments broadcast."""
    are_sampled = (assignments != NOT_SAMPLED) & (other_assignments != NOT_SAMPLED)
    return (are_sampled & (assignments == other_assignments)).sum(axis=-1) / are_sampled.sum(axis=-1).clip(1)
