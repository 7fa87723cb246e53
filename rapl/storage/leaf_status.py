"""The labeling status of a leaf."""

from enum import IntEnum


class Status(IntEnum):
    UNLABELED = 0
    GIVEN = 1
    CONFIRMED = 2
    UNSURE = 3
    EXCLUDED = 4

    @property
    def serialized_name(self) -> str:
        """The string that the decision log and the exports use for this status."""
        return _SERIALIZED_NAMES[self]


_SERIALIZED_NAMES = {
    Status.UNLABELED: "unlabeled",
    Status.GIVEN: "given",
    Status.CONFIRMED: "confirmed",
    Status.UNSURE: "unsure",
    Status.EXCLUDED: "excluded",
}
STATUS_BY_SERIALIZED_NAME = {name: status for status, name in _SERIALIZED_NAMES.items()}
