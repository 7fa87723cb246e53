"""Row-wise operations on embedding matrices."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

MAX_CHUNK_ELEMENTS = 2_000_000


def l2_normalize(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def build_indicator_matrix(clusters: np.ndarray, cluster_count: int | None = None) -> sparse.csr_array:
    """Return the (clusters, samples) one-hot matrix, whose product with the samples sums each cluster."""
    shape = (clusters.max(initial=-1) + 1 if cluster_count is None else cluster_count, len(clusters))
    return sparse.csr_array((np.ones(len(clusters), np.float32), (clusters, np.arange(len(clusters)))), shape=shape)


def encode_labels(labels: np.ndarray) -> np.ndarray:
    """Map the distinct values of `labels` to 0, 1, ... in sorted order."""
    return np.unique(labels, return_inverse=True)[1]


def split_indices_by_cluster(clusters: np.ndarray) -> list[np.ndarray]:
    """Return the sample indices of each cluster. `clusters` is numbered from 0."""
    if not len(clusters):
        return []
    return np.split(np.argsort(clusters, kind="stable"), np.cumsum(np.bincount(clusters))[:-1])


def compute_centroids(vectors: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Return each cluster's mean. Its dot product with a sample is that sample's mean similarity to the cluster."""
    sizes = np.maximum(np.bincount(clusters), 1).astype(np.float32)
    return build_indicator_matrix(clusters) @ vectors / sizes[:, None]


def iter_row_chunks(row_count: int, column_count: int) -> Iterator[slice]:
    """Yield row slices of a (row_count, column_count) matrix with at most MAX_CHUNK_ELEMENTS elements each."""
    chunk_size = max(1, MAX_CHUNK_ELEMENTS // max(1, column_count))
    return (slice(start, start + chunk_size) for start in range(0, row_count, chunk_size))


def find_nearest_neighbors(queries: np.ndarray, candidates: np.ndarray, count: int) -> np.ndarray:
    """Return, for each query, the indices of the `count` candidates with the highest cosine, in descending order."""
    count = min(count, len(candidates))
    chunks = [np.zeros((0, count), int)]
    queries, candidates = l2_normalize(queries), l2_normalize(candidates)
    for rows in iter_row_chunks(len(queries), len(candidates)):
        distances = -queries[rows] @ candidates.T
        nearest = np.argpartition(distances, count - 1, axis=1)[:, :count] if count else np.zeros(distances.shape, int)
        chunks.append(np.take_along_axis(nearest, np.argsort(np.take_along_axis(distances, nearest, axis=1)), axis=1))
    return np.concatenate(chunks)
