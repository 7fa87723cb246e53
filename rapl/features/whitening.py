"""Within-class covariance normalization (WCCN). It has a closed form, so it is refitted as labels change."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..constants import NO_CLASS
from .array_ops import compute_centroids, encode_labels, l2_normalize
from .reduction import FeatureBlock

SHRINKAGE = 0.2
MIN_DEGREES_OF_FREEDOM = 30  # scales down a covariance that rests on fewer samples


@dataclass(frozen=True)
class WhiteningTransform:
    """Per block: the mean and the whitening matrix, which is None for a block that is used as it is."""

    means: list[np.ndarray]
    matrices: list[np.ndarray | None]

    def transform(self, block_vectors: Sequence[np.ndarray]) -> np.ndarray:
        """Return concatenated unit vectors, from each block's (samples, d) vectors."""
        parts = [
            l2_normalize(vectors if matrix is None else (vectors - mean) @ matrix)
            for vectors, mean, matrix in zip(block_vectors, self.means, self.matrices, strict=True)
        ]
        return l2_normalize(np.hstack(parts))

    def backproject_direction(self, direction: np.ndarray, sample: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Return the gradient of `direction @ transform(sample)` for each block, with the norms held constant."""
        parts = np.split(direction, np.cumsum([len(vector) for vector in sample])[:-1])
        return [
            part / np.linalg.norm(vector)
            if matrix is None
            else matrix @ part / np.linalg.norm((vector - mean) @ matrix)
            for part, vector, mean, matrix in zip(parts, sample, self.means, self.matrices, strict=True)
        ]


def fit_whitening(blocks: Sequence[FeatureBlock], classes: np.ndarray) -> WhiteningTransform:
    """`classes` has each sample's class, or NO_CLASS."""
    return WhiteningTransform(
        [block.vectors.sum(axis=0) / max(len(block.vectors), 1) for block in blocks],
        [_compute_whitening_matrix(block, classes) for block in blocks],
    )


def compute_within_class_scatter(vectors: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the pooled (d, d) covariance of `vectors` about their class means."""
    class_indices = encode_labels(classes)
    centroids = compute_centroids(vectors, class_indices)
    residuals = vectors - centroids[class_indices]
    return residuals.T @ residuals / max(len(vectors) - len(centroids), MIN_DEGREES_OF_FREEDOM)


def whiten_held_out(
    blocks: Sequence[FeatureBlock], classes: np.ndarray, *, held_out_rows: np.ndarray, output_rows: np.ndarray
) -> np.ndarray:
    """Transform `output_rows` with a whitening that is fitted without the labels of `held_out_rows`."""
    training_classes = classes.copy()
    training_classes[held_out_rows] = NO_CLASS
    return fit_whitening(blocks, training_classes).transform([block.vectors[output_rows] for block in blocks])


def _compute_whitening_matrix(block: FeatureBlock, classes: np.ndarray) -> np.ndarray | None:
    """Return the inverse Cholesky factor of the within-class plus between-view covariance, with shrinkage."""
    if block.view_scatter is None:
        return None
    is_labeled = classes != NO_CLASS
    scatter = block.view_scatter + compute_within_class_scatter(block.vectors[is_labeled], classes[is_labeled])
    mean_variance = max(float(np.trace(scatter)) / len(scatter), 1e-9)
    covariance = (1 - SHRINKAGE) * scatter / mean_variance + SHRINKAGE * np.eye(len(scatter))
    return np.linalg.inv(np.linalg.cholesky(covariance)).T.astype(np.float32)
