import numpy as np
import pytest
import torch

import rapl
from rapl.training import data
from rapl.training.augmentation import sample_random_values
from tests.support.training_phase import requires_cuda


@requires_cuda
@pytest.mark.parametrize("memory_fraction", [0, 0.25])
def test_cuda_views_match_cpu_views_whether_or_not_the_images_fit(monkeypatch, memory_fraction):
    monkeypatch.setattr(data, "MAX_DEVICE_MEMORY_FRACTION", memory_fraction)
    images = np.random.default_rng(0).integers(0, 255, (6, 4, 4, 3), np.uint8).repeat(8, 1).repeat(8, 2)
    settings, random_values = rapl.make_settings("quick", {"side": 32}), sample_random_values(3, torch.Generator())
    cpu_loader, cuda_loader = (data.ViewLoader(images, settings, torch.device(name)) for name in ("cpu", "cuda"))
    assert (cuda_loader._device_images is not None) == bool(memory_fraction)
    expected, actual = (
        loader.sample_views(torch.tensor([5, 0, 2]), random_values) for loader in (cpu_loader, cuda_loader)
    )
    torch.testing.assert_close(actual.cpu(), expected, atol=0.01, rtol=0)
