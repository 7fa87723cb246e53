"""What the user has stated about the unlabeled leaves."""

import uuid
from dataclasses import dataclass, field

from ...errors import RaplError
from ...storage.leaf_status import Status
from ...storage.store import ProjectStore

_SETTING_KEY = "goal"


@dataclass(frozen=True)
class DiscoveryOptions:
    """The field names are stored."""

    new_classes: int | None = None
    only_new: bool = False
    known: list[int] = field(default_factory=list)  # the ids of the classes that existed when the options were set
    token: str = ""  # unique to each save, so that saving invalidates the cached groups


def load_discovery_options(store: ProjectStore) -> DiscoveryOptions:
    return DiscoveryOptions(**(store.db.get_setting(_SETTING_KEY) or {}))


def save_discovery_options(store: ProjectStore, new_classes: int | None, only_new: bool) -> None:
    labels = store.get_labels()
    unlabeled_count, min_count = (
        len(labels.get_leaves_with_status(Status.UNLABELED)),
        int(only_new or not labels.classes),
    )
    if new_classes is not None and not min_count <= new_classes <= max(unlabeled_count, 1):
        raise RaplError(
            f"There cannot be {new_classes} new classes among {unlabeled_count} unlabeled leaves. "
            "Give another number, or leave it to be estimated."
        )
    options = DiscoveryOptions(new_classes, only_new, list(labels.classes), uuid.uuid4().hex[:12])
    store.db.set_setting(_SETTING_KEY, vars(options))
