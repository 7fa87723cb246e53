"""The user's decisions. Each call appends one entry to the decision log and commits it before it returns."""

import getpass
import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from ..errors import ConflictError, RaplError
from ..text import format_count, normalize_name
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
from .decision_log import EVIDENCE_TYPES, Decision, DecisionKind
from .labels import Labels, LeafClass
from .leaf_status import Status
from .store import ProjectStore

MAX_CLASS_NAME_LENGTH = 200
MAX_NOTE_LENGTH = 5000
_PROVISIONAL_NAME_PREFIX = "New class "  # stored in the names of classes


class Reviewer:
    """Records decisions under the user name `who`. `basis` is the evidence type: "eye", "records" or "DNA".

    `leaves` are leaf ids. If a plant column is set, a decision also applies to the other leaves of the same plant
    that have the same status and class; `exclude`, `mark_unsure` and `note` apply only to `leaves`. With
    `only_unlabeled`, a call raises `RaplError` if any of its leaves is already labeled or excluded. With
    `seen_entry_id`, the last log entry that the user saw, it raises `ConflictError` if a later one changed its leaves
    or classes.
    """

    def __init__(
        self, store: ProjectStore, who: str | None = None, basis: str = "eye", *, seen_entry_id: int | None = None
    ) -> None:
        if basis not in EVIDENCE_TYPES:
            raise RaplError(f"The basis must be one of {', '.join(EVIDENCE_TYPES)}; got {basis!r}.")
        self._store = store
        self._user_name = who or getpass.getuser()
        self._evidence_type = basis
        self._seen_entry_id = seen_entry_id

    def label(self, leaves: Iterable[int], name: str | None = None, *, only_unlabeled: bool = False) -> Decision:
        """Assign `leaves` to the class `name`, creating it if necessary. None creates a provisionally named class."""
        with self._begin_transaction() as labels:
            leaf_ids = _expand_to_plants(labels, leaves)
            _require_undecided(labels, leaf_ids if only_unlabeled else [])
            is_provisional = name is None
            name = self._generate_provisional_name(labels) if name is None else _validate_class_name(name)
            changes: list[Change] = []
            if existing_class := labels.find(name):
                class_id, name = existing_class.id, existing_class.name
            else:
                class_id = self._store.create_class(name)
                changes.append(SetClassName(class_id, name, is_provisional))
            changes.append(SetStatus(leaf_ids, Status.CONFIRMED, class_id))
            summary = f"Labeled {_format_leaf_count(leaf_ids)} as {name}"
            return self._append_decision(DecisionKind.LABEL, summary, *changes)

    def unlabel(self, leaves: Iterable[int]) -> Decision:
        """Set `leaves` to unlabeled, from any status, so that they are grouped again."""
        with self._begin_transaction() as labels:
            leaf_ids = _expand_to_plants(labels, leaves)
            summary = f"Sent {_format_leaf_count(leaf_ids)} back to the groups"
            return self._append_decision(DecisionKind.UNLABEL, summary, SetStatus(leaf_ids, Status.UNLABELED))

    def exclude(self, leaves: Iterable[int], *, only_unlabeled: bool = False) -> Decision:
        """Exclude `leaves` from grouping and training."""
        with self._begin_transaction() as labels:
            leaf_ids = _validate_leaf_ids(labels, leaves)
            _require_undecided(labels, leaf_ids if only_unlabeled else [])
            summary = f"Excluded {_format_leaf_count(leaf_ids)}"
            return self._append_decision(DecisionKind.EXCLUDE, summary, SetStatus(leaf_ids, Status.EXCLUDED))

    def mark_unsure(self, leaves: Iterable[int], *, only_unlabeled: bool = False) -> Decision:
        """Mark `leaves` as unsure: they have no class and are in no group."""
        with self._begin_transaction() as labels:
            leaf_ids = _validate_leaf_ids(labels, leaves)
            _require_undecided(labels, leaf_ids if only_unlabeled else [])
            summary = f"Marked {_format_leaf_count(leaf_ids)} as unsure"
            return self._append_decision(DecisionKind.MARK_UNSURE, summary, SetStatus(leaf_ids, Status.UNSURE))

    def note(self, leaves: Iterable[int], text: str) -> Decision:
        """Replace the note of each of `leaves` with `text`."""
        if len(text) > MAX_NOTE_LENGTH:
            raise RaplError(f"A note can have {MAX_NOTE_LENGTH:,} characters; this one has {len(text):,}.")
        with self._begin_transaction() as labels:
            leaf_ids, text = _validate_leaf_ids(labels, leaves), normalize_name(text)
            summary = f"Noted on {_format_leaf_count(leaf_ids)}: {text}"
            return self._append_decision(DecisionKind.NOTE, summary, SetNote(leaf_ids, text))

    def take_out(self, leaves: Iterable[int], *, unlike: Iterable[int]) -> Decision:
        """Remove `leaves` from their group, and add a cannot-link constraint between them and the leaves `unlike`."""
        with self._begin_transaction() as labels:
            leaf_ids = _expand_to_plants(labels, leaves)
            other_leaf_ids = sorted(set(_validate_leaf_ids(labels, unlike)) - set(leaf_ids))
            if not other_leaf_ids:
                raise RaplError("Leave at least one leaf in the group.")
            if _are_separated(labels, leaf_ids, other_leaf_ids):
                raise RaplError("These leaves have been taken out of that group already.")
            summary = f"Took {_format_leaf_count(leaf_ids)} out of a group"
            changes = RemoveMustLink(leaf_ids), CannotLink(leaf_ids, other_leaf_ids)
            return self._append_decision(DecisionKind.TAKE_OUT, summary, *changes)

    def split(self, first: Iterable[int], second: Iterable[int]) -> Decision:
        """Split a group into `first` and `second`, with a cannot-link constraint between them."""
        with self._begin_transaction() as labels:
            first_ids, second_ids = _expand_to_plants(labels, first), _expand_to_plants(labels, second)
            if set(first_ids) & set(second_ids):
                raise RaplError("A leaf cannot be in both halves.")
            if _are_separated(labels, first_ids, second_ids):
                raise RaplError("These leaves have been split already.")
            summary = f"Split a group into {len(first_ids)} and {_format_leaf_count(second_ids)}"
            return self._append_decision(DecisionKind.SPLIT, summary, SplitGroup(first_ids, second_ids))

    def join(self, leaves: Iterable[int], *, unlike: Iterable[int] = ()) -> Decision:
        """Must-link `leaves` in the group of the first one, and cannot-link them with the leaves `unlike`.

        Leaves that were joined with one of them before come along, unless that join includes a leaf of `unlike`.
        """
        with self._begin_transaction() as labels:
            unlike = list(unlike)
            unlike = _validate_leaf_ids(labels, unlike) if unlike else []
            leaf_ids = _expand_to_joins(labels, _expand_to_plants(labels, leaves), unlike)
            changes: list[Change] = [MustLink(leaf_ids)]
            if other_leaf_ids := sorted(set(unlike) - set(leaf_ids)):
                changes.append(CannotLink(leaf_ids, other_leaf_ids))
            summary = f"Put {_format_leaf_count(leaf_ids)} in one group"
            return self._append_decision(DecisionKind.JOIN, summary, *changes)

    def rename_class(self, name: str, to: str) -> Decision:
        with self._begin_transaction() as labels:
            leaf_class, new_name = require_class(labels, name), _validate_class_name(to)
            if labels.find(new_name) not in (None, leaf_class):
                raise RaplError(f"There is already a class called {new_name}. Merge the two if they are the same.")
            change = SetClassName(leaf_class.id, new_name, is_provisional=False)
            return self._append_decision(DecisionKind.RENAME_CLASS, f"Renamed {leaf_class.name} to {new_name}", change)

    def merge_classes(self, name: str, into: str) -> Decision:
        with self._begin_transaction() as labels:
            source_class, target_class = require_class(labels, name), require_class(labels, into)
            if source_class == target_class:
                raise RaplError("Choose two different classes to merge.")
            summary = f"Merged {source_class.name} into {target_class.name}"
            change = MergeClass(source_class.id, target_class.id)
            return self._append_decision(DecisionKind.MERGE_CLASSES, summary, change)

    def dissolve_class(self, name: str) -> Decision:
        """Set every leaf of the class `name` to unlabeled."""
        with self._begin_transaction() as labels:
            leaf_class = require_class(labels, name)
            leaf_ids = labels.members(leaf_class.id).tolist()
            summary = f"Dissolved {leaf_class.name} ({_format_leaf_count(leaf_ids)})"
            return self._append_decision(DecisionKind.UNLABEL, summary, SetStatus(leaf_ids, Status.UNLABELED))

    def undo(self, *, expected: int | None = None) -> Decision:
        """Undo the last active decision. If `expected` is given and is not its id, raise `RaplError`."""
        return self._undo_or_redo(DecisionKind.UNDO, "Undid", self._store.log.active_decisions, expected)

    def redo(self, *, expected: int | None = None) -> Decision:
        """Redo the last undone decision. If `expected` is given and is not its id, raise `RaplError`."""
        return self._undo_or_redo(DecisionKind.REDO, "Redid", self._store.log.redo_stack, expected)

    @contextmanager
    def _begin_transaction(self) -> Iterator[Labels]:
        with self._store.db.transaction():
            yield self._store.get_labels()
        self._store.snapshots.write_if_due()

    def _append_decision(self, kind: DecisionKind, summary: str, *changes: Change) -> Decision:
        """Runs inside the transaction, which a conflict rolls back."""
        log = self._store.log
        decision = log.append(kind, summary, self._user_name, self._evidence_type, list(changes))
        if self._seen_entry_id is not None and (conflict := log.find_conflict(decision, self._seen_entry_id)):
            raise ConflictError(
                f"Nothing was changed, because of this, by {conflict.who}: {conflict.summary}. Look again."
            )
        return decision

    def _undo_or_redo(
        self, kind: DecisionKind, summary_verb: str, stack: list[Decision], expected_id: int | None
    ) -> Decision:
        with self._begin_transaction():
            if not stack:
                raise RaplError(f"There is nothing to {kind}.")
            if expected_id not in (None, stack[-1].id):
                raise RaplError(f"The history moved on elsewhere. Try again to {kind}: {stack[-1].summary}.")
            return self._append_decision(kind, f"{summary_verb}: {stack[-1].summary}")

    def _generate_provisional_name(self, labels: Labels) -> str:
        """Return the next provisional name. Numbers are not reused, so names in earlier exports stay unambiguous."""
        initial_names = self._store.get_initial_class_names().values()
        used_count = sum(name.startswith(_PROVISIONAL_NAME_PREFIX) for name in initial_names)
        candidates = (f"{_PROVISIONAL_NAME_PREFIX}{number}" for number in itertools.count(used_count + 1))
        return next(name for name in candidates if not labels.find(name))


