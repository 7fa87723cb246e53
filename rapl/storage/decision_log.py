"""The append-only log of decisions. Undo and redo are entries too."""

from dataclasses import dataclass
from enum import StrEnum

from ..errors import RaplError
from .changes import (
    Change,
    MergeClass,
    MustLink,
    RemoveMustLink,
    SetClassName,
    SetNote,
    SetStatus,
    SplitGroup,
    deserialize_changes,
    serialize_changes,
)
from .database import Database, get_timestamp

EVIDENCE_TYPES = ("eye", "records", "DNA")


class DecisionKind(StrEnum):
    """The values are stored in the `decisions.kind` column, and are part of project format 1."""

    LABEL = "label"
    UNLABEL = "unlabeled"
    EXCLUDE = "excluded"
    MARK_UNSURE = "unsure"
    NOTE = "note"
    TAKE_OUT = "take out"
    SPLIT = "split"
    JOIN = "join"
    RENAME_CLASS = "rename"
    MERGE_CLASSES = "merge"
    UNDO = "undo"
    REDO = "redo"


@dataclass(frozen=True)
class Decision:
    """One user action. `DecisionState` replays its `changes`, which are empty for undo and redo."""

    id: int
    kind: DecisionKind
    summary: str
    who: str  # user name
    at: str  # ISO 8601 timestamp, UTC
    basis: str  # one of EVIDENCE_TYPES
    changes: list[Change]

    @property
    def leaves(self) -> list[int]:
        """The ids of the affected leaves; empty if the decision only renames or merges classes."""
        for change in self.changes:
            if isinstance(change, SetStatus | SetNote | MustLink | RemoveMustLink):
                return change.leaf_ids
            if isinstance(change, SplitGroup):
                return change.first_leaf_ids + change.second_leaf_ids
        return []

    def conflicts_with(self, earlier: "Decision") -> bool:
        """Return whether `earlier` changed a leaf or a class that this decision uses. A note affects only notes."""
        if (self.kind is DecisionKind.NOTE) != (earlier.kind is DecisionKind.NOTE):
            return False
        if earlier.kind in (DecisionKind.RENAME_CLASS, DecisionKind.MERGE_CLASSES):
            return not self._get_class_ids().isdisjoint(earlier._get_class_ids())
        return not set(self.leaves).isdisjoint(earlier.leaves)

    def _get_class_ids(self) -> set[int]:
        class_ids = {item.class_id for item in self.changes if isinstance(item, SetStatus | SetClassName | MergeClass)}
        return class_ids | {item.target_class_id for item in self.changes if isinstance(item, MergeClass)}


class DecisionLog:
    def __init__(self, db: Database) -> None:
        self._db = db
        self.entries: list[Decision] = []
        self.active_decisions: list[Decision] = []  # the decisions that are not undone, oldest first
        self.redo_stack: list[Decision] = []
        self._targets: list[Decision] = []  # by entry: the decision that it made, undid or redid

    @property
    def last_entry_id(self) -> int:
        return self.entries[-1].id if self.entries else 0

    def load_new_entries(self) -> None:
        """Read the entries that any process has committed since the last call.

        Raises:
            RaplError: if an entry has an unknown kind or an unknown change. Every later call raises it again.
        """
        rows = self._db.fetch_all(
            "SELECT id, kind, summary, who, at, basis, changes FROM decisions WHERE id > ? ORDER BY id",
            self.last_entry_id,
        )
        for decision_id, kind, summary, user_name, timestamp, evidence_type, serialized_changes in rows:
            if kind not in DecisionKind:
                raise RaplError(f"Decision {decision_id} has an unknown kind: {kind!r}.")
            changes = deserialize_changes(serialized_changes, decision_id)
            entry = Decision(decision_id, DecisionKind(kind), summary, user_name, timestamp, evidence_type, changes)
            self.entries.append(entry)
            if entry.kind is DecisionKind.UNDO:
                self.redo_stack.append(self.active_decisions.pop())
            elif entry.kind is DecisionKind.REDO:
                self.active_decisions.append(self.redo_stack.pop())
            else:
                self.active_decisions.append(entry)
                self.redo_stack.clear()
            self._targets.append((self.redo_stack if entry.kind is DecisionKind.UNDO else self.active_decisions)[-1])

    def find_conflict(self, decision: Decision, seen_entry_id: int) -> Decision | None:
        """Return the last loaded entry after `seen_entry_id` that made, undid or redid a conflicting decision."""
        for entry, target in zip(reversed(self.entries), reversed(self._targets), strict=True):
            if entry.id <= seen_entry_id:
                break
            if decision.conflicts_with(target):
                return entry
        return None

    def append(
        self, kind: DecisionKind, summary: str, user_name: str, evidence_type: str, changes: list[Change]
    ) -> Decision:
        timestamp = get_timestamp()
        decision_id = self._db.fetch_value(
            "INSERT INTO decisions (kind, summary, who, at, basis, changes) VALUES (?, ?, ?, ?, ?, ?) RETURNING id",
            *(kind.value, summary, user_name, timestamp, evidence_type, serialize_changes(changes)),
        )
        return Decision(decision_id, kind, summary, user_name, timestamp, evidence_type, changes)
