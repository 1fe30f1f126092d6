import pytest

from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.recording import simulate


@pytest.fixture(scope="package")
def walk(tmp_path_factory):
    """The folder of a take without markers or colour: 3 cameras, 4 people, 200 frames at 10 a second."""
    folder = tmp_path_factory.mktemp("walk")
    options = {"sensor": "NFOV_2X2BINNED", "color": "OFF", "format": "folders", "size_m": (6, 7)}
    simulate(folder, SimulationSettings(seed=31, cameras=3, people=4, duration_s=20, fps=10, **options))
    return folder
