"""An open project: its paths, its database and its current `Labels` snapshot."""

from pathlib import Path

from ..text import get_name_key
from .backups import SnapshotWriter
from .catalog import Catalog
from .database import Database
from .decision_log import DecisionLog
from .labels import DecisionState, Labels


class ProjectStore:
    def __init__(self, directory: Path, *, create: bool = False) -> None:
        self.directory = directory
        self.cache_directory = directory / "cache"
        self.db = Database(directory, create=create)
        self.log = DecisionLog(self.db)
        self.snapshots = SnapshotWriter(self.db)
        self._labels: Labels | None = None

    def get_labels(self) -> Labels:
        """Return the current snapshot, which includes the commits of other processes."""
        with self.db.lock:
            self.log.load_new_entries()
            revision = self.db.get_setting("revision", 0)
            cached = self._labels
            if cached and cached.version == (revision, self.log.last_entry_id):
                return cached
            catalog = cached.catalog if cached and cached.catalog.revision == revision else Catalog(self.db)
            active_decisions = self.log.active_decisions
            state = cached.decision_state if cached and cached.catalog is catalog else DecisionState(catalog.array_size)
            if state.decisions != active_decisions[: len(state.decisions)]:
                state = DecisionState(catalog.array_size)
            state = state.apply_decisions(active_decisions[len(state.decisions) :])
            self._labels = Labels(catalog, state, self.get_initial_class_names(), self.log.last_entry_id)
            return self._labels

    def create_class(self, name: str) -> int:
        return int(self.db.fetch_value("INSERT INTO classes (name) VALUES (?) RETURNING id", name))

    def get_initial_class_names(self) -> dict[int, str]:
        """Return the name that each class was created with, by class id."""
        return dict(self.db.fetch_all("SELECT id, name FROM classes"))

    def get_given_class_ids(self) -> dict[str, int]:
        """Return the class id of every class name that an import has read, keyed by `get_name_key(name)`."""
        return dict(self.db.fetch_all("SELECT key, class FROM spellings"))

    def resolve_given_class(self, name: str, labels: Labels) -> int:
        """Return the class id for a `name` from a directory or a label table.

        That is the id from an earlier import of `name`, else that of the class now named `name`, else a new one.
        """
        class_id = self.db.fetch_value("SELECT class FROM spellings WHERE key = ?", get_name_key(name))
        if class_id is None:
            existing_class = labels.find(name)
            class_id = existing_class.id if existing_class else self.create_class(name)
            self.db.execute("INSERT INTO spellings (key, class) VALUES (?, ?)", get_name_key(name), class_id)
        return int(class_id)
