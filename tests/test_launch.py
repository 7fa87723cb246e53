import functools
import http.server
import os
import shutil
import subprocess
import sys
import sysconfig
import threading
import venv
import zipfile
from pathlib import Path

import pytest

import launch
from tests.support.files import ROOT


@pytest.fixture
def clone_directory(tmp_path, monkeypatch):
    for name in ("requirements.txt", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    monkeypatch.setattr(launch, "ROOT", tmp_path)
    monkeypatch.setattr(launch, "VENV_DIRECTORY", tmp_path / ".venv")
    monkeypatch.setattr(launch, "VENV_PYTHON", tmp_path / ".venv/bin/python")
    return tmp_path


def get_venv_site_packages():
    return Path(sysconfig.get_path("purelib", "venv", vars={"base": launch.VENV_DIRECTORY}))


@pytest.fixture
def launcher_calls(clone_directory, monkeypatch):
    """Records what the launcher starts. It creates a real .venv, but installs nothing."""
    calls = []

    def fake_run(command, **options):
        calls.append(command[2])
        if command[2] == "venv":
            venv.create(launch.VENV_DIRECTORY, clear="--clear" in command, symlinks=True)
            (get_venv_site_packages() / "pip.py").touch()

    monkeypatch.setattr(launch, "has_configured_index", lambda: True)
    monkeypatch.setattr(launch.subprocess, "run", fake_run)
    monkeypatch.setattr(launch, "exec_python", lambda command: calls.append(Path(command[0]).name))
    monkeypatch.setattr("app.main.main", lambda arguments: calls.append("app"))
    return calls


def test_launcher_installs_only_when_requirements_change(tmp_path, launcher_calls):
    launch.main([])
    for requirement in ("numpy>=999", "numpy>=999", "not-installed-here"):
        (tmp_path / "requirements.txt").write_text(requirement)
        launch.main([])
    assert launcher_calls == ["app", "venv", "pip", "python", "python", "pip", "python"]


def test_launcher_recreates_venv_of_unsupported_python(tmp_path, launcher_calls):
    (tmp_path / "requirements.txt").write_text("not-installed-here")
    venv.create(launch.VENV_DIRECTORY, symlinks=True)
    site_packages = get_venv_site_packages()
    (site_packages / "pip.py").touch()
    (site_packages / "sitecustomize.py").write_text("import sys; sys.version_info = (3, 11, 7)")
    launch.main([])
    assert launcher_calls == ["venv", "pip", "python"]
    assert not (site_packages / "sitecustomize.py").exists()


def test_intel_mac_is_refused_before_any_installation(launcher_calls, monkeypatch):
    monkeypatch.setattr(launch.sys, "platform", "darwin")
    monkeypatch.setattr(launch.platform, "machine", lambda: "x86_64")
    with pytest.raises(SystemExit, match="Intel Macs"):
        launch.main([])
    assert not launcher_calls


UV_STUB = """
import os, pathlib, sys
pathlib.Path(sys.prefix, "uv-arguments").write_text(" ".join(sys.argv[1:]))
sys.exit(int(os.environ["UV_STUB_EXIT_CODE"]))
"""


def write_wheel(index_directory, name, source=""):
    (index_directory / name).mkdir(parents=True)
    with zipfile.ZipFile(index_directory / name / f"{name}-99-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", source)
        wheel.writestr(f"{name}-99.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 99\n")
        wheel.writestr(f"{name}-99.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{name}-99.dist-info/RECORD", "")


@pytest.fixture
def loopback_index_url(clone_directory, monkeypatch):
    """Serves stubs of uv, torch and torchvision to a real pip, in place of the editable install of the project."""
    for name, source in (("uv", UV_STUB), ("torch", ""), ("torchvision", "")):
        write_wheel(clone_directory / "index", name, source)
    for variable in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(variable)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_DISABLE_PIP_VERSION_CHECK", "1")
    subprocess.run([sys.executable, "-m", "venv", launch.VENV_DIRECTORY], check=True)
    run = subprocess.run

    def run_without_project(command, **options):
        return run([*command[:-2], "torch", "torchvision"] if "-e" in command else command, **options)

    monkeypatch.setattr(launch.subprocess, "run", run_without_project)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=clone_directory / "index")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_configured_index_supplies_torch(loopback_index_url, monkeypatch):
    assert not launch.has_configured_index()
    monkeypatch.setenv("PIP_INDEX_URL", loopback_index_url)
    launch.prepare_venv(include_test_extra=False)
    assert launch.succeeds_in_venv("import torch, torchvision")
    assert not (get_venv_site_packages() / "uv.py").exists()


@pytest.mark.parametrize("uv_exit_code", [0, 1])
def test_uv_selects_the_build_and_pip_is_the_fallback(loopback_index_url, monkeypatch, capsys, uv_exit_code):
    monkeypatch.setenv("PIP_INDEX_URL", loopback_index_url)
    monkeypatch.setenv("UV_STUB_EXIT_CODE", str(uv_exit_code))
    monkeypatch.setattr(launch, "has_configured_index", lambda: False)  # the loopback index stands for the default
    launch.prepare_venv(include_test_extra=False)
    arguments = (launch.VENV_DIRECTORY / "uv-arguments").read_text()
    assert "--torch-backend auto" in arguments and " torch>=" in arguments and " torchvision>=" in arguments
    assert ("Using the default build" in capsys.readouterr().out) == bool(uv_exit_code)
    assert launch.succeeds_in_venv("import torch, torchvision")
