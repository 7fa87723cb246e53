"""Upload and download routes, confined to the user's workspace."""

from fastapi import APIRouter, Request
from fastapi.responses import FileResponse
from starlette.concurrency import run_in_threadpool

import rapl

from .context import RequestContextDependency
from .state.workspace import UPLOAD_PREFIX, get_directory_size

router = APIRouter()


@router.put("/upload")
async def upload_file(path: str, request: Request, context: RequestContextDependency) -> None:
    """Store the request body at `path`, relative to the workspace's upload directory."""
    workspace = await run_in_threadpool(lambda: context.workspace)
    destination = workspace.resolve_allowed_path(UPLOAD_PREFIX + path)
    free_bytes = await run_in_threadpool(workspace.get_free_bytes)
    if workspace.quotas:
        uploaded_bytes = await run_in_threadpool(get_directory_size, workspace.upload_directory)
        free_bytes = min(free_bytes, workspace.quotas.max_upload_bytes - uploaded_bytes)
    quota_error = rapl.RaplError(
        f"The upload is over the limit: there is room for {max(free_bytes, 0) // 1024**2} MB more."
    )
    if int(request.headers.get("content-length", 0)) > free_bytes:
        raise quota_error
    with rapl.atomic_write_path(destination) as temporary_path, temporary_path.open("wb") as file:
        async for chunk in request.stream():
            if file.tell() + len(chunk) > free_bytes:
                raise quota_error
            file.write(chunk)


@router.get("/download/{path:path}")
def download_file(path: str, context: RequestContextDependency) -> FileResponse:
    file_path = context.workspace.download_directory / path
    if not rapl.is_safe_relative_path(path) or not file_path.is_file():
        raise rapl.RaplError("This download is gone. Export again.")
    return FileResponse(file_path, filename=file_path.name, media_type="application/octet-stream")
