"""Cannot-link constraints between sets of rows, in memory linear in the sizes of the sets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class CannotLinkSets:
    """No row of set `s` may share a cluster with a row of its opposite set, `s ^ 1`."""

    memberships: sparse.csr_array  # (rows, sets), nonzero where the row is in the set

    @staticmethod
    def from_pairs(pairs: Sequence[tuple[np.ndarray, np.ndarray]], row_count: int) -> "CannotLinkSets":
        row_sets = [rows for pair in pairs for rows in pair]
        rows, offsets = np.concatenate([np.zeros(0, int), *row_sets]), np.cumsum([0, *map(len, row_sets)])
        matrix = sparse.csc_array((np.ones(len(rows), np.float32), rows, offsets), shape=(row_count, len(row_sets)))
        return CannotLinkSets(matrix.tocsr())

    def merge_rows(self, indicator: sparse.csr_array) -> "CannotLinkSets":
        """Return the constraints between the clusters of the (clusters, rows) `indicator`."""
        return CannotLinkSets(indicator @ self.memberships)

    def select_rows(self, rows: np.ndarray) -> "CannotLinkSets":
        return CannotLinkSets(self.memberships[rows])

    def find_forbidden_clusters(self, rows: np.ndarray, assignments: np.ndarray, cluster_count: int) -> np.ndarray:
        """Return a (len(rows), cluster_count) mask of the clusters with a member that a row has a cannot-link to."""
        is_forbidden = np.zeros((len(rows), cluster_count), bool)
        offsets = self.memberships.indptr
        indices = np.flatnonzero(offsets[rows + 1] > offsets[rows])
        if len(indices):
            selected = self.memberships[rows[indices]].tocsc()
            for set_index in np.flatnonzero(np.diff(selected.indptr)).tolist():
                opposite_clusters = assignments[_get_column_rows(self._memberships_by_set, set_index ^ 1)]
                clusters = np.flatnonzero(np.bincount(opposite_clusters))
                is_forbidden[np.ix_(indices[_get_column_rows(selected, set_index)], clusters)] = True
        return is_forbidden

    def are_separated(self, first_rows: np.ndarray, second_rows: np.ndarray) -> bool:
        """Return whether any of `first_rows` has a cannot-link to any of `second_rows`."""
        if not self.memberships.nnz:
            return False
        return bool(np.isin(self.memberships[first_rows].indices ^ 1, self.memberships[second_rows].indices).any())

    def find_violating_rows(self, assignments: np.ndarray) -> np.ndarray:
        """Return the rows that share a cluster with another row that they have a cannot-link to."""
        rows, set_indices = (indices.astype(np.int64) for indices in self.memberships.nonzero())
        set_count = self.memberships.shape[1]  # even, so `key ^ 1` is the key of the opposite set
        cluster_keys, row_keys = assignments[rows] * set_count + set_indices, rows * set_count + set_indices
        sorted_keys, opposite_keys = np.sort(cluster_keys), cluster_keys ^ 1
        counts = np.searchsorted(sorted_keys, opposite_keys, "right") - np.searchsorted(sorted_keys, opposite_keys)
        is_in_both_sets = np.isin(row_keys ^ 1, row_keys)
        return np.unique(rows[counts > is_in_both_sets])

    @cached_property
    def _memberships_by_set(self) -> sparse.csc_array:
        return self.memberships.tocsc()


def _get_column_rows(matrix: sparse.csc_array, column: int) -> np.ndarray:
    return matrix.indices[matrix.indptr[column] : matrix.indptr[column + 1]]
