"""Deterministic input transforms."""

from torch import Tensor
from torch.nn import functional as F

from ..recipes import View
from ..settings import TrainingSettings


def to_float_images(images: Tensor, image_size: int) -> Tensor:
    """Convert (batch, H, W, 3) bytes to (batch, 3, image_size, image_size) in [0, 1]."""
    images = images.permute(0, 3, 1, 2) / 255
    if images.shape[-1] == image_size:
        return images
    return F.interpolate(images, image_size, mode="bilinear", antialias=True)


def apply_eval_transform(images: Tensor, settings: TrainingSettings) -> Tensor:
    """Resize (batch, H, W, 3) bytes to the stored size, and crop `settings.side` pixels from the center."""
    offset = (settings.stored_image_size - settings.side) // 2
    window = slice(offset, offset + settings.side)
    return to_float_images(images, settings.stored_image_size)[..., window, window]


def apply_view(images: Tensor, view: View) -> Tensor:
    if view.image_size:
        images = F.interpolate(images, view.image_size, mode="bilinear", antialias=True)
    rotated = images.rot90(view.quarter_turns, (2, 3))
    return rotated.flip(3) if view.is_mirrored else rotated


def invert_view(images: Tensor, view: View) -> Tensor:
    """Undo the view's rotation and mirroring."""
    return (images.flip(3) if view.is_mirrored else images).rot90(-view.quarter_turns, (2, 3))
