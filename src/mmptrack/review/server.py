"""Serving the review page on loopback. The link is ready before anything slow is imported or opened."""

import secrets
import socket
from pathlib import Path
from typing import TYPE_CHECKING

from mmptrack.annotations.store import find_annotated, is_annotated, open_annotations
from mmptrack.errors import MmptrackError

if TYPE_CHECKING:
    import uvicorn


class ReviewServer:
    """For one session, or a folder of them. It listens once it is built, so the link may be opened before `run`."""

    def __init__(self, folder: Path, port: int = 0) -> None:
        self._folder, self._sessions, self._token = folder, find_annotated(folder), secrets.token_urlsafe(24)
        if is_annotated(folder):
            open_annotations(folder).require_unedited()
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise MmptrackError(f"Cannot listen on port {port} ({error.strerror}). Leave --port out.") from error
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.link = f"http://127.0.0.1:{self._socket.getsockname()[1]}/?token={self._token}"
        self._server: uvicorn.Server | None = None
        self._stopped = False

    def run(self) -> None:
        """Serve until `stop`, Ctrl-C or SIGTERM, then bring the CSV files up to date."""
        import uvicorn

        from mmptrack.review.app import make_app

        with self._socket:
            app = make_app(self._folder, self._sessions, self._token)
            config = uvicorn.Config(app, log_level="warning", ws="none", lifespan="on", timeout_graceful_shutdown=2)
            self._server = uvicorn.Server(config)
            if not self._stopped:
                self._server.run([self._socket])

    def stop(self) -> None:
        self._stopped = True
        if self._server:
            self._server.should_exit = True
