"""A timm ResNet, ConvNeXt or ViT as a flat list of blocks. Attribute names and module order are stored in models."""

from typing import Any

import timm
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from timm.models import ConvNeXt, ResNet, VisionTransformer, vision_transformer
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ..errors import RaplError
from .cpu_tuning import configure_allocator
from .weights import fetch_weights, get_pretrained_config

TAP_INTERVAL = 3


class Encoder(nn.Module):
    """Takes (batch, 3, image_size, image_size) images in [0, 1]. `pretrained=False` is for tests."""

    def __init__(self, name: str, image_size: int, *, pretrained: bool = True) -> None:
        super().__init__()
        configure_allocator()
        model = _create_timm_model(name, image_size, pretrained=pretrained)
        self.feature_count: int = model.num_features
        self.gradient_checkpointing = False
        self._prefix_token_count = getattr(model, "num_prefix_tokens", 0)
        stem: list[nn.Module]
        if isinstance(model, ConvNeXt):
            stem = [model.stem]
            stages = [
                [nn.Sequential(stage.downsample, stage.blocks[0]), *stage.blocks[1:]]
                for stage in _cast_to_any(model.stages)
            ]
        elif isinstance(model, ResNet):
            stem = [model.conv1, model.bn1, model.act1, model.maxpool]
            stages = [list(_cast_to_any(model.get_submodule(f"layer{n}"))) for n in (1, 2, 3, 4)]
        elif isinstance(model, VisionTransformer):
            blocks, stem = list(model.blocks), [_VitStem(model)]
            blocks[-1] = nn.Sequential(blocks[-1], model.norm)
            stages = [blocks[len(blocks) * n // 4 : len(blocks) * (n + 1) // 4] for n in range(4)]
            del model.blocks, model.norm
        else:
            raise RaplError(f"The encoder must be a timm ResNet, ConvNeXt or ViT; {name} is a {type(model).__name__}.")
        config = _cast_to_any(model).pretrained_cfg
        self.blocks = nn.ModuleList([nn.Sequential(_InputNormalization(config["mean"], config["std"]), *stem)])
        self._tap_indices: set[int] = set()
        self.tap_widths: list[int] = []  # the channel count of each output of `forward_stages`
        for stage, info in zip(stages, _cast_to_any(model).feature_info[-len(stages) :], strict=True):
            self.blocks.extend(stage)
            stage_end = len(self.blocks) - 1
            tap_count = max(1, len(stage) // TAP_INTERVAL)
            self._tap_indices.update(stage_end - TAP_INTERVAL * n for n in range(tap_count))
            self.tap_widths += [info["num_chs"]] * tap_count

    def forward(self, x: Tensor) -> Tensor:
        """Return the (batch, feature_count, H, W) feature map."""
        use_checkpointing = self.gradient_checkpointing and torch.is_grad_enabled()
        for block in self.blocks:
            x = checkpoint(block, x, use_reentrant=False) if use_checkpointing else block(x)
        return self._to_feature_map(x)

    def forward_stages(self, x: Tensor) -> list[Tensor]:
        """Return the feature map at the end of each stage, and after every TAP_INTERVAL blocks of a long one."""
        feature_maps = []
        for index, block in enumerate(self.blocks):
            x = block(x)
            if index in self._tap_indices:
                feature_maps.append(self._to_feature_map(x))
        return feature_maps

    def _to_feature_map(self, x: Tensor) -> Tensor:
        if x.ndim == 4:
            return x
        grid_size = round((x.shape[1] - self._prefix_token_count) ** 0.5)
        return x[:, self._prefix_token_count :].mT.unflatten(2, (grid_size, grid_size))


class _InputNormalization(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, mean: tuple[float, ...], std: tuple[float, ...]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean)[:, None, None], persistent=False)
        self.register_buffer("std", torch.tensor(std)[:, None, None], persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return ((images - self.mean) / self.std).to(self.mean.dtype).contiguous(memory_format=torch.channels_last)


class _VitStem(nn.Module):
    def __init__(self, model: VisionTransformer) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> Tensor:
        return self.model.norm_pre(self.model._pos_embed(self.model.patch_embed(images)))


def _cast_to_any(module: object) -> Any:
    return module


def _create_timm_model(name: str, image_size: int, *, pretrained: bool) -> Any:
    get_pretrained_config(name)  # raises RaplError for an unknown name
    is_vit = timm.models.is_model_in_modules(name, ["vision_transformer"])
    options: dict[str, Any] = {"num_classes": 0}
    if is_vit:
        options |= {"img_size": image_size, "dynamic_img_size": True, "dynamic_img_pad": True}
    if not pretrained:
        return timm.create_model(name, **options)
    path = fetch_weights(name)
    with torch.device("meta"):  # skips random initialization, which takes longer than loading
        model = timm.create_model(name, **options)
    try:
        weights = load_file(path)
        weights = vision_transformer.checkpoint_filter_fn(weights, _cast_to_any(model)) if is_vit else weights
        missing_keys = model.load_state_dict(weights, strict=False, assign=True).missing_keys
    except (SafetensorError, RuntimeError) as error:
        raise RaplError(f"{path} is not a safetensors file with the weights of {name}.") from error
    if missing_keys:
        raise RaplError(f"{path} does not hold the weights of {name}: {missing_keys[0]} is missing.")
    return model.float()  # the file may hold 16-bit weights
