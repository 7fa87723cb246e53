import numpy as np
import pytest

from rapl.features.whitening import fit_whitening
from tests.support.features import whiten_blocks
from tests.support.synthetic_project import create_synthetic_blocks

CLASSES = np.arange(40) % 8 - 1
BLOCKS = [create_synthetic_blocks(np.arange(40) % 8, width=16, seed=seed)[0] for seed in (0, 1)]


def test_similarity_is_the_mean_over_blocks():
    combined, first, second = (whiten_blocks(blocks, CLASSES) for blocks in (BLOCKS, BLOCKS[:1], BLOCKS[1:]))
    assert combined @ combined.T == pytest.approx((first @ first.T + second @ second.T) / 2, abs=1e-5)


def test_backprojection_reproduces_each_block_s_product():
    whitening, sample = fit_whitening(BLOCKS, CLASSES), [block.vectors[0] for block in BLOCKS]
    direction = whitening.transform([block.vectors[1:2] for block in BLOCKS])[0]
    gradients = whitening.backproject_direction(direction, sample)
    products = [gradient @ (x - mean) for gradient, x, mean in zip(gradients, sample, whitening.means, strict=True)]
    assert sum(products) / 2**0.5 == pytest.approx(
        whitening.transform([x[None] for x in sample])[0] @ direction, abs=1e-5
    )
