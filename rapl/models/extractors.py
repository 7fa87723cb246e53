"""Feature extraction with test-time augmentation, and spatial attribution."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ..recipes import View
from ..settings import TrainingSettings
from .checkpoints import load_checkpoint
from .cpu_tuning import get_worker_count, map_batches_in_threads
from .device import create_autocast, select_compute_dtype, select_device
from .encoder import Encoder
from .network import RaplNetwork
from .transforms import apply_eval_transform, apply_view, invert_view, to_float_images

CPU_BATCH_PIXELS, CPU_BATCH_SIZE_RANGE = 4 * 224**2, (2, 8)  # fits in a core's cache, and amortizes loading the weights
GPU_BATCH_SIZE = 32


class FeatureExtractor(ABC):
    def __init__(self, views: Sequence[View], image_size: int) -> None:
        self._views = views
        self._device = select_device()
        self._thread_batch_size = int(np.clip(CPU_BATCH_PIXELS // image_size**2, *CPU_BATCH_SIZE_RANGE))
        is_cpu = self._device.type == "cpu"
        self.batch_size = 4 * self._thread_batch_size * get_worker_count() if is_cpu else GPU_BATCH_SIZE

    @abstractmethod
    def _preprocess(self, images: Tensor) -> Tensor: ...

    @abstractmethod
    def _compute_feature_maps(self, images: Tensor) -> list[Tensor]: ...

    @abstractmethod
    def _pool(self, feature_maps: list[Tensor], images: Tensor) -> Tensor: ...

    def get_feature_scales(self) -> np.ndarray | float:
        """Return the standard deviation to which each feature is standardized before PCA."""
        return 1.0

    def extract_features(self, images: np.ndarray) -> np.ndarray:
        """Return (images, views, features), from (images, H, W, 3) bytes."""
        batch = torch.from_numpy(images).to(self._device)
        if self._device.type == "cpu":
            return torch.cat(map_batches_in_threads(self._extract_batch, batch.split(self._thread_batch_size))).numpy()
        return self._extract_batch(batch).cpu().numpy()

    @torch.inference_mode()
    def _extract_batch(self, batch: Tensor) -> Tensor:
        images = self._preprocess(batch)
        views = (apply_view(images, view) for view in self._views)
        return torch.stack([self._pool(self._compute_feature_maps(view), view) for view in views], dim=1)

    def compute_attribution(self, image: np.ndarray, direction: np.ndarray, output_size: int) -> np.ndarray:
        """Return the square map of gradient times centered activation, for the features' product with `direction`."""
        images = self._preprocess(torch.tensor(image[None], device=self._device))
        total = torch.zeros(1, 1, output_size, output_size)
        for view in self._views:
            view_images = apply_view(images, view)
            with torch.no_grad():
                feature_maps = [feature_map.float() for feature_map in self._compute_feature_maps(view_images)]
            features = self._pool([feature_map.requires_grad_() for feature_map in feature_maps], view_images)[0]
            gradients = torch.autograd.grad(features @ torch.tensor(direction).to(features), feature_maps)
            for feature_map, gradient in zip(feature_maps, gradients, strict=True):
                centered = feature_map - feature_map.mean(dim=(2, 3), keepdim=True)
                attribution = (gradient * centered).sum(dim=1, keepdim=True).detach().cpu()
                resized = F.interpolate(attribution * attribution.numel(), output_size, mode="bilinear", antialias=True)
                total += invert_view(resized, view)
        return total[0, 0].numpy() / len(self._views)


class MultiStageExtractor(FeatureExtractor):
    """The mean and standard deviation of every channel of each stage, over the leaf's margin and over its blade."""

    def __init__(self, encoder: Encoder, image_size: int, views: Sequence[View]) -> None:
        super().__init__(views, image_size)
        self._image_size, self._encoder = image_size, encoder.eval()
        dtype = select_compute_dtype(self._device) if self._device.type == "cpu" else torch.float32
        encoder.to(self._device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def get_feature_scales(self) -> np.ndarray:
        """Give every tap the same total variance. The narrow early ones carry much of what tells cultivars apart."""
        widths = np.array(self._encoder.tap_widths)
        return np.tile(np.repeat(np.sqrt(widths.mean() / widths), 2 * widths), 2).astype(np.float32)

    def _preprocess(self, images: Tensor) -> Tensor:
        return to_float_images(images, self._image_size)

    def _compute_feature_maps(self, images: Tensor) -> list[Tensor]:
        with create_autocast(self._device, enabled=self._device.type == "cuda"):
            return self._encoder.forward_stages(images)

    def _pool(self, feature_maps: list[Tensor], images: Tensor) -> Tensor:
        regions, statistics = _compute_region_weights(images), []
        for feature_map in feature_maps:
            activations = feature_map.flatten(2).mT.float()
            weights = F.interpolate(regions, feature_map.shape[2:], mode="bilinear", antialias=True).flatten(2) + 1e-3
            weights = weights / weights.sum(dim=2, keepdim=True)
            mean = weights @ activations
            statistics += [mean, (weights @ activations.square() - mean.square()).clamp(min=1e-12).sqrt()]
        return torch.cat(statistics, dim=2).flatten(1)


class ProjectionHeadExtractor(FeatureExtractor):
    """The output of a trained network's head, which the paper's code clusters."""

    def __init__(self, network: RaplNetwork, settings: TrainingSettings, views: Sequence[View]) -> None:
        super().__init__(views, settings.side)
        self._settings, self._network = settings, network.move_to(self._device).eval()

    def _preprocess(self, images: Tensor) -> Tensor:
        return apply_eval_transform(images, self._settings)

    def _compute_feature_maps(self, images: Tensor) -> list[Tensor]:
        with create_autocast(self._device, enabled=self._settings.mixed_precision):
            return [self._network.encoder(images).float()]

    def _pool(self, feature_maps: list[Tensor], images: Tensor) -> Tensor:
        return self._network.project(feature_maps[0])


def load_trained_network(settings: TrainingSettings, model_path: Path) -> RaplNetwork:
    """Load a model, with its encoder interpolated from the pretrained weights by `settings.blend`."""
    network, state = RaplNetwork(settings), load_checkpoint(model_path)["network"]
    for key, pretrained_weight in network.encoder.named_parameters(prefix="encoder"):
        if key in state:
            state[key] = pretrained_weight.detach().lerp(state[key], settings.blend)
    network.load_trained_state(state)
    return network


def _compute_region_weights(images: Tensor) -> Tensor:
    """Return (batch, 2, H / 4, W / 4) weights for the margin and the blade of a leaf on white."""
    foreground = ((1 - images.amin(dim=1, keepdim=True)) * 8 - 0.3).clamp(0, 1)
    coverage = F.avg_pool2d(F.avg_pool2d(foreground, 4), 5, stride=1, padding=2)
    return torch.cat([4 * coverage * (1 - coverage), coverage**4], dim=1)
