"""Thread pool and allocator settings for computing on a CPU."""

import ctypes
import platform
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import torch
from torch import Tensor

MAX_WORKER_COUNT = 8
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def get_worker_count() -> int:
    return min(MAX_WORKER_COUNT, torch.get_num_threads())


def map_batches_in_threads(function: Callable[[Tensor], Tensor], batches: Iterable[Tensor]) -> list[Tensor]:
    """Parallelize across batches: intra-op threads would synchronize after every layer."""
    thread_count, worker_count = torch.get_num_threads(), get_worker_count()
    try:
        return list(_get_thread_pool(worker_count, thread_count // worker_count).map(function, batches))
    finally:
        torch.set_num_threads(thread_count)  # otherwise new threads inherit the workers' setting


def configure_allocator() -> None:
    """Stop glibc from returning freed tensors to the system: mapping them again costs a quarter of the time."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 1 << 30)
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 1 << 25)


def trim_heap() -> None:
    """Return free pages of glibc's heap to the system. Aligned tensors fragment it from step to step."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@cache
def _get_thread_pool(worker_count: int, threads_per_worker: int) -> ThreadPoolExecutor:
    def initialize_worker() -> None:
        torch.get_num_threads()  # triggers torch's lazy per-thread initialization, which would undo the next line
        torch.set_num_threads(threads_per_worker)

    return ThreadPoolExecutor(worker_count, initializer=initialize_worker)
