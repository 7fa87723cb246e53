"""Batched augmentation on the device. Random values come from a CPU generator, so a seed determines the views."""

import math
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from ..models.device import move_to_device
from ..recipes import AugmentationConfig

RANDOM_VALUE_COUNT = 16  # per image
_RGB_TO_YIQ = torch.tensor([[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])


def sample_random_values(image_count: int, generator: torch.Generator) -> Tensor:
    return torch.rand(image_count, RANDOM_VALUE_COUNT, generator=generator)


def augment_images(images: Tensor, image_size: int, config: AugmentationConfig, random_values: Tensor) -> Tensor:
    """Return one (3, image_size, image_size) view in [0, 1] of each of the (batch, H, W, 3) byte images."""
    to_device = partial(move_to_device, device=images.device)
    matrices = to_device(_compute_affine_matrices(config, random_values[:, :8]))
    grid = F.affine_grid(matrices, [len(images), 3, image_size, image_size], align_corners=False)
    inverted_images = 1 - images.permute(0, 3, 1, 2) / 255  # zero padding then gives white
    padding_mode = "zeros" if config.preserve_white_background else "border"
    views = 1 - F.grid_sample(inverted_images, grid, padding_mode=padding_mode, align_corners=False)
    if config.jitter_probability or config.grayscale_probability:
        color_matrices, mean_weights = map(to_device, _compute_color_transforms(config, random_values[:, 8:14]))
        flat = views.flatten(2)
        jittered = torch.baddbmm(mean_weights * flat.mean(dim=(1, 2), keepdim=True), color_matrices, flat).clamp_(0, 1)
        if config.preserve_white_background:
            jittered = flat.lerp(jittered, ((1 - flat.amin(dim=1, keepdim=True)) * 4).clamp_(max=1))
        views = jittered.view_as(views)
    if config.max_gamma != 1:
        views = views.clamp(min=0) ** to_device(config.max_gamma ** (2 * random_values[:, 6, None, None, None] - 1))
    blurred_rows = (random_values[:, 14] < config.blur_probability).nonzero()[:, 0]
    if len(blurred_rows):
        sigmas, rows = to_device(0.1 + 1.9 * random_values[blurred_rows, 15]), to_device(blurred_rows)
        views[rows] = _apply_gaussian_blur(views[rows], sigmas)
    return views


def _compute_affine_matrices(config: AugmentationConfig, random_values: Tensor) -> Tensor:
    size, aspect, x, y, flip_x, flip_y, _, rotation = random_values.T
    min_area, max_area = config.crop_area_range
    area, aspect_ratio = min_area + (max_area - min_area) * size, config.max_aspect_ratio ** (2 * aspect - 1)
    width, height = (area * aspect_ratio).sqrt(), (area / aspect_ratio).sqrt()
    if not config.preserve_white_background:
        width, height = width.clamp(max=1), height.clamp(max=1)
    angle = config.max_rotation * (2 * rotation - 1)
    scale_x, scale_y = width * torch.where(flip_x < 0.5, -1, 1), height * torch.where(flip_y < 0.5, -1, 1)
    elements = [scale_x * angle.cos(), -scale_y * angle.sin(), (1 - width) * (2 * x - 1)]
    elements += [scale_x * angle.sin(), scale_y * angle.cos(), (1 - height) * (2 * y - 1)]
    return torch.stack(elements, dim=1).view(-1, 2, 3)


def _compute_color_transforms(config: AugmentationConfig, random_values: Tensor) -> tuple[Tensor, Tensor]:
    """Return a 3 x 3 matrix per image, and the weight with which the image's mean is added."""
    is_jittered = random_values[:, 4:5] < config.jitter_probability
    amounts = (2 * random_values[:, :4] - 1) * torch.tensor(config.color_jitter) * is_jittered
    brightness, contrast, saturation = (1 + amounts[:, :3]).T
    saturation = saturation * (random_values[:, 5] >= config.grayscale_probability)
    hue = 2 * math.pi * amounts[:, 3]
    cos, sin, zero = saturation * hue.cos(), saturation * hue.sin(), torch.zeros_like(hue)
    chroma = torch.stack([zero + 1, zero, zero, zero, cos, -sin, zero, sin, cos], dim=1).view(-1, 3, 3)
    matrices = _RGB_TO_YIQ.inverse() @ chroma @ _RGB_TO_YIQ * (brightness * contrast)[:, None, None]
    return matrices, (brightness * (1 - contrast))[:, None, None]


def _apply_gaussian_blur(images: Tensor, sigmas: Tensor) -> Tensor:
    kernels = (-0.5 * (torch.arange(-4, 5, device=images.device) / sigmas[:, None]) ** 2).softmax(dim=1)
    kernels = kernels.repeat_interleave(3, dim=0)[:, None, None]
    planes = F.pad(images, (4, 4, 4, 4), mode="replicate").flatten(0, 1)[None]
    planes = F.conv2d(F.conv2d(planes, kernels, groups=len(kernels)), kernels.mT, groups=len(kernels))
    return planes.reshape(images.shape)
