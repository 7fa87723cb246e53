"""The groups that the model proposes, and their cache files. A proposal is never stored as a label."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...filesystem import atomic_write_path
from ...storage.changes import MustLink, RemoveMustLink, SplitGroup
from ...storage.decision_log import Decision
from ...storage.labels import Labels
from ...storage.leaf_status import Status
from .group import Group

# The keys in `cache/groups/N.json` that differ from their field's name. Existing projects depend on them.
_JSON_KEY_BY_FIELD = {
    "nearest_class_ids": "near_classes",
    "nearest_group_numbers": "near_groups",
    "cache_key": "basis",
    "decision_id": "decision",
    "is_preliminary": "rough",
    "similarity_threshold": "alike",
    "inconsistent_plant_leaf_ids": "odd_plants",
}
_FIELD_BY_JSON_KEY = {key: field_name for field_name, key in _JSON_KEY_BY_FIELD.items()}


@dataclass(frozen=True, eq=False)
class Proposals:
    groups: list[Group] = field(default_factory=list)  # by descending probability; decisions preserve the order
    cache_key: str = ""  # identifies the features, the catalog revision and the discovery options
    decision_id: int = 0  # the last active decision when the groups were computed
    is_preliminary: bool = False  # computed before all feature blocks were available
    similarity_threshold: float = 0.0
    within_class_similarity: float = 0.0
    accuracy: Sequence[float] = ()  # the expected clustering accuracy and the bounds of its interval, if known
    last_number: int = 0  # the highest group number assigned so far
    inconsistent_plant_leaf_ids: list[int] = field(default_factory=list)  # of plants with dissimilar leaves

    @cached_property
    def by_number(self) -> dict[int, Group]:
        return {group.number: group for group in self.groups}

    def get_group_numbers(self, array_size: int) -> np.ndarray:
        """Return the group number of each leaf, indexed by leaf id; -1 for a leaf in no group."""
        group_numbers = np.full(array_size, -1)
        for group in self.groups:
            group_numbers[group.leaves] = group.number
        return group_numbers

    def apply_decisions(self, decisions: list[Decision], labels: Labels) -> "Proposals":
        """Return these proposals with `decisions` applied as direct edits, without features or clustering.

        Leaves that are not unlabeled in `labels` are removed, and so are the groups that this empties.
        """
        groups, last_number = self.groups, self.last_number
        for change in (change for decision in decisions for change in decision.changes):
            match change:
                case RemoveMustLink(leaf_ids):
                    groups = _remove_leaves(groups, leaf_ids)
                case MustLink(leaf_ids):
                    target = next((group for group in groups if leaf_ids[0] in group.leaves), None)
                    if target is None:
                        last_number += 1
                        groups = [*groups, target := Group(last_number, [])]
                    merged = replace(target, leaves=list(dict.fromkeys(target.leaves + leaf_ids)))
                    groups = _remove_leaves(groups, leaf_ids)
                    groups = [merged if group.number == target.number else group for group in groups]
                case SplitGroup(first_ids, second_ids):
                    groups, last_number = _remove_leaves(groups, second_ids), last_number + 1
                    insert_index = next(
                        (index + 1 for index, group in enumerate(groups) if first_ids[0] in group.leaves), len(groups)
                    )
                    groups.insert(insert_index, Group(last_number, second_ids))
        unlabeled_ids = set(labels.get_leaves_with_status(Status.UNLABELED).tolist())
        updated_groups = []
        for group in groups:
            class_id = labels.decision_state.resolve_merged_class(group.class_id)
            class_id = class_id if class_id in labels.classes else 0
            if class_id != group.class_id:
                group = replace(group, class_id=class_id, probabilities={}, candidate_probabilities={})
            elif any(other and other not in labels.classes for other in group.candidate_class_ids):
                remaining = [
                    other if not other or other in labels.classes else None for other in group.candidate_class_ids
                ]
                group = replace(group, candidate_class_ids=remaining)
            if not unlabeled_ids.issuperset(group.leaves):
                group = replace(group, leaves=[leaf_id for leaf_id in group.leaves if leaf_id in unlabeled_ids])
            updated_groups.append(group)
        return replace(self, groups=[group for group in updated_groups if group.leaves], last_number=last_number)

    def save(self, path: Path) -> None:
        with atomic_write_path(path, durable=True) as temporary_path:
            temporary_path.write_text(json.dumps(self, default=_encode_fields), encoding="utf-8")

    @staticmethod
    def load(path: Path) -> "Proposals":
        values = json.loads(
            path.read_text(encoding="utf-8"),
            object_hook=lambda encoded: {_FIELD_BY_JSON_KEY.get(key, key): value for key, value in encoded.items()},
        )
        return Proposals(**values | {"groups": list(map(_decode_group, values["groups"]))})


def _decode_group(values: dict[str, Any]) -> Group:
    """Files of release 0.5.0 hold margins, which are ignored, and no probabilities."""
    stored = {member.name: values[member.name] for member in fields(Group) if member.name in values}
    for name in stored.keys() & {"probabilities", "candidate_probabilities"}:
        stored[name] = {int(leaf_id): value for leaf_id, value in stored[name].items()}
    return Group(**stored)


def _encode_fields(instance: Group | Proposals) -> dict[str, object]:
    return {
        _JSON_KEY_BY_FIELD.get(member.name, member.name): getattr(instance, member.name) for member in fields(instance)
    }


def _remove_leaves(groups: list[Group], leaf_ids: list[int]) -> list[Group]:
    removed_ids = set(leaf_ids)
    return [
        group
        if removed_ids.isdisjoint(group.leaves)
        else replace(group, leaves=[leaf_id for leaf_id in group.leaves if leaf_id not in removed_ids])
        for group in groups
    ]
