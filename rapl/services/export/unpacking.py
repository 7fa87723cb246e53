"""Open an archive of `pack_project`. It is foreign input: its database must name no file outside it."""

import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path

from ...errors import RaplError
from ...filesystem import PROJECT_FILE
from ...io.sources import ZipSource, is_safe_relative_path
from ...storage import sources
from ...storage.store import ProjectStore

_CONTENT_DIRECTORIES = ("models/", "uploads/")


def find_packed_project(archive_path: Path) -> str | None:
    """Return the path prefix of the project in a zip, which may be empty; None for any other file or a directory."""
    if not archive_path.is_file() or not zipfile.is_zipfile(archive_path):
        return None
    with zipfile.ZipFile(archive_path) as archive:
        names = [name for name in archive.namelist() if name.count("/") <= 1 and name.split("/")[-1] == PROJECT_FILE]
    return names[0].removesuffix(PROJECT_FILE) if len(names) == 1 else None


def unpack_project(archive_path: Path, directory: Path) -> None:
    """Extract the project to `directory`, which must not exist or be empty. On failure, nothing is left there."""
    if (prefix := find_packed_project(archive_path)) is None:
        raise RaplError(f"{archive_path.name} is not a packed project.")
    if directory.is_file() or any(directory.glob("*")):
        raise RaplError(f"{archive_path.name} is a packed project, which opens only as a new one. {directory} exists.")
    archive = ZipSource(archive_path, "utf-8")
    directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=directory.parent) as temporary_directory:
        staging_directory = Path(temporary_directory, "project").resolve()
        for name in archive.file_names:
            relative_path = name.removeprefix(prefix)
            if relative_path == PROJECT_FILE or relative_path.startswith(_CONTENT_DIRECTORIES):
                _extract_file(archive, name, staging_directory / relative_path)
        _require_self_contained(staging_directory, archive_path.name)
        if directory.exists():
            directory.rmdir()
        staging_directory.rename(directory)


def _extract_file(archive: ZipSource, name: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with archive.open(name) as file, path.open("wb") as output_file:
            shutil.copyfileobj(file, output_file)
    except (zipfile.BadZipFile, zlib.error) as error:
        raise RaplError(f"{name} is damaged in {archive.path.name} ({error}).") from error


def _require_self_contained(directory: Path, archive_name: str) -> None:
    store = ProjectStore(directory)
    try:
        for source in store.get_labels().catalog.sources.values():
            is_inside = source.root.resolve().is_relative_to(directory / "uploads")
            if not is_inside or not all(map(is_safe_relative_path, sources.get_photo_paths(store.db, source.id))):
                raise RaplError(f"{archive_name} refers to photos outside itself. Pack the project with its photos.")
    finally:
        store.db.close()
