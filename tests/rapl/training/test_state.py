import pytest
import torch

import rapl
from rapl.training.state import TrainingState

STORED_KEYS = ["known", "new", "positives", "kin", "step"]


def test_stored_keys_round_trip():
    tensors = {key: torch.tensor(index) for index, key in enumerate(STORED_KEYS)}
    state = TrainingState.from_tensors(tensors, torch.device("cpu"))
    assert state.pseudo_labels.ensemble_assignments is tensors["kin"] and state.to_tensors() == tensors


def test_unexpected_key_is_rejected():
    with pytest.raises(rapl.RaplError, match="ensemble"):
        TrainingState.from_tensors(dict.fromkeys([*STORED_KEYS, "ensemble"], torch.tensor(0)), torch.device("cpu"))
