"""The `rapl` command. An error becomes one line on stderr and exit code 1."""

import signal
import sys

from ..errors import DamagedProjectError, RaplError
from ..models.weights import use_weights
from .parser import build_parser


def main(arguments: list[str] | None = None) -> None:
    options = vars(build_parser().parse_args(arguments))
    use_weights(options.pop("weights", None))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    from . import commands

    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        getattr(commands, options.pop("handler"))(**options)
    except DamagedProjectError as error:
        sys.exit(f"rapl: {error} rapl restore goes back to its last backup.")
    except RaplError as error:
        sys.exit(f"rapl: {error}")
    except OSError as error:
        sys.exit(f"rapl: {error.strerror or error}" + (f": {error.filename}" if error.filename else ""))
    except KeyboardInterrupt:
        sys.exit("rapl: Stopped.")
