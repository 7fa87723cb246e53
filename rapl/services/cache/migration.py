"""Rename the cached images of release 0.5.0, whose names held no version, so that the photos are not needed again."""

from contextlib import suppress
from pathlib import Path


def migrate_cache(cache_directory: Path) -> None:
    for path in [*cache_directory.glob("portraits-*"), cache_directory / "thumbnails"]:
        with suppress(OSError):  # absent, or renamed by another process; either way it is only a cache miss
            path.rename(
                path.with_name(path.name.replace("portraits", "crops-v1").replace("thumbnails", "thumbnails-v1"))
            )
