"""Start RAPL Studio: `python launch.py [PROJECT] [options]`. Run its tests: `python launch.py --test`.

The launcher creates .venv on first use, and reinstalls when the requirements or the Python version change. If the
current interpreter already satisfies the requirements, as on a Hugging Face Space, it is used directly.
"""

import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

MIN_PYTHON_VERSION = (3, 12)
ROOT = Path(__file__).resolve().parent
VENV_DIRECTORY = ROOT / ".venv"
VENV_PYTHON = VENV_DIRECTORY / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def main(arguments: list[str]) -> int:
    if sys.version_info < MIN_PYTHON_VERSION:
        min_version = ".".join(map(str, MIN_PYTHON_VERSION))
        sys.exit(f"RAPL Studio needs Python {min_version} or newer, and this is {sys.version.split()[0]}.")
    if (sys.platform, platform.machine()) == ("darwin", "x86_64"):
        sys.exit("RAPL Studio needs PyTorch, which has no build for Intel Macs or for an Intel Python under Rosetta.")
    is_test_run = "--test" in arguments
    if not all(map(is_installed, read_requirements(is_test_run))):
        prepare_venv(is_test_run)
        if Path(sys.prefix).resolve() != VENV_DIRECTORY.resolve():
            return exec_python([str(VENV_PYTHON), __file__, *arguments])
    if is_test_run:
        if not (shutil.which("chromium") or shutil.which("chromium-browser")):
            subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
        pytest_arguments = [argument for argument in arguments if argument != "--test"]
        return subprocess.call([sys.executable, "-m", "pytest", *pytest_arguments], cwd=ROOT)
    from app.main import main as run_app

    run_app(arguments)
    return 0


def read_requirements(include_test_extra: bool) -> list[str]:
    import tomllib

    extras = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["optional-dependencies"]
    requirements = (ROOT / "requirements.txt").read_text(encoding="utf-8").split()
    return requirements + (extras["test"] if include_test_extra else [])


def is_installed(requirement: str) -> bool:
    try:
        from packaging.requirements import Requirement

        parsed_requirement = Requirement(requirement)
        return parsed_requirement.specifier.contains(metadata.version(parsed_requirement.name), prereleases=True)
    except ImportError:  # also the base class of metadata.PackageNotFoundError
        return False


def prepare_venv(include_test_extra: bool) -> None:
    """Create .venv and install the package, unless a marker file shows that this was done for the same inputs."""
    marker_path = VENV_DIRECTORY / ("installed-for-tests" if include_test_extra else "installed")
    inputs = [str(ROOT), str(sys.version_info[:2]), *read_requirements(include_test_extra)]
    digest = hashlib.sha256(" ".join(inputs).encode()).hexdigest()
    if VENV_PYTHON.exists() and marker_path.exists() and marker_path.read_text() == digest:
        return
    print(f"Setting up {VENV_DIRECTORY}. The first time, this takes some minutes.", flush=True)
    try:
        if not succeeds_in_venv(f"import sys; sys.exit(sys.version_info < {MIN_PYTHON_VERSION})"):
            subprocess.run([sys.executable, "-m", "venv", "--clear", str(VENV_DIRECTORY)], check=True)
        elif not succeeds_in_venv("import pip"):
            subprocess.run([sys.executable, "-m", "venv", str(VENV_DIRECTORY)], check=True)
        install_torch_build()
        package = ".[test]" if include_test_extra else "."
        subprocess.run([str(VENV_PYTHON), "-m", "pip", "install", "-e", package], cwd=ROOT, check=True)
    except subprocess.CalledProcessError:
        sys.exit("The setup failed; the cause is above. Put that right and start again.")
    marker_path.write_text(digest)


def install_torch_build() -> None:
    """Install the PyTorch build that matches the machine's GPU driver, or the CPU build if there is none.

    If the user has configured an index, or if this fails, pip installs its default build with the other requirements.
    """
    if has_configured_index():
        return
    python, requirements = str(VENV_PYTHON), [item for item in read_requirements(False) if item.startswith("torch")]
    uv_options = ["--python", python, "--torch-backend", "auto", "--no-cache"]
    try:
        subprocess.run([python, "-m", "pip", "install", "--quiet", "uv"], check=True)
        subprocess.run([python, "-m", "uv", "pip", "install", *uv_options, *requirements], check=True)
    except subprocess.CalledProcessError:
        print("The PyTorch build for this machine could not be installed. Using the default build.", flush=True)


def has_configured_index() -> bool:
    """Return whether a pip configuration file or environment variable changes the package indexes."""
    configuration = subprocess.check_output([str(VENV_PYTHON), "-m", "pip", "config", "list"], text=True)
    return bool(re.search(r"\.(index-url|extra-index-url|no-index)=", configuration))


def succeeds_in_venv(code: str) -> bool:
    return VENV_PYTHON.exists() and subprocess.call([str(VENV_PYTHON), "-c", code], stderr=subprocess.DEVNULL) == 0


def exec_python(command: list[str]) -> int:
    """Replace this process with `command`, so that it receives the signals. On Windows, run it as a child instead."""
    if os.name != "nt":
        os.execv(command[0], command)
    try:
        return subprocess.call(command)
    except KeyboardInterrupt:
        return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
