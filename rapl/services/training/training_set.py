"""The snapshot that a run trains on. Later decisions do not affect a resumed run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...constants import NO_CLASS
from ...features.nuisance import Domains
from ...filesystem import atomic_write_path
from ...recipes import Recipe
from ..grouping.context import ClusteringContext

MIN_LEAVES_PER_SAMPLED_CLUSTER = 20
_STORED_KEYS = {  # by field
    "leaves": "leaves",
    "labels": "labels",
    "class_ids": "classes",
    "novel_count": "new_classes",
    "closed_class_ids": "closed",
    "pretrained_vectors": "frozen",
    "domain_coordinates": "domain_coordinates",
    "batch_ids": "batch_ids",
}


@dataclass(frozen=True)
class TrainingSet:
    leaves: np.ndarray
    labels: np.ndarray  # indices into `class_ids`, or NO_CLASS
    class_ids: np.ndarray
    novel_count: int
    closed_class_ids: np.ndarray
    pretrained_vectors: np.ndarray | None = None
    domain_coordinates: np.ndarray | None = None
    batch_ids: np.ndarray | None = None

    @property
    def domains(self) -> Domains:
        """Without stored domains, all leaves share one."""
        if self.domain_coordinates is None or self.batch_ids is None:
            return Domains(np.zeros((len(self.leaves), 0)), np.zeros(len(self.leaves), int))
        return Domains(self.domain_coordinates, self.batch_ids)

    @staticmethod
    def create(
        leaves: np.ndarray, classes: np.ndarray, novel_count: int, closed_class_ids: Sequence[int]
    ) -> "TrainingSet":
        """`classes` has each leaf's class id, or NO_CLASS."""
        class_ids = np.unique(classes[classes != NO_CLASS])
        labels = np.where(classes == NO_CLASS, NO_CLASS, np.searchsorted(class_ids, classes))
        return TrainingSet(leaves, labels, class_ids, novel_count, np.array(closed_class_ids, int))

    @staticmethod
    def from_context(context: ClusteringContext, recipe: Recipe, max_leaf_count: int = 0) -> "TrainingSet":
        """Take the context's leaves, or a sample of about `max_leaf_count` unless that is 0."""
        clusters = context.compute_clusters()
        rows = np.arange(len(clusters))
        if 0 < max_leaf_count < len(rows):
            rows = _sample_by_cluster(clusters, context.classes, max_leaf_count)
        novel_count = len(np.setdiff1d(clusters[rows], clusters[context.classes != NO_CLASS]))
        training_set = TrainingSet.create(
            context.leaves[rows], context.classes[rows], novel_count, context.constraints.closed_class_ids
        )
        if not recipe.use_pretrained_features:
            return training_set
        vectors, domains = context.pipeline.vectors[rows], context.pipeline.domains.select_rows(rows)
        return replace(
            training_set,
            pretrained_vectors=vectors,
            domain_coordinates=domains.coordinates,
            batch_ids=domains.batch_ids,
        )

    def save(self, path: Path) -> None:
        arrays = {_STORED_KEYS[name]: value for name, value in vars(self).items() if value is not None}
        with atomic_write_path(path, durable=True) as temporary_path:
            np.savez(temporary_path, **arrays)

    @staticmethod
    def load(path: Path) -> "TrainingSet":
        with np.load(path, allow_pickle=False) as arrays:
            fields: dict[str, Any] = {name: arrays.get(key) for name, key in _STORED_KEYS.items()}
        fields["novel_count"] = int(fields["novel_count"])
        return TrainingSet(**fields)


def _sample_by_cluster(clusters: np.ndarray, classes: np.ndarray, max_count: int) -> np.ndarray:
    """Sample whole clusters, so that leaves keep their neighbors, plus one labeled leaf of every class."""
    rng, cluster_count = np.random.default_rng(0), clusters.max() + 1
    max_per_cluster = max(MIN_LEAVES_PER_SAMPLED_CLUSTER, max_count // cluster_count)
    order = np.lexsort((rng.random(len(clusters)), rng.permutation(cluster_count)[clusters]))
    _, first_indices, inverse = np.unique(clusters[order], return_index=True, return_inverse=True)
    sampled_rows = order[np.arange(len(order)) - first_indices[inverse] < max_per_cluster][:max_count]
    labeled_rows = np.flatnonzero(classes != NO_CLASS)
    return np.union1d(sampled_rows, labeled_rows[np.unique(classes[labeled_rows], return_index=True)[1]])
