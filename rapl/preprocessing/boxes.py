"""Bounding box geometry in normalized image coordinates."""

import numpy as np

type Box = tuple[float, float, float, float]  # left, top, right, bottom, as fractions of the upright image

FULL_IMAGE_BOX: Box = (0.0, 0.0, 1.0, 1.0)


def rotate_box(box: Box, rotation_count: int) -> Box:
    """Return `box` after `rotation_count` counterclockwise 90-degree rotations of its image."""
    for _ in range(rotation_count):
        box = (box[1], 1 - box[2], box[3], 1 - box[0])
    return box


def crop_to_box(image: np.ndarray, box: Box) -> np.ndarray:
    left, top, right, bottom = to_pixel_box(box, (image.shape[1], image.shape[0]))
    return image[top:bottom, left:right]


def to_pixel_box(box: Box, image_size: tuple[int, int]) -> tuple[int, int, int, int]:
    """Convert `box` to pixel coordinates. `image_size` is (width, height)."""
    width, height = image_size
    return round(box[0] * width), round(box[1] * height), round(box[2] * width), round(box[3] * height)


def to_normalized_box(pixel_box: tuple[int, ...], image_size: tuple[int, int]) -> Box:
    """Invert `to_pixel_box`, up to its rounding."""
    width, height = image_size
    return pixel_box[0] / width, pixel_box[1] / height, pixel_box[2] / width, pixel_box[3] / height


def compute_iou(a: Box, b: Box) -> float:
    """Return the intersection over union of two boxes."""
    intersection = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return intersection / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - intersection)


def match_box(boxes: dict[int, Box], box: Box) -> int | None:
    """Return the positive key in `boxes` with the highest IoU with `box`, or None if that IoU is at most 0.5."""
    best_key = max(boxes, key=lambda key: compute_iou(boxes[key], box), default=None)
    return best_key if best_key and compute_iou(boxes[best_key], box) > 0.5 else None
