"""Rolling snapshots of the project database, and restoring one after damage."""

import logging
import shutil
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from ..errors import RaplError
from ..filesystem import PROJECT_FILE, atomic_write_path
from .database import Database

SNAPSHOT_INTERVAL_SECONDS = 300
RECENT_SNAPSHOT_COUNT, DAILY_SNAPSHOT_COUNT = 3, 7
_NAME_FORMAT = "project-%Y%m%d-%H%M%S-%f.sqlite"


class SnapshotWriter:
    def __init__(self, db: Database) -> None:
        self._db, self._saved_change_count = db, 0
        self._next_time = time.monotonic() + SNAPSHOT_INTERVAL_SECONDS

    def write_if_due(self) -> None:
        if time.monotonic() >= self._next_time:
            self.write_if_changed()

    def write_if_changed(self) -> None:
        """Write a snapshot if this connection has written since the last. A failure is logged, and loses nothing."""
        if (change_count := self._db.change_count) == self._saved_change_count:
            return
        self._next_time, self._saved_change_count = time.monotonic() + SNAPSHOT_INTERVAL_SECONDS, change_count
        directory = self._db.directory
        try:
            with atomic_write_path(
                directory / "backups" / datetime.now(UTC).strftime(_NAME_FORMAT), durable=True
            ) as path:
                self._db.copy_to(path)
                if not _is_intact(path):  # it must not displace an intact one
                    raise RaplError(f"{directory / PROJECT_FILE} fails SQLite's integrity check.")
            _prune_snapshots(directory)
        except (RaplError, OSError) as error:
            logging.getLogger(__name__).warning("No backup was written: %s", error)


def list_snapshots(directory: Path) -> list[tuple[datetime, Path]]:
    """Return the time and the path of each snapshot of the project, the newest first."""
    paths = sorted((directory / "backups").glob("project-????????-??????-??????.sqlite"), reverse=True)
    return [(datetime.strptime(path.name, _NAME_FORMAT).replace(tzinfo=UTC), path) for path in paths]


def restore_project(folder: str | Path) -> datetime:
    """Replace a damaged database with the newest intact snapshot, and return its time. The damaged file is kept."""
    directory = Path(folder).expanduser().resolve()
    if _is_intact(directory / PROJECT_FILE):
        raise RaplError(f"{directory.name} is not damaged, so it was left as it is.")
    snapshot = next((item for item in list_snapshots(directory) if _is_intact(item[1])), None)
    if snapshot is None:
        raise RaplError(f"There is no intact backup in {directory / 'backups'}.")
    prefix = datetime.now(UTC).strftime("damaged-%Y%m%d-%H%M%S-")
    for path in list(directory.glob(f"{PROJECT_FILE}*")):  # with the write-ahead log
        path.rename(directory / "backups" / (prefix + path.name))
    shutil.rmtree(directory / "cache", ignore_errors=True)  # its keys are leaf and decision ids, which will be reused
    with atomic_write_path(directory / PROJECT_FILE, durable=True) as temporary_path:
        shutil.copyfile(snapshot[1], temporary_path)
    return snapshot[0]


def _is_intact(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with closing(sqlite3.connect(path, timeout=60)) as connection:
            has_format = connection.execute("PRAGMA user_version").fetchone() != (0,)
            return has_format and connection.execute("PRAGMA quick_check").fetchone() == ("ok",)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            return False
        raise RaplError(f"{path} cannot be checked: {error}.") from error


def _prune_snapshots(directory: Path) -> None:
    """Keep the most recent snapshots, and the last one of each of the most recent days."""
    snapshots = list_snapshots(directory)
    last_by_day = {moment.date(): path for moment, path in reversed(snapshots)}
    kept_paths = list(last_by_day.values())[-DAILY_SNAPSHOT_COUNT:]
    for _, path in snapshots[RECENT_SNAPSHOT_COUNT:]:
        if path not in kept_paths:
            path.unlink(missing_ok=True)
