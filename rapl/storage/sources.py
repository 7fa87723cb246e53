"""The `sources` table: the root directory and the saved import options of each source."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from .database import Database


@dataclass(frozen=True)
class SavedImportOptions:
    split_leaves: bool
    class_level: int | None
    directory_labels: dict[str, str | None]


def find_source_by_root(db: Database, root: Path) -> int | None:
    """Return the id of the source at the absolute path `root`, or None."""
    return db.fetch_value("SELECT id FROM sources WHERE root = ?", _serialize_root(db, root))


def find_source_by_name(db: Database, name: str) -> int | None:
    """Return the id of the source `name`, or None."""
    return db.fetch_value("SELECT id FROM sources WHERE name = ?", name)


def get_source_name(db: Database, source_id: int) -> str:
    return db.fetch_value("SELECT name FROM sources WHERE id = ?", source_id)


def insert_source(db: Database, name: str, root: Path) -> int:
    sql = "INSERT INTO sources (name, root) VALUES (?, ?) RETURNING id"
    return int(db.fetch_value(sql, name, _serialize_root(db, root)))


def set_source_root(db: Database, source_id: int, root: Path) -> None:
    db.execute("UPDATE sources SET root = ? WHERE id = ?", _serialize_root(db, root), source_id)


def load_import_options(db: Database, source_id: int) -> SavedImportOptions:
    sql = "SELECT split, class_level, folders FROM sources WHERE id = ?"
    split_leaves, class_level, directory_labels_json = db.fetch_all(sql, source_id)[0]
    return SavedImportOptions(bool(split_leaves), class_level, json.loads(directory_labels_json))


def save_import_options(db: Database, source_id: int, options: SavedImportOptions) -> None:
    db.execute(
        "UPDATE sources SET split = ?, class_level = ?, folders = ? WHERE id = ?",
        *(options.split_leaves, options.class_level, json.dumps(options.directory_labels), source_id),
    )


def get_photo_paths(db: Database, source_id: int) -> set[str]:
    return {path for (path,) in db.fetch_all("SELECT path FROM photos WHERE source = ?", source_id)}


def get_smallest_photos(db: Database, source_id: int, max_count: int) -> list[tuple[str, int]]:
    """Return the relative path and the image id of a source's `max_count` smallest readable photos."""
    sql = "SELECT path, image FROM photos WHERE source = ? AND problem IS NULL ORDER BY bytes LIMIT ?"
    return db.fetch_all(sql, source_id, max_count)


def copy_database_with_relative_roots(db: Database, destination: Path, root_prefix: str) -> None:
    """Copy the database to `destination`. In the copy, each source's root is `root_prefix` followed by its id."""
    db.copy_to(destination)
    with closing(sqlite3.connect(destination)) as connection, connection:
        connection.execute("UPDATE sources SET root = ? || id", (root_prefix,))


def _serialize_root(db: Database, root: Path) -> str:
    """Return `root` relative to the project directory if it is inside it, so that the project can be moved."""
    return root.relative_to(db.directory).as_posix() if root.is_relative_to(db.directory) else str(root)
