"""Standardization and PCA of an extractor's raw features."""

import math
from dataclasses import dataclass, replace

import numpy as np

MAX_PCA_COMPONENTS = 384
MAX_COMPONENTS_PER_SAMPLE = 0.85  # further components describe single images, and whitening would amplify them


@dataclass(frozen=True)
class FeatureBlock:
    """The reduced features of one extractor."""

    vectors: np.ndarray  # (samples, d), averaged over the test-time views
    view_scatter: np.ndarray | None  # (d, d) label-free estimate of the within-class covariance; None skips whitening

    def select_rows(self, rows: np.ndarray) -> "FeatureBlock":
        return replace(self, vectors=self.vectors[rows])


@dataclass(frozen=True)
class PcaTransform:
    mean: np.ndarray
    components: np.ndarray  # (raw features, d), with the standardization folded in

    def transform(self, raw_features: np.ndarray) -> np.ndarray:
        return (raw_features - self.mean) @ self.components


def fit_feature_block(view_features: np.ndarray, scales: np.ndarray | float = 1.0) -> tuple[FeatureBlock, PcaTransform]:
    """Fit PCA to (samples, views, raw features), each standardized to a deviation of `scales`, and reduce them."""
    flat = view_features.reshape(-1, view_features.shape[2])
    mean, std = flat.mean(axis=0), flat.std(axis=0)
    std = (std + 1e-4 * std.mean() + 1e-12) / scales
    component_count = min(MAX_PCA_COMPONENTS, math.ceil(MAX_COMPONENTS_PER_SAMPLE * len(view_features)))
    pca = PcaTransform(mean, compute_principal_axes((flat - mean) / std, component_count) / std[:, None])
    reduced = pca.transform(view_features)
    vectors = reduced.mean(axis=1)
    residuals = (reduced - vectors[:, None]).reshape(len(flat), -1)
    return FeatureBlock(vectors, residuals.T @ residuals / len(flat)), pca


def compute_principal_axes(centered: np.ndarray, count: int) -> np.ndarray:
    """Return at most `count` orthonormal axes as columns, by a seeded randomized SVD with two power iterations."""
    sketch = np.random.default_rng(0).standard_normal((len(centered), min(count + 16, *centered.shape)), np.float32)
    basis = np.linalg.qr(centered.T @ sketch)[0]
    for _ in range(2):
        basis = np.linalg.qr(centered.T @ (centered @ basis))[0]
    projected = centered @ basis
    return basis @ np.linalg.eigh(projected.T @ projected)[1][:, ::-1][:, :count]
