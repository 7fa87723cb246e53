"""The request context, shared by the Gradio handlers and the HTTP routes."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated

from fastapi import Depends, Request

import rapl

from .state.app_state import AppState
from .state.project_session import ProjectSession
from .state.workspace import Workspace


@dataclass
class RequestContext:
    """The user and the project of one request."""

    app_state: AppState
    user_id: str | None
    project_key: str | None
    event_data: dict[str, str] = field(default_factory=dict)  # sent by html_events.js or upload.js

    @cached_property
    def workspace(self) -> Workspace:
        return self.app_state.get_workspace(self.user_id)

    @cached_property
    def session(self) -> ProjectSession:
        return self.workspace.get_session(self.project_key)

    @property
    def project(self) -> rapl.Project:
        return self.session.project

    @property
    def user_name(self) -> str:
        return self.app_state.get_reviewer_name(self.user_id)

    def create_reviewer(self, evidence_type: str = "eye", seen_entry_id: int | None = None) -> rapl.Reviewer:
        return self.project.review(self.user_name, evidence_type, seen_entry_id=seen_entry_id)


def _create_context(request: Request) -> RequestContext:
    return RequestContext(request.app.state.app_state, request.scope["user_id"], request.path_params.get("project_key"))


RequestContextDependency = Annotated[RequestContext, Depends(_create_context)]
