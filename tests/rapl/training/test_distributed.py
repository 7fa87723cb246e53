import subprocess
import sys
from pathlib import Path

import torch
import torch.distributed as dist

from rapl.training.phase import PhaseKind
from tests.support.files import ROOT
from tests.support.training_phase import compute_gradients


def run_distributed_worker(rank, directory):
    dist.init_process_group("gloo", init_method=Path(directory, "rendezvous").as_uri(), rank=rank, world_size=2)
    torch.save([compute_gradients(kind) for kind in PhaseKind], Path(directory, f"{rank}.pt"))
    dist.destroy_process_group()


def test_two_ranks_get_the_gradients_of_one_process(tmp_path):
    script = f"import runpy, sys; runpy.run_path({__file__!r})['run_distributed_worker'](int(sys.argv[1]), sys.argv[2])"
    workers = [subprocess.Popen([sys.executable, "-c", script, str(rank), tmp_path], cwd=ROOT) for rank in (0, 1)]
    assert [worker.wait(120) for worker in workers] == [0, 0]
    expected = [compute_gradients(kind) for kind in PhaseKind]
    for rank in (0, 1):
        torch.testing.assert_close(torch.load(tmp_path / f"{rank}.pt"), expected, atol=1e-4, rtol=1e-3)
