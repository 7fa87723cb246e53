"""A random-walk kernel on the k-nearest-neighbor graph."""

import numpy as np
from scipy import sparse


def compute_graph_kernel(gram: np.ndarray, sizes: np.ndarray, *, neighbor_count: int, step_count: int) -> np.ndarray:
    """Return the normalized kernel of lazy random walks, scaled like `gram`, the Gram matrix of the cluster sums.

    Rank-weighted edges make tight and diffuse classes comparable, and walks follow an elongated class.
    """
    node_count, neighbor_count = len(sizes), min(neighbor_count, len(sizes) - 1)
    similarities = gram / np.outer(sizes, sizes)
    np.fill_diagonal(similarities, -np.inf)
    neighbors = np.argpartition(similarities, -neighbor_count, axis=1)[:, -neighbor_count:]
    neighbor_similarities = np.take_along_axis(similarities, neighbors, axis=1)
    ranks = np.argsort(np.argsort(-neighbor_similarities, axis=1), axis=1) + 1
    weights = (np.maximum(neighbor_similarities, 1e-3) / ranks).astype(np.float32)
    row_offsets = np.arange(node_count + 1) * neighbor_count
    adjacency = sparse.csr_array((weights.ravel(), neighbors.ravel(), row_offsets), shape=gram.shape)
    adjacency = adjacency + adjacency.T
    degree_scale = sparse.diags_array(adjacency.sum(axis=1) ** -0.5)
    transition = (degree_scale @ adjacency @ degree_scale + sparse.eye_array(node_count, dtype=np.float32)) / 2
    kernel = (transition @ transition).toarray()
    for _ in range(step_count - 2):
        kernel = transition @ kernel
    scales = sizes / np.sqrt(kernel.diagonal())
    return kernel * np.outer(scales, scales)
