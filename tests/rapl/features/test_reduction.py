import numpy as np
import pytest

from rapl.features.reduction import fit_feature_block


@pytest.mark.parametrize(("sample_count", "width"), [(1, 1), (40, 34), (500, 384)])
def test_pca_has_fewer_components_than_samples(sample_count, width):
    views = np.random.default_rng(0).standard_normal((sample_count, 2, 600), np.float32)
    block, pca = fit_feature_block(views)
    assert block.vectors.shape == (sample_count, width)
    np.testing.assert_allclose(pca.transform(views.mean(axis=1)), block.vectors, atol=1e-3)
