import numpy as np

from rapl.features.array_ops import find_nearest_neighbors


def test_nearest_neighbors():
    assert find_nearest_neighbors(np.array([[1.0, 0.1]]), np.array([[0, 1.0], [5.0, 0], [1.0, 1]]), 5).tolist() == [
        [1, 2, 0]
    ]
