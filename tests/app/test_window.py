import os
import shutil
import subprocess
import sys

import psutil
import pytest

from tests.support.files import ROOT
from tests.support.polling import wait_until


@pytest.mark.skipif(
    not all(map(shutil.which, ["xvfb-run", "xdotool", "chromium"])), reason="needs xvfb, xdotool and chromium"
)
def test_closing_window_exits_app(tmp_path):
    command = ["xvfb-run", "-a", sys.executable, ROOT / "launch.py", "--window", "--home", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as xvfb_run:
        # Until the app has started, subshells of xvfb-run also have "--window" in their command line.
        assert any("is running" in line for line in xvfb_run.stdout)
        (app_process,) = (child for child in psutil.Process(xvfb_run.pid).children() if "--window" in child.cmdline())
        display_environment = os.environ | app_process.environ()

        def run_xdotool(*arguments):
            result = subprocess.run(["xdotool", *arguments], env=display_environment, capture_output=True, text=True)
            return result.stdout.split()

        try:
            window_id = wait_until(lambda: run_xdotool("search", "--name", "^RAPL Studio$"))[0]
            run_xdotool("windowfocus", "--sync", window_id, "key", "ctrl+w")
            assert xvfb_run.wait(30) == 0
        finally:
            if app_process.is_running():
                app_process.terminate()
