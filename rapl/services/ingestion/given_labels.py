"""Store the labels and metadata columns that a source's directories and label tables assign to its photos."""

from collections.abc import Collection, Mapping

from ...io.directory_labels import get_parent_directory
from ...io.label_tables import LabelRow
from ...io.preview import ImportPreview
from ...preprocessing.boxes import match_box, to_normalized_box
from ...storage.catalog_writer import CatalogWriter
from ...storage.labels import Labels
from ...storage.store import ProjectStore
from ...text import get_name_key


def resolve_class_id(
    name: str, labels: Labels, spelling_ids: Mapping[str, int], old_class_ids: Collection[int]
) -> int | None:
    """Return the class that `name` gives a photo, or None if it has to be created.

    A photo that already has this label keeps its class, whatever that is called now. For any other, the name means the
    class that has it now; failing that, the class that an import created under it.
    """
    spelling_id = spelling_ids.get(get_name_key(name))
    current_class = None if spelling_id in old_class_ids else labels.find(name)
    return current_class.id if current_class else spelling_id


def withdraws_table_labels(rows: list[LabelRow]) -> bool:
    """Return whether a photo's `rows` replace its labels from earlier tables, if only with a blank cell."""
    return any(row.label or row.label_column for row in rows)


class GivenLabelWriter:
    def __init__(self, store: ProjectStore, writer: CatalogWriter, preview: ImportPreview, labels: Labels) -> None:
        self._writer = writer
        self._preview = preview
        self._store, self._labels, self._spelling_ids = store, labels, store.get_given_class_ids()

    def write_labels(self, path: str, *, is_replaced: bool = False) -> list[str]:
        """Replace the given labels of the stored photo `path`, and return a note for each unused table row.

        Labels from an earlier table are kept unless the current table has a label cell for the photo. With
        `is_replaced`, the file shows another picture now: it inherits no column, and no row that it already had.
        """
        writer, rows, notes = self._writer, self._preview.rows.get(path, []), []
        photo = writer.find_photo(path)
        if photo is None:
            raise LookupError(f"The photo {path!r} must be stored before its labels.")
        old_class_ids = writer.get_given_class_ids(photo.id)

        def get_class_id(name: str) -> int:
            return self._get_or_create_class(name, old_class_ids)

        if is_replaced:
            old_columns = writer.clear_photo_columns(photo.id)
            if rows and all(
                row.columns.items() <= old_columns.items()
                and (not row.label or get_class_id(row.label) in old_class_ids)
                for row in rows
            ):
                notes.append(
                    f"Line {rows[0].line} was not used: it described the earlier picture named {path}. If it holds "
                    "for the new one too, import again."
                )
                rows = []
        labeled_rows = [row for row in rows if row.label]
        writer.delete_given_labels(photo.id, include_table_labels=is_replaced or withdraws_table_labels(rows))
        if photo.image_id is None:
            return []
        if class_name := self._preview.folders[get_parent_directory(path)]:
            writer.insert_given_label(photo.id, None, get_class_id(class_name), "folder")
        for row in labeled_rows:
            leaf_id = self._find_leaf_id(photo.image_id, row.box) if row.box else None
            if row.box and not leaf_id:
                notes.append(f"Line {row.line} was not used: no leaf of {path} lies in its box. Split the photos.")
            else:
                writer.insert_given_label(photo.id, leaf_id, get_class_id(row.label or ""), "table")
        columns = {
            column_name: "; ".join(
                dict.fromkeys(row.columns[column_name] for row in rows if column_name in row.columns)
            )
            for column_name in dict.fromkeys(name for row in rows for name in row.columns)
        }
        if columns:
            writer.update_photo_columns(photo.id, columns)
        return notes

    def _get_or_create_class(self, name: str, old_class_ids: Collection[int]) -> int:
        if (key := get_name_key(name)) not in self._spelling_ids:
            self._spelling_ids[key] = self._store.resolve_given_class(name, self._labels)
        class_id = resolve_class_id(name, self._labels, self._spelling_ids, old_class_ids)
        assert class_id is not None
        return class_id

    def _find_leaf_id(self, image_id: int, pixel_box: tuple[int, ...]) -> int | None:
        box = to_normalized_box(pixel_box, self._writer.get_image_size(image_id))
        return match_box(self._writer.get_leaf_boxes(image_id), box)
