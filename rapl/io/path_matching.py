"""Match the file cells of a label table to the photos of a source."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import unquote

from ..text import get_name_key

_INTERCHANGEABLE_EXTENSIONS = ("jpg", "jpeg", "tif", "tiff")


class _Match(NamedTuple):
    photos: list[str]
    root: tuple[str, ...] = ()  # the leading directories of the cell that are not part of the photo's path
    ignores_directory: bool = False  # the photo is in a directory that the cell does not name


class FilePathMatcher:
    """Matches by full path, by trailing path components, or by those without the extension."""

    def __init__(self, paths: list[str], source_name: str = "") -> None:
        self._paths, self._source_key = set(paths), get_name_key(source_name)
        self._paths_by_tail: dict[str, list[str]] = defaultdict(list)
        self._paths_by_stem: dict[str, list[str]] = defaultdict(list)
        self._path_by_key = {get_name_key(path): path for path in paths}
        for path in paths:
            parts = get_name_key(path).split("/")
            for tail in ("/".join(parts[start:]) for start in range(len(parts))):
                self._paths_by_tail[tail].append(path)
                self._paths_by_stem[tail.rpartition(".")[0]].append(path)

    def match_cells(self, cells: Sequence[str], path_prefix: str = "") -> list[list[str]]:
        """Return the photos that each cell of one table fits. `path_prefix` is tried before each cell first.

        A table can cover several directories with the same file names, so its rows are judged together. If some name
        the source's own directory, rows under other directories are not its rows. If some name a photo's directory, a
        row that names another does not match by file name alone. Rows under different directories never share a photo.
        """
        matches = [
            prefixed if path_prefix and (prefixed := self._match(path_prefix + cell)).photos else self._match(cell)
            for cell in cells
        ]
        names_source = any(match.photos and self._source_key in match.root[-1:] for match in matches)
        names_directories = any(
            match.root and not match.ignores_directory and any("/" in photo for photo in match.photos)
            for match in matches
        )
        matches = [
            _Match([])
            if (names_source and match.root and self._source_key not in match.root[-1:])
            or (names_directories and match.ignores_directory)
            else match
            for match in matches
        ]
        roots_by_photo = defaultdict(set)
        for match in matches:
            for photo in match.photos if match.root else ():
                roots_by_photo[photo].add(match.root)
        return [
            [] if match.root and len(match.photos) == 1 and len(roots_by_photo[match.photos[0]]) > 1 else match.photos
            for match in matches
        ]

    def _match(self, cell: str) -> _Match:
        if cell in self._paths:
            return _Match([cell])
        is_uri = bool(re.match(r"[a-z]+://", cell, re.I))
        text = get_name_key(unquote(cell) if is_uri else cell).replace("\\", "/")
        parts = [part for part in text.split("/") if part not in ("", ".")]
        if photos := self._find_by_tail("/".join(parts)):
            return _Match(photos)
        for start in range(1, len(parts)):  # `cell` may have another root directory
            if photo := self._path_by_key.get("/".join(parts[start:])):
                return _Match([photo], tuple(parts[:start]))
        if (is_uri or re.match(r"[A-Za-z]:|[/\\]", cell)) and len(parts) > 1:
            if photos := self._find_by_tail("/".join(parts[-2:])):
                return _Match(photos, tuple(parts[:-2]))
            photos = self._find_by_tail(parts[-1])
            return _Match(photos, tuple(parts[:-1]), ignores_directory=any("/" in photo for photo in photos))
        return _Match([])

    def _find_by_tail(self, key: str) -> list[str]:
        if photos := self._paths_by_tail.get(key) or self._paths_by_stem.get(key):
            return [path for path in photos if get_name_key(path) == key] or photos
        stem, _, extension = key.rpartition(".")
        is_float = stem.isdecimal() and extension == "0"  # an id that a data frame has turned into 101.0
        return self._paths_by_stem.get(stem, []) if is_float or extension in _INTERCHANGEABLE_EXTENSIONS else []
