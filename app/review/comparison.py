"""Selects the two sets of leaves that a heat map contrasts."""

from typing import NamedTuple

import rapl

from .view import ViewNavigator


class ComparisonSet(NamedTuple):
    title: str
    leaf_ids: list[int]


def select_comparison_sets(navigator: ViewNavigator, leaf_id: int) -> tuple[ComparisonSet, ComparisonSet]:
    """Return the leaf's own group and class, and the nearest other group or class."""
    labels = navigator.labels
    if leaf_id not in labels.leaves:
        raise rapl.RaplError(f"This project has no leaf {leaf_id}.")
    own_group = navigator.find_group_of_leaf(leaf_id)
    class_id = own_group.class_id if own_group else labels.class_of[leaf_id]
    own_leaf_ids = (own_group.leaves if own_group else []) + (labels.members(class_id).tolist() if class_id else [])
    if not own_leaf_ids:
        raise rapl.RaplError("This leaf is in no group or class, so there is nothing to explain.")
    candidates = {
        f"group {group.number}": group.leaves
        for group in navigator.groups
        if group is not own_group and (group.class_id != class_id or not class_id)
    }
    candidates |= {
        leaf_class.name: labels.members(leaf_class.id).tolist()
        for leaf_class in labels.classes.values()
        if leaf_class.id != class_id
    }
    own_title = labels.name(class_id) or f"group {own_group and own_group.number}"
    nearest_title = navigator.project.find_nearest_candidate(own_leaf_ids, candidates)
    return ComparisonSet(own_title, own_leaf_ids), ComparisonSet(nearest_title, candidates[nearest_title])
