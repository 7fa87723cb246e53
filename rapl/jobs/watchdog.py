"""Terminate a child process when its parent exits, so that it is never orphaned."""

import os
import threading
import time
from contextlib import suppress

import psutil


def start_parent_watchdog(parent_pid: int) -> None:
    """Lower this process's priority, and exit as soon as the process `parent_pid` does.

    Exiting without cleanup is safe because every write is atomic.
    """

    def exit_with_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent_pid)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.25)
        os._exit(1)

    with suppress(psutil.AccessDenied):
        psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 7))
    threading.Thread(target=exit_with_parent, daemon=True).start()
