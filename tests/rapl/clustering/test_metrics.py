import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score

from rapl.clustering.metrics import compute_average_precisions, compute_correct_mask, compute_mean_interval


def test_hungarian_matching():
    assert compute_correct_mask(np.array([0, 0, 0, 1, 1]), np.array([7, 7, 3, 3, 3])).tolist() == [
        True,
        True,
        False,
        True,
        True,
    ]


@pytest.mark.parametrize("has_units", [False, True])
def test_average_precisions_equal_those_of_scikit_learn(has_units):
    vectors, classes = np.random.default_rng(0).normal(size=(30, 5)), np.repeat([4, 2, 9], 4)
    unit_ids, all_classes = np.tile([1, 1, 2, 2], 3) * has_units, np.pad(classes, (0, 18))
    expected = []
    for row in range(12):
        ignored_rows = [row, row ^ 1] if has_units else [row]
        is_positive, scores = (
            np.delete(x, ignored_rows) for x in (all_classes == classes[row], vectors @ vectors[row])
        )
        expected.append(average_precision_score(is_positive, scores))
    actual = compute_average_precisions(vectors, classes, unit_ids)
    np.testing.assert_allclose(actual, np.reshape(expected, (3, 4)).mean(axis=1)[[1, 0, 2]])


def test_mean_interval_is_that_of_the_t_test():
    values = np.array([0.1, -0.05, 0.2, 0.07])
    assert compute_mean_interval(values, -1)[1:] == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval(0.9))
