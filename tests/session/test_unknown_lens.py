import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from recordings import LENS, Crowd, color_frames, depth_frames, describe, write_frames

from mmptrack.errors import MmptrackError, NewerFormat
from mmptrack.geometry.lens import Lens
from mmptrack.session.calibration import Calibration, read_calibration, with_lenses, write_calibration
from mmptrack.session.session import open_session

ESTIMATED = Lens(64, 48, 51.234567891, 51.234567891, 31.2, 23.9, (0.55, 0.01, 0.0, 0.0, 0.0, 0.6, 0.0, 0.0))
CALIBRATION = Calibration({"cctv": Crowd.pose(0)}, lenses={"cctv": ESTIMATED})


@pytest.fixture
def opened(tmp_path):
    write_frames(tmp_path / "color", color_frames(5))
    return lambda **entry: open_session(describe(tmp_path, {"cctv": {"color": "color", **entry}}, fps=10))


@pytest.mark.parametrize("source", ["color", "a.avi"])
def test_a_folder_or_a_video_opens_without_intrinsics(opened, tmp_path, source):
    writer = cv2.VideoWriter(str(tmp_path / "a.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 10, (64, 48))
    for picture in color_frames(5):
        writer.write(picture)
    writer.release()
    camera = opened(color=source).cameras["cctv"]
    assert (camera.lens_known, camera.color.lens.width, camera.color.lens.height) == (False, 64, 48)
    assert camera.color.read(3, 2).shape == (24, 32, 3)


def test_one_odd_first_picture_does_not_set_the_size(opened, tmp_path):
    write_frames(tmp_path / "color", [np.zeros((20, 20, 3), np.uint8)])
    color = opened().cameras["cctv"].color
    assert (color.lens.width, color.read(0)) == (64, None)


def test_pictures_too_small_for_any_lens_are_refused(opened, tmp_path):
    write_frames(tmp_path / "color", [np.zeros((4, 4, 3), np.uint8)] * 5)
    with pytest.raises(MmptrackError, match="is 4 x 4, outside 8 to 8192"):
        opened()


def test_colour_beside_depth_still_needs_intrinsics(opened, tmp_path):
    write_frames(tmp_path / "depth", depth_frames(5))
    with pytest.raises(MmptrackError, match="needs color_intrinsics"):
        opened(depth="depth", depth_intrinsics=LENS, color_from_depth=np.eye(4).tolist())


@pytest.mark.parametrize(("lenses", "version"), [({}, 1), ({"cctv": ESTIMATED}, 2)])
def test_only_a_file_with_a_lens_has_version_2(tmp_path, lenses, version):
    write_calibration(tmp_path / "c.json", replace(CALIBRATION, lenses=lenses))
    read = read_calibration(tmp_path / "c.json")
    assert json.loads((tmp_path / "c.json").read_text())["version"] == version
    assert (read.lenses, read.extras) == (lenses, {})


def test_a_version_1_file_is_read_and_written_unchanged(tmp_path):
    entry = {"world_from_color": Crowd.pose(0).tolist(), "serial": "7", "color_intrinsics": "a user's own note"}
    (tmp_path / "c.json").write_text(json.dumps(stored := {"version": 1, "cameras": {"cctv": entry}}))
    write_calibration(tmp_path / "c.json", read_calibration(tmp_path / "c.json"))
    assert json.loads((tmp_path / "c.json").read_text()) == stored


def test_version_3_is_refused(tmp_path):
    (tmp_path / "c.json").write_text('{"version": 3}')
    with pytest.raises(NewerFormat):
        read_calibration(tmp_path / "c.json")


def test_the_session_takes_the_estimated_lens(opened):
    session = opened()
    camera = with_lenses(session, CALIBRATION).cameras["cctv"]
    assert (camera.lens_known, camera.color.lens, camera.color.read(1).shape) == (True, ESTIMATED, (48, 64, 3))
    assert session.cameras["cctv"].color.lens != ESTIMATED


def test_a_session_with_stated_lenses_stays_as_it_is(opened):
    session = opened(color_intrinsics=LENS)
    assert with_lenses(session, replace(CALIBRATION, lenses={})) is session


@pytest.mark.parametrize(
    ("entry", "lenses", "message"),
    [
        ({}, {}, "cctv has no color_intrinsics in session.yaml, and its calibration holds no estimate"),
        ({}, {"cctv": ESTIMATED.resized(128, 96)}, "pictures of 64 x 48, but its lens was estimated from ones of 128"),
        ({"color_intrinsics": LENS}, {"cctv": ESTIMATED}, "was calibrated without them"),
    ],
)
def test_a_camera_without_its_own_lens_is_refused(opened, entry, lenses, message):
    with pytest.raises(MmptrackError, match=message):
        with_lenses(opened(**entry), replace(CALIBRATION, lenses=lenses))


def test_calibrations_with_other_lenses_do_not_agree(opened):
    cameras = opened().cameras.values()
    assert CALIBRATION.agrees_with(replace(CALIBRATION), cameras)
    assert not CALIBRATION.agrees_with(replace(CALIBRATION, lenses={"cctv": replace(ESTIMATED, fx=60)}), cameras)
