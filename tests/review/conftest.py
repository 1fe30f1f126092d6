import shutil
import threading
from contextlib import ExitStack, contextmanager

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
def serve():
    """Serves a session until the test ends, and gives the link."""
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
