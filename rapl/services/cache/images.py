"""Cached thumbnails and normalized crops. They are written at import, and recomputed from the photo on a miss."""

import io
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image

from ...errors import RaplError
from ...filesystem import atomic_write_path
from ...preprocessing.boxes import compute_iou, crop_to_box
from ...preprocessing.crops import CROP_SIZE, CROP_VERSION, LeafCrop, extract_leaf_crops
from ...preprocessing.image_io import encode_jpeg, read_photo
from ...storage.catalog import LeafFile
from ...storage.store import ProjectStore

DECODER_THREAD_COUNT = min(16, os.cpu_count() or 1)
THUMBNAIL_QUALITY, CROP_QUALITY = 85, 95


class LeafImageCache:
    def __init__(self, store: ProjectStore) -> None:
        self._store = store

    def get_thumbnail_path(self, leaf: int) -> Path:
        return self._ensure_file(leaf, None)

    def get_crop_path(self, leaf: int, image_size: int = CROP_SIZE) -> Path:
        return self._ensure_file(leaf, image_size)

    def encode_original(self, leaf: int) -> bytes:
        """Return the leaf's box at the full resolution of its photo, as JPEG."""
        leaf_file, path = self.locate_photo(leaf)
        return encode_jpeg(crop_to_box(read_photo(path)[0], leaf_file.box), CROP_QUALITY)

    def load_image(self, leaf: int, image_size: int, *, use_raw_image: bool = False) -> np.ndarray:
        """Return the normalized crop, or the photo itself, resized to a square."""
        if not use_raw_image:
            return _load_crop(self.get_crop_path(leaf, max(image_size, CROP_SIZE)), image_size)
        leaf_file, path = self.locate_photo(leaf)
        if leaf_file.is_split:
            return _resize_to_square(crop_to_box(read_photo(path, 4 * image_size)[0], leaf_file.box), image_size)
        return load_photo_input(path, image_size, use_raw_image=True)

    def iter_batches(
        self, leaves: np.ndarray, image_size: int, batch_size: int, *, use_raw_image: bool = False
    ) -> Iterator[np.ndarray]:
        """Yield the results of `load_image` in batches. The next batch is decoded while the caller computes."""
        load_image = partial(self.load_image, image_size=image_size, use_raw_image=use_raw_image)
        with ThreadPoolExecutor(DECODER_THREAD_COUNT) as pool:
            pending = pool.map(load_image, leaves[:batch_size].tolist())
            for end in range(batch_size, len(leaves) + batch_size, batch_size):
                current, pending = pending, pool.map(load_image, leaves[end : end + batch_size].tolist())
                yield np.stack(list(current))

    def save(self, leaf: int, thumbnail_jpeg: bytes, crop_jpeg: bytes) -> None:
        _write_file(self._get_path(leaf), thumbnail_jpeg)
        _write_file(self._get_path(leaf, CROP_SIZE), crop_jpeg)

    def locate_photo(self, leaf: int) -> tuple[LeafFile, Path]:
        """Return a file of the leaf that exists now, and its path."""
        catalog = self._store.get_labels().catalog
        leaf_files = catalog.get_leaf_files([int(leaf)])
        if not leaf_files:
            raise RaplError(f"This project has no leaf {leaf}.")
        for leaf_file in leaf_files:
            if (path := catalog.get_absolute_path(leaf_file)).is_file():
                return leaf_file, path
        raise RaplError(
            f"The photo {path} cannot be found. Plug its drive in, or point the project at the new place "
            "of its folder (rapl relink)."
        )

    def _recompute_crop(self, leaf: int, image_size: int) -> LeafCrop:
        leaf_file, path = self.locate_photo(leaf)
        crops = extract_leaf_crops(path, split=leaf_file.is_split, image_size=image_size).crops
        return max(crops, key=lambda crop: compute_iou(crop.box, leaf_file.box))

    def _ensure_file(self, leaf: int, crop_size: int | None) -> Path:
        """Return the path of `_get_path`. While the photo is unavailable, that of an earlier version stands in."""
        path = self._get_path(leaf, crop_size)
        if _is_complete_jpeg(path):
            return path
        try:
            crop = self._recompute_crop(leaf, crop_size or CROP_SIZE)
        except RaplError:
            for version in range(CROP_VERSION - 1, 0, -1):
                if _is_complete_jpeg(earlier_path := self._get_path(leaf, crop_size, version)):
                    return earlier_path
            raise
        image, quality = (crop.normalized_image, CROP_QUALITY) if crop_size else (crop.thumbnail, THUMBNAIL_QUALITY)
        _write_file(path, encode_jpeg(image, quality))
        return path

    def _get_path(self, leaf: int, crop_size: int | None = None, version: int | None = None) -> Path:
        """Return the path of a crop or, without `crop_size`, of the thumbnail; by default of CROP_VERSION."""
        version = version or CROP_VERSION
        directory = f"crops-v{version}-{crop_size}" if crop_size else f"thumbnails-v{version}"
        return self._store.cache_directory / directory / str(leaf // 1000) / f"{leaf}.jpg"


def load_photo_input(path: Path, image_size: int, *, use_raw_image: bool) -> np.ndarray:
    """Return what `LeafImageCache.load_image` would give for the photo's most prominent leaf after an import."""
    if use_raw_image:
        return _resize_to_square(read_photo(path, image_size)[0], image_size)
    (crop,) = extract_leaf_crops(path, split=False, image_size=max(image_size, CROP_SIZE)).crops
    return _load_crop(io.BytesIO(encode_jpeg(crop.normalized_image, CROP_QUALITY)), image_size)


def _is_complete_jpeg(path: Path) -> bool:
    """Return whether the file has the start and end markers. A crash or a full disk leaves it without one."""
    content = path.read_bytes() if path.is_file() else b""
    return content.startswith(b"\xff\xd8") and content.endswith(b"\xff\xd9")


def _load_crop(file: Path | IO[bytes], image_size: int) -> np.ndarray:
    return _resize_to_square(read_photo(file)[0], image_size)


def _resize_to_square(image: np.ndarray, image_size: int) -> np.ndarray:
    return np.array(Image.fromarray(image).resize((image_size, image_size), Image.Resampling.BILINEAR))


def _write_file(path: Path, content: bytes) -> None:
    with atomic_write_path(path) as temporary_path:
        temporary_path.write_bytes(content)
