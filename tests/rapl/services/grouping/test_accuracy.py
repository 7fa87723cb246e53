import numpy as np
import pytest

import rapl
from rapl.clustering.metrics import compute_correct_mask
from tests.support.synthetic_project import create_synthetic_project


@pytest.mark.parametrize("noise", [0.7, 1.4, 1.6])
def test_interval_holds_the_true_accuracy(tmp_path, noise):
    true_classes = create_synthetic_project(tmp_path, 480, 60, images=False, width=96, noise=noise)
    with rapl.Project(tmp_path) as project:
        numbers, estimate = project.groups().get_group_numbers(len(true_classes)), project.estimate()
    accuracy = compute_correct_mask(true_classes[numbers > 0], numbers[numbers > 0]).mean()
    assert estimate.low <= accuracy <= estimate.high < estimate.low + 0.3


def test_estimate_follows_decisions_and_outlives_any_class(tmp_path):
    create_synthetic_project(tmp_path, 224, 28, images=False, width=96, noise=1.3)
    with rapl.Project(tmp_path) as project:
        estimates = [project.estimate()]
        for index in range(13):
            project.review().dissolve_class(f"Known {index}")
            estimates.append(project.estimate())
        assert [estimate.classes for estimate in estimates[:-1]] == list(range(14, 1, -1))
        assert len({estimate.accuracy for estimate in estimates[:-1]}) == 13
        assert estimates[-1] is None and "too few known classes" in project.describe_accuracy()


def test_description_says_what_one_plant_per_class_cannot_show(synthetic_project):
    assert "If each class was labeled from one plant" in synthetic_project.describe_accuracy()
    synthetic_project.plant_column = "plant"
    assert "one plant" not in synthetic_project.describe_accuracy()
    labels = synthetic_project.labels()
    synthetic_project.review().unlabel(np.flatnonzero((labels.class_of > 0) & (np.arange(len(labels.class_of)) > 24)))
    assert "Each class is labeled from one plant, so" in synthetic_project.describe_accuracy()
