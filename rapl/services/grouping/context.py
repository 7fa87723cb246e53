"""The inputs of clustering for one snapshot of features and labels."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ...clustering.constrained import Constraints, cluster_with_constraints
from ...clustering.parameters import DEFAULT_PARAMETERS
from ...clustering.threshold import SimilarityScale, estimate_similarity_scale
from ...constants import NO_CLASS
from ...storage.labels import Labels
from ...storage.leaf_status import Status
from ..cache.features import FeatureSet
from ..embedding.pipeline import FeaturePipeline
from .options import DiscoveryOptions


class ClusteringContext:
    """Its rows are the labeled and unlabeled `leaves`. The labels of `hidden_leaf_ids` are withheld.

    `pipeline` is fitted on these rows and classes, unless the context is from `reuse_pipeline`. The pipeline's own
    arrays then have other rows; `vectors` and `whitened_vectors` always have those of the context.
    """

    def __init__(
        self,
        features: FeatureSet,
        labels: Labels,
        options: DiscoveryOptions | None = None,
        *,
        hidden_leaf_ids: ArrayLike = (),
    ) -> None:
        self.features, self.labels, self.options = features, labels, options or DiscoveryOptions()
        leaves = features.leaves[features.leaves < len(labels.status)]
        self.leaves = leaves[labels.status[leaves] <= Status.CONFIRMED]
        class_ids = labels.class_of[self.leaves]
        self.classes = np.where((class_ids == 0) | np.isin(self.leaves, hidden_leaf_ids), NO_CLASS, class_ids)
        self.pipeline = FeaturePipeline(features, labels.catalog, self.leaves, self.classes)
        self._has_hidden_labels = bool(np.size(hidden_leaf_ids))
        self._fitted_leaves, self._fitted_classes = self.leaves, self.classes

    def reuse_pipeline(self, previous: "ClusteringContext") -> "ClusteringContext":
        """Return a context like this one with the pipeline of `previous`; or this one, if a refit is due.

        A pipeline is reused only in a large collection, and only while few labels have changed since it was fitted.
        """
        parameters = DEFAULT_PARAMETERS
        if (
            self.pipeline is previous.pipeline
            or len(self.leaves) <= parameters.max_always_refit_size
            or self._has_hidden_labels
            or previous._has_hidden_labels
            or self.features.version != previous.features.version
            or self.labels.catalog.revision != previous.labels.catalog.revision
        ):
            return self
        classes, fitted_classes = np.full((2, len(self.labels.status)), NO_CLASS)
        classes[self.leaves], fitted_classes[previous._fitted_leaves] = self.classes, previous._fitted_classes
        reference_count = max(int((fitted_classes != NO_CLASS).sum()), parameters.max_always_refit_size)
        if (classes != fitted_classes).sum() > parameters.refit_label_fraction * reference_count:
            return self
        context = ClusteringContext(self.features, self.labels, self.options)
        context.pipeline = previous.pipeline
        context._fitted_leaves, context._fitted_classes = previous._fitted_leaves, previous._fitted_classes
        return context

    @cached_property
    def vectors(self) -> np.ndarray:
        """The vectors that are clustered, one for each row."""
        return self._select_rows(self.pipeline.vectors, self.pipeline.transform_leaves)

    @cached_property
    def pretrained_vectors(self) -> np.ndarray:
        pretrained = self.pipeline.pretrained
        if pretrained is self.pipeline:
            return self.vectors
        return self._select_rows(pretrained.vectors, pretrained.transform_leaves)

    @cached_property
    def whitened_vectors(self) -> np.ndarray:
        return self._select_rows(self.pipeline.whitened_vectors, self.pipeline.whiten_leaves)

    def get_rows(self, leaves: np.ndarray) -> np.ndarray:
        """Return the row of each of `leaves`, or -1."""
        return _index_leaves(self.leaves, len(self.labels.status))[leaves]

    def _select_rows(self, fitted_vectors: np.ndarray, transform: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Reorder the pipeline's `fitted_vectors` as this context's rows, and `transform` the leaves that they lack."""
        if np.array_equal(self.leaves, self._fitted_leaves):
            return fitted_vectors
        rows = _index_leaves(self._fitted_leaves, len(self.labels.status))[self.leaves]
        if (rows < 0).all():
            return transform(self.leaves)
        vectors = fitted_vectors[rows]
        if (rows < 0).any():
            vectors[rows < 0] = transform(self.leaves[rows < 0])
        return vectors

    def get_vectors(self, leaves: list[int] | np.ndarray) -> np.ndarray:
        """Return the whitened vectors of any leaves that have features, also of excluded ones."""
        return self.pipeline.whiten_leaves(np.asarray(leaves, int))

    @cached_property
    def similarity_scale(self) -> SimilarityScale:
        """Of the pretrained features: a trained encoder has overfitted the known classes."""
        pretrained, plant_ids = self.pipeline.pretrained, self.labels.catalog.plant_ids[self.leaves]
        return estimate_similarity_scale(
            pretrained.blocks,
            self.classes,
            pretrained.vectors,
            strength=pretrained.nuisance_strength,
            batch_ids=pretrained.batch_ids,
            unit_ids=plant_ids if plant_ids.any() else pretrained.batch_ids,
        )

    @cached_property
    def constraints(self) -> Constraints:
        rows = _index_leaves(self.leaves, len(self.labels.status))
        pairs = [(rows[first], rows[second]) for first, second in self.labels.get_cannot_link_pairs()]
        return Constraints(
            self.classes,
            must_link_ids=[
                self.labels.decision_state.must_link_ids[self.leaves],
                self.labels.catalog.plant_ids[self.leaves],
            ],
            cannot_link_pairs=[(first[first >= 0], second[second >= 0]) for first, second in pairs],
            closed_class_ids=self._initial_class_ids if self.options.only_new else [],
        )

    @property
    def novel_count(self) -> int | None:
        """The user's number of new classes, minus the classes created since it was given."""
        if self.options.new_classes is None:
            return None
        return max(0, self.options.new_classes - len(self.labels.classes.keys() - self._initial_class_ids))

    @property
    def _initial_class_ids(self) -> list[int]:
        return list(map(self.labels.decision_state.resolve_merged_class, self.options.known))

    def compute_clusters(self) -> np.ndarray:
        """Cluster the rows from scratch."""
        assert self._fitted_classes is self.classes, "Clustering from scratch requires a refitted pipeline."
        pretrained = self.pipeline.pretrained
        return cluster_with_constraints(
            self.pipeline.vectors,
            self.constraints,
            similarity_threshold=self.similarity_scale.threshold,
            novel_count=self.novel_count,
            count_estimation_vectors=None if pretrained is self.pipeline else pretrained.vectors,
        )


def _index_leaves(leaves: np.ndarray, array_size: int) -> np.ndarray:
    """Return, by leaf id, the index in `leaves` or -1."""
    indices = np.full(array_size, -1)
    indices[leaves] = np.arange(len(leaves))
    return indices
