import pytest
import torch

import rapl
from rapl.training.phase import PhaseKind, compute_learning_rate
from tests.support.training_phase import DEVICES, compute_gradients, create_phase, requires_cuda


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", PhaseKind)
def test_phase_reduces_loss_and_updates_only_its_own_proxies(kind, device):
    phase, _, state = create_phase(kind, device, mixed_precision=True, learning_rate=3e-3)
    proxies = [state.known_proxies, state.pseudo_labels.novel_proxies]
    initial_proxies = [tensor.detach().clone() for tensor in proxies]
    losses = [sum(phase.run_step(1).values()).item() for _ in range(8)]
    assert losses[-1] < losses[0]
    assert list(map(torch.equal, proxies, initial_proxies)) == [kind is PhaseKind.DISCOVER, kind is PhaseKind.PRETRAIN]


@pytest.mark.parametrize("device", DEVICES)
def test_mixed_precision_matches_float32_losses(device):
    def compute_losses(device, mixed_precision):
        phase = create_phase(PhaseKind.DISCOVER, device, "paper", mixed_precision=mixed_precision)[0]
        return {name: loss.item() for name, loss in phase.compute_gradients(0).items()}

    assert compute_losses(device, True) == pytest.approx(compute_losses("cpu", False), rel=0.03)


@pytest.mark.parametrize("device", DEVICES)
def test_pcl_ignores_coassociated_negatives(device):
    def compute_pcl(cluster_id):
        assignments = None if cluster_id is None else torch.full((26, 2), cluster_id)
        phase = create_phase(PhaseKind.DISCOVER, device, ensemble_assignments=assignments, pcl_proxies=False)[0]
        return phase.compute_gradients(0)["PCL"].item()

    assert compute_pcl(0) == 0, "all rows are co-associated, so there is no negative"
    assert compute_pcl(-1) == pytest.approx(compute_pcl(None)) and compute_pcl(None) > 0.01


@requires_cuda
@pytest.mark.parametrize("preset", ["full", "paper"])
def test_step_does_not_synchronize_with_cuda(preset):
    phase = create_phase(PhaseKind.DISCOVER, "cuda", preset, torch.arange(26)[:, None] % 5, mixed_precision=True)[0]
    phase.run_step(0)
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses = phase.run_step(1)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(loss.isfinite() for loss in losses.values())


def test_low_memory_gives_the_same_gradients():
    expected = compute_gradients(PhaseKind.DISCOVER)
    torch.testing.assert_close(compute_gradients(PhaseKind.DISCOVER, low_memory=True), expected)


def test_paper_learning_rate_schedule():
    rates = [compute_learning_rate(fraction, rapl.make_settings("paper")) for fraction in (0, 0.1, 0.55, 1)]
    assert rates == pytest.approx([1e-4, 0.01, 0.00505, 1e-4])
