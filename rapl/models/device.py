"""Device and precision selection."""

import os
import warnings
from functools import cache

import torch
from torch import Tensor


def select_device() -> torch.device:
    """Return RAPL_DEVICE if it is set; otherwise a usable CUDA device, MPS or the CPU, in that order."""
    if configured_device := os.environ.get("RAPL_DEVICE"):
        return torch.device(configured_device)
    if torch.cuda.is_available() and not find_unsupported_gpu():
        return _get_cuda_device()
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


@cache
def find_unsupported_gpu() -> str | None:
    """Return the name of the CUDA device if this build of torch has no kernels for it."""
    if not torch.cuda.is_available():
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device=_get_cuda_device()).add_(1).item()
    except RuntimeError as error:
        if "no kernel image" not in str(error):
            raise
        return torch.cuda.get_device_name(_get_cuda_device())
    return None


def _get_cuda_device() -> torch.device:
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))


def format_device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return f"CUDA ({torch.cuda.get_device_name(device)})"
    if device.type == "mps":
        return "Apple GPU (MPS)"
    if not os.environ.get("RAPL_DEVICE") and (gpu_name := find_unsupported_gpu()):
        return f"CPU (this build of PyTorch does not support the {gpu_name})"
    return "CPU"


def select_compute_dtype(device: torch.device) -> torch.dtype:
    """Return a 16-bit type only where the hardware supports it: emulation is slower than float32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return torch.float32


def is_cpu_without_bfloat16(device: torch.device) -> bool:
    """On such a CPU a run takes more than twice the time, and more memory."""
    return device.type == "cpu" and select_compute_dtype(device) == torch.float32


def create_autocast(device: torch.device, *, enabled: bool = True) -> torch.autocast:
    dtype = select_compute_dtype(device) if enabled else torch.float32
    return torch.autocast(device.type, None if dtype == torch.float32 else dtype, enabled=dtype != torch.float32)


def move_to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy `tensor` to `device`, asynchronously on CUDA."""
    return tensor.to(device, non_blocking=device.type == "cuda")


def is_out_of_memory(error: BaseException) -> bool:
    message = str(error).lower()
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or (
        isinstance(error, RuntimeError) and ("out of memory" in message or "can't allocate memory" in message)
    )
