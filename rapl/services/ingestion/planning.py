"""The preview of an import into an existing project: its source's identity, and the labels that would change."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from ...io.preview import ImportOptions, ImportPreview, open_import_source, preview_source
from ...io.sources import ZipSource
from ...storage.catalog_writer import CatalogWriter
from ...storage.store import ProjectStore
from ...text import get_name_key
from . import source_registry
from .given_labels import resolve_class_id, withdraws_table_labels


class ImportPlan(NamedTuple):
    preview: ImportPreview
    options: ImportOptions  # with the saved ones merged in
    source_id: int | None  # None for a new source
    should_copy: bool


def plan_import(store: ProjectStore, path: Path, options: ImportOptions, *, copy: bool) -> ImportPlan:
    source = open_import_source(path, options)
    should_copy = copy or isinstance(source, ZipSource)
    source_id = source_registry.find_source(store, source, copy=should_copy)
    options, earlier = source_registry.merge_saved_options(store, source_id, options)
    preview = preview_source(source, options, earlier)
    preview.notes += _describe_label_changes(store, source_id, preview)
    return ImportPlan(preview, options, source_id, should_copy)


def _describe_label_changes(store: ProjectStore, source_id: int | None, preview: ImportPreview) -> list[str]:
    """Return a note for each name that now means another class, and for each stored photo whose given label changes."""
    labels, spelling_ids = store.get_labels(), store.get_given_class_ids()
    stored_labels = {} if source_id is None else CatalogWriter(store.db, source_id).get_given_labels_by_path()
    changes, new_name_by_name = [], {}

    def get_current_name(class_id: int) -> str:
        return labels.name(labels.decision_state.resolve_merged_class(class_id))

    for photo in preview.photos:
        ids_by_origin = defaultdict(set)
        for origin, class_id in stored_labels.get(photo, []):
            ids_by_origin[origin].add(class_id)
        old_ids, new_names = ids_by_origin["folder"] | ids_by_origin["table"], set()
        for name in preview.get_given_labels(photo):
            resolved_id = resolve_class_id(name, labels, spelling_ids, old_ids)
            new_names.add(new_name := get_current_name(resolved_id) if resolved_id else name)
            if resolved_id not in old_ids and get_name_key(new_name) != get_name_key(name):
                new_name_by_name[name] = new_name
        if not withdraws_table_labels(preview.rows.get(photo, [])):
            new_names |= set(map(get_current_name, ids_by_origin["table"]))
        old_text, new_text = (" and ".join(sorted(names)) for names in (set(map(get_current_name, old_ids)), new_names))
        if photo in stored_labels and get_name_key(old_text) != get_name_key(new_text):
            changes.append(f"The given label of {photo} changes from {old_text or 'none'} to {new_text or 'none'}.")
    return [
        f"{name} is now called {new_name}, so its photos join that class."
        for name, new_name in new_name_by_name.items()
    ] + changes
