"""Jinja rendering. Autoescaping is on because class and file names are user input."""

import re
from datetime import datetime
from pathlib import Path

import jinja2

import rapl

IMPORT_OPTIONS_TITLE = "Label table, and how the folders are read"
_CONTROL_BY_FLAG = {
    "--labels": "Label table",
    "--encoding": "Encoding",
    "--file-column": "File column",
    "--label-column": "Label column",
    "--class-level": "Class level",
}


def format_duration(seconds: float) -> str:
    if seconds < 50:
        return f"{max(5, round(seconds / 5) * 5)} s"
    return f"{round(seconds / 60)} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def format_message(message: object) -> str:
    """Replace the command-line flags that a message of the library names with the app's controls."""
    return re.sub(
        r"\((--[a-z-]+)\)",
        lambda match: (
            f"(“{_CONTROL_BY_FLAG[match[1]]}”, under “{IMPORT_OPTIONS_TITLE}”)"
            if match[1] in _CONTROL_BY_FLAG
            else match[0]
        ),
        str(message),
    )


def format_probability(probability: float) -> str:
    """Round down, so that 89.6% is not shown at the level of a clear group."""
    return f"{int(round(100 * probability, 6))}%"


def format_local_time(iso_timestamp: str) -> str:
    return datetime.fromisoformat(iso_timestamp).astimezone().strftime("%Y-%m-%d %H:%M")


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_ENVIRONMENT.filters |= {
    "format_count": rapl.format_count,
    "format_duration": format_duration,
    "format_message": format_message,
    "format_probability": format_probability,
    "format_local_time": format_local_time,
}
_ENVIRONMENT.globals |= {"PALETTE": rapl.PALETTE, "Status": rapl.Status}


def render_template(name: str, /, **variables: object) -> str:
    """Render `templates/<name>.html`."""
    return _ENVIRONMENT.get_template(f"{name}.html").render(variables)
