import torch

from rapl.recipes import RECIPES, AugmentationConfig
from rapl.training.augmentation import augment_images, sample_random_values


def augment_with_seed(images, config):
    random_values = sample_random_values(len(images), torch.Generator().manual_seed(0))
    return augment_images(images, images.shape[1], config, random_values)


def test_studio_augmentation_preserves_white_background():
    images = torch.full((32, 64, 64, 3), 255, dtype=torch.uint8)
    images[:, 26:38, 26:38] = torch.tensor([60, 120, 40], dtype=torch.uint8)
    views = augment_with_seed(images, RECIPES["studio"].augmentation)
    assert views[..., :8, :].min() > 0.99
    assert views[:, 1, 32, 32].min() < 0.3 < 0.6 < views[:, 1, 32, 32].max()


def test_identity_config_only_flips():
    images = torch.randint(255, (8, 16, 16, 3), dtype=torch.uint8)
    config = AugmentationConfig(
        crop_area_range=(1, 1), jitter_probability=0, grayscale_probability=0, blur_probability=0
    )
    for view, image in zip(augment_with_seed(images, config), images.permute(0, 3, 1, 2) / 255, strict=True):
        assert any(torch.allclose(view, image.flip(axes), atol=1e-3) for axes in ([], [1], [2], [1, 2]))


def test_paper_augmentation_stays_in_range():
    views = augment_with_seed(torch.randint(255, (8, 16, 16, 3), dtype=torch.uint8), RECIPES["paper"].augmentation)
    assert 0 <= views.min() < views.max() <= 1 + 1e-6
