"""What a run would do and how long it would take. It does not import torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...settings import TrainingSettings, get_default_preset, make_settings
from ...storage.leaf_status import Status
from ...storage.store import ProjectStore
from ..cache.device_profile import load_device_profile
from ..grouping.holdout import select_holdout

TRAINING_COST = 3.5  # of a view with augmentation and a backward pass, in forward passes


@dataclass(frozen=True)
class TrainingPlan:
    preset: str
    leaf_count: int
    held_out_names: list[str]
    seconds: float | None  # None until the device's speed has been measured


def plan_training(store: ProjectStore, preset: str | None, overrides: Mapping[str, Any]) -> TrainingPlan:
    profile, labels = load_device_profile(store), store.get_labels()
    preset = preset or get_default_preset(profile.type if profile else "cpu")
    settings = make_settings(preset, overrides)
    held_out_ids = select_holdout(store) if settings.hold_out else []
    leaves = labels.get_leaves_with_status(Status.UNLABELED, Status.GIVEN, Status.CONFIRMED)
    leaves = leaves[~np.isin(labels.class_of[leaves], held_out_ids)]
    if 0 < settings.most_leaves < len(leaves):
        leaves = np.random.default_rng(0).choice(leaves, settings.most_leaves, replace=False)
    seconds = None
    if profile and profile.seconds_per_megapixel and len(leaves):
        settings = settings.with_dataset_defaults(labels.catalog.get_leaf_sizes(leaves), is_slow_device=profile.is_slow)
        megapixels = count_megapixels(
            settings, len(leaves), int((labels.class_of[leaves] > 0).sum()), len(labels.leaves)
        )
        seconds = profile.seconds_per_megapixel * megapixels
    return TrainingPlan(preset, len(leaves), sorted(map(labels.name, held_out_ids)), seconds)


def count_megapixels(settings: TrainingSettings, leaf_count: int, labeled_count: int, embedded_count: int) -> float:
    """Return the cost of a run in megapixels of forward passes. `embedded_count` leaves are embedded after it."""
    recipe = settings.get_recipe()
    training_views = 2 * (settings.pretrain_epochs * labeled_count + settings.discover_epochs * leaf_count)
    fixed_views = 2 * recipe.initialization_view_count * leaf_count
    inference_pixels = len(recipe.inference_views) * embedded_count * settings.inference_image_size**2
    return ((TRAINING_COST * training_views + fixed_views) * settings.side**2 + inference_pixels) / 1e6
