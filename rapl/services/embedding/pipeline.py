"""The fitted feature pipeline: photo, crop, encoder, PCA, whitening, nuisance compensation."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import numpy as np

from ...errors import RaplError
from ...features.array_ops import l2_normalize
from ...features.cross_validation import select_nuisance_strength
from ...features.nuisance import (
    DomainEncoder,
    Domains,
    NuisanceStrength,
    NuisanceTransform,
    fit_domain_encoder,
    fit_nuisance_transform,
)
from ...features.reduction import FeatureBlock, PcaTransform
from ...features.whitening import WhiteningTransform, fit_whitening
from ...storage.catalog import Catalog
from ..cache.features import FeatureSet
from ..cache.images import load_photo_input

UNKNOWN_BATCH = -1  # matches no leaf's batch


class FeaturePipeline:
    """Maps photos, or leaves with cached features, to the unit vectors that are clustered.

    It is fitted on `leaves`, whose `classes` are class ids or NO_CLASS. Each stage is fitted on first use.
    """

    def __init__(self, features: FeatureSet, catalog: Catalog, leaves: np.ndarray, classes: np.ndarray) -> None:
        self.features, self.leaves, self.classes = features, leaves, classes
        self._catalog = catalog

    def transform(self, photos: Iterable[Path | str]) -> np.ndarray:
        """Return a vector for the most prominent leaf of each photo. Nothing is stored. Imports torch."""
        paths = [Path(photo).expanduser() for photo in photos]
        if not paths:
            raise RaplError("photos is empty; give at least one path.")
        block_vectors = [np.concatenate(vectors) for vectors in zip(*map(self._extract_features, paths), strict=True)]
        return self._transform_blocks(block_vectors, np.full(len(paths), UNKNOWN_BATCH))

    def transform_leaves(self, leaves: Iterable[int]) -> np.ndarray:
        """Return the vectors of a project's leaves, from their cached features."""
        leaf_ids = np.fromiter(leaves, int)
        block_vectors = [block.vectors for block in self.features.get_blocks(leaf_ids)]
        return self._transform_blocks(block_vectors, self._catalog.batch_ids[leaf_ids])

    def whiten_leaves(self, leaves: np.ndarray) -> np.ndarray:
        """Like `transform_leaves`, without the last stage. Maps, attributions and exports use this space."""
        return self.whitening.transform([block.vectors for block in self.features.get_blocks(leaves)])

    @cached_property
    def blocks(self) -> list[FeatureBlock]:
        return self.features.get_blocks(self.leaves)

    @cached_property
    def whitening(self) -> WhiteningTransform:
        return fit_whitening(self.blocks, self.classes)

    @cached_property
    def whitened_vectors(self) -> np.ndarray:
        return self.whitening.transform([block.vectors for block in self.blocks])

    @cached_property
    def vectors(self) -> np.ndarray:
        """The output for the leaves that the pipeline is fitted on."""
        return (
            self._nuisance.transform(self.whitened_vectors, self.domains) if self._nuisance else self.whitened_vectors
        )

    @cached_property
    def batch_ids(self) -> np.ndarray:
        return self._catalog.batch_ids[self.leaves]

    @cached_property
    def domains(self) -> Domains:
        return self._domain_encoder.transform(self.blocks[0].vectors, self.batch_ids)

    @cached_property
    def pretrained(self) -> "FeaturePipeline":
        """The pipeline without the trained block, which has overfitted the known classes; or this one."""
        features = self.features.without_trained_block()
        return (
            self if features is self.features else FeaturePipeline(features, self._catalog, self.leaves, self.classes)
        )

    @cached_property
    def nuisance_strength(self) -> NuisanceStrength:
        if self.pretrained is not self:
            return self.pretrained.nuisance_strength
        if self.blocks[0].view_scatter is None:  # a projection head's output is clustered as it is
            return NuisanceStrength()
        return select_nuisance_strength(self.blocks, self.classes, self.batch_ids)

    @cached_property
    def _domain_encoder(self) -> DomainEncoder:
        return fit_domain_encoder(self.blocks[0].vectors, self.classes, use_batches=self.nuisance_strength.use_batches)

    @cached_property
    def _nuisance(self) -> NuisanceTransform | None:
        strength = self.nuisance_strength
        return fit_nuisance_transform(self.whitened_vectors, self.domains, strength) if strength.centering else None

    def _transform_blocks(self, block_vectors: list[np.ndarray], batch_ids: np.ndarray) -> np.ndarray:
        vectors = self.whitening.transform(block_vectors)
        if not self._nuisance:
            return vectors
        return self._nuisance.transform(vectors, self._domain_encoder.transform(block_vectors[0], batch_ids))

    def _extract_features(self, path: Path) -> list[np.ndarray]:
        """Return one row for each block."""
        from .loading import get_shared_extractor

        block_vectors = []
        for spec, cached in self.features.cached_blocks.items():
            try:
                image = load_photo_input(path, spec.image_size, use_raw_image=spec.use_raw_image)
            except RaplError as error:
                raise RaplError(f"{path} cannot be read: {error}.") from error
            block_vectors.append(reduce_features(get_shared_extractor(spec).extract_features(image[None]), cached.pca))
        return block_vectors


def reduce_features(view_features: np.ndarray, pca: PcaTransform | None) -> np.ndarray:
    """Average (images, views, features) over the views, then apply `pca`, or normalize if there is none."""
    features = view_features.mean(axis=1)
    return pca.transform(features) if pca else l2_normalize(features)
