"""The FastAPI application that is mounted at /rapl: every route that is not Gradio's."""

from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.responses import FileResponse, JSONResponse
from starlette.staticfiles import StaticFiles

import rapl

from . import file_routes
from .context import RequestContextDependency
from .review import routes as review_routes
from .state.app_state import AppState

STATIC_DIRECTORY = Path(__file__).with_name("static")


def create_http_api(app_state: AppState) -> FastAPI:
    api = FastAPI(openapi_url=None)
    api.state.app_state = app_state
    api.include_router(review_routes.router)
    api.include_router(file_routes.router)
    api.mount("/static", StaticFiles(directory=STATIC_DIRECTORY))

    @api.get("/initial-project")
    def resolve_initial_project(context: RequestContextDependency, project: str = "") -> str:
        """Return the key `project` if it can be opened, else the default project's key, else an empty string."""
        workspace = context.workspace
        with suppress(rapl.RaplError):
            return workspace.get_session(project).key
        return workspace.default_session.key if workspace.default_session else ""

    @api.get("/plotly.js")
    def get_plotly_bundle() -> FileResponse:
        spec = find_spec("plotly")
        assert spec and spec.origin
        return FileResponse(Path(spec.origin).parent / "package_data" / "plotly.min.js")

    @api.exception_handler(rapl.RaplError)
    @api.exception_handler(OSError)
    def handle_error(request: Request, error: Exception) -> JSONResponse:
        status_code = 409 if isinstance(error, rapl.ConflictError) else 400
        return JSONResponse({"error": getattr(error, "strerror", None) or str(error)}, status_code)

    return api
