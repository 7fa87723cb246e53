"""Compensate for nuisance factors, such as the year, the camera or the side of the leaf.

Whitening removes their linear effect, but leaves that share them remain more similar, so classes split by domain.
A sample's domain is its batch where that is known, and otherwise its position along the leading directions of the
within-class scatter. Each domain's mean is subtracted, and similarities across domains are scaled up.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.spatial.distance import pdist

from ..constants import NO_CLASS
from .array_ops import iter_row_chunks, l2_normalize
from .whitening import compute_within_class_scatter

NUISANCE_AXIS_COUNT = 4
MAX_LANDMARK_COUNT = 1500
MEAN_PRIOR_COUNT = 5  # shrinks a domain's mean toward 0
MIN_EIGENVALUE = 0.1  # smaller ones amplify the noise of samples that are not landmarks
MAX_COMPONENT_COUNT = 512


class NuisanceStrength(NamedTuple):
    centering: float = 0.0  # the fraction of the domain's mean that is subtracted
    gain: float = 0.0  # a similarity across domains is multiplied by 1 + gain
    use_batches: bool = False  # instead of the learned axes


@dataclass(frozen=True)
class Domains:
    coordinates: np.ndarray  # (samples, axes), scaled to a median squared distance of 1; may have no columns
    batch_ids: np.ndarray

    def select_rows(self, rows: np.ndarray | slice) -> "Domains":
        return Domains(self.coordinates[rows], self.batch_ids[rows])

    def compute_affinity(self, other: "Domains") -> np.ndarray:
        """Return the (samples, other samples) matrix, from 1 for the same domain to 0."""
        first, second = self.coordinates, other.coordinates
        distances = np.square(first).sum(axis=1)[:, None] + np.square(second).sum(axis=1) - 2 * first @ second.T
        return np.exp(-2 * distances.clip(0, 20)) * (self.batch_ids[:, None] == other.batch_ids)


@dataclass(frozen=True)
class DomainEncoder:
    axes: np.ndarray | None  # (d, NUISANCE_AXIS_COUNT); None to use the batches

    def transform(self, vectors: np.ndarray, batch_ids: np.ndarray) -> Domains:
        """`vectors` are the unwhitened features of the block that the encoder was fitted on."""
        if self.axes is None:
            return Domains(vectors[:, :0], batch_ids)
        return Domains(vectors @ self.axes, np.zeros_like(batch_ids))


def fit_domain_encoder(vectors: np.ndarray, classes: np.ndarray, *, use_batches: bool) -> DomainEncoder:
    if use_batches:
        return DomainEncoder(None)
    is_labeled = classes != NO_CLASS
    axes = eigh(compute_within_class_scatter(vectors[is_labeled], classes[is_labeled]))[1][:, -NUISANCE_AXIS_COUNT:]
    distances = pdist(vectors[sample_landmark_rows(len(vectors))] @ axes)
    return DomainEncoder(axes / max(float(np.median(distances)) if len(distances) else 1.0, 1e-9))


@dataclass(frozen=True)
class NuisanceTransform:
    """Domain centering, then a Nystrom embedding of the scaled similarities on their positive eigenvectors.

    Without that embedding, the scaled similarities are not a kernel, and their noise outweighs the gain.
    """

    strength: NuisanceStrength
    landmark_vectors: np.ndarray
    landmark_domains: Domains
    centered_landmarks: np.ndarray
    components: np.ndarray | None  # (landmarks, d); None if the gain is 0

    def transform(self, vectors: np.ndarray, domains: Domains) -> np.ndarray:
        chunks = []
        for rows in iter_row_chunks(len(vectors), len(self.landmark_vectors)):
            affinity = domains.select_rows(rows).compute_affinity(self.landmark_domains)
            chunk = l2_normalize(
                vectors[rows] - self.strength.centering * compute_domain_means(affinity, self.landmark_vectors)
            )
            if self.components is not None:
                kernel = scale_similarities(chunk @ self.centered_landmarks.T, affinity, self.strength.gain)
                chunk = l2_normalize(kernel @ self.components)
            chunks.append(chunk)
        return np.concatenate(chunks)


def fit_nuisance_transform(vectors: np.ndarray, domains: Domains, strength: NuisanceStrength) -> NuisanceTransform:
    rows = sample_landmark_rows(len(vectors))
    landmarks, landmark_domains = vectors[rows], domains.select_rows(rows)
    affinity = landmark_domains.compute_affinity(landmark_domains)
    centered, components = (
        l2_normalize(landmarks - strength.centering * compute_domain_means(affinity, landmarks)),
        None,
    )
    if strength.gain:
        kernel = scale_similarities(centered @ centered.T, affinity, strength.gain)
        eigenvalues, eigenvectors = eigh(kernel, driver="evd")  # unlike NumPy's, it stays in float32
        columns = np.flatnonzero(eigenvalues > MIN_EIGENVALUE)[-MAX_COMPONENT_COUNT:]
        components = eigenvectors[:, columns] / np.sqrt(eigenvalues[columns])
    return NuisanceTransform(strength, landmarks, landmark_domains, centered, components)


def compute_domain_means(affinity: np.ndarray, landmark_vectors: np.ndarray) -> np.ndarray:
    """Return each sample's kernel-weighted mean of the landmarks, from their (samples, landmarks) affinity."""
    weights = np.square(affinity)
    return weights @ landmark_vectors / (weights.sum(axis=1, keepdims=True) + MEAN_PRIOR_COUNT)


def scale_similarities(similarities: np.ndarray, affinity: np.ndarray, gain: float) -> np.ndarray:
    return similarities * (1 + gain * (1 - affinity))


def sample_landmark_rows(sample_count: int) -> np.ndarray:
    """Each row has a fixed random priority, so that appending a few rows replaces only a few landmarks."""
    return np.sort(np.argsort(np.random.default_rng(0).random(sample_count))[:MAX_LANDMARK_COUNT])
