import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from recordings import Crowd, Held

from mmptrack.errors import MmptrackError
from mmptrack.geometry.poses import invert, make_pose
from mmptrack.session.calibration import Calibration, check_calibration, read_calibration, write_calibration
from mmptrack.session.camera import Camera
from mmptrack.session.session import Session, open_session

POSE = [[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 2.4], [0, 0, 0, 1]]


def corner_camera(name, corner, serial=None):
    depth, color = (Held([0], pictures) for pictures in Crowd(0).film(corner, [0]))
    return Camera(name, depth, color, make_pose(np.eye(3), [-0.03, 0, 0]), serial)


def check(calibration, *cameras):
    check_calibration(calibration, Session(Path(), {camera.name: camera for camera in cameras}), Path("c.json"))


def test_a_calibration_survives_writing_bit_for_bit(tmp_path):
    extras = {"é": {"serial": "007", "errors": [1.5, 2]}}
    written = Calibration({"é": Crowd.pose(1), "b": Crowd.pose(2)}, frozenset("b"), extras)
    write_calibration(tmp_path / "c.json", written)
    read = read_calibration(tmp_path / "c.json")
    assert (read.of_depth, read.extras) == ({"b"}, extras)
    assert all(np.array_equal(read.poses[name], pose) for name, pose in written.poses.items())


@pytest.mark.parametrize("of_depth", [[], ["a"]])
def test_either_pose_gives_the_other(of_depth):
    camera, calibration = corner_camera("a", 0), Calibration({"a": Crowd.pose(0)}, frozenset(of_depth))
    depth, color = calibration.world_from_depth(camera), calibration.world_from_labelled(camera)
    assert np.array_equal(depth if of_depth else color, Crowd.pose(0))
    assert np.allclose(invert(color) @ depth, camera.color_from_depth)


def test_a_pose_typed_with_two_decimals_becomes_rigid(tmp_path):
    (tmp_path / "c.json").write_text(
        json.dumps({"cameras": {"a": {"world_from_color": Crowd.pose(0).round(2).tolist()}}})
    )
    pose = read_calibration(tmp_path / "c.json").poses["a"]
    assert np.allclose(pose @ invert(pose), np.eye(4))
    assert np.allclose(pose, Crowd.pose(0), atol=0.01)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"world_from_depth": POSE[:3]}, "cameras.a.world_from_depth: a pose is 4 rows of 4"),
        ({"world_from_depth": np.transpose(POSE).tolist()}, "transpose"),
        ({"world_from_depth": [[1.2, 0, 0, 0], *POSE[1:]]}, "not a rotation"),
        ({"world_from_depth": [[-1, 0, 0, 0], *POSE[1:]]}, "mirroring"),
        ({"world_from_depth": [[1, 0, 0, 2400], *POSE[1:]]}, "not millimetres"),
        ({"world_from_depth": POSE, "world_from_color": POSE}, "exactly one"),
        ({"depth_from_world": POSE}, "'depth_from_world' is neither"),
    ],
)
def test_what_is_no_pose_is_refused(tmp_path, entry, message):
    (tmp_path / "c.json").write_text(json.dumps({"version": 1, "cameras": {"a": entry}}))
    with pytest.raises(MmptrackError, match=message):
        read_calibration(tmp_path / "c.json")


def test_a_calibration_may_have_more_cameras_but_not_other_ones():
    extras = {"a": {"serial": "1"}, "b": {"serial": "2"}}
    calibration = Calibration({"a": Crowd.pose(0), "b": Crowd.pose(1)}, extras=extras)
    camera = corner_camera("a", 0, "1")
    check(calibration, camera)
    for other, message in [
        ({"name": "c"}, "no pose for c"),
        ({"serial": "2"}, "swapped"),
        ({"serial": "3"}, "other cameras"),
    ]:
        with pytest.raises(MmptrackError, match=message):
            check(calibration, replace(camera, **other))


@pytest.mark.parametrize("corner", range(4))
def test_an_inverted_pose_is_named(corner):
    with pytest.raises(MmptrackError, match=r"cameras\.a\.world_from_color is inverted"):
        check(Calibration({"a": invert(Crowd.pose(corner))}), corner_camera("a", corner))


def test_a_world_whose_floor_is_not_at_zero_is_refused():
    with pytest.raises(MmptrackError, match="below the floor"):
        check(Calibration({"a": make_pose(np.eye(3), [0, 0, -1]) @ Crowd.pose(0)}), corner_camera("a", 0))


@pytest.mark.parametrize("name", ["corridor", "empty-office", "five-people", "hall", "kinect-ring-1", "overhead"])
def test_real_calibrations_pass_and_their_inverses_do_not(shared_data, name):
    session = open_session(shared_data / "sessions" / name)
    calibration = read_calibration(session.folder / "calibration.json")
    check(calibration, *session.cameras.values())
    if name not in ("overhead", "kinect-ring-1"):  # one pose is its own inverse; the others' pictures have no floor
        inverted = replace(calibration, poses={name: invert(pose) for name, pose in calibration.poses.items()})
        with pytest.raises(MmptrackError, match="inverted"):
            check(inverted, *session.cameras.values())
