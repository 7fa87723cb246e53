"""Kill the app or its worker at random times, and check that no acknowledged decision is lost.

python -m benchmarks.crash_recovery [KILL_COUNT]
"""

import sys
import tempfile
from pathlib import Path

import rapl
from tests.support.crash_injection import inject_crashes


def main(kill_count):
    with tempfile.TemporaryDirectory() as home_directory:
        with rapl.Project(Path(home_directory, "demo"), create=True) as project:
            project.make_demo()
            project.discover()
        print(inject_crashes(project.folder, kill_count))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
