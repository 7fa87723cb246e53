import os
import secrets
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect

import rapl
from app.config import ServerConfig, VisitorQuotas
from app.hf_space import configure_zero_gpu
from app.state.app_state import AppState
from tests.support.browser import run_app
from tests.support.files import read_csv, write_leaves
from tests.support.polling import wait_until

SPACE_ENVIRONMENT = {"SPACE_ID": "someone/rapl-studio", "SPACE_HOST": "someone-rapl-studio.hf.space"}
VISITOR_TOKEN = "a" * 32


@pytest.fixture(scope="module")
def space(demo_directory, tmp_path_factory):
    home_directory = tmp_path_factory.mktemp("space")
    shutil.copytree(demo_directory, home_directory / demo_directory.name)
    with run_app(home_directory, env=SPACE_ENVIRONMENT) as app:
        yield app


@pytest.fixture
def visitor_pages(space, open_page):
    app_pages = open_page(url=space.url), open_page(url=space.url)
    for app_page in app_pages:
        app_page.wait_for_groups()
    return app_pages


@pytest.fixture
def app_state(space):
    """An in-process AppState with short timeouts."""
    quotas = VisitorQuotas(job_timeout_seconds=1, idle_timeout_seconds=8)
    state = AppState(ServerConfig(space.home_directory, quotas=quotas))
    yield state
    state.close()


def test_visitors_are_isolated(visitor_pages):
    first, second = visitor_pages
    for app_page in visitor_pages:
        expect(app_page.page.locator("#map-caption")).to_have_text("UMAP")
        expect(app_page.page.locator("[data-panel=banner]")).to_contain_text("temporary")
    first.submit_text("Mine")
    first.select_tab("Export")
    assert "Mine" in {row["label"] for row in read_csv(first.download_file(first.get_button("Download", exact=True)))}
    expect(second.page.locator("#progress-summary")).to_contain_text("0 confirmed")
    project_key = first.page.url.rpartition("=")[2]
    for path in (f"/rapl/p/{project_key}/leaf/1/thumbnail", first.page.locator("#download").get_attribute("href")):
        statuses = [
            app_page.page.evaluate("path => fetch(path).then(response => response.status)", path)
            for app_page in visitor_pages
        ]
        assert statuses == [200, 400]


def test_jobs_of_visitors_are_queued(visitor_pages, tmp_path):
    first, second = visitor_pages
    first.select_tab("Train")
    first.get_button("Start training").click()
    expect(first.page.locator("#job")).to_be_visible()
    second.select_tab("Photos")
    second.page.set_input_files("[data-kind=directory]", write_leaves(tmp_path / "own", "A/1.jpg", "2.jpg", "3.jpg"))
    expect(second.page.locator("#preview")).to_contain_text("Found 3 photos")
    second.get_button("Import", exact=True).click()
    expect(second.page.locator("[data-panel=banner]")).to_contain_text("number 1 in the queue")
    first.get_button("Stop").click()
    second.wait_for_groups()
    assert set(second.page.locator(".tile figcaption").all_inner_texts()) <= {"2.jpg", "3.jpg"}


def test_only_space_host_is_allowed(space):
    assert httpx.get(space.url, headers={"Host": SPACE_ENVIRONMENT["SPACE_HOST"]}).status_code == 200
    assert httpx.get(space.url, headers={"Host": "other.example"}).status_code == 421


def test_upload_quota(space):
    headers = {"Cookie": f"rapl_visitor={secrets.token_hex(16)}"}
    statuses = [
        httpx.put(f"{space.url}rapl/upload?path=a/{index}.zip", content=bytes(80 << 20), headers=headers).status_code
        for index in (0, 1)
    ]
    assert statuses == [200, 400]


def test_concurrent_visitors(space):
    def label_groups(visitor_index):
        with httpx.Client(base_url=space.url, timeout=60) as client:
            client.headers["Cookie"] = client.get("").headers["set-cookie"].partition(";")[0]
            path = f"rapl/p/{client.get('rapl/initial-project').json()}/actions"
            response = client.post(path, json={"command": "refresh"}).json()
            for _ in range(3):
                request = {"command": "label", "text": f"Of {visitor_index}", "view": response["view"]}
                response = client.post(path, json=request).json()
            return [name for name in response["status"]["class_names"] if name.startswith("Of")]

    with ThreadPoolExecutor(10) as executor:
        assert list(executor.map(label_groups, range(10))) == [[f"Of {index}"] for index in range(10)]


def test_visitor_cannot_read_server_paths(space, app_state):
    workspace = app_state.get_workspace(VISITOR_TOKEN)
    for path in (str(space.home_directory), "~", "upload:../../x"):
        with pytest.raises(rapl.RaplError):
            workspace.resolve_allowed_path(path)


def test_job_times_out_and_idle_workspace_is_deleted(app_state):
    workspace = app_state.get_workspace(VISITOR_TOKEN)
    workspace.default_session.submit_job("train")
    assert wait_until(lambda: app_state.get_workspace(VISITOR_TOKEN).default_session.project.job().state == "stopped")
    assert wait_until(lambda: not workspace.home_directory.exists())


def test_zero_gpu_registers_function_and_selects_cpu(monkeypatch):
    registered_functions = []
    monkeypatch.setitem(sys.modules, "spaces", SimpleNamespace(GPU=registered_functions.append))
    monkeypatch.setenv("SPACES_ZERO_GPU", "true")
    monkeypatch.setenv("RAPL_DEVICE", "cuda")
    configure_zero_gpu()
    assert len(registered_functions) == 1
    assert os.environ["RAPL_DEVICE"] == "cpu"
