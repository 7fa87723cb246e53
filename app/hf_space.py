"""Start-up on Hugging Face Spaces."""

import os
import subprocess
import time
from pathlib import Path

import rapl


def prepare_demo_template(home_directory: Path) -> Path:
    """Return the demo project that each visitor gets a copy of. Its features and projections are computed once."""
    directory = home_directory / "demo-template"
    with rapl.Project(directory, create=True) as project:
        if not project.notice:
            project.make_demo()
        if project.needs_embedding():
            project.start("discover")
            while (job := project.job()).running:
                time.sleep(0.2)
            if job.error:
                raise rapl.RaplError(job.error)
        if not project.get_cached_map("UMAP") and (worker := project.start_projection_worker()).wait():
            raise subprocess.CalledProcessError(worker.returncode, worker.args)
    return directory


def configure_zero_gpu() -> None:
    """Register the `spaces.GPU` function without which ZeroGPU starts no app. Workers still run on the CPU."""
    if os.environ.get("SPACES_ZERO_GPU"):
        import spaces

        spaces.GPU(_noop)
        os.environ["RAPL_DEVICE"] = "cpu"


def _noop() -> None:
    pass
