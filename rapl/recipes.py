"""Recipes: everything but hyperparameters in which this project's method and the paper's differ."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple

type RecipeName = Literal["studio", "paper"]
type Pooling = Literal["regions", "head"]  # statistics of every stage over margin and blade, or the projection head


class View(NamedTuple):
    """A test-time augmentation."""

    quarter_turns: int = 0
    is_mirrored: bool = False  # after the rotation
    image_size: int | None = None  # None keeps the size


@dataclass(frozen=True, kw_only=True)
class AugmentationConfig:
    crop_area_range: tuple[float, float]  # as fractions of the image
    max_aspect_ratio: float = 1.0
    max_rotation: float = 0.0  # radians
    color_jitter: tuple[float, float, float, float] = (0.4, 0.4, 0.2, 0.1)  # brightness, contrast, saturation, hue
    max_gamma: float = 1.0  # imitates backlight and flash
    jitter_probability: float = 0.5
    grayscale_probability: float = 0.2
    blur_probability: float = 0.2
    preserve_white_background: bool = False


@dataclass(frozen=True, kw_only=True)
class Recipe:
    # Input
    use_raw_image: bool  # the photo resized to a square, instead of the normalized crop
    resize_ratio: Fraction  # of the stored image to the center crop that the encoder gets
    augmentation: AugmentationConfig
    gcd_augmentation: AugmentationConfig

    # Network
    normalize_activations: bool  # layer-normalize the input of the head and of CRA: ConvNeXt's run into the hundreds
    freeze_batch_norm: bool  # of the encoder; a few hundred leaves give poor statistics
    initialize_from_data: bool  # the head standardizes its input, and known proxies start as class means
    initialization_view_count: int

    # Inference
    pooling: Pooling
    inference_views: tuple[View, ...]
    inference_scale: Fraction  # of the training image size
    use_pretrained_features: bool  # beside the trained ones, in pseudo-labels and in groups
    use_constrained_clustering: bool  # instead of plain k-means, in pseudo-labels and in evaluation


_LEAF_AUGMENTATION = AugmentationConfig(
    crop_area_range=(0.85, 1.25),
    max_aspect_ratio=1.15,
    max_rotation=0.25,
    color_jitter=(0.3, 0.2, 0.4, 0.04),
    max_gamma=2.0,
    jitter_probability=0.8,
    grayscale_probability=0.15,
    blur_probability=0.3,
    preserve_white_background=True,
)

RECIPES: dict[RecipeName, Recipe] = {
    "studio": Recipe(
        use_raw_image=False,
        resize_ratio=Fraction(1),
        augmentation=_LEAF_AUGMENTATION,
        gcd_augmentation=_LEAF_AUGMENTATION,
        normalize_activations=True,
        freeze_batch_norm=True,
        initialize_from_data=True,
        initialization_view_count=2,
        pooling="regions",
        inference_views=(View(), View(1, True), View(2), View(3, True)),
        inference_scale=Fraction(3, 2),
        use_pretrained_features=True,
        use_constrained_clustering=True,
    ),
    "paper": Recipe(
        use_raw_image=True,
        resize_ratio=Fraction(512, 448),
        augmentation=AugmentationConfig(crop_area_range=(0.67, 1.0), max_aspect_ratio=4 / 3),
        gcd_augmentation=AugmentationConfig(
            crop_area_range=(49 / 64, 49 / 64), jitter_probability=0, grayscale_probability=0, blur_probability=0
        ),
        normalize_activations=False,
        freeze_batch_norm=False,
        initialize_from_data=False,
        initialization_view_count=1,
        pooling="head",
        inference_views=(View(),),
        inference_scale=Fraction(1),
        use_pretrained_features=False,
        use_constrained_clustering=False,
    ),
}
