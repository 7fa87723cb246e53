"""The current label of every leaf: the given labels, with the active decisions replayed over them."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import assert_never

import numpy as np

from ..text import get_name_key
from .catalog import Catalog
from .changes import (
    CannotLink,
    Change,
    MergeClass,
    MustLink,
    RemoveMustLink,
    SetClassName,
    SetNote,
    SetStatus,
    SplitGroup,
)
from .decision_log import Decision
from .leaf_status import Status


@dataclass(frozen=True)
class LeafClass:
    """A class. `given` and `confirmed` count its leaves with those statuses."""

    id: int
    name: str
    provisional: bool
    given: int
    confirmed: int

    @property
    def size(self) -> int:
        return self.given + self.confirmed


class DecisionState:
    """The result of replaying a sequence of decisions. The arrays are indexed by leaf id."""

    def __init__(self, array_size: int) -> None:
        self.decisions: list[Decision] = []
        self.decision_ids = np.zeros(array_size, int)  # the id of the decision that set the leaf's status, or 0
        self.status = np.zeros(array_size, np.int8)
        self.class_ids = np.zeros(array_size, int)
        self.must_link_ids = np.zeros(array_size, int)  # the id of the decision that must-linked the leaf, or 0
        self.cannot_links: list[tuple[CannotLink, int]] = []  # each with the id of its decision
        self.notes: dict[int, str] = {}
        self.class_names: dict[int, tuple[str, bool]] = {}  # by class id: the name, and whether it is provisional
        self.merge_targets: dict[int, int] = {}  # by class id
        self.merge_decision_ids: dict[int, int] = {}  # by the id of the merged class

    def apply_decisions(self, decisions: Iterable[Decision]) -> "DecisionState":
        """Return a copy of this state with `decisions` applied."""
        state = copy.copy(self)
        vars(state).update({name: value.copy() for name, value in vars(self).items()})
        for decision in decisions:
            state.decisions.append(decision)
            for change in decision.changes:
                state._apply_change(change, decision.id)
        return state

    def resolve_merged_class(self, class_id: int) -> int:
        """Return the id of the class that `class_id` was transitively merged into, or `class_id` itself."""
        while class_id in self.merge_targets:
            class_id = self.merge_targets[class_id]
        return class_id

    def _apply_change(self, change: Change, decision_id: int) -> None:
        match change:
            case SetStatus(leaf_ids, status, class_id):
                self.status[leaf_ids] = status
                self.class_ids[leaf_ids] = class_id
                self.decision_ids[leaf_ids] = decision_id
                self.must_link_ids[leaf_ids] = 0
            case MustLink(leaf_ids):
                self.must_link_ids[leaf_ids] = decision_id
            case RemoveMustLink(leaf_ids):
                self.must_link_ids[leaf_ids] = 0
            case SplitGroup(first_leaf_ids, second_leaf_ids):
                self.must_link_ids[first_leaf_ids + second_leaf_ids] = 0
                self.cannot_links.append((CannotLink(second_leaf_ids, first_leaf_ids), decision_id))
            case CannotLink():
                self.cannot_links.append((change, decision_id))
            case SetNote(leaf_ids, text):
                self.notes.update(dict.fromkeys(leaf_ids, text))
            case SetClassName(class_id, name, is_provisional):
                self.class_names[class_id] = (name, is_provisional)
            case MergeClass(class_id, target_class_id):
                self.merge_targets[class_id], self.merge_decision_ids[class_id] = target_class_id, decision_id
            case _:
                assert_never(change)


class Labels:
    """An immutable snapshot of the labels. The arrays are indexed by leaf id; class id 0 is no class."""

    def __init__(
        self, catalog: Catalog, state: DecisionState, initial_class_names: dict[int, str], last_entry_id: int
    ) -> None:
        self.catalog = catalog
        self.decision_state = state
        self.version = (catalog.revision, last_entry_id)
        self.leaves = catalog.leaves
        self._class_names = {class_id: (name, False) for class_id, name in initial_class_names.items()}
        self._class_names |= state.class_names
        max_class_id = max(initial_class_names, default=0)
        resolved_ids = np.array([state.resolve_merged_class(class_id) for class_id in range(max_class_id + 1)])
        given_leaf_ids, given_class_ids = catalog.given_labels[:, 0], resolved_ids[catalog.given_labels[:, 1]]
        given_class_by_leaf = np.zeros(catalog.array_size, int)
        given_class_by_leaf[given_leaf_ids] = given_class_ids
        conflicting_ids = np.unique(given_leaf_ids[given_class_by_leaf[given_leaf_ids] != given_class_ids])
        given_class_by_leaf[conflicting_ids] = 0
        is_decided = state.decision_ids > 0
        initial_status = np.where(given_class_by_leaf > 0, Status.GIVEN, Status.UNLABELED)
        self.class_of = np.where(is_decided, resolved_ids[state.class_ids], given_class_by_leaf)
        self.status = np.where(is_decided, state.status, initial_status)
        self._conflicting_ids = conflicting_ids[~is_decided[conflicting_ids]]
        self._given_leaf_ids, self._given_class_ids = given_leaf_ids, given_class_ids

    @cached_property
    def conflicts(self) -> dict[int, list[str]]:
        """The class names of each undecided leaf that has conflicting given labels."""
        is_conflicting = np.isin(self._given_leaf_ids, self._conflicting_ids)
        pairs = zip(
            self._given_leaf_ids[is_conflicting].tolist(), self._given_class_ids[is_conflicting].tolist(), strict=True
        )
        names_by_leaf: dict[int, list[str]] = {}
        for leaf_id, class_id in sorted(set(pairs)):
            names_by_leaf.setdefault(leaf_id, []).append(self.name(class_id))
        return names_by_leaf

    def get_naming_decision_ids(self) -> np.ndarray:
        """Return, by leaf id, the decision that gave the leaf its current class, which may be a merge, or 0."""
        state, last_merge_ids = self.decision_state, np.zeros(len(self._class_names) + 1, int)
        for merged_id in state.merge_targets:
            class_id = merged_id
            while class_id in state.merge_targets:
                last_merge_ids[merged_id], class_id = state.merge_decision_ids[class_id], state.merge_targets[class_id]
        original_class_ids = np.zeros_like(self.class_of)
        original_class_ids[self.catalog.given_labels[:, 0]] = self.catalog.given_labels[:, 1]
        original_class_ids = np.where(state.decision_ids > 0, state.class_ids, original_class_ids)
        return np.maximum(state.decision_ids, last_merge_ids[original_class_ids]) * (self.class_of > 0)

    def has_conflict(self, leaf_id: int) -> bool:
        return leaf_id in self._conflicting_ids

    def get_leaves_with_status(self, *statuses: Status) -> np.ndarray:
        return self.leaves[np.isin(self.status[self.leaves], statuses)]

    def members(self, class_id: int) -> np.ndarray:
        return self.leaves[self.class_of[self.leaves] == class_id]

    def name(self, class_id: int) -> str:
        return self._class_names[class_id][0] if class_id else ""

    @cached_property
    def classes(self) -> dict[int, LeafClass]:
        """The non-empty classes, by id."""
        given_counts, confirmed_counts = (
            np.bincount(self.class_of[self.get_leaves_with_status(status)], minlength=len(self._class_names) + 1)
            for status in (Status.GIVEN, Status.CONFIRMED)
        )
        return {
            class_id: LeafClass(
                id=class_id,
                name=self.name(class_id),
                provisional=self._class_names[class_id][1],
                given=int(given_counts[class_id]),
                confirmed=int(confirmed_counts[class_id]),
            )
            for class_id in np.flatnonzero(given_counts + confirmed_counts).tolist()
        }

    def find(self, name: str) -> LeafClass | None:
        return self._class_by_name_key.get(get_name_key(name))

    @cached_property
    def _class_by_name_key(self) -> dict[str, LeafClass]:
        return {get_name_key(leaf_class.name): leaf_class for leaf_class in self.classes.values()}

    def get_cannot_link_pairs(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return the pairs of leaf id arrays that must not share a group, newest first.

        A `CannotLink` refers to the group that its `other_leaf_ids` formed. So it no longer applies to one of those
        leaves that was later removed from that group or is outside its majority class, nor to one of its `leaf_ids`
        that was later must-linked to that group.
        """
        must_link_ids, pairs = self.decision_state.must_link_ids, []
        later_groups: list[np.ndarray] = []  # the `other_leaf_ids` of the newer constraints
        later_removals: dict[int, list[int]] = {}  # by leaf id: the indices of the `later_groups` it was removed from
        was_removed = np.zeros(len(must_link_ids), bool)
        for cannot_link, decision_id in reversed(self.decision_state.cannot_links):
            leaf_ids, group = np.array(cannot_link.leaf_ids), np.array(cannot_link.other_leaf_ids, int)
            other_ids = group
            if removed_ids := group[was_removed[group]].tolist():
                is_member = np.zeros(len(must_link_ids), bool)
                is_member[group] = True
                indices = {index for leaf_id in removed_ids for index in later_removals[leaf_id]}
                overlapping = {index for index in indices if is_member[later_groups[index]].any()}
                is_member[removed_ids] = [overlapping.isdisjoint(later_removals[leaf_id]) for leaf_id in removed_ids]
                other_ids = group[is_member[group]]
            was_removed[leaf_ids] = True
            link_ids = must_link_ids[leaf_ids]
            if (is_linked_later := link_ids > decision_id).any():
                leaf_ids = leaf_ids[~(is_linked_later & np.isin(link_ids, must_link_ids[other_ids]))]
            if len(other_ids):
                majority_class_id = np.bincount(self.class_of[other_ids]).argmax()
                pairs.append((leaf_ids, other_ids[self.class_of[other_ids] == majority_class_id]))
            for leaf_id in cannot_link.leaf_ids:
                later_removals.setdefault(leaf_id, []).append(len(later_groups))
            later_groups.append(group)
        return pairs

    def counts(self) -> dict[str, int]:
        """Return the leaf count of each status, keyed by `Status.serialized_name`."""
        leaf_counts = np.bincount(self.status[self.leaves], minlength=len(Status))
        return {status.serialized_name: int(leaf_counts[status]) for status in Status}
