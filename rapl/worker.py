"""Entry point of the worker process: `python -m rapl.worker PROJECT_DIRECTORY JOB_KIND OPTIONS_JSON PARENT_PID`."""

import json
import signal
import sys

from .errors import RaplError
from .jobs.watchdog import start_parent_watchdog


def main(project_directory: str, job_kind: str, options_json: str, parent_pid: str) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    start_parent_watchdog(int(parent_pid))
    from .api import Project

    with Project(project_directory) as project:
        if job_kind == "maps":
            project.map("t-SNE")
            project.map("UMAP")
        elif job_kind == "train":
            project.train(**json.loads(options_json))
        else:
            project.discover(**json.loads(options_json), background=True)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except RaplError as error:
        sys.exit(str(error))
