import numpy as np
import pytest

from rapl.constants import NO_CLASS
from rapl.features import projection
from tests.support.features import whiten_blocks
from tests.support.synthetic_project import create_synthetic_blocks


@pytest.mark.parametrize("project", [projection.project_tsne, projection.project_umap])
def test_projection_preserves_classes_beyond_landmarks(monkeypatch, project):
    monkeypatch.setattr(projection, "LANDMARK_COUNT", 120)
    true_classes = np.arange(300) % 6
    points = project(whiten_blocks(create_synthetic_blocks(true_classes, width=64, noise=0.5), np.full(300, NO_CLASS)))
    distances = np.linalg.norm(points[:, None] - points, axis=2) + 1e9 * np.eye(300)
    assert (true_classes[distances.argmin(axis=1)] == true_classes).mean() > 0.97
