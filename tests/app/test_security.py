import httpx
import psutil
import pytest
from playwright.sync_api import expect

import rapl
from app.main import main
from app.state.project_session import compute_project_key
from tests.support.browser import run_app
from tests.support.files import write_leaves
from tests.support.synthetic_project import create_synthetic_project

CREDENTIALS = {"username": "Ada", "password": "correct horse"}


@pytest.fixture(scope="module")
def login_server(tmp_path_factory):
    """An app that requires a login. Beside its home directory, "allowed" may be read and "private" may not."""
    root = tmp_path_factory.mktemp("login")
    create_synthetic_project(root / "home/shared", 48, 6, width=32)
    for name in ("allowed", "private"):
        write_leaves(root / name, "A/1.jpg")
    (root / "users.toml").write_text('Ada = "correct horse"')
    with run_app(root / "home", "--users", root / "users.toml", "--allow", root / "allowed") as app:
        yield app


@pytest.mark.parametrize(
    ("headers", "expected_status"),
    [
        ({}, 200),
        ({"Host": "other.example"}, 421),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_cross_site_requests_are_refused(server, served_project, headers, expected_status):
    for path in ("config", f"rapl/p/{compute_project_key(served_project.folder)}/leaf/1/thumbnail"):
        assert httpx.get(server.url + path, headers=headers).status_code == expected_status


def test_page_makes_no_external_requests(browser, server, served_project):
    page, external_urls = browser.new_page(), []

    def block_external_request(route):
        if route.request.url.startswith(server.url):
            route.continue_()
        else:
            external_urls.append(route.request.url)
            route.abort()

    page.route("**/*", block_external_request)
    page.goto(f"{server.url}?project={compute_project_key(served_project.folder)}")
    expect(page.locator("#map-caption")).to_have_text("UMAP")
    page.close()
    assert external_urls == []


def test_upload_rejects_path_traversal(server):
    assert httpx.put(f"{server.url}rapl/upload", params={"path": "a/../../b.jpg"}, content=b"x").status_code == 400


def test_non_loopback_host_requires_login(monkeypatch):
    monkeypatch.setattr("app.main._run_app", lambda *arguments: pytest.fail("the server was started"))
    with pytest.raises(SystemExit, match="needs a login"):
        main(["--host", "0.0.0.0"])


def test_server_listens_only_on_requested_host(login_server):
    connections = psutil.Process(login_server.process.pid).net_connections()
    assert {connection.laddr.ip for connection in connections if connection.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.parametrize("auth", [None, ("Ada", "wrong"), ("Eve", "")])
def test_every_route_requires_login(login_server, auth):
    project_key = compute_project_key(login_server.home_directory / "shared")
    for path in ("", "config", "docs", "rapl/static/client.js", f"rapl/p/{project_key}/leaf/1/thumbnail"):
        assert httpx.get(login_server.url + path, auth=auth).status_code == 401, path


def test_decision_records_login_name(login_server, open_page):
    with rapl.Project(login_server.home_directory / "shared") as project:
        open_page(project, url=login_server.url, http_credentials=CREDENTIALS).press_keys("Enter")
        assert project.history()[0].who == "Ada"


def test_user_reads_only_allowed_directories(login_server, open_page):
    page = open_page(url=login_server.url, http_credentials=CREDENTIALS).page
    for directory, expected_message in (("allowed/../private", "not open to you"), ("allowed", "Found 1 photo")):
        page.get_by_label("Folder or zip").fill(f"{login_server.home_directory.parent}/{directory}")
        page.keyboard.press("Enter")
        expect(page.locator("#preview")).to_contain_text(expected_message)
