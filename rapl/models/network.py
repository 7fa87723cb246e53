"""RAPL's network: encoder, average pooling and projection head. Attribute names are stored in models."""

import itertools
from collections.abc import Mapping
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..errors import RaplError
from ..settings import TrainingSettings
from .encoder import Encoder


class RaplNetwork(nn.Module):
    def __init__(self, settings: TrainingSettings, *, pretrained: bool = True) -> None:
        super().__init__()
        self._recipe = settings.get_recipe()
        self.encoder = Encoder(settings.encoder, settings.side, pretrained=pretrained)
        self.encoder.gradient_checkpointing = settings.low_memory
        block_count = len(self.encoder.blocks)
        self.frozen_block_count = max(0, block_count - (settings.trained_blocks or block_count))
        self.encoder.blocks[: self.frozen_block_count].requires_grad_(False)
        self.embedding_dim = settings.head[-1]
        layers: list[nn.Module] = []
        if self._recipe.normalize_activations:
            layers.append(nn.LayerNorm(self.encoder.feature_count, elementwise_affine=False))
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(settings.seed)
            for in_features, out_features in itertools.pairwise((self.encoder.feature_count, *settings.head)):
                layers += [nn.Linear(in_features, out_features), nn.BatchNorm1d(out_features), nn.ReLU(inplace=True)]
        self.head = nn.Sequential(*layers[:-2])

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return the feature maps for CRA, and the unit embeddings."""
        feature_maps = self.encoder(images)
        embeddings = self.project(feature_maps)
        if self._recipe.normalize_activations:
            feature_maps = F.layer_norm(feature_maps.permute(0, 2, 3, 1), [feature_maps.shape[1]]).permute(0, 3, 1, 2)
        return feature_maps, embeddings

    def project(self, feature_maps: Tensor) -> Tensor:
        return F.normalize(self.head(feature_maps.mean(dim=(2, 3))).float())

    def move_to(self, device: torch.device) -> Self:
        return self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.encoder.blocks[: None if self._recipe.freeze_batch_norm else self.frozen_block_count].eval()
        return self

    def get_trained_state(self) -> dict[str, Tensor]:
        """Return the state dict without the frozen blocks."""
        frozen_prefixes = tuple(f"encoder.blocks.{index}." for index in range(self.frozen_block_count))
        return {key: tensor for key, tensor in self.state_dict().items() if not key.startswith(frozen_prefixes)}

    def load_trained_state(self, state: Mapping[str, Tensor]) -> None:
        """Load the output of `get_trained_state`. Ignoring an unexpected key would keep the pretrained weights."""
        if unexpected_keys := sorted(state.keys() - self.get_trained_state().keys()):
            raise RaplError(f"The model file does not match its run's settings: unexpected keys {unexpected_keys[:3]}.")
        self.load_state_dict(state, strict=False)
