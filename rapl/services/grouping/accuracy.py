"""The expected accuracy of the current groups, and its description for the user."""

import numpy as np

from ...storage.labels import Labels
from ...storage.runs import AccuracyEstimate
from .proposals import Proposals

MIN_CLASS_COUNT = 2


def get_accuracy_estimate(proposals: Proposals, labels: Labels) -> AccuracyEstimate | None:
    """Return None without groups, without probabilities, or with too few classes to show what varies within one."""
    class_count = _count_informative_classes(labels)
    if not (proposals.accuracy and proposals.groups) or class_count < MIN_CLASS_COUNT:
        return None
    accuracy, low, high = proposals.accuracy
    return AccuracyEstimate(accuracy, low, high, class_count)


def describe_accuracy(proposals: Proposals, labels: Labels) -> str:
    """Return the estimate with what limits it, or why there is none; empty if there are no groups."""
    if not proposals.groups:
        return ""
    if _count_informative_classes(labels) < MIN_CLASS_COUNT:
        return (
            f"There are too few known classes to tell how right the groups are: that takes {MIN_CLASS_COUNT} with two "
            "or more leaves each."
        )
    if not (estimate := get_accuracy_estimate(proposals, labels)):
        return "There is no estimate of how right the groups of this model are."
    sentence = f"Of the unlabeled leaves, {estimate} are in the right group."
    consequence = "how much the plants of one cultivar differ cannot be known, and its other plants may appear as new."
    class_ids, plant_ids = labels.class_of[labels.leaves], labels.catalog.plant_ids[labels.leaves]
    class_plant_pairs = np.unique(np.stack([class_ids, plant_ids])[:, (class_ids > 0) & (plant_ids > 0)], axis=1)
    if not class_plant_pairs.size:
        return f"{sentence} If each class was labeled from one plant, {consequence}"
    if np.bincount(class_plant_pairs[0]).max() == 1:
        return f"{sentence} Each class is labeled from one plant, so {consequence}"
    return sentence


def _count_informative_classes(labels: Labels) -> int:
    return sum(leaf_class.size >= 2 for leaf_class in labels.classes.values())
