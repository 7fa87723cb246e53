"""The project's SQLite file: format check, transactions and settings."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ..errors import DamagedProjectError, RaplError
from ..filesystem import PROJECT_FILE, atomic_write_path

FORMAT_VERSION = 1


def get_timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class Database:
    """One connection, shared by all threads. Other processes may have the same file open."""

    def __init__(self, directory: Path, *, create: bool = False) -> None:
        self.directory = directory
        self.lock = threading.RLock()
        self.change_count = 0  # the rows that this connection has written
        path = directory / PROJECT_FILE
        with self._translate_errors():
            if not path.exists():
                if not create:
                    raise RaplError(f"There is no project at {directory}. Import photos to make one.")
                _create_database(path)
            self._connection = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
            try:
                self._configure_connection()
            except BaseException:
                self.close()
                raise

    def _configure_connection(self) -> None:
        format_version = self.fetch_value("PRAGMA user_version")
        if not format_version:
            raise DamagedProjectError(f"The project at {self.directory} is damaged: its database is empty.")
        if format_version != FORMAT_VERSION:
            raise RaplError(
                f"{self.directory.name} is a project of format {format_version}, and this RAPL Studio reads "
                f"format {FORMAT_VERSION}. Upgrade RAPL Studio to open it."
            )
        # A checkpoint after every commit keeps a copy of the one file complete, without its write-ahead log.
        self._connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 1; PRAGMA synchronous = FULL;"
            "PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON; PRAGMA trusted_schema = OFF;"
        )

    def close(self) -> None:
        with self.lock:
            self._connection.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Run the block in an atomic, durable write transaction. A nested block is part of the outer transaction."""
        with self.lock, self._translate_errors():
            if self._connection.in_transaction:
                yield
                return
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield

    def execute(self, sql: str, *parameters: object) -> None:
        self.fetch_all(sql, *parameters)

    def fetch_all(self, sql: str, *parameters: object) -> list[Any]:
        with self.lock, self._translate_errors():
            rows = self._connection.execute(sql, parameters).fetchall()
            self.change_count = self._connection.total_changes
            return rows

    def fetch_value(self, sql: str, *parameters: object) -> Any:
        """Return the first column of the first row, or None if there is no row."""
        rows = self.fetch_all(sql, *parameters)
        return rows[0][0] if rows else None

    def get_setting(self, key: str, default: Any = None) -> Any:
        serialized = self.fetch_value("SELECT value FROM settings WHERE key = ?", key)
        return default if serialized is None else json.loads(serialized)

    def set_setting(self, key: str, value: object) -> None:
        self.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", key, json.dumps(value))

    def copy_to(self, path: Path) -> None:
        with self.lock, self._translate_errors(), closing(sqlite3.connect(path)) as destination:
            self._connection.backup(destination)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Convert SQLite errors to `RaplError`, except those that indicate a programming error."""
        try:
            yield
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                raise RaplError(
                    f"The disk is full or cannot be written ({error}), so the last step was not saved. "
                    "Everything before it is safe. Free some space and try again."
                ) from error
            if error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                raise DamagedProjectError(f"The project at {self.directory} is damaged: {error}.") from error
            raise RaplError(f"The project at {self.directory} cannot be used: {error}.") from error


def _create_database(path: Path) -> None:
    if path.parent.is_file() or any(not entry.name.startswith(".") for entry in path.parent.glob("*")):
        raise RaplError(f"{path.parent} is not a project and is not empty. Give a new folder for the project.")
    with atomic_write_path(path) as temporary_path, closing(sqlite3.connect(temporary_path)) as connection:
        schema = Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")
        connection.executescript(f"BEGIN; {schema} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;")
