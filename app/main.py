"""The `rapl-studio` command."""

import argparse
import os
import signal
import sys
import time
import tomllib
import webbrowser
from pathlib import Path

import rapl

from .config import ServerConfig, VisitorQuotas, is_loopback


def main(arguments: list[str] | None = None) -> None:
    options = _build_parser().parse_args(arguments)
    os.environ |= {"GRADIO_ANALYTICS_ENABLED": "False", "HF_HUB_DISABLE_TELEMETRY": "1"}
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        rapl.use_weights(options.weights)
        _run_app(_build_config(options), options)
    except (rapl.RaplError, OSError) as error:
        sys.exit(f"rapl-studio: {error}")
    except KeyboardInterrupt:
        pass


def _run_app(config: ServerConfig, options: argparse.Namespace) -> None:
    from . import hf_space, window

    browser = window.find_browser() if options.window else None
    hf_space.configure_zero_gpu()
    from .server import run_server

    with run_server(config, options.port) as url:
        print(f"RAPL Studio is running at {url}", flush=True)
        if browser:
            return window.run_window(browser, url)
        if not (options.no_browser or config.quotas):
            webbrowser.open(url)
        while True:
            time.sleep(1)


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="rapl-studio", description="Review the groups in your leaf photos.")
    parser.add_argument("project", metavar="PROJECT", nargs="?", type=Path, help="a project to open")
    parser.add_argument("--port", metavar="N", type=int, help="default: the first free one from 7860")
    parser.add_argument("--no-browser", action="store_true", help="do not open a browser")
    parser.add_argument("--window", action="store_true", help="open a window; closing it ends the app")
    parser.add_argument(
        "--home", metavar="FOLDER", type=Path, default=Path("~/RAPL Studio"), help="where new projects go"
    )
    parser.add_argument("--weights", type=Path, help="a local safetensors file, or a folder of them")
    sharing = parser.add_argument_group("sharing the app with others")
    sharing.add_argument("--host", help="the address to listen on (default: 127.0.0.1); any other needs --users")
    sharing.add_argument(
        "--users", metavar="FILE", type=Path, help='TOML with a line name = "password" for each person'
    )
    sharing.add_argument(
        "--allow", metavar="FOLDER", type=Path, action="append", default=[], help="a folder that they may read"
    )
    sharing.add_argument(
        "--public-host", metavar="NAME", action="append", default=[], help="a name that they reach it by"
    )
    return parser


def _build_config(options: argparse.Namespace) -> ServerConfig:
    home_directory = options.home.expanduser().resolve()
    public_hosts = [name.lower() for name in options.public_host]
    if os.environ.get("SPACE_ID"):
        public_hosts += os.environ.get("SPACE_HOST", "").lower().split(",")
        return ServerConfig(
            home_directory, options.host or "0.0.0.0", tuple(filter(None, public_hosts)), quotas=VisitorQuotas()
        )
    host = options.host or "127.0.0.1"
    passwords = _load_passwords(options.users) if options.users else {}
    if not passwords and (public_hosts or not is_loopback(host)):
        raise rapl.RaplError("Others could reach the app there, so it needs a login. Give --users FILE.")
    allowed_directories = tuple(directory.expanduser().resolve() for directory in options.allow)
    return ServerConfig(
        home_directory, host, tuple(public_hosts), passwords, allowed_directories, initial_project=options.project
    )


def _load_passwords(path: Path) -> dict[str, str]:
    try:
        passwords = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise rapl.RaplError(f"{path} is not valid TOML: {error}.") from error
    if not passwords or not all(isinstance(password, str) and len(password) >= 8 for password in passwords.values()):
        raise rapl.RaplError(f'{path} needs a line name = "password" for each person, with 8 characters or more.')
    return passwords
