"""Process group helpers for torchrun and accelerate. Without a launcher, the world size is 1."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

TIMEOUT = timedelta(hours=12)  # the other ranks wait while rank 0 embeds the collection


def get_rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def get_world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def is_primary() -> bool:
    return get_rank() == 0


@contextmanager
def init_process_group(device: torch.device) -> Iterator[None]:
    if int(os.environ.get("WORLD_SIZE", "1")) == 1 or dist.is_initialized():
        yield
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=TIMEOUT)
    try:
        yield
    finally:
        dist.destroy_process_group()


def broadcast_object(value: Any) -> Any:
    """Return rank 0's `value` on every rank."""
    values = [value]
    if get_world_size() > 1:
        dist.broadcast_object_list(values)
    return values[0]


def all_gather_with_grad(local_rows: Tensor) -> Tensor:
    """Concatenate the rows of all ranks.

    Every rank then computes the same loss, and backpropagates through its own rows only. Those gradients are
    multiplied by the world size, because DistributedDataParallel averages what should be summed.
    """
    if (world_size := get_world_size()) == 1:
        return local_rows
    gathered = [torch.empty_like(local_rows) for _ in range(world_size)]
    dist.all_gather(gathered, local_rows.detach().contiguous())
    gathered[get_rank()] = local_rows.detach() + (local_rows - local_rows.detach()) * world_size
    return torch.cat(gathered)
