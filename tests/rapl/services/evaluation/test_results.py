import numpy as np
import pytest

from rapl.constants import NO_CLASS
from rapl.services.evaluation.results import score_proposed_classes


def test_count_error_and_name_metrics():
    true_classes, clusters = np.array([1, 1, 1, 1, 2, 3]), np.array([0, 0, 1, 2, 0, 3])
    proposed_classes = np.where(clusters == 0, 1, NO_CLASS)
    metrics = score_proposed_classes(true_classes, clusters, proposed_classes, known_class_ids=np.array([1]))
    assert metrics == pytest.approx({"Count error": 50, "Name precision": 200 / 3, "Name recall": 50})