def require_class(labels: Labels, name: str) -> LeafClass:
    if leaf_class := labels.find(name):
        return leaf_class
    raise RaplError(f"There is no class called {name!r}.")


def _format_leaf_count(leaf_ids: list[int]) -> str:
    return format_count(len(leaf_ids), "leaf")


def _validate_class_name(name: str) -> str:
    """Return the normalized `name`."""
    if not 0 < len(normalize_name(name)) <= MAX_CLASS_NAME_LENGTH:
        raise RaplError(f"A class needs a name of 1 to {MAX_CLASS_NAME_LENGTH} characters.")
    return normalize_name(name)


def _validate_leaf_ids(labels: Labels, leaves: Iterable[int]) -> list[int]:
    """Return the ids in `leaves` in order, without duplicates."""
    leaf_ids = list(dict.fromkeys(map(int, leaves)))
    if not leaf_ids:
        raise RaplError("Choose at least one leaf.")
    if not (exists := np.isin(leaf_ids, labels.leaves)).all():
        raise RaplError(f"This project has no leaf {leaf_ids[int(exists.argmin())]}.")
    return leaf_ids


def _require_undecided(labels: Labels, leaf_ids: list[int]) -> None:
    if np.isin(labels.status[leaf_ids], (Status.GIVEN, Status.CONFIRMED, Status.EXCLUDED)).any():
        raise RaplError("Some of these leaves were decided elsewhere in the meantime, so nothing was changed.")


