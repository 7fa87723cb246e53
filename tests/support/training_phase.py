"""A small training phase with random weights, which needs no download."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F

import rapl
from rapl.models.network import RaplNetwork
from rapl.training.data import ViewLoader
from rapl.training.phase import PhaseKind, TrainingPhase
from rapl.training.state import PseudoLabels, TrainingState

requires_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=requires_cuda)]
_SETTINGS = {"encoder": "resnet18", "side": 32, "batch": 8, "trained_blocks": 0, "head": [16], "mixed_precision": False}


def create_phase(kind, device="cpu", preset="quick", ensemble_assignments=None, **overrides):
    """Return the phase, its network and its state, for 20 images, 3 known classes and 3 novel ones."""
    settings, device = rapl.make_settings(preset, _SETTINGS | overrides), torch.device(device)
    torch.manual_seed(0)
    network, scale = RaplNetwork(settings, pretrained=False).move_to(device), settings.stored_image_size // 4
    images = np.random.default_rng(0).integers(0, 255, (20, 4, 4, 3), np.uint8).repeat(scale, 1).repeat(scale, 2)
    known_proxies, novel_proxies = (F.normalize(torch.randn(3, 16)).to(device) for _ in range(2))
    state = TrainingState(known_proxies, PseudoLabels(novel_proxies, torch.arange(20)[:, None], ensemble_assignments))
    loader, labels = ViewLoader(images, settings, device), torch.arange(20) % 4 - 1
    return TrainingPhase(kind, network, loader, labels, state, settings), network, state


def compute_gradients(kind, **overrides):
    phase, network, state = create_phase(kind, **overrides)
    phase.compute_gradients(0)
    proxies = state.known_proxies if kind is PhaseKind.PRETRAIN else state.pseudo_labels.novel_proxies
    return [parameter.grad for parameter in [*network.parameters(), proxies]]
