import threading
from contextlib import ExitStack, contextmanager

import pytest
from editing.conftest import bare, faulty, recordings  # noqa: F401

from mmptrack.review.server import ReviewServer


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
def serve():
    """Serves a session until the test ends, and gives the link."""
    with ExitStack() as stack:
        yield lambda folder: stack.enter_context(_serving(folder))
