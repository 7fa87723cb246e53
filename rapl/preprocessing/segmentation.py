"""Segment the leaves in a photo.

The background is every low-gradient region that reaches the image border, which covers paper of any shade, uneven
illumination and padding. Pixels that contrast with it are foreground. Rulers, color cards and clips are rejected by
their color, their rectangular shape and their position near the border.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from .boxes import Box
from .image_io import downscale_image

SEGMENTATION_SIZE = 256  # longer side of the image that is segmented


@dataclass(frozen=True)
class LeafMask:
    """One segmented leaf. `mask` covers `box`; `background_color` is the mean inpainted RGB value under the leaf."""

    box: Box
    mask: NDArray[np.uint8]
    background_color: tuple[float, float, float]
    has_touching_leaves: bool = False


@dataclass(frozen=True)
class _ConnectedComponent:
    mask: np.ndarray
    area: int
    leaf_score: float
    centrality: float  # 1, decreasing near the border, where a ruler would otherwise outrank a small leaf


def segment_leaves(image: np.ndarray) -> list[LeafMask]:
    """Return the leaves in the RGB `image`, highest-ranked first; empty if it has no background or no foreground."""
    rgb = downscale_image(image, SEGMENTATION_SIZE)
    if min(rgb.shape[:2]) < 16:
        return []
    blurred = cv2.GaussianBlur(rgb, (3, 3), 0).astype(np.float32)
    background_mask = _detect_background(blurred)
    if background_mask.mean() < 0.08:
        return []
    background = _inpaint_background(blurred, background_mask)
    contrast = _compute_channel_max(cv2.absdiff(rgb.astype(np.float32), background))
    blue_absorption = _compute_blue_absorption(blurred) - _compute_blue_absorption(background)
    components = _find_foreground_components(contrast, blue_absorption, background_mask)
    if not components:
        return []
    best = components[0]
    return [
        _build_leaf_mask(component.mask, background)
        for component in components
        if component.leaf_score > 0.3 * best.leaf_score and component.area > 0.15 * best.area
    ]


def _compute_channel_max(rgb: np.ndarray) -> np.ndarray:
    red, green, blue = cv2.split(rgb)
    return cv2.max(cv2.max(red, green), blue)


def _compute_blue_absorption(rgb: np.ndarray) -> np.ndarray:
    """Return the log ratio of max(red, green) to blue: positive for green, yellow, red and brown leaves, 0 for gray."""
    red, green, blue = cv2.split(rgb)
    return np.log((cv2.max(red, green) + 12) / (blue + 12))


def _create_disk_kernel(radius: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))


def _detect_background(blurred: np.ndarray) -> np.ndarray:
    """Return the mask of definite background: regions of low gradient and low blue absorption along the border."""
    gradient = _compute_channel_max(cv2.morphologyEx(blurred, cv2.MORPH_GRADIENT, _create_disk_kernel(1)))
    is_border = np.ones(gradient.shape, bool)
    border_width = max(2, min(gradient.shape) // 16)
    is_border[border_width:-border_width, border_width:-border_width] = False
    blue_absorption = _compute_blue_absorption(blurred)
    is_candidate = gradient < np.clip(2.5 * np.median(gradient[is_border]), 7, 20)
    # The clamp at 0 keeps gray pixels as candidates when most of the border is blue.
    is_candidate &= blue_absorption < max(np.quantile(blue_absorption[is_border], 0.4), 0) + 0.3
    region_count, region_ids = cv2.connectedComponents(is_candidate.astype(np.uint8), connectivity=4)
    border_fractions = np.bincount(region_ids[is_border], minlength=region_count) / is_border.sum()
    border_fractions[0] = 0
    return (border_fractions > 0.06)[region_ids]


def _inpaint_background(blurred: np.ndarray, background_mask: np.ndarray) -> np.ndarray:
    """Return `blurred` with the pixels outside `background_mask` filled by pull-push pyramid interpolation."""
    weight = background_mask.astype(np.float32)
    pyramid = [cv2.merge([*(channel * weight for channel in cv2.split(blurred)), weight])]
    while min(pyramid[-1].shape[:2]) > 2:
        pyramid.append(cv2.pyrDown(pyramid[-1]))
    weighted_sum = pyramid.pop()
    for level in reversed(pyramid[1:]):
        weighted_sum = level + 0.05 * cv2.resize(weighted_sum, level.shape[1::-1])
    inpainted = cv2.resize(weighted_sum[..., :3] / np.maximum(weighted_sum[..., 3:], 1e-20), blurred.shape[1::-1])
    return cv2.copyTo(blurred, background_mask.astype(np.uint8), inpainted)


def _find_foreground_components(
    contrast: np.ndarray, blue_absorption: np.ndarray, background_mask: np.ndarray
) -> list[_ConnectedComponent]:
    """Return the foreground components, highest-ranked first. A 1-pixel dilation connects adjacent leaflets."""
    is_foreground = (contrast > 20) & ~background_mask
    is_colored = is_foreground & (blue_absorption > 0.1)
    if is_colored.sum() >= 12:  # remove the gray rulers and shadows that touch a colored leaf
        is_foreground &= contrast > 0.3 * np.median(contrast[is_colored])
        is_gray = is_foreground & ~_dilate_mask(is_colored, 2)
        is_foreground &= ~_dilate_mask(_detect_rulers(is_gray), 1)
    label_count, component_ids, stats, _ = cv2.connectedComponentsWithStats(
        _dilate_mask(is_foreground, 1).astype(np.uint8)
    )
    height, width = is_foreground.shape
    components = []
    for component_id in np.argsort(-stats[1:, cv2.CC_STAT_AREA])[:24] + 1 if label_count > 1 else []:
        mask = is_foreground & (component_ids == component_id)
        rows, columns = np.nonzero(mask)
        if len(rows) < 12:
            continue
        center_offset = max(abs(rows.mean() / height - 0.5), abs(columns.mean() / width - 0.5))
        centrality = np.clip((0.47 - center_offset) / 0.15, 0.01, 1)
        color_score = 0.08 + np.clip(np.mean(blue_absorption[rows, columns]) / 0.2, 0, 1)
        box_width, box_height, dilated_area = stats[component_id, 2:]
        is_rectangle = dilated_area > 0.88 * box_width * box_height
        is_horizontal_strip = box_width > 0.9 * width and box_height < 0.15 * height
        leaf_score = centrality * color_score * (0.1 if is_rectangle or is_horizontal_strip else 1)
        components.append(_ConnectedComponent(mask, len(rows), float(leaf_score), float(centrality)))
    return sorted(
        components, key=lambda component: -component.leaf_score * component.centrality**2 * component.area**0.5
    )


def _dilate_mask(mask: np.ndarray, radius: int) -> np.ndarray:
    return cv2.dilate(mask.astype(np.uint8), _create_disk_kernel(radius)) > 0


def _detect_rulers(mask: np.ndarray) -> np.ndarray:
    """Return the long horizontal and vertical runs of `mask` in the outer thirds of the image."""
    height, width = mask.shape
    binary_mask = mask.astype(np.uint8)
    horizontal = cv2.morphologyEx(binary_mask, cv2.MORPH_OPEN, np.ones((1, width // 3 | 1), np.uint8))
    vertical = cv2.morphologyEx(binary_mask, cv2.MORPH_OPEN, np.ones((height // 3 | 1, 1), np.uint8))
    horizontal[height // 3 : -height // 3] = 0
    vertical[:, width // 3 : -width // 3] = 0
    return (horizontal > 0) | (vertical > 0)


def _build_leaf_mask(mask: np.ndarray, background: np.ndarray) -> LeafMask:
    height, width = mask.shape
    binary_mask = mask.astype(np.uint8)
    left, top, box_width, box_height = cv2.boundingRect(binary_mask)
    padding = 2 + max(box_width, box_height) // 40
    right, bottom = min(width, left + box_width + padding), min(height, top + box_height + padding)
    left, top = max(0, left - padding), max(0, top - padding)
    red, green, blue, _ = cv2.mean(background, binary_mask)
    return LeafMask(
        box=(left / width, top / height, right / width, bottom / height),
        mask=binary_mask[top:bottom, left:right] * np.uint8(255),
        background_color=(red, green, blue),
        has_touching_leaves=_has_touching_leaves(binary_mask),
    )


def _has_touching_leaves(mask: np.ndarray) -> bool:
    """Return whether the thresholded distance transform of `mask` has 2 to 4 components of similar area."""
    distance = cv2.distanceTransform(mask, cv2.DIST_L2, 3)
    _, _, stats, _ = cv2.connectedComponentsWithStats((distance > 0.3 * distance.max()).astype(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    return bool(2 <= (areas > 0.4 * areas.max()).sum() <= 4 and distance.max() > 0.05 * max(mask.shape))
