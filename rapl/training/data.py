"""The inputs of training: augmented views of decoded images."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..errors import RaplError
from ..models.device import move_to_device
from ..models.transforms import apply_eval_transform
from ..settings import TrainingSettings
from .augmentation import augment_images

CPU_EVAL_BATCH_SIZE, GPU_EVAL_BATCH_SIZE = 16, 64
MAX_DEVICE_MEMORY_FRACTION = 0.25  # of the free memory, for the images; the rest is left to activations
DISK_SPACE_MARGIN = 2**26  # bytes


class ViewLoader:
    """`images` is (leaves, size, size, 3) bytes, and may be memory-mapped. On CUDA it is uploaded once if it fits."""

    def __init__(self, images: np.ndarray, settings: TrainingSettings, device: torch.device) -> None:
        self._images, self._settings, self._device = images, settings, device
        recipe = settings.get_recipe()
        self._augmentation = recipe.gcd_augmentation if settings.gcd else recipe.augmentation
        self._device_images: Tensor | None = None
        if device.type == "cuda" and images.nbytes <= MAX_DEVICE_MEMORY_FRACTION * torch.cuda.mem_get_info(device)[0]:
            self._device_images = torch.from_numpy(images).to(device)

    def __len__(self) -> int:
        return len(self._images)

    def sample_views(self, rows: Tensor, random_values: Tensor) -> Tensor:
        return augment_images(self._load_rows(rows), self._settings.side, self._augmentation, random_values)

    def iter_fixed_views(self, half_turns: int) -> Iterator[Tensor]:
        """Yield all images in batches, without augmentation, rotated by `half_turns`."""
        batch_size = CPU_EVAL_BATCH_SIZE if self._device.type == "cpu" else GPU_EVAL_BATCH_SIZE
        for rows in torch.arange(len(self)).split(batch_size):
            yield apply_eval_transform(self._load_rows(rows), self._settings).rot90(2 * half_turns, (2, 3))

    def _load_rows(self, rows: Tensor) -> Tensor:
        if self._device_images is not None:
            return self._device_images[move_to_device(rows, self._device)]
        batch = torch.from_numpy(np.ascontiguousarray(self._images[rows.numpy()]))
        return move_to_device(batch.pin_memory() if self._device.type == "cuda" else batch, self._device)


def create_memmap(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    """Create a memory-mapped byte array. Free space is checked first: a mapped write to a full disk raises SIGBUS."""
    byte_count = int(np.prod(shape))
    if shutil.disk_usage(path.parent).free < byte_count + DISK_SPACE_MARGIN:
        raise RaplError(f"The disk is too full: this run needs {byte_count / 1e9:.1f} GB of temporary space.")
    return np.memmap(path, np.uint8, "w+", shape=shape)
