"""Assembles the Gradio page, the HTTP API and the middleware into one ASGI server."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import gradio as gr
from starlette.middleware import Middleware
from starlette.routing import Mount

from .config import ServerConfig
from .http_api import STATIC_DIRECTORY, create_http_api
from .security import AccessControlMiddleware
from .state.app_state import AppState
from .tabs.layout import build_page

MAX_QUEUE_SIZE = 10_000  # under ZeroGPU, Gradio's default is 1
_HEAD = '<link rel="stylesheet" href="rapl/static/studio.css"><link rel="stylesheet" href="rapl/static/review.css">'


@contextmanager
def run_server(config: ServerConfig, port: int | None) -> Iterator[str]:
    """Serve in a background thread until the context exits. Yields the URL."""
    app_state = AppState(config)
    page = build_page(app_state).queue(max_size=MAX_QUEUE_SIZE)
    # Gradio checks its own start with a request to this machine, which must not go through an HTTP proxy.
    excluded_hosts = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    os.environ["no_proxy"] = ",".join(filter(None, [excluded_hosts, "127.0.0.1", "localhost", config.host]))
    try:
        _, url, _ = page.launch(
            server_name=config.host,
            server_port=port,
            prevent_thread_lock=True,
            quiet=True,
            share=False,
            ssr_mode=False,
            mcp_server=False,
            enable_monitoring=False,
            run_history=False,
            footer_links=[],
            theme=gr.themes.Default(
                primary_hue="emerald", neutral_hue="stone", font=["system-ui", "sans-serif"], font_mono=["monospace"]
            ),
            head=_HEAD,
            favicon_path=STATIC_DIRECTORY / "leaf.svg",
            app_kwargs={
                "routes": [Mount("/rapl", create_http_api(app_state))],
                "middleware": [Middleware(AccessControlMiddleware, config=config)],
            },
        )
        yield url
    finally:
        app_state.close()
        page.close(verbose=False)
