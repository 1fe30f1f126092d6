import shutil
import socket
import socketserver
import threading
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import urlsplit

import pytest
from editing.conftest import bare, faulty, recordings  # noqa: F401

from mmptrack import api
from mmptrack.review.server import ReviewServer
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.recording import simulate


@contextmanager
def _serving(folder):
    server = ReviewServer(folder)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield server.link
    finally:
        server.stop()
        thread.join()


@pytest.fixture
def serve(tmp_path):
    """Serves a session, and gives the link. Asking for `tmp_path` stops the server before that folder is removed."""
    with ExitStack() as stack:
        yield lambda folder: stack.enter_context(_serving(folder))


@pytest.fixture(scope="session")
def _walked(tmp_path_factory):
    settings = SimulationSettings(
        seed=3, duration_s=3, fps=10, cameras=2, people=3, still=1, carts=0, sensor="NFOV_2X2BINNED"
    )
    take = simulate(tmp_path_factory.mktemp("walked") / "take", settings)
    api.annotate(take, api.load_settings(detection={"color": "off"}))
    return take


@pytest.fixture
def walked(_walked, tmp_path):
    """Three simulated people, one of whom never moves, annotated."""
    return shutil.copytree(_walked, tmp_path / "walked")


def _pipe(source, target):
    with suppress(OSError):
        while data := source.recv(2**16):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


@pytest.fixture
def forwarded(serve, faulty):  # noqa: F811
    """The link to `faulty` through a port with another number, as by `ssh -L`."""
    link = urlsplit(serve(faulty))

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection((link.hostname, link.port)) as server:
                threading.Thread(target=_pipe, args=(self.request, server), daemon=True).start()
                _pipe(server, self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as tunnel:
        tunnel.daemon_threads = True
        threading.Thread(target=tunnel.serve_forever).start()
        yield link._replace(netloc=f"localhost:{tunnel.server_address[1]}").geturl()
        tunnel.shutdown()
