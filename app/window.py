"""The desktop window: Chrome, Edge or Chromium in app mode."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import rapl

_BROWSER_EXECUTABLES = (
    *("chromium", "chromium-browser", "google-chrome", "microsoft-edge", "brave-browser"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
    str(Path(os.environ.get("PROGRAMFILES(X86)", ""), "Microsoft/Edge/Application/msedge.exe")),
    str(Path(os.environ.get("PROGRAMFILES", ""), "Google/Chrome/Application/chrome.exe")),
)
_BROWSER_FLAGS = (
    "--window-size=1366,800",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


def find_browser() -> str:
    if executable := next(filter(None, map(shutil.which, _BROWSER_EXECUTABLES)), None):
        return executable
    raise rapl.RaplError("--window needs Chrome, Edge or Chromium. Install one, or leave the option out.")


def run_window(browser: str, url: str) -> None:
    """Open `url` and block until the window is closed.

    A temporary profile forces a new browser process; otherwise a running one would take over and this one would exit.
    """
    root_flags = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile_directory:
        command = [browser, f"--app={url}", f"--user-data-dir={profile_directory}", *_BROWSER_FLAGS, *root_flags]
        exit_code = subprocess.call(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    if exit_code > 0:
        raise rapl.RaplError(f"{browser} could not show a window (code {exit_code}). Leave --window out.")
