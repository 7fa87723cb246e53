"""Two-dimensional projections. Large inputs are projected through landmarks, and the rest is interpolated."""

import warnings
from collections.abc import Callable

import numpy as np

from .array_ops import find_nearest_neighbors
from .reduction import compute_principal_axes

LANDMARK_COUNT = 4000
MIN_MANIFOLD_SAMPLE_COUNT = 10


def project_pca(vectors: np.ndarray) -> np.ndarray:
    mean = vectors.mean(axis=0)
    axes = compute_principal_axes(vectors[:: 1 + len(vectors) // LANDMARK_COUNT] - mean, 2)
    return np.pad(vectors @ axes - mean @ axes, ((0, 0), (0, 2 - axes.shape[1])))


def project_tsne(vectors: np.ndarray) -> np.ndarray:
    from sklearn.manifold import TSNE

    def fit_transform(landmarks: np.ndarray) -> np.ndarray:
        perplexity = min(5 + len(landmarks) / 100, len(landmarks) - 1)
        return TSNE(perplexity=perplexity, max_iter=600, random_state=0).fit_transform(landmarks)

    return _project_with_landmarks(vectors, fit_transform)


def project_umap(vectors: np.ndarray) -> np.ndarray:
    from umap import UMAP

    def fit_transform(landmarks: np.ndarray) -> np.ndarray:
        neighbors = find_nearest_neighbors(landmarks, landmarks, 8 if len(landmarks) < 1000 else 15)
        similarities = np.stack([np.einsum("ij,ij->i", landmarks, landmarks[column]) for column in neighbors.T], axis=1)
        knn = neighbors, (1 - similarities).clip(0)
        with warnings.catch_warnings(action="ignore"):  # that `transform` is unavailable with precomputed_knn
            umap = UMAP(
                neighbors.shape[1], precomputed_knn=knn, min_dist=0.5, init=project_pca(landmarks), random_state=0
            )
            return umap.fit_transform(landmarks)

    return _project_with_landmarks(vectors, fit_transform)


def _project_with_landmarks(vectors: np.ndarray, fit_transform: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    if len(vectors) < MIN_MANIFOLD_SAMPLE_COUNT:
        return project_pca(vectors)
    if len(vectors) <= LANDMARK_COUNT:
        return fit_transform(vectors)
    rng = np.random.default_rng(0)
    landmark_rows = rng.choice(len(vectors), LANDMARK_COUNT, replace=False)
    landmark_points = fit_transform(vectors[landmark_rows])
    points = np.median(landmark_points[find_nearest_neighbors(vectors, vectors[landmark_rows], 3)], axis=1)
    points += rng.normal(0, 0.002 * np.ptp(landmark_points), points.shape)
    points[landmark_rows] = landmark_points
    return points
