import shutil

import pytest

from mmptrack import api
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.recording import simulate


@pytest.fixture(scope="session")
def annotated_folders(tmp_path_factory):
    options = {"sensor": "NFOV_2X2BINNED", "format": "folders"}
    settings = SimulationSettings(seed=31, duration_s=5, fps=8, people=3, cameras=2, **options)
    take = simulate(tmp_path_factory.mktemp("annotated") / "take", settings)
    api.annotate(take)
    return take


@pytest.fixture
def take(annotated_folders, tmp_path):
    """40 frames of two cameras, annotated, and then copied without their files' times."""
    return shutil.copytree(annotated_folders, tmp_path / "take", copy_function=shutil.copyfile)
