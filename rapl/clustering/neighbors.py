"""The nearest centroids of each query, updated exactly when only some of the centroids change."""

from dataclasses import dataclass

import numpy as np

from ..features.array_ops import iter_row_chunks

NO_NEIGHBOR = -1


@dataclass(frozen=True)
class Neighbors:
    clusters: np.ndarray  # (rows, count), the most similar first; padded with NO_NEIGHBOR
    similarities: np.ndarray  # (rows, count); padded with -inf
    is_query: np.ndarray  # by row; the other rows hold only padding
    is_candidate: np.ndarray  # by cluster

    def reindex(self, previous_rows: np.ndarray, previous_clusters: np.ndarray) -> "Neighbors":
        """Return the part of this result that still holds, under new indices.

        Each argument has, for every new row or cluster, its index in this result, or -1 if it has changed.
        """
        is_candidate = (previous_clusters >= 0) & self.is_candidate[previous_clusters]
        new_clusters = np.full(len(self.is_candidate) + 1, NO_NEIGHBOR)  # the last element maps NO_NEIGHBOR
        new_clusters[previous_clusters[is_candidate]] = np.flatnonzero(is_candidate)
        return Neighbors(
            new_clusters[self.clusters[previous_rows]],
            self.similarities[previous_rows],
            (previous_rows >= 0) & self.is_query[previous_rows],
            is_candidate,
        )


def find_neighbors(
    vectors: np.ndarray,
    centroids: np.ndarray,
    count: int,
    *,
    is_query: np.ndarray,
    is_candidate: np.ndarray,
    excluded_clusters: np.ndarray | None = None,
    cached: Neighbors | None = None,
) -> Neighbors:
    """Return, for each query row of `vectors`, the `count` candidate `centroids` with the highest dot product.

    Args:
        excluded_clusters: for each row, a cluster that is not its neighbor.
        cached: the output of `Neighbors.reindex`. A row whose neighbors are all still candidates is compared only
            with the candidates that are new.
    """
    clusters = np.full((len(vectors), count), NO_NEIGHBOR)
    similarities = np.full((len(vectors), count), -np.inf, vectors.dtype)
    searches = [(is_query, is_candidate)]
    if cached:
        is_valid = np.append(is_candidate, False)[cached.clusters] | np.isneginf(cached.similarities)
        is_reused = is_query & cached.is_query & is_valid.all(axis=1)
        clusters[is_reused], similarities[is_reused] = cached.clusters[is_reused], cached.similarities[is_reused]
        searches = [(is_query & ~is_reused, is_candidate), (is_reused, is_candidate & ~cached.is_candidate)]
    for row_mask, candidate_mask in searches:
        query_rows, candidates = np.flatnonzero(row_mask), np.flatnonzero(candidate_mask)
        if not len(query_rows) or not len(candidates):
            continue
        candidate_centroids, columns = centroids[candidates], np.cumsum(candidate_mask) - 1
        for chunk in iter_row_chunks(len(query_rows), max(len(candidates), vectors.shape[1])):
            rows = query_rows[chunk]
            dots = vectors[rows] @ candidate_centroids.T
            if excluded_clusters is not None:
                indices = np.flatnonzero(candidate_mask[excluded_clusters[rows]])
                dots[indices, columns[excluded_clusters[rows[indices]]]] = -np.inf
            best_columns, best_dots = _extract_row_maxima(dots, count)
            order, similarities[rows] = _extract_row_maxima(np.hstack([similarities[rows], best_dots]), count)
            clusters[rows] = np.take_along_axis(np.hstack([clusters[rows], candidates[best_columns]]), order, axis=1)
    clusters[np.isneginf(similarities)] = NO_NEIGHBOR
    return Neighbors(clusters, similarities, is_query, is_candidate)


def _extract_row_maxima(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns and values of each row's `count` maxima, in descending order. Overwrites them with -inf.

    For a small `count`, repeated `argmax` is many times faster than `argpartition`.
    """
    rows = np.arange(len(matrix))
    columns, values = np.empty((len(matrix), count), int), np.empty((len(matrix), count), matrix.dtype)
    for rank in range(count):
        columns[:, rank] = matrix.argmax(axis=1)
        values[:, rank] = matrix[rows, columns[:, rank]]
        matrix[rows, columns[:, rank]] = -np.inf
    return columns, values
