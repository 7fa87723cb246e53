"""Register and relink sources: the directories that a project reads its photos from."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from zipfile import BadZipFile

from ...errors import RaplError
from ...filesystem import find_unique_name, is_name_variant
from ...io.preview import EarlierImport, ImportOptions
from ...io.sources import DirectorySource, open_source
from ...storage import sources
from ...storage.catalog import increment_revision
from ...storage.catalog_writer import CatalogWriter
from ...storage.store import ProjectStore

_RELINK_SAMPLE_SIZE = 20
_MIN_MATCH_FRACTION = 0.51


def find_source(store: ProjectStore, source: DirectorySource, *, copy: bool) -> int | None:
    """Return the id of the stored source that `source` is, or None if it is new.

    That is the one with its root; a missing one whose photos it holds; or, if it is to be copied into the project, an
    earlier copy of the same name, all of whose photos it holds.
    """
    if (source_id := sources.find_source_by_root(store.db, source.path)) is not None:
        return source_id
    for record in store.get_labels().catalog.sources.values():
        if copy and record.root.is_relative_to(store.directory / "uploads"):
            is_candidate = is_name_variant(record.name, source.name)
            is_candidate = is_candidate and sources.get_photo_paths(store.db, record.id) <= set(source.file_names)
            min_fraction = 1.0
        else:
            is_candidate, min_fraction = not copy and not record.root.is_dir(), _MIN_MATCH_FRACTION
        if is_candidate and _measure_match_fraction(store, record.id, source) >= min_fraction:
            return record.id
    return None


def merge_saved_options(
    store: ProjectStore, source_id: int | None, options: ImportOptions
) -> tuple[ImportOptions, EarlierImport | None]:
    """Return `options` with defaults from the previous import of the source, and what else that import stored."""
    if source_id is None:
        return options, None
    saved = sources.load_import_options(store.db, source_id)
    has_same_level = options.class_level in (None, saved.class_level)
    merged = replace(
        options,
        split_leaves=options.split_leaves or saved.split_leaves,
        class_level=options.class_level or saved.class_level,
    )
    name = sources.get_source_name(store.db, source_id)
    return merged, EarlierImport(name, saved.directory_labels if has_same_level else {})


def register_source(
    store: ProjectStore,
    source_id: int | None,
    name: str,
    root: Path,
    options: ImportOptions,
    directory_labels: dict[str, str | None],
) -> int:
    """Save the root and the import options of a source, inserting it if it is new, and return its id."""
    db = store.db
    with db.transaction():
        source_id = sources.find_source_by_root(db, root) or source_id
        if source_id is None:
            name = find_unique_name(name, lambda candidate: sources.find_source_by_name(db, candidate) is not None)
            source_id = sources.insert_source(db, name, root)
        sources.set_source_root(db, source_id, root)
        saved_options = sources.SavedImportOptions(options.split_leaves, options.class_level, directory_labels)
        sources.save_import_options(db, source_id, saved_options)
    return source_id


def find_missing_sources(store: ProjectStore) -> list[str]:
    """Return the names of the sources whose root directory does not exist."""
    return [source.name for source in store.get_labels().catalog.sources.values() if not source.root.is_dir()]


def relink_source(store: ProjectStore, name: str, root: Path) -> None:
    """Set the root directory of the source `name` to `root`."""
    source_id = sources.find_source_by_name(store.db, name)
    if source_id is None:
        names = ", ".join(source.name for source in store.get_labels().catalog.sources.values())
        raise RaplError(f"There is no source called {name!r}. The project has: {names}.")
    if not root.is_dir() or _measure_match_fraction(store, source_id, open_source(root)) < _MIN_MATCH_FRACTION:
        raise RaplError(f"{root} does not hold the photos of {name}.")
    with store.db.transaction():
        sources.set_source_root(store.db, source_id, root)
        increment_revision(store.db)


def _measure_match_fraction(store: ProjectStore, source_id: int, source: DirectorySource) -> float:
    """Return the fraction of a sample of the stored source's photos that `source` has, with the same content."""
    sample, file_names = sources.get_smallest_photos(store.db, source_id, _RELINK_SAMPLE_SIZE), set(source.file_names)
    writer, match_count = CatalogWriter(store.db, source_id), 0
    for path, image_id in sample:
        if path in file_names:
            with suppress(OSError, BadZipFile), source.open(path) as file:
                match_count += writer.find_image_id(hashlib.sha256(file.read()).hexdigest()) == image_id
    return match_count / max(len(sample), 1)
