"""Serving the review page on loopback."""

import mimetypes
import secrets
import socket
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.responses import HTMLResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from mmptrack.errors import MmptrackError
from mmptrack.review import payloads
from mmptrack.review.guard import Guard
from mmptrack.review.routes import api_routes
from mmptrack.review.state import ReviewState

PAGE = Path(__file__).with_name("page")

mimetypes.add_type("text/javascript", ".js")  # the Windows registry may say text/plain, which browsers refuse to run


def make_app(state: ReviewState, token: str) -> ASGIApp:
    pool = ThreadPoolExecutor()
    page = (PAGE / "index.html").read_text(encoding="utf-8").replace("{token}", token)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        state.update_soon()
        with pool:
            yield
        await run_in_threadpool(state.close)

    routes = [
        Route("/", lambda _: HTMLResponse(page)),
        Mount(f"/{token}/api", routes=api_routes(state, pool)),
        Mount(f"/{token}", StaticFiles(directory=PAGE)),
    ]
    return Guard(Starlette(routes=routes, lifespan=lifespan), token)


class ReviewServer:
    """It listens once it is built, so the link may be opened before `run` is called."""

    def __init__(self, folder: Path, port: int = 0) -> None:
        self.state, token = ReviewState(folder), secrets.token_urlsafe(24)
        view = self.state.view()
        # Doing the slow first steps now keeps them from delaying the page.
        payloads.room(view), payloads.queue(view), payloads.overlay(view, view.corrected.tracks.frames.start)
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise MmptrackError(f"Cannot listen on port {port} ({error.strerror}). Leave --port out.") from error
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.link = f"http://127.0.0.1:{self._socket.getsockname()[1]}/?token={token}"
        config = uvicorn.Config(
            make_app(self.state, token),
            log_level="warning",
            ws="none",
            lifespan="on",
            timeout_graceful_shutdown=2,
        )
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Serve until `stop`, Ctrl-C or SIGTERM, then bring the CSV files up to date."""
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True
