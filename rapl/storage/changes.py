"""The changes that make up a decision, and their JSON encoding in the `decisions.changes` column.

The JSON keys are part of project format 1. They are literals, so renaming a class or a field does not alter them.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import assert_never

from ..errors import RaplError
from .leaf_status import STATUS_BY_SERIALIZED_NAME, Status


@dataclass(frozen=True)
class SetStatus:
    """Set the status and the class of leaves, and remove their must-link constraints. `class_id` 0 is no class."""

    leaf_ids: list[int]
    status: Status
    class_id: int = 0


@dataclass(frozen=True)
class MustLink:
    """Constrain leaves to one group. This replaces their earlier must-link constraints."""

    leaf_ids: list[int]


@dataclass(frozen=True)
class RemoveMustLink:
    """Remove leaves from their group and from their must-link constraints."""

    leaf_ids: list[int]


@dataclass(frozen=True)
class CannotLink:
    """Constrain `leaf_ids` to stay out of the group of `other_leaf_ids`."""

    leaf_ids: list[int]
    other_leaf_ids: list[int]


@dataclass(frozen=True)
class SplitGroup:
    """Remove the must-link constraints of both parts, and add a cannot-link constraint between them."""

    first_leaf_ids: list[int]
    second_leaf_ids: list[int]


@dataclass(frozen=True)
class SetNote:
    leaf_ids: list[int]
    text: str


@dataclass(frozen=True)
class SetClassName:
    class_id: int
    name: str
    is_provisional: bool


@dataclass(frozen=True)
class MergeClass:
    class_id: int
    target_class_id: int


type Change = SetStatus | MustLink | RemoveMustLink | CannotLink | SplitGroup | SetNote | SetClassName | MergeClass


def serialize_changes(changes: Iterable[Change]) -> str:
    return json.dumps([_encode_change(change) for change in changes])


def deserialize_changes(serialized: str, decision_id: int) -> list[Change]:
    """Invert `serialize_changes`. `decision_id` is used only in the error message.

    Raises:
        RaplError: if a change has an unknown key or status, or lacks a key.
    """
    changes = []
    for encoded in json.loads(serialized):
        change = _decode_change(encoded)
        # A mapping pattern ignores additional keys; the comparison rejects them.
        if change is None or _encode_change(change) != encoded:
            raise RaplError(f"Decision {decision_id} has an unknown change: {json.dumps(encoded):.200}.")
        changes.append(change)
    return changes


def _encode_change(change: Change) -> dict[str, object]:
    match change:
        case SetStatus(leaf_ids, status, class_id):
            return {"leaves": leaf_ids, "status": status.serialized_name, "class": class_id}
        case MustLink(leaf_ids):
            return {"together": leaf_ids}
        case RemoveMustLink(leaf_ids):
            return {"free": leaf_ids}
        case CannotLink(leaf_ids, other_leaf_ids):
            return {"apart": leaf_ids, "from": other_leaf_ids}
        case SplitGroup(first_leaf_ids, second_leaf_ids):
            return {"halves": [first_leaf_ids, second_leaf_ids]}
        case SetNote(leaf_ids, text):
            return {"leaves": leaf_ids, "note": text}
        case SetClassName(class_id, name, is_provisional):
            return {"class": class_id, "name": name, "provisional": is_provisional}
        case MergeClass(class_id, target_class_id):
            return {"class": class_id, "into": target_class_id}
        case _:
            assert_never(change)


def _decode_change(encoded: object) -> Change | None:
    match encoded:
        case {"leaves": list(leaf_ids), "status": str(name), "class": int(class_id)}:
            status = STATUS_BY_SERIALIZED_NAME.get(name)
            return None if status is None else SetStatus(leaf_ids, status, class_id)
        case {"together": list(leaf_ids)}:
            return MustLink(leaf_ids)
        case {"free": list(leaf_ids)}:
            return RemoveMustLink(leaf_ids)
        case {"apart": list(leaf_ids), "from": list(other_leaf_ids)}:
            return CannotLink(leaf_ids, other_leaf_ids)
        case {"halves": [list(first_leaf_ids), list(second_leaf_ids)]}:
            return SplitGroup(first_leaf_ids, second_leaf_ids)
        case {"leaves": list(leaf_ids), "note": str(text)}:
            return SetNote(leaf_ids, text)
        case {"class": int(class_id), "name": str(name), "provisional": bool(is_provisional)}:
            return SetClassName(class_id, name, is_provisional)
        case {"class": int(class_id), "into": int(target_class_id)}:
            return MergeClass(class_id, target_class_id)
    return None
