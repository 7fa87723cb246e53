"""ASGI middleware that checks the host, the origin and the credentials of every request."""

import base64
import re
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .config import ServerConfig, is_loopback, parse_ip_address

VISITOR_COOKIE = "rapl_visitor"
MAX_BODY_BYTES = 16 * 1024**2  # an action on 500,000 leaves takes 8 MB
_UPLOAD_PATH = "/rapl/upload"  # has a limit of its own
# Gradio requests this from itself at launch, without credentials. The response holds no data.
_STARTUP_PATH = "/gradio_api/startup-events"
# Gradio's file routes do not check who owns a file. `file_routes` replaces them.
_DISABLED_PATHS = re.compile(r"/+gradio_api/(upload|file|proxy|stream|deep_link)")


class AccessControlMiddleware:
    """Sets `scope["user_id"]` to the login name, to the visitor token on a Space, or to None."""

    def __init__(self, app: ASGIApp, config: ServerConfig) -> None:
        self._app, self._config = app, config

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request = HTTPConnection(scope)
        is_space = self._config.quotas is not None
        scope["user_id"] = user_id = _get_visitor_token(request) if is_space else self._authenticate_user(request)
        if error_response := self._check_request(request, user_id):
            return await error_response(scope, receive, send)

        async def send_with_security_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                frame_ancestors = "'self' https://huggingface.co" if is_space else "'self'"
                headers.append("Content-Security-Policy", f"frame-ancestors {frame_ancestors}")
                headers["X-Content-Type-Options"] = "nosniff"
                if is_space and scope["path"] == "/":  # a Space runs in a cross-site iframe
                    attributes = "Path=/; HttpOnly; Secure; SameSite=None; Partitioned"
                    headers.append("Set-Cookie", f"{VISITOR_COOKIE}={user_id}; {attributes}")
            await send(message)

        limited_receive = receive if scope["path"] == _UPLOAD_PATH else _limit_body_size(receive)
        return await self._app(scope, limited_receive, send_with_security_headers)

    def _authenticate_user(self, request: HTTPConnection) -> str | None:
        """Return the user name if the request has valid HTTP Basic credentials."""
        try:
            credentials = request.headers.get("authorization", "").removeprefix("Basic ")
            name, _, password = base64.b64decode(credentials).decode().partition(":")
        except ValueError:
            return None
        expected = self._config.passwords.get(name)
        return name if expected and secrets.compare_digest(expected.encode(), password.encode()) else None

    def _check_request(self, request: HTTPConnection, user_id: str | None) -> Response | None:
        """Return an error response, or None if the request is allowed."""
        headers, path = request.headers, request.scope["path"]
        host = headers.get("host", "").lower()
        if not self._is_allowed_host(host):
            return PlainTextResponse("This server does not answer to that host name (--public-host).", 421)
        origin = headers.get("origin")
        is_cross_site = headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
        if (origin and origin.lower().partition("://")[2] != host) or (is_cross_site and path != "/"):
            return PlainTextResponse("Requests from other sites are refused.", 403)
        if self._config.passwords and user_id is None and path != _STARTUP_PATH:
            return PlainTextResponse(
                "Please log in.", 401, {"WWW-Authenticate": 'Basic realm="RAPL Studio", charset="UTF-8"'}
            )
        return PlainTextResponse("Not found.", 404) if _DISABLED_PATHS.match(path) else None

    def _is_allowed_host(self, host: str) -> bool:
        try:
            hostname = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            return False
        is_allowed_ip = not is_loopback(self._config.host) and parse_ip_address(hostname) is not None
        return is_loopback(hostname) or is_allowed_ip or hostname in (self._config.host, *self._config.public_hosts)


def _limit_body_size(receive: Receive) -> Receive:
    byte_count = 0

    async def receive_with_limit() -> Message:
        nonlocal byte_count
        message = await receive()
        byte_count += len(message.get("body", b""))
        if byte_count > MAX_BODY_BYTES:
            raise HTTPException(413, f"The request body is over the limit of {MAX_BODY_BYTES} bytes.")
        return message

    return receive_with_limit


def _get_visitor_token(request: HTTPConnection) -> str | None:
    """Return the cookie's token. Without a valid one, only a request for the page itself is issued a new token."""
    token = request.cookies.get(VISITOR_COOKIE, "")
    if re.fullmatch("[0-9a-f]{32}", token):
        return token
    return secrets.token_hex(16) if request.url.path == "/" else None
