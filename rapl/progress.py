"""The progress callback of long-running operations."""

from collections.abc import Callable

type ProgressCallback = Callable[[str, int, int], None]  # phase, completed steps, total steps


def ignore_progress(phase: str, done: int, total: int) -> None:
    """Discard the update. This is the default `ProgressCallback`."""
