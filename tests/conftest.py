import os
import shutil

import pytest
from filelock import FileLock

import rapl
from tests.support.synthetic_project import create_synthetic_project


@pytest.fixture
def project(tmp_path):
    """An empty project."""
    with rapl.Project(tmp_path / "project", create=True) as new_project:
        yield new_project


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    return tmp_path / "photos"


@pytest.fixture
def synthetic_project(tmp_path):
    """96 leaves of 12 clear classes, 6 of them known, with synthetic features. `truth` is by leaf id."""
    truth = create_synthetic_project(tmp_path / "made-up", 96, 12, width=96, noise=0.7)
    with rapl.Project(tmp_path / "made-up") as opened_project:
        opened_project.true_classes = truth
        yield opened_project


@pytest.fixture(scope="session")
def demo_directory(tmp_path_factory):
    """The demo, embedded with the pretrained encoder once for all pytest processes."""
    base_directory = tmp_path_factory.getbasetemp()
    shared_directory = base_directory.parent if "PYTEST_XDIST_WORKER" in os.environ else base_directory
    directory, marker_path = shared_directory / "demo-template", shared_directory / "demo-done"
    with FileLock(shared_directory / "demo.lock"):
        if not marker_path.exists():
            with rapl.Project(directory, create=True) as demo_project:
                demo_project.make_demo()
                demo_project.discover()
            marker_path.touch()
    return directory


@pytest.fixture
def demo(demo_directory, tmp_path):
    with rapl.Project(shutil.copytree(demo_directory, tmp_path / "demo")) as demo_copy:
        yield demo_copy
