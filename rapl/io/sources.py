"""A common interface to directories and zip archives: a list of files that can be opened."""

import hashlib
import os
import tempfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO

from .. import limits
from ..errors import RaplError
from ..filesystem import PROJECT_FILE

_IGNORED_NAMES = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "system volume information"}


class DirectorySource:
    """`file_names` are relative POSIX paths. `skipped` maps each path that was omitted to the reason."""

    def __init__(self, path: Path, file_names: list[str], skipped: dict[str, str]) -> None:
        self.path, self.name = path, path.name
        self.file_names = sorted(file_names)
        self.skipped = skipped

    def open(self, name: str) -> IO[bytes]:
        return (self.path / name).open("rb")

    def get_total_bytes(self) -> int:
        """Return the total size of the files in bytes."""
        return sum((self.path / name).stat().st_size for name in self.file_names)

    def copy_to_uploads(self, uploads_directory: Path) -> Path:
        """Copy the files to a content-addressed subdirectory of `uploads_directory`, and return its path."""
        uploads_directory.mkdir(exist_ok=True)
        digest = hashlib.sha256()
        with tempfile.TemporaryDirectory(prefix=".", dir=uploads_directory) as temporary_directory:
            staging_directory = Path(temporary_directory, "files")
            for name in self.file_names:
                (staging_directory / name).parent.mkdir(parents=True, exist_ok=True)
                try:
                    with self.open(name) as file, (staging_directory / name).open("wb") as output_file:
                        digest.update(name.encode())
                        while chunk := file.read(1 << 20):
                            digest.update(chunk)
                            output_file.write(chunk)
                        output_file.flush()
                        os.fsync(output_file.fileno())
                except (zipfile.BadZipFile, zlib.error) as error:
                    (staging_directory / name).unlink(missing_ok=True)
                    self.skipped[name] = f"damaged in the zip ({error})"
            destination = uploads_directory / digest.hexdigest()[:16]
            if not destination.exists():
                staging_directory.rename(destination)
        return destination


class ZipSource(DirectorySource):
    def __init__(self, path: Path, encoding: str) -> None:
        try:
            self._zip = zipfile.ZipFile(path, metadata_encoding=encoding)
        except UnicodeError as error:
            raise RaplError(
                f"The names in {path.name} are not in the encoding {encoding}. Give the encoding that the zip was "
                "made with (--encoding): cp949 for Korean Windows, gbk for Chinese, cp850 for Western European."
            ) from error
        except zipfile.BadZipFile as error:
            raise RaplError(f"{path.name} is neither a folder nor a whole zip file.") from error
        _validate_zip(path, self._zip.infolist())
        entries = {entry.filename.replace("\\", "/"): entry for entry in self._zip.infolist()}
        self._entries = {
            PurePosixPath(name).as_posix(): entry
            for name, entry in entries.items()
            if not name.endswith("/") and not any(map(is_ignored_file, PurePosixPath(name).parts))
        }
        super().__init__(path, list(self._entries), {})
        self.name = path.stem

    def open(self, name: str) -> IO[bytes]:
        return self._zip.open(self._entries[name])

    def get_total_bytes(self) -> int:
        return sum(entry.file_size for entry in self._entries.values())


def open_source(path: Path, *, encoding: str = "utf-8") -> DirectorySource:
    if path.is_file():
        return ZipSource(path, encoding)
    if not path.is_dir():
        raise RaplError(f"There is no folder or zip at {path}.")
    file_names: list[str] = []
    skipped: dict[str, str] = {}
    visited_paths = set()

    def record_unreadable_directory(error: OSError) -> None:
        skipped[Path(error.filename).relative_to(path).as_posix()] = str(error.strerror)

    for directory, subdirectories, files in os.walk(path, onerror=record_unreadable_directory, followlinks=True):
        real_path = os.path.realpath(directory)
        if real_path in visited_paths or PROJECT_FILE in files:
            subdirectories.clear()
            continue
        visited_paths.add(real_path)
        subdirectories[:] = sorted(name for name in subdirectories if not is_ignored_file(name))
        prefix = Path(directory).relative_to(path).as_posix()
        for name in (name if prefix == "." else f"{prefix}/{name}" for name in files if not is_ignored_file(name)):
            if (encodable_name := name.encode(errors="replace").decode()) == name:
                file_names.append(name)
            else:
                skipped[encodable_name] = "its name is not valid Unicode; rename it"
        _validate_file_count(path, len(file_names))
    return DirectorySource(path, file_names, skipped)


def is_safe_relative_path(name: str) -> bool:
    """Return whether the untrusted path `name` stays inside any directory it is joined to, on every platform."""
    windows_path = PureWindowsPath(name)
    return bool(windows_path.parts) and not (
        windows_path.drive or windows_path.root or ".." in windows_path.parts or "\0" in name
    )


def is_ignored_file(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _IGNORED_NAMES


def _validate_file_count(path: Path, file_count: int) -> None:
    if file_count > limits.MAX_FILES:
        raise RaplError(f"{path.name} holds more than the limit of {limits.MAX_FILES:,} files.")


def _validate_zip(path: Path, entries: list[zipfile.ZipInfo]) -> None:
    _validate_file_count(path, len(entries))
    for entry in entries:
        if not is_safe_relative_path(entry.filename) and entry.filename not in ("/", "./"):
            raise RaplError(f"{path.name} is refused: its entry {entry.filename!r} points outside the zip.")
        if entry.flag_bits & 1 or entry.compress_type not in (0, 8, 12, 14):
            raise RaplError(f"{path.name} has a password or an unusual compression. Unpack it, then load the folder.")
    uncompressed_size = sum(entry.file_size for entry in entries)
    max_size = min(limits.MAX_UNPACKED_BYTES, max(limits.MAX_ZIP_RATIO * path.stat().st_size, 256 * 1024**2))
    if uncompressed_size > max_size:
        raise RaplError(
            f"{path.name} unpacks to {uncompressed_size:,} bytes, over the limit of {max_size:,} for a zip of its size."
        )
