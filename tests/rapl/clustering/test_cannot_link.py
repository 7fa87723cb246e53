import numpy as np
import pytest

from rapl.clustering.cannot_link import CannotLinkSets
from rapl.features.array_ops import build_indicator_matrix

ROW_COUNT, CLUSTER_COUNT = 20, 8


@pytest.mark.parametrize("seed", range(40))
def test_sets_agree_with_pairwise_matrix(seed):
    rng, is_forbidden = np.random.default_rng(seed), np.zeros((ROW_COUNT, ROW_COUNT), bool)
    pairs = [tuple(rng.choice(ROW_COUNT, rng.integers(0, 6), replace=False) for _ in range(2)) for _ in range(seed % 5)]
    for first, second in pairs:
        is_forbidden[np.ix_(first, second)] = is_forbidden[np.ix_(second, first)] = True
    sets, assignments = CannotLinkSets.from_pairs(pairs, ROW_COUNT), rng.integers(0, CLUSTER_COUNT, ROW_COUNT)
    indicator, rows = build_indicator_matrix(assignments, CLUSTER_COUNT), rng.permutation(ROW_COUNT)[:9]
    is_member, clusters = indicator.toarray() > 0, np.arange(CLUSTER_COUNT)

    np.testing.assert_array_equal(
        sets.find_forbidden_clusters(rows, assignments, CLUSTER_COUNT), is_forbidden[rows] @ is_member.T
    )
    np.testing.assert_array_equal(
        sets.merge_rows(indicator).find_forbidden_clusters(clusters, clusters, CLUSTER_COUNT),
        is_member @ is_forbidden @ is_member.T,
    )
    np.testing.assert_array_equal(
        sets.select_rows(rows).find_forbidden_clusters(np.arange(9), np.arange(9), 9), is_forbidden[np.ix_(rows, rows)]
    )
    assert sets.are_separated(rows[:4], rows[4:]) == is_forbidden[np.ix_(rows[:4], rows[4:])].any()
    is_violated = is_forbidden & (assignments[:, None] == assignments) & ~np.eye(ROW_COUNT, dtype=bool)
    np.testing.assert_array_equal(sets.find_violating_rows(assignments), np.flatnonzero(is_violated.any(axis=1)))


def test_storage_is_linear_in_set_sizes():
    sets = CannotLinkSets.from_pairs([(np.arange(5000), np.arange(5000, 10_000))], 10_000)
    assert sets.merge_rows(build_indicator_matrix(np.arange(10_000))).memberships.nnz == 10_000
