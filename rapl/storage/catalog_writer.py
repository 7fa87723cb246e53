"""Write the photos, images, leaves and given labels of one source, with the lookups that an import needs."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import Literal, NamedTuple

from .catalog import EXIF_SETTING_PREFIX, StoredBox
from .database import Database


class PhotoRecord(NamedTuple):
    id: int
    image_id: int | None  # None if the file has never been decoded successfully


class CatalogWriter:
    """Paths are relative to the root of the source. The caller opens the transaction and increments the revision.

    `split` is the `split_leaves` option: whether every leaf of an image is extracted, or only one.
    """

    def __init__(self, db: Database, source_id: int) -> None:
        self._db = db
        self._source_id = source_id

    # Photos

    def find_photo(self, path: str) -> PhotoRecord | None:
        rows = self._db.fetch_all("SELECT id, image FROM photos WHERE source = ? AND path = ?", self._source_id, path)
        return PhotoRecord(*rows[0]) if rows else None

    def is_photo_current(self, path: str, byte_count: int, mtime_ns: int, *, split: bool) -> bool:
        """Return whether `path` is stored with this size and mtime, and its image does not still have to be split."""
        sql = (
            "SELECT 1 FROM photos LEFT JOIN images ON images.id = image WHERE source = ? AND path = ? "
            "AND bytes = ? AND modified = ? AND coalesce(split, 1) >= ?"
        )
        return bool(self._db.fetch_value(sql, self._source_id, path, byte_count, mtime_ns, split))

    def get_decoded_paths(self) -> list[str]:
        """Return the paths of the photos that have an image."""
        rows = self._db.fetch_all("SELECT path FROM photos WHERE source = ? AND image IS NOT NULL", self._source_id)
        return [path for (path,) in rows]

    def get_paths_without_exif(self) -> set[str]:
        """Return the paths of the readable photos whose image has no EXIF record, not even an empty one."""
        sql = (
            "SELECT path FROM photos LEFT JOIN settings ON key = ? || image "
            "WHERE source = ? AND image IS NOT NULL AND problem IS NULL AND key IS NULL"
        )
        return {path for (path,) in self._db.fetch_all(sql, EXIF_SETTING_PREFIX, self._source_id)}

    def get_photo_paths(self, image_id: int) -> dict[int, str]:
        """Return the path of each photo of an image, by photo id."""
        sql = "SELECT id, path FROM photos WHERE image = ? AND source = ?"
        return dict(self._db.fetch_all(sql, image_id, self._source_id))

    def get_photo_errors(self) -> dict[str, str]:
        """Return the error message of each unreadable photo, by path."""
        sql = "SELECT path, problem FROM photos WHERE source = ? AND problem IS NOT NULL"
        return dict(self._db.fetch_all(sql, self._source_id))

    def upsert_photo(
        self, path: str, byte_count: int, mtime_ns: int, image_id: int | None, error_message: str | None
    ) -> None:
        self._db.execute(
            "INSERT INTO photos (source, path, bytes, modified, image, problem) VALUES (?1, ?2, ?3, ?4, ?5, ?6) "
            "ON CONFLICT (source, path) DO UPDATE SET bytes = ?3, modified = ?4, image = ?5, problem = ?6",
            *(self._source_id, path, byte_count, mtime_ns, image_id, error_message),
        )

    def set_photo_path(self, photo_id: int, path: str) -> None:
        self._db.execute("UPDATE photos SET path = ? WHERE id = ?", path, photo_id)

    def update_photo_columns(self, photo_id: int, columns: Mapping[str, str]) -> None:
        """Merge `columns` into the photo's metadata columns."""
        sql = "UPDATE photos SET columns = json_patch(columns, ?) WHERE id = ?"
        self._db.execute(sql, json.dumps(columns), photo_id)

    def clear_photo_columns(self, photo_id: int) -> dict[str, str]:
        """Delete the photo's metadata columns, and return them."""
        columns = json.loads(self._db.fetch_value("SELECT columns FROM photos WHERE id = ?", photo_id))
        self._db.execute("UPDATE photos SET columns = '{}' WHERE id = ?", photo_id)
        return columns

    # Images, which all sources share

    def find_image_id(self, digest: str) -> int | None:
        return self._db.fetch_value("SELECT image FROM digests WHERE digest = ?", digest)

    def is_image_segmented(self, digest: str, *, split: bool) -> bool:
        """Return whether the image with this file digest is stored, and does not still have to be split.

        An image that has been stored from several files may be in the orientation of another, so it does not count.
        """
        sql = "SELECT image FROM digests JOIN images ON images.id = image WHERE digest = ? AND split >= ?"
        image_id = self._db.fetch_value(sql, digest, split)
        return image_id is not None and image_id not in self._multi_file_image_ids

    @cached_property
    def _multi_file_image_ids(self) -> set[int]:
        return {row[0] for row in self._db.fetch_all("SELECT image FROM digests GROUP BY image HAVING count(*) > 1")}

    def get_image_size(self, image_id: int) -> tuple[int, int]:
        return self._db.fetch_all("SELECT width, height FROM images WHERE id = ?", image_id)[0]

    def get_image_signature(self, image_id: int) -> bytes:
        return self._db.fetch_value("SELECT likeness FROM images WHERE id = ?", image_id)

    def upsert_image(
        self, image_id: int | None, digest: str, size: tuple[int, int], signature: bytes, *, split: bool
    ) -> int:
        """Update the image `image_id`, or insert one if it is None. Map `digest` to the image, and return its id."""
        stored_id = self._db.fetch_value(
            "INSERT INTO images (id, width, height, split, likeness) VALUES (?1, ?2, ?3, ?4, ?5) "
            "ON CONFLICT (id) DO UPDATE SET width = ?2, height = ?3, split = max(split, ?4), likeness = ?5 "
            "RETURNING id",
            *(image_id, *size, split, signature),
        )
        self._db.execute("INSERT OR IGNORE INTO digests (digest, image) VALUES (?, ?)", digest, stored_id)
        return int(stored_id)

    def update_image_exif(self, image_id: int, fields: Mapping[str, str]) -> None:
        """Merge the non-empty `fields` into the image's EXIF record, so that stripping the tags erases nothing."""
        self._db.execute(
            "INSERT INTO settings (key, value) VALUES (?1, ?2) "
            "ON CONFLICT (key) DO UPDATE SET value = json_patch(value, ?2)",
            f"{EXIF_SETTING_PREFIX}{image_id}",
            json.dumps({name: value for name, value in fields.items() if value}),
        )

    # Leaves

    def get_leaf_boxes(self, image_id: int) -> dict[int, StoredBox]:
        """Return the box of each leaf in an image, by leaf id."""
        rows = self._db.fetch_all("SELECT id, x0, y0, x1, y1 FROM leaves WHERE image = ?", image_id)
        return {row[0]: row[1:] for row in rows}

    def insert_leaf(self, image_id: int, box: StoredBox, flag: str) -> int:
        sql = "INSERT INTO leaves (image, x0, y0, x1, y1, flag) VALUES (?, ?, ?, ?, ?, ?) RETURNING id"
        return int(self._db.fetch_value(sql, image_id, *box, flag))

    def set_leaf_box(self, leaf_id: int, box: StoredBox) -> None:
        self._db.execute("UPDATE leaves SET x0 = ?, y0 = ?, x1 = ?, y1 = ? WHERE id = ?", *box, leaf_id)

    # Given labels

    def get_given_class_ids(self, photo_id: int) -> set[int]:
        return {class_id for (class_id,) in self._db.fetch_all("SELECT class FROM claims WHERE photo = ?", photo_id)}

    def get_given_labels_by_path(self) -> dict[str, list[tuple[str, int]]]:
        """Return the origin and the class id of each given label of every stored photo."""
        sql = "SELECT path, via, class FROM photos LEFT JOIN claims ON photo = photos.id WHERE source = ?"
        labels_by_path: dict[str, list[tuple[str, int]]] = {}
        for path, origin, class_id in self._db.fetch_all(sql, self._source_id):
            labels_by_path.setdefault(path, []).extend([(origin, class_id)] if origin else [])
        return labels_by_path

    def insert_given_label(
        self, photo_id: int, leaf_id: int | None, class_id: int, origin: Literal["folder", "table"]
    ) -> None:
        """Label one leaf of the photo, or all of its leaves if `leaf_id` is None."""
        sql = "INSERT INTO claims (photo, leaf, class, via) VALUES (?, ?, ?, ?)"
        self._db.execute(sql, photo_id, leaf_id, class_id, origin)

    def delete_given_labels(self, photo_id: int, *, include_table_labels: bool) -> None:
        """Delete the photo's directory label and, with `include_table_labels`, its labels from tables."""
        self._db.execute("DELETE FROM claims WHERE photo = ? AND (via = 'folder' OR ?)", photo_id, include_table_labels)
