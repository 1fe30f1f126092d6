import shutil

import pytest

from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.recording import simulate


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Three chunks of a small rig."""
    settings = SimulationSettings(seed=31, duration_s=8, people=3, cameras=2, sensor="NFOV_2X2BINNED")
    return simulate(tmp_path_factory.mktemp("recorded") / "take", settings)


@pytest.fixture
def take(recorded, tmp_path):
    return shutil.copytree(recorded, tmp_path / "take")
