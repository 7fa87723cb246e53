"""Heat maps of the regions that make a leaf more similar to one set of leaves than to another."""

import cv2
import numpy as np

from ...errors import RaplError
from ..cache.images import LeafImageCache
from .loading import get_shared_extractor
from .pipeline import FeaturePipeline

HEATMAP_SIZE = 384
_POSITIVE_COLOR, _NEGATIVE_COLOR = np.array([230, 97, 0]), np.array([0, 114, 178])


def compute_heatmap(
    images: LeafImageCache, pipeline: FeaturePipeline, leaf: int, positives: list[int], negatives: list[int]
) -> np.ndarray:
    """Return a square map over the leaf's crop, above 0 where it is more similar to `positives` than `negatives`."""
    if not positives or not negatives:
        raise RaplError("There is no other group or class to compare this leaf with.")
    positives = [other for other in positives if other != leaf] or positives
    vector, positive_mean, negative_mean = (
        pipeline.whiten_leaves(np.array(leaves)).mean(axis=0) for leaves in ([leaf], positives, negatives)
    )
    direction = positive_mean - negative_mean
    block_vectors = [block.vectors[0] for block in pipeline.features.get_blocks(np.array([leaf]))]
    gradients = pipeline.whitening.backproject_direction(direction, block_vectors)
    attribution = np.zeros((HEATMAP_SIZE, HEATMAP_SIZE), np.float32)
    for (spec, cached), gradient in zip(pipeline.features.cached_blocks.items(), gradients, strict=True):
        if spec.use_raw_image:
            raise RaplError("The paper's recipe sees the whole photo, and has no heat map.")
        raw_gradient = cached.pca.components @ gradient if cached.pca else gradient
        image = images.load_image(leaf, spec.image_size)
        attribution += get_shared_extractor(spec).compute_attribution(image, raw_gradient, HEATMAP_SIZE)
    # Attributions are centered, so they are offset to average to the leaf's margin over the foreground.
    margin = float((vector - (positive_mean + negative_mean) / 2) @ direction)
    is_foreground = images.load_image(leaf, HEATMAP_SIZE).min(axis=2) < 235
    mask = np.minimum(3 * cv2.GaussianBlur(is_foreground.astype(np.float32), (0, 0), 4) + 1e-3, 1)
    smoothed = cv2.GaussianBlur(attribution, (0, 0), HEATMAP_SIZE / 40)
    return mask * (smoothed + (margin - (smoothed * mask).mean()) / mask.mean())


def render_heatmap_overlay(image: np.ndarray, heatmap: np.ndarray) -> np.ndarray:
    """Return `image` in gray, tinted orange where `heatmap` is positive and blue where it is negative."""
    strength = np.clip(heatmap / max(float(np.quantile(np.abs(heatmap), 0.995)), 1e-9), -1, 1)[..., None]
    gray = 90 + 0.65 * image.mean(axis=2, keepdims=True)
    tint = np.where(strength > 0, _POSITIVE_COLOR, _NEGATIVE_COLOR)
    return (gray + 0.8 * np.abs(strength) ** 2 * (tint - gray)).clip(0, 255).astype(np.uint8)
