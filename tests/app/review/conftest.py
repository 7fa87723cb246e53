import pytest
from starlette.testclient import TestClient

from app.config import ServerConfig
from app.http_api import create_http_api
from app.review.responses import ActionResponse, StatusResponse
from app.review.view import ViewState
from app.security import AccessControlMiddleware
from app.state.app_state import AppState
from app.state.project_session import ProjectSession, compute_project_key


class ReviewClient:
    """Sends requests as a browser tab does: each carries the view of the last successful response."""

    def __init__(self, http, project):
        self.http, self.project = http, project
        self.view, self.seen_entry_id = ViewState(), None

    def post_action(self, command, selected=(), **parameters):
        body = {"command": command, "view": self.view.model_dump(), "selected_leaf_ids": list(selected)}
        return self.http.post("actions", json=body | {"seen_entry_id": self.seen_entry_id} | parameters)

    def send_action(self, command, selected=(), **parameters):
        http_response = self.post_action(command, selected, **parameters)
        assert http_response.status_code == 200, http_response.text
        response = ActionResponse.model_validate_json(http_response.content)
        self.view, self.seen_entry_id = response.view, response.status.labels_version[1]
        return response

    def assert_refused(self, expected_message, command, selected=(), **parameters):
        """Assert that the request fails with `expected_message` and appends nothing to the log."""
        entry_count = len(self.project.history())
        response = self.post_action(command, selected, **parameters)
        assert response.status_code in (400, 409), response.text
        assert expected_message in response.json()["error"]
        assert len(self.project.history()) == entry_count

    def poll_status(self):
        return StatusResponse.model_validate_json(self.http.post("status", json=self.view.model_dump()).content)

    def open_group(self, *, proposed, index=0):
        """Open a group with or without a proposed class, and return its leaf ids."""
        groups = [group for group in self.project.groups(wait=False).groups if bool(group.class_id) == proposed]
        return self.send_action("open-groups", group_numbers=[groups[index].number]).view.leaf_ids


@pytest.fixture
def client(synthetic_project, monkeypatch):
    """A ReviewClient on the first group of `synthetic_project`. Background tasks are disabled, for determinism."""
    monkeypatch.setattr(ProjectSession, "schedule_background_tasks", lambda session: None)
    synthetic_project.groups()
    config = ServerConfig(synthetic_project.folder.parent)
    app_state = AppState(config)
    base_url = f"http://127.0.0.1/p/{compute_project_key(synthetic_project.folder)}/"
    with TestClient(AccessControlMiddleware(create_http_api(app_state), config), base_url=base_url) as http:
        review_client = ReviewClient(http, synthetic_project)
        review_client.send_action("refresh")
        yield review_client
    app_state.close()


@pytest.fixture
def stale_client(client):
    """A second tab on the same group as `client`."""
    review_client = ReviewClient(client.http, client.project)
    review_client.send_action("refresh")
    return review_client
