"""Seconds from a directory of photos to groups, including start-up, for the baseline, the app, the CLI and the API.

python -m benchmarks.first_groups_latency PARTLY_LABELED_DIRECTORY
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.browser import AppPage, launch_chromium, run_app

API_SCRIPT = """
import rapl, sys
project = rapl.Project(sys.argv[1], create=True)
project.import_photos(sys.argv[2])
project.discover()
"""


def time_python_commands(*commands):
    start_time = time.perf_counter()
    for command in commands:
        subprocess.run([sys.executable, *command], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start_time


def time_app_import(photo_directory, home_directory):
    with run_app(home_directory) as app, launch_chromium() as browser:
        app_page = AppPage(browser.new_context(), app.url)
        app_page.page.get_by_label("Folder or zip").fill(str(photo_directory))
        start_time = time.perf_counter()
        app_page.get_button("Import", exact=True).click()
        app_page.wait_for_groups(timeout=3600)
        return time.perf_counter() - start_time


def main(photo_directory):
    with tempfile.TemporaryDirectory() as home_directory:
        cli_project, api_project = Path(home_directory, "cli"), Path(home_directory, "api")
        cli_commands = ["-m", "rapl", "import", cli_project, photo_directory], ["-m", "rapl", "discover", cli_project]
        print(f"baseline: {time_python_commands(['-m', 'benchmarks.baseline', photo_directory, '30']):.1f}")
        print(f"app, Import to first groups: {time_app_import(photo_directory, Path(home_directory)):.1f}")
        print(f"command: {time_python_commands(*cli_commands):.1f}")
        print(f"API: {time_python_commands(['-c', API_SCRIPT, api_project, photo_directory]):.1f}")
        print(f"rapl --help: {time_python_commands(['-m', 'rapl', '--help']):.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
