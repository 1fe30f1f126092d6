import sys

import numpy as np
import pytest
from calibration.stage import GREY, POSES, film, lying

from mmptrack.errors import MmptrackError
from mmptrack.fusion.cloud import fuse_frame
from mmptrack.session.calibration import Calibration
from mmptrack.simulation.shapes import box

CALIBRATION = Calibration(POSES, frozenset(POSES))


@pytest.fixture(scope="module")
def session():
    red_crate = box((3.4, 4), (1.6, 2.2), (0, 0.5), GREY._replace(color=(0, 0, 255)))
    return film([[lying(0, 2.2, 2.0)]], [[red_crate]], names=("left", "right"))


def test_every_reading_lands_in_the_world_with_its_colour(session):
    points, colors = fuse_frame(session, CALIBRATION, 0)
    assert len(points) == sum(np.count_nonzero(camera.depth.pictures[0]) for camera in session.cameras.values())
    lid = (np.abs(points[:, :2] - (3.7, 1.9)) < 0.2).all(axis=1)
    assert np.median(points[lid, 2]) == pytest.approx(0.5, abs=0.005)
    red = (colors[:, 0] > 150) & (colors[:, 2] < 40)
    assert red[lid].mean() > 0.99
    assert np.mean((np.abs(points[red, :2] - (3.7, 1.9)) < 0.36).all(axis=1)) > 0.99


def test_cloud_can_be_coloured_by_camera(session):
    assert len(np.unique(fuse_frame(session, CALIBRATION, 0, by_camera=True)[1][::100], axis=0)) == 2


def test_frame_past_the_end_is_refused(session):
    with pytest.raises(MmptrackError, match="frames 0 to 0"):
        fuse_frame(session, CALIBRATION, 5)


def test_command_writes_a_ply_that_open3d_reads(cli, shared_data, tmp_path):
    open3d = pytest.importorskip("open3d", exc_type=ImportError)
    path = tmp_path / "five é.ply"
    count = cli("cloud", shared_data / "sessions" / "five-people", "--out", path, "--voxel", 0.02, "--json").json[
        "points"
    ]
    cloud = open3d.io.read_point_cloud(str(path))
    assert len(cloud.points) == len(cloud.colors) == count > 10_000
    assert np.quantile(np.asarray(cloud.points)[:, 2], 0.02) == pytest.approx(0, abs=0.06)


def test_missing_extra_is_named(cli, shared_data, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "open3d", None)
    assert (
        "[cloud]" in cli("cloud", shared_data / "sessions" / "five-people", "--out", tmp_path / "a.ply", status=1).err
    )
