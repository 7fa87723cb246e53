import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import httpx

from tests.support.browser import run_app
from tests.support.files import ROOT


def test_wheel_runs_outside_checkout(tmp_path):
    """The wheel is installed without dependencies in a new environment, which imports them from the current one."""
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "node_modules")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=ignored)
    subprocess.run([sys.executable, "-m", "build", "--wheel", source], check=True, capture_output=True)
    (wheel,) = source.glob("dist/*.whl")
    expected_files = {
        path.relative_to(source).as_posix() for package in ("rapl", "app") for path in (source / package).rglob("*.*")
    }
    assert {name.replace("rapl_app/", "app/") for name in zipfile.ZipFile(wheel).namelist()} >= expected_files

    environment = tmp_path / "env"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    subprocess.run(
        [sys.executable, "-m", "pip", "--python", environment, "install", "-q", "--no-deps", wheel], check=True
    )
    next(environment.rglob("site-packages")).joinpath("dependencies.pth").write_text(sysconfig.get_path("purelib"))
    scripts = environment / ("Scripts" if os.name == "nt" else "bin")
    result = subprocess.run([scripts / "rapl", "demo", "demo"], cwd=tmp_path, capture_output=True, text=True)
    assert "100 leaves" in result.stdout, result.stderr
    with run_app(tmp_path, command=[scripts / "rapl-studio"]) as app:
        for path in ("", "rapl/static/review/main.js", "rapl/plotly.js"):
            assert httpx.get(app.url + path).status_code == 200, path
