"""Read the imported data of a project: its leaves, their files and their given labels."""

import json
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..text import get_name_key
from .database import Database

type StoredBox = tuple[float, float, float, float]  # left, top, right, bottom, as fractions of the upright image

# Project format 1 has no column for EXIF metadata. It is the setting with this prefix followed by the image id.
EXIF_SETTING_PREFIX = "exif:"


class LeafFile(NamedTuple):
    """One file that contains a leaf. A leaf has more than one if duplicate files were imported."""

    leaf_id: int
    source_id: int
    path: str  # relative to the root of the source
    box: StoredBox
    image_size: tuple[int, int]  # width and height
    is_split: bool  # whether the image was imported with `split_leaves`
    flag: str
    columns_json: str

    def get_columns(self) -> dict[str, str]:
        """Return the metadata columns of the file's row in the label table."""
        return json.loads(self.columns_json)


@dataclass(frozen=True)
class SourceRecord:
    id: int
    name: str
    root: Path


_LEAF_PHOTO_JOIN = "leaves JOIN images ON images.id = leaves.image JOIN photos ON photos.image = leaves.image"
_LEAF_IMAGE_JOIN = "leaves JOIN images ON images.id = leaves.image"


class Catalog:
    """A lazily loaded snapshot. Every import increments `revision`."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self.revision: int = db.get_setting("revision", 0)
        self.sources = {
            source_id: SourceRecord(source_id, name, db.directory / root)
            for source_id, name, root in db.fetch_all("SELECT id, name, root FROM sources")
        }
        leaf_rows = db.fetch_all("SELECT id FROM leaves WHERE image IN (SELECT image FROM photos) ORDER BY id")
        self.leaves = np.array([leaf_id for (leaf_id,) in leaf_rows], int)
        self.array_size: int = 1 + (db.fetch_value("SELECT max(id) FROM leaves") or 0)  # of an array indexed by leaf id
        label_rows = db.fetch_all(
            f"SELECT DISTINCT leaves.id, class FROM {_LEAF_PHOTO_JOIN} JOIN claims ON claims.photo = photos.id "
            "WHERE leaves.id < ? AND (claims.leaf IS NULL OR claims.leaf = leaves.id)",
            self.array_size,
        )
        self.given_labels = np.array(label_rows, int).reshape(-1, 2)  # each row is (leaf id, class id)
        self._value_ids_by_column: dict[str, np.ndarray] = {}

    def get_leaf_files(self, leaf_ids: list[int] | None = None) -> list[LeafFile]:
        """Return the files of `leaf_ids`, or of all leaves, in import order."""
        condition = "leaves.id < ?" if leaf_ids is None else "leaves.id IN (SELECT value FROM json_each(?))"
        rows = self._db.fetch_all(
            "SELECT leaves.id, source, path, x0, y0, x1, y1, width, height, split, flag, columns "
            f"FROM {_LEAF_PHOTO_JOIN} WHERE {condition} ORDER BY photos.id, leaves.id",
            self.array_size if leaf_ids is None else json.dumps(leaf_ids),
        )
        return [LeafFile(row[0], row[1], row[2], row[3:7], row[7:9], bool(row[9]), *row[10:]) for row in rows]

    def get_leaf_sizes(self, leaf_ids: np.ndarray) -> np.ndarray:
        """Return the longer side of each leaf's box, in pixels at full resolution."""
        return np.array([self._size_by_leaf[leaf_id] for leaf_id in leaf_ids.tolist()])

    @cached_property
    def median_leaf_size(self) -> float:
        """The median of `get_leaf_sizes` over the leaves that have a file; 0 if there are none."""
        return float(np.median(self.get_leaf_sizes(self.leaves))) if len(self.leaves) else 0.0

    @cached_property
    def _size_by_leaf(self) -> dict[int, float]:
        sql = f"SELECT leaves.id, max((x1 - x0) * width, (y1 - y0) * height) FROM {_LEAF_IMAGE_JOIN}"
        return dict(self._db.fetch_all(sql))

    def get_absolute_path(self, leaf_file: LeafFile) -> Path:
        """Return the absolute path of `leaf_file`."""
        return self.sources[leaf_file.source_id].root / leaf_file.path

    def search_leaves(self, text: str) -> list[int]:
        """Return the ids of the leaves whose relative path contains `text`, ignoring case."""
        query_key = get_name_key(text)
        return list(dict.fromkeys(leaf_id for leaf_id, path_key in self._search_index if query_key in path_key))

    @cached_property
    def _search_index(self) -> list[tuple[int, str]]:
        return [
            (leaf_file.leaf_id, leaf_file.path.casefold() if leaf_file.path.isascii() else get_name_key(leaf_file.path))
            for leaf_file in self.get_leaf_files()
        ]

    @cached_property
    def columns(self) -> dict[str, dict[int, str]]:
        """`table_columns`, then the columns derived from EXIF metadata and sources that have at least two values.

        A derived column whose name is that of a table column gets the suffix " (automatic)".
        """
        columns = dict(self.table_columns)
        for column_name, value_by_leaf in self._load_derived_columns().items():
            if len(set(map(get_name_key, set(value_by_leaf.values())))) > 1:
                while column_name in columns:
                    column_name += " (automatic)"
                columns[column_name] = value_by_leaf
        return columns

    @cached_property
    def table_columns(self) -> dict[str, dict[int, str]]:
        """The metadata columns of the label tables, as `columns[column_name][leaf_id]`."""
        columns: dict[str, dict[int, str]] = defaultdict(dict)
        rows = self._db.fetch_all(
            f"SELECT leaves.id, columns FROM {_LEAF_PHOTO_JOIN} "
            "WHERE columns != '{}' AND leaves.id < ? ORDER BY photos.id",
            self.array_size,
        )
        for leaf_id, columns_json in rows:
            for column_name, value in json.loads(columns_json).items():
                columns[column_name].setdefault(leaf_id, value)
        return dict(columns)

    @cached_property
    def image_ids(self) -> np.ndarray:
        """The image id of each leaf, indexed by leaf id. Leaves that were split from one photo share it."""
        rows = np.array(self._db.fetch_all("SELECT id, image FROM leaves WHERE id < ?", self.array_size), int)
        leaf_ids, values = rows.reshape(-1, 2).T
        image_ids = np.zeros(self.array_size, int)
        image_ids[leaf_ids] = values
        return image_ids

    @cached_property
    def plant_ids(self) -> np.ndarray:
        """The plant id of each leaf, indexed by leaf id; 0 if the plant is unknown."""
        return self.get_value_ids(self._db.get_setting("plant_column"))

    @cached_property
    def batch_ids(self) -> np.ndarray:
        """The batch id of each leaf, indexed by leaf id; 0 if the batch is unknown."""
        return self.get_value_ids(self._db.get_setting("batch_column"))

    def get_value_ids(self, column_name: str | None) -> np.ndarray:
        """Return the id of each leaf's value in a column, indexed by leaf id; 0 if the leaf has no value."""
        if not column_name:
            return np.zeros(self.array_size, int)
        if column_name not in self._value_ids_by_column:
            value_by_leaf = self.columns.get(column_name, {})
            id_by_key: dict[str, int] = {}
            encode_value = cache(lambda value: id_by_key.setdefault(get_name_key(value), len(id_by_key) + 1))
            value_ids = np.zeros(self.array_size, int)
            value_ids[list(value_by_leaf)] = list(map(encode_value, value_by_leaf.values()))
            self._value_ids_by_column[column_name] = value_ids
        return self._value_ids_by_column[column_name]

    def _load_derived_columns(self) -> dict[str, dict[int, str]]:
        exif_rows = self._db.fetch_all(
            "SELECT id, value FROM leaves JOIN settings ON key = ? || image "
            "WHERE value != '{}' AND id < ? AND image IN (SELECT image FROM photos) ORDER BY id",
            *(EXIF_SETTING_PREFIX, self.array_size),
        )
        parse_json = cache(json.loads)
        dates, cameras = (
            {leaf_id: value for leaf_id, exif_json in exif_rows if (value := parse_json(exif_json).get(field_name))}
            for field_name in ("date", "camera")
        )
        source_sql = (  # in descending order, so that a leaf with duplicate files gets the source of the first
            f"SELECT leaves.id, name FROM {_LEAF_PHOTO_JOIN} JOIN sources ON sources.id = source "
            "WHERE leaves.id < ? ORDER BY photos.id DESC"
        )
        return {
            "EXIF date": dates,
            "EXIF year": {leaf_id: date[:4] for leaf_id, date in dates.items()},
            "EXIF camera": cameras,
            "source": dict(self._db.fetch_all(source_sql, self.array_size)) if len(self.sources) > 1 else {},
        }


def increment_revision(db: Database) -> None:
    """Invalidate the `Catalog` snapshot of every process."""
    db.set_setting("revision", db.get_setting("revision", 0) + 1)
