from pathlib import Path

import pytest
import torch

from rapl.models.checkpoints import load_checkpoint, save_checkpoint

MEMORY_MAPS = Path("/proc/self/maps")


@pytest.mark.skipif(not MEMORY_MAPS.exists(), reason="needs Linux's list of memory mappings")
def test_loaded_checkpoint_is_not_memory_mapped(tmp_path):
    path = tmp_path / "checkpoint.safetensors"
    save_checkpoint(path, {"state": {"known": torch.arange(4.0)}})
    checkpoint = load_checkpoint(path)
    assert str(path) not in MEMORY_MAPS.read_text() and checkpoint["state"]["known"].tolist() == [0, 1, 2, 3]
