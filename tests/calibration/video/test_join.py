"""Through `calibrate` and `annotate`."""

import shutil

import cv2
import numpy as np
import pytest
import yaml

from mmptrack import api
from mmptrack.calibration.calibrate import calibrate
from mmptrack.errors import MmptrackError
from mmptrack.evaluation.evaluate import evaluate
from mmptrack.session.session import open_session
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.recording import simulate


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Two depth cameras and the video cam2, with people among markers."""
    folder = tmp_path_factory.mktemp("recorded")
    rig = {"cameras": 2, "color_only_cameras": 1, "sensor": "NFOV_2X2BINNED", "wall_markers": True, "size_m": (5, 6)}
    simulate(folder, SimulationSettings(seed=3, people=2, duration_s=3, fps=5, format="folders", **rig))
    return folder


@pytest.fixture
def take(recorded, tmp_path):
    return shutil.copytree(recorded, tmp_path / "take")


def describe(folder, change):
    description = yaml.safe_load((folder / "session.yaml").read_text())
    change(description["cameras"])
    (folder / "session.yaml").write_text(yaml.safe_dump(description))


def test_a_video_without_intrinsics_gets_a_lens_and_its_boxes(recorded, take):
    describe(take, lambda cameras: cameras["cam2"].pop("color_intrinsics"))
    with pytest.raises(MmptrackError, match="cam2 has no color_intrinsics"):
        api.annotate(take)
    result = calibrate(take)
    assert result.cameras["cam2"].focal_px == pytest.approx(
        open_session(recorded).cameras["cam2"].color.lens.fx, rel=0.01
    )
    assert "Its estimated focal length" in result.report.read_text(encoding="utf-8")
    api.annotate(take)
    scores = evaluate(take, take / "truth").cameras["cam2"]
    assert scores.f1 >= 95
    assert scores.mean_iou >= 0.85


@pytest.mark.parametrize("factor", [0.8, 1.15, 1.3])
def test_a_wrong_focal_length_is_named_as_the_cause(take, factor):
    def scale(cameras):
        lens = cameras["cam2"]["color_intrinsics"]
        lens.update(fx=factor * lens["fx"], fy=factor * lens["fy"])

    describe(take, scale)
    with pytest.raises(MmptrackError, match="cam2: the markers contradict its color_intrinsics"):
        calibrate(take)


@pytest.mark.parametrize("names", [("cam0", "cam1", "cam2"), ("cam1",)])
def test_mirrored_pictures_are_named_as_the_cause(take, names):
    for path in (path for name in names for path in (take / name).glob("*/*")):
        cv2.imwrite(str(path), np.fliplr(cv2.imread(str(path), cv2.IMREAD_UNCHANGED)))
    with pytest.raises(MmptrackError, match=f"pictures of {', '.join(names)} are mirrored"):
        calibrate(take)
