"""Extract the leaf crops and the image signature of one photo."""

from dataclasses import dataclass
from pathlib import Path
from typing import IO

import cv2
import numpy as np

from .boxes import FULL_IMAGE_BOX, Box, crop_to_box
from .image_io import downscale_image, read_photo
from .normalization import normalize_leaf_crop
from .segmentation import LeafMask, segment_leaves

CROP_VERSION = 2  # increment when segmentation, orientation or normalization changes: it keys crops and features
CROP_SIZE = 384
THUMBNAIL_SIZE = 320
MAX_DECODE_SIZE = 4000  # maximum size requested when a photo is decoded again to resolve a small leaf


@dataclass(frozen=True)
class LeafCrop:
    """One leaf. `flag` is "", "whole" (segmentation found no leaf, so `box` is the full image) or "touching"."""

    box: Box
    flag: str
    thumbnail: np.ndarray
    normalized_image: np.ndarray


@dataclass(frozen=True)
class SegmentedPhoto:
    size: tuple[int, int]  # width and height at full resolution
    image_signature: bytes  # the image signature: 16 x 16 RGB, which identifies the image after re-encoding
    crops: list[LeafCrop]


def extract_leaf_crops(file: Path, *, split: bool, image_size: int = CROP_SIZE) -> SegmentedPhoto:
    """Crop the highest-ranked leaf in `file` or, with `split`, every leaf."""
    image, full_size = read_photo(file, round(1.3 * image_size))
    image_signature = cv2.resize(image, (16, 16), interpolation=cv2.INTER_AREA).tobytes()
    leaf_masks = segment_leaves(image)[: None if split else 1]
    if not leaf_masks:
        return SegmentedPhoto(full_size, image_signature, [_crop_leaf(image, None, image_size)])
    min_leaf_size = min(max(crop_to_box(image, leaf_mask.box).shape[:2]) for leaf_mask in leaf_masks)
    if min_leaf_size < 0.85 * image_size and max(image.shape) < max(full_size):
        image, _ = read_photo(file, min(MAX_DECODE_SIZE, max(image.shape) * image_size // min_leaf_size))
    crops = [_crop_leaf(image, leaf_mask, image_size) for leaf_mask in leaf_masks]
    return SegmentedPhoto(full_size, image_signature, crops)


def count_leaves(file: IO[bytes]) -> int:
    return len(segment_leaves(read_photo(file, CROP_SIZE)[0]))


def detect_rotation(old_signature: bytes, new_signature: bytes) -> int | None:
    """Return the number of counterclockwise 90-degree rotations that map `old_signature` to `new_signature`.

    Returns None if they differ by more than compression noise under every rotation.
    """
    old_image, new_image = (
        np.frombuffer(signature, np.uint8).reshape(16, 16, 3).astype(int)
        for signature in (old_signature, new_signature)
    )
    return next((count for count in range(4) if np.abs(np.rot90(old_image, count) - new_image).max() <= 8), None)


def _crop_leaf(image: np.ndarray, leaf_mask: LeafMask | None, image_size: int) -> LeafCrop:
    box = leaf_mask.box if leaf_mask else FULL_IMAGE_BOX
    flag = "whole" if leaf_mask is None else "touching" if leaf_mask.has_touching_leaves else ""
    crop = crop_to_box(image, box)
    return LeafCrop(box, flag, downscale_image(crop, THUMBNAIL_SIZE), normalize_leaf_crop(crop, leaf_mask, image_size))
