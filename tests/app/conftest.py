import itertools

import pytest
from playwright.sync_api import expect

import rapl
from app.state.project_session import compute_project_key
from rapl.services.grouping import projections
from tests.support.browser import AppPage, launch_chromium, run_app
from tests.support.synthetic_project import create_synthetic_project

expect.set_options(timeout=20_000)
_project_numbers = itertools.count()


@pytest.fixture(scope="package")
def browser():
    with launch_chromium() as chromium:
        yield chromium


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with run_app(tmp_path_factory.mktemp("app-home")) as app:
        yield app


@pytest.fixture
def open_page(browser, server):
    """A factory of AppPage objects. An uncaught exception or an alert in any of them fails the test."""
    app_pages = []

    def create_page(project=None, *, url=None, **context_options):
        query = f"?project={compute_project_key(project.folder)}" if project else ""
        app_page = AppPage(browser.new_context(**context_options), (url or server.url) + query)
        app_pages.append(app_page)
        if project:
            app_page.wait_for_groups()
        return app_page

    yield create_page
    for app_page in app_pages:
        app_page.page.context.close()
    assert [error for app_page in app_pages for error in app_page.errors] == []


@pytest.fixture
def served_project(server, monkeypatch):
    """A synthetic project in the server's home directory. t-SNE is cached as its UMAP, so that no worker starts."""
    directory = server.home_directory / f"synthetic-{next(_project_numbers)}"
    true_classes = create_synthetic_project(directory, 96, 12, width=96, noise=0.7)
    monkeypatch.setitem(projections.PROJECTION_METHODS, "UMAP", projections.PROJECTION_METHODS["t-SNE"])
    with rapl.Project(directory) as project:
        project.true_classes = true_classes
        project.groups()
        project.map("UMAP")
        yield project


@pytest.fixture
def app_page(open_page, served_project):
    """The Review tab of `served_project`."""
    return open_page(served_project)
