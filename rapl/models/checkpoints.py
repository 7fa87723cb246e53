"""Nested state dicts in safetensors files. Nothing is pickled, so an untrusted project is safe to open."""

from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from ..errors import RaplError
from ..filesystem import atomic_write_path


def save_checkpoint(path: Path, sections: Mapping[str, Mapping[str, Tensor]]) -> None:
    """Write each tensor under the key `<section>/<name>`."""
    tensors = {
        f"{section}/{name}": tensor.detach().contiguous()
        for section, state in sections.items()
        for name, tensor in state.items()
    }
    with atomic_write_path(path, durable=True) as temporary_path:
        try:
            save_file(tensors, temporary_path)
        except SafetensorError as error:
            raise RaplError(f"The model could not be saved; is the disk full? ({error})") from error


def load_checkpoint(path: Path) -> dict[str, dict[str, Tensor]]:
    try:
        tensors = load_file(path, backend="pread")  # not mapped: Windows cannot replace a mapped file
    except (SafetensorError, FileNotFoundError) as error:
        raise RaplError(f"The model file {path} is missing or damaged. Go back to another model.") from error
    sections: dict[str, dict[str, Tensor]] = {}
    for key, tensor in tensors.items():
        section, name = key.split("/", 1)
        sections.setdefault(section, {})[name] = tensor
    return sections
