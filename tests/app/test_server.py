import socket

import httpx
import pytest

import rapl
from app.state.scheduler import JobScheduler
from app.state.workspace import Workspace
from tests.support.browser import run_app
from tests.support.files import write_leaves


def test_app_starts_behind_an_http_proxy(tmp_path):
    with socket.socket() as proxy:  # bound and not listening, so a request through it is refused
        proxy.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        with run_app(tmp_path, env={"http_proxy": url, "HTTP_PROXY": url, "no_proxy": "", "NO_PROXY": ""}) as app:
            assert httpx.get(app.url, trust_env=False).status_code == 200


def test_link_out_of_the_allowed_directories_is_refused(tmp_path):
    allowed = write_leaves(tmp_path / "allowed", "a.jpg")
    workspace = Workspace(tmp_path / "home", tmp_path / "temporary", JobScheduler(None), allowed_directories=(allowed,))
    (allowed / "inside.jpg").symlink_to(allowed / "a.jpg")
    workspace.require_allowed_files(allowed, rapl.preview_import(allowed).source.file_names)
    (allowed / "outside").symlink_to(write_leaves(tmp_path / "private", "b.jpg"))
    with pytest.raises(rapl.RaplError, match=r"outside/b\.jpg is a link"):
        workspace.require_allowed_files(allowed, rapl.preview_import(allowed).source.file_names)
