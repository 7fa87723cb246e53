"""Training hyperparameters and their presets. The field names are documented, and stored with each run."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from .constants import DEFAULT_ENCODER
from .errors import RaplError
from .recipes import RECIPES, Recipe, RecipeName

MAX_INFERENCE_IMAGE_SIZE = 384


class TrainingSettings(BaseModel):
    """The defaults are those of `quick`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    encoder: str = Field(DEFAULT_ENCODER, description="any timm ResNet, ConvNeXt or ViT")
    side: int = Field(
        224,
        ge=32,
        le=1024,
        description="pixels that the encoder sees; unless it is set, fewer for many or small leaves or a slow CPU",
    )
    trained_blocks: int = Field(15, ge=0, description="train only this many last blocks; 0 trains the whole encoder")
    head: tuple[int, ...] = Field((512,), min_length=1, description="widths of the head's layers")
    recipe: RecipeName = Field("studio", description="pictures, augmentation, starts and grouping")
    gcd: bool = Field(False, description="the paper's GCD augmentation, and labeled leaves drawn as often as others")
    hold_out: bool = Field(True, description="keep some known classes out of training, to judge the run on them")
    most_leaves: int = Field(2000, ge=0, description="train on about this many leaves at most; 0 takes all")

    pretrain_epochs: int = Field(3, ge=0, description="passes over the labeled leaves")
    discover_epochs: int = Field(2, ge=0, description="passes over all leaves")
    batch: int = Field(24, ge=2, description="leaves to a step, over all processes; each gives two views")
    optimiser: Literal["adamw", "sgd"] = Field("adamw", description="sgd has momentum 0.9")
    learning_rate: float = Field(1.5e-4, gt=0, description="at its peak; it starts and ends at a hundredth of that")
    warm_up: float = Field(0.15, ge=0, lt=1, description="share of a phase over which the rate rises")
    weight_decay: float = Field(1e-4, ge=0, description="of all trained weights")
    blend: float = Field(
        1.0,
        gt=0,
        le=1,
        description="share of the encoder's change that groups use; unless it is set, less for few leaves",
    )

    cra: float = Field(0.05, ge=0, description="weight of CRA, in both phases")
    pretrain_pc: float = Field(2.0, ge=0, description="weight of PC in pre-training")
    reg: float = Field(1.0, ge=0, description="weight of REG in pre-training")
    discover_pc: float = Field(1.0, ge=0, description="weight of PC in discovery")
    pcl: float = Field(0.8, ge=0, description="weight of PCL in discovery")
    pcl_proxies: bool = Field(True, description="false turns PCL into plain contrastive learning (VCL)")
    xi: float = Field(0.5, gt=0, le=1, description="share of the known proxies that PC keeps")
    proxy_temperature: float = Field(0.1, gt=0, description="of PC and REG")
    pcl_temperature: float = Field(0.1, gt=0, description="of PCL")
    neighbours: int = Field(
        10, ge=0, le=32, description="PCL's positive is one of this many like leaves; 0: the paper's PCL"
    )

    seed: int = Field(0, ge=0, lt=2**31, description="of every random choice")
    mixed_precision: bool = Field(True, description="16-bit arithmetic where the hardware has it")
    compile: bool = Field(False, description="torch.compile; needs a C++ compiler, and pays on long runs")
    low_memory: bool = Field(False, description="recompute activations instead of keeping them")

    def get_recipe(self) -> Recipe:
        return RECIPES[self.recipe]

    @property
    def stored_image_size(self) -> int:
        """The size at which images are decoded. The encoder gets crops of `side` pixels from them."""
        return int(self.side * self.get_recipe().resize_ratio)

    @property
    def inference_image_size(self) -> int:
        scaled_size = self.side * self.get_recipe().inference_scale // 32 * 32
        return max(self.stored_image_size, min(MAX_INFERENCE_IMAGE_SIZE, scaled_size))

    def with_dataset_defaults(self, leaf_sizes_px: np.ndarray, *, is_slow_device: bool) -> "TrainingSettings":
        """Choose `side` and `blend` from the data, unless they were set explicitly.

        Inference uses 1.5 times `side`, and gains nothing from more pixels than the leaves have in their photos.
        """
        leaf_count, native_size = len(leaf_sizes_px), 32 * round(float(np.median(leaf_sizes_px)) / 1.5 / 32)
        defaults = {
            "side": min(160 if is_slow_device or leaf_count > 1000 else 224, max(96, native_size)),
            "blend": round(min(1, max(0.1, (leaf_count / 850) ** 2)), 2),
        }
        return self.model_copy(update={key: defaults[key] for key in defaults.keys() - self.model_fields_set})


PRESETS: dict[str, dict[str, Any]] = {
    "quick": {},
    "full": {
        **{"side": 384, "trained_blocks": 0, "learning_rate": 3e-5},
        **{"pretrain_epochs": 20, "discover_epochs": 20, "most_leaves": 0},
    },
    "paper": {
        **{"encoder": "resnet50.tv_in1k", "side": 448, "trained_blocks": 0, "recipe": "paper"},
        **{"head": (10240, 10240, 10240, 2048), "pretrain_epochs": 100, "discover_epochs": 100},
        **{"batch": 24, "optimiser": "sgd", "warm_up": 0.1, "learning_rate": 0.01, "cra": 0.6, "xi": 0.05},
        **{"proxy_temperature": 1.0, "pcl_temperature": 0.1, "neighbours": 0, "most_leaves": 0, "hold_out": False},
        "blend": 1.0,
    },
}


def get_default_preset(device_type: str) -> str:
    return "full" if device_type == "cuda" else "quick"


def make_settings(preset: str, overrides: Mapping[str, Any] | None = None) -> TrainingSettings:
    if preset not in PRESETS:
        raise RaplError(f"There is no preset called {preset!r}. Choose one of {', '.join(PRESETS)}.")
    try:
        return TrainingSettings(**(PRESETS[preset] | dict(overrides or {})))
    except ValidationError as error:
        problems = (f"{item['loc'][0]} = {item['input']!r}: {item['msg']}" for item in error.errors())
        raise RaplError(f"These settings cannot be used. {'; '.join(problems)}.") from error


def parse_settings(toml: str | Path) -> dict[str, Any]:
    """Read overrides of a preset from TOML text or a TOML file."""
    try:
        return tomllib.loads(toml.read_text(encoding="utf-8-sig") if isinstance(toml, Path) else toml)
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise RaplError(
            f'The settings are not valid TOML, such as batch = 16 or encoder = "resnet50": {error}.'
        ) from error


def load_stored_settings(stored: Mapping[str, Any]) -> TrainingSettings:
    """Read a run's settings. Runs up to 0.5.0 also stored `cached_views`, which does not affect a saved model."""
    return make_settings("quick", {key: value for key, value in stored.items() if key != "cached_views"})
