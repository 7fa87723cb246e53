"""The report of `rapl doctor`: versions, device and weights."""

import platform
import shutil

import torch

from ..constants import DEFAULT_ENCODER
from ..models.device import format_device_name, select_compute_dtype, select_device
from ..models.weights import find_local_weights


def get_diagnostics() -> list[str]:
    device, weights = select_device(), find_local_weights(DEFAULT_ENCODER)
    dtype_name = str(select_compute_dtype(device)).removeprefix("torch.")
    lines = [
        f"Python {platform.python_version()} and torch {torch.__version__} on {platform.platform()}",
        f"Device: {format_device_name(device)}, computing in {dtype_name}",
        f"Weights: {weights}" if weights else f"Weights: not here yet. {DEFAULT_ENCODER} is downloaded on first use.",
    ]
    if shutil.which("nvidia-smi") and not torch.cuda.is_available():
        if torch.version.cuda:
            lines.append(
                f"An NVIDIA driver is installed, but CUDA {torch.version.cuda} finds no card. "
                "Check nvidia-smi, and update the driver."
            )
        else:
            lines.append(
                "An NVIDIA driver is installed, but this torch is built for the CPU alone. Run 'pip uninstall torch "
                "torchvision' in this environment, then the CUDA command from https://pytorch.org/get-started/locally/."
            )
    return lines