def _expand_to_plants(labels: Labels, leaves: Iterable[int]) -> list[int]:
    """Return the ids in `leaves`, then those of the leaves with the same plant, class and status as one of them."""
    leaf_ids = _validate_leaf_ids(labels, leaves)
    plant_ids = labels.catalog.plant_ids
    if not plant_ids[leaf_ids].any():
        return leaf_ids
    plant_state_keys = (plant_ids * (labels.class_of.max() + 1) + labels.class_of) * len(Status) + labels.status
    selected_keys = plant_state_keys[leaf_ids][plant_ids[leaf_ids] > 0]
    same_plant_ids = labels.leaves[np.isin(plant_state_keys[labels.leaves], selected_keys)]
    return list(dict.fromkeys(leaf_ids + same_plant_ids.tolist()))


def _expand_to_joins(labels: Labels, leaf_ids: list[int], excluded_ids: list[int]) -> list[int]:
    """Return `leaf_ids`, then the leaves must-linked to them, except by a must-link that has one of `excluded_ids`."""
    link_ids = labels.decision_state.must_link_ids
    kept_link_ids = np.setdiff1d(link_ids[leaf_ids], [0, *link_ids[excluded_ids]])
    return list(dict.fromkeys(leaf_ids + labels.leaves[np.isin(link_ids[labels.leaves], kept_link_ids)].tolist()))


def _are_separated(labels: Labels, first_ids: list[int], second_ids: list[int]) -> bool:
    """Return whether one cannot-link already holds between all of `first_ids` and all of `second_ids`."""
    first, second = set(first_ids), set(second_ids)
    return not labels.decision_state.must_link_ids[first_ids].any() and any(
        first.issubset(one.tolist()) and second.issubset(other.tolist())
        for pair in labels.get_cannot_link_pairs()
        if sum(map(len, pair)) >= len(first) + len(second)
        for one, other in (pair, pair[::-1])
    )
