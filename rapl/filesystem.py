"""Atomic file writes and unique names."""

import itertools
import os
import re
import time
import uuid
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PROJECT_FILE = "project.sqlite"  # its presence marks a directory as a project
NPZ_READ_ERRORS = (
    FileNotFoundError,
    EOFError,
    KeyError,
    ValueError,
    zipfile.BadZipFile,
)  # of a missing or damaged file
REPLACE_TIMEOUT_SECONDS = 5.0 if os.name == "nt" else 0.0


@contextmanager
def atomic_write_path(path: Path, *, durable: bool = False) -> Iterator[Path]:
    """Yield a temporary path that atomically replaces `path` if the block succeeds.

    With `durable`, the content is flushed to disk with fsync before the rename.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield temporary_path
        if durable:
            with temporary_path.open("r+b") as file:
                os.fsync(file.fileno())
        _replace_file(temporary_path, path)
    finally:
        temporary_path.unlink(missing_ok=True)


def find_unique_name(stem: str, is_used: Callable[[str], bool], suffix: str = "") -> str:
    """Return the first of `stem`, `stem (2)`, `stem (3)`, ..., with `suffix` appended, for which `is_used` is false."""
    candidates = itertools.chain([stem + suffix], (f"{stem} ({number}){suffix}" for number in itertools.count(2)))
    return next(name for name in candidates if not is_used(name))


def is_name_variant(name: str, stem: str) -> bool:
    """Return whether `name` is `stem`, or `stem` with a number as `find_unique_name` appends it."""
    return bool(re.fullmatch(rf"{re.escape(stem)}( \(\d+\))?", name))


def _replace_file(source: Path, target: Path) -> None:
    """Retry for REPLACE_TIMEOUT_SECONDS: Windows cannot replace a file while a reader has it open."""
    deadline = time.monotonic() + REPLACE_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(0.02)
    source.replace(target)
