"""Computes heat maps in a persistent subprocess, because they need torch and the app's process must not import it."""

import multiprocessing
import os
import threading
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import lru_cache
from pathlib import Path

import rapl


class HeatmapProcessPool:
    def __init__(self) -> None:
        self._executor: ProcessPoolExecutor | None = None
        self._lock = threading.Lock()

    def render_heatmap(
        self, project_directory: Path, leaf_id: int, positive_leaf_ids: list[int], negative_leaf_ids: list[int]
    ) -> bytes:
        """Return the result of `Project.explain` as JPEG. The subprocess starts on first use and after a crash."""
        with self._lock:
            executor = self._executor = self._executor or ProcessPoolExecutor(
                max_workers=1,
                mp_context=multiprocessing.get_context("spawn"),
                initializer=rapl.start_parent_watchdog,
                initargs=(os.getpid(),),
            )
        try:
            future = executor.submit(_render_heatmap, project_directory, leaf_id, positive_leaf_ids, negative_leaf_ids)
            return future.result()
        except BrokenProcessPool as error:
            self._executor = None
            raise rapl.RaplError("The helper that draws heat maps ended unexpectedly. Please try again.") from error

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(cancel_futures=True)


@lru_cache(maxsize=1)
def _open_project(directory: Path) -> rapl.Project:
    return rapl.Project(directory)


def _render_heatmap(
    project_directory: Path, leaf_id: int, positive_leaf_ids: list[int], negative_leaf_ids: list[int]
) -> bytes:
    project = _open_project(project_directory)
    return rapl.encode_jpeg(project.explain(leaf_id, like=positive_leaf_ids, unlike=negative_leaf_ids))
