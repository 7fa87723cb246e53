"""The specification of a feature extractor. Its hash is the cache key of the features."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from ...constants import DEFAULT_ENCODER
from ...preprocessing.crops import CROP_VERSION
from ...recipes import Pooling, View
from ...settings import TrainingSettings, load_stored_settings
from ...storage.runs import Run, get_model_path
from ...storage.store import ProjectStore

EXTRACTOR_VERSION = 2  # increment when pooling, reduction or adaptation changes
MIN_HIGH_RESOLUTION_LEAF_SIZE = 300  # pixels


@dataclass(frozen=True)
class TrainedModel:
    run_id: int
    settings: TrainingSettings
    path: Path


@dataclass(frozen=True, kw_only=True)
class ExtractorSpec:
    encoder: str = DEFAULT_ENCODER
    image_size: int
    views: tuple[View, ...]
    pooling: Pooling = "regions"
    use_raw_image: bool = False
    model: TrainedModel | None = None  # None for the pretrained weights
    version: int = EXTRACTOR_VERSION
    crop_version: int = CROP_VERSION

    @property
    def cache_key(self) -> str:
        inputs = [self.encoder, self.image_size, self.views, self.pooling, self.use_raw_image]
        inputs += [self.model and self.model.run_id, self.version, self.crop_version]
        return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:16]


# Leaves are upright, but not reliably. The variation between views teaches whitening to ignore rotation and scale.
LOW_RESOLUTION_SPEC = ExtractorSpec(image_size=224, views=(View(), View(1, True, 160), View(0, True, 160)))
HIGH_RESOLUTION_SPEC = ExtractorSpec(image_size=320, views=(View(), View(1, True, 224), View(0, True, 160)))
PRELIMINARY_SPEC = ExtractorSpec(image_size=112, views=(View(), View(1, True, 80)))  # for the app's first groups


def select_pretrained_spec(median_leaf_size: float) -> ExtractorSpec:
    """Return the extractor for leaves whose longer side is `median_leaf_size` pixels. Upscaling adds only cost."""
    return HIGH_RESOLUTION_SPEC if median_leaf_size >= MIN_HIGH_RESOLUTION_LEAF_SIZE else LOW_RESOLUTION_SPEC


def create_trained_spec(store: ProjectStore, run: Run) -> ExtractorSpec:
    settings = load_stored_settings(run.settings)
    recipe = settings.get_recipe()
    return ExtractorSpec(
        encoder=settings.encoder,
        image_size=settings.inference_image_size,
        views=recipe.inference_views,
        pooling=recipe.pooling,
        use_raw_image=recipe.use_raw_image,
        model=TrainedModel(run.id, settings, get_model_path(store, run.id)),
    )
