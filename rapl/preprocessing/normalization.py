"""Normalize a leaf crop for the encoder: white background, white balance, upright, aspect ratio preserved."""

import cv2
import numpy as np

from .image_io import downscale_image
from .orientation import estimate_rotation_degrees
from .segmentation import LeafMask

WHITE = (255, 255, 255)


def normalize_leaf_crop(crop: np.ndarray, leaf_mask: LeafMask | None, image_size: int) -> np.ndarray:
    """Return the leaf in `crop` as an (image_size, image_size, 3) image; all of `crop` if `leaf_mask` is None."""
    crop = downscale_image(crop, round(1.2 * image_size))
    height, width = crop.shape[:2]
    if leaf_mask is None:
        corners = np.array([[0, 0], [width, height]], np.float32) - 0.5
        return _warp_to_square(crop, corners, 0.0, image_size, fill_fraction=1.0)
    dilated_mask = cv2.dilate(leaf_mask.mask, np.ones((3, 3), np.uint8))
    alpha = cv2.resize(dilated_mask, (width, height)).astype(np.float32) / 255
    composite = cv2.blendLinear(_correct_illumination(crop, leaf_mask), np.full_like(crop, 255), alpha, 1 - alpha)
    scale = np.array([width, height]) / leaf_mask.mask.shape[::-1]
    points = (cv2.findNonZero(dilated_mask).reshape(-1, 2) + 0.5) * scale - 0.5
    hull = cv2.convexHull(points.astype(np.float32)).reshape(-1, 2)
    degrees = estimate_rotation_degrees(crop, leaf_mask.mask)
    return _warp_to_square(composite, hull, degrees, image_size, fill_fraction=0.96)


def _correct_illumination(crop: np.ndarray, leaf_mask: LeafMask) -> np.ndarray:
    """Map the background color of `crop` to white.

    A background brighter than the leaf is used as a white reference for per-channel gains. A darker one is replaced
    by alpha matting.
    """
    background_color = np.array(leaf_mask.background_color, np.float32)
    is_foreground = cv2.resize(leaf_mask.mask, crop.shape[1::-1]) > 127
    if background_color.mean() > np.mean(cv2.mean(crop, is_foreground.astype(np.uint8))[:3]):
        return cv2.transform(crop, np.diag(255 / np.maximum(background_color, 64)))
    color_distance = np.abs(crop - background_color).max(axis=2, keepdims=True)
    alpha = np.clip(color_distance / max(0.5 * float(np.median(color_distance[is_foreground])), 1.0), 0, 1)
    return np.clip(crop + (1 - alpha) * (255 - background_color), 0, 255).astype(np.uint8)


def _warp_to_square(
    image: np.ndarray, points: np.ndarray, degrees: float, image_size: int, *, fill_fraction: float
) -> np.ndarray:
    """Rotate `image` by `degrees`, then scale and center it so that `points` span `fill_fraction` of a white square."""
    rotation = cv2.getRotationMatrix2D((0, 0), degrees, 1)
    rotated_points = points @ rotation[:, :2].T
    min_corner, max_corner = rotated_points.min(axis=0), rotated_points.max(axis=0)
    scale = fill_fraction * image_size / max(float((max_corner - min_corner).max()), 1.0)
    transform = rotation * scale
    transform[:, 2] = (image_size - 1) / 2 - scale * (min_corner + max_corner) / 2
    return cv2.warpAffine(image, transform, (image_size, image_size), flags=cv2.INTER_CUBIC, borderValue=WHITE)
