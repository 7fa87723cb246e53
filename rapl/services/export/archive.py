"""Pack a project and its photos into one zip archive."""

import tempfile
import zipfile
from pathlib import Path

from ...errors import RaplError
from ...filesystem import PROJECT_FILE, atomic_write_path
from ...storage.sources import copy_database_with_relative_roots
from ...storage.store import ProjectStore
from ..cache.images import LeafImageCache
from .formats import validate_output_path

_SOURCE_ROOT_PREFIX = "uploads/source-"  # followed by the source id


def pack_project(store: ProjectStore, output_path: Path) -> None:
    """Write an archive that extracts to a self-contained project, independent of the original source directories."""
    output_path = output_path.expanduser().resolve()
    if output_path.suffix.lower() != ".zip":
        raise RaplError(f"A packed project needs a name that ends in .zip; got {output_path.name}.")
    validate_output_path(store, output_path)
    archive_root, catalog = store.directory.name, store.get_labels().catalog
    with tempfile.TemporaryDirectory() as temporary_directory, atomic_write_path(output_path) as temporary_path:
        database_path = Path(temporary_directory, PROJECT_FILE)
        copy_database_with_relative_roots(store.db, database_path, _SOURCE_ROOT_PREFIX)
        with zipfile.ZipFile(temporary_path, "w", strict_timestamps=False) as archive:
            archive.write(database_path, f"{archive_root}/{PROJECT_FILE}")
            for model_path in store.directory.glob("models/run-*.safetensors"):
                archive.write(model_path, f"{archive_root}/models/{model_path.name}")
            unique_files = {(leaf_file.source_id, leaf_file.path): leaf_file for leaf_file in catalog.get_leaf_files()}
            for leaf_file in unique_files.values():
                photo_path = catalog.get_absolute_path(leaf_file)
                if not photo_path.is_file():
                    photo_path = LeafImageCache(store).locate_photo(leaf_file.leaf_id)[1]
                archive.write(photo_path, f"{archive_root}/{_SOURCE_ROOT_PREFIX}{leaf_file.source_id}/{leaf_file.path}")
