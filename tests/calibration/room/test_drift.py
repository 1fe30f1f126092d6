import logging

import numpy as np
import pytest
from calibration.stage import FLOOR, GREY, POSES, depth_camera, figure, turn

from mmptrack.calibration.room.drift import check_camera, check_views
from mmptrack.calibration.room.fingerprint import encode
from mmptrack.depth.background import sample_depth
from mmptrack.errors import MmptrackError
from mmptrack.geometry.poses import invert
from mmptrack.rows import spread_indices
from mmptrack.session.calibration import Calibration, read_calibration
from mmptrack.session.session import open_session
from mmptrack.simulation.sensors.render import Triangles
from mmptrack.simulation.shapes import box

LEFT = POSES["left"]


def panned(angle_deg):
    place = turn(shift_m=LEFT[:3, 3])
    return place @ turn(z_deg=angle_deg) @ invert(place) @ LEFT


BUMPS = {
    "pitched": LEFT @ turn(x_deg=2),
    "pitched down": LEFT @ turn(x_deg=-3),
    "rolled": LEFT @ turn(z_deg=3),
    "panned": panned(2),
    "swung": panned(-25),
    "slid": turn(shift_m=(0.15, 0, 0)) @ LEFT,
    "lowered": turn(shift_m=(0, 0, -0.1)) @ LEFT,
}


def crowds(count, people=8):
    rng = np.random.default_rng(3)
    return [[figure(*place) for place in rng.uniform((1, 1), (5, 4), (people, 2))] for _ in range(count)]


def calibrated(**cameras):
    extras = {name: {"room": encode(room_m(camera), camera.depth.lens)} for name, camera in cameras.items()}
    return Calibration({name: POSES[name] for name in cameras}, frozenset(cameras), extras)


def room_m(camera):
    return camera.depth.pictures[0] * np.float32(0.001)


def check(camera, calibration):
    return check_camera(camera, calibration, 10 * camera.depth.times_s, np.array(camera.depth.pictures))


@pytest.fixture(scope="module")
def empty():
    return {name: depth_camera([pose], name=name) for name, pose in POSES.items()}


@pytest.mark.parametrize("bump", BUMPS)
def test_camera_bumped_since_calibration_is_named(empty, bump):
    with pytest.raises(MmptrackError, match=r"Camera left was turned .* since it was calibrated"):
        check(depth_camera([BUMPS[bump]] * 6, crowds(6), name="left"), calibrated(**empty))


@pytest.mark.parametrize("bump", BUMPS)
@pytest.mark.parametrize("after", [1, 5, 8])
def test_bump_during_the_take_is_timed_even_with_a_handwritten_calibration(bump, after):
    camera = depth_camera([LEFT] * after + [BUMPS[bump]] * (10 - after), crowds(10, people=5), name="left")
    with pytest.raises(MmptrackError, match=rf"left .* between {10 * after - 10}.0 s and {10 * after}.0 s.*--start"):
        check(camera, Calibration({"left": LEFT}))


def test_camera_turned_right_away_is_named(empty):
    with pytest.raises(MmptrackError, match="Camera left"):
        check(depth_camera([panned(75)] * 3, name="left"), calibrated(**empty))


def test_nudge_is_only_a_warning(empty, caplog):
    with caplog.at_level(logging.WARNING):
        check(depth_camera([LEFT @ turn(x_deg=1.1)] * 3, name="left"), calibrated(**empty))
    assert "turned by 1.1 degrees" in caplog.text


def test_camera_without_any_reading_is_named(empty, caplog):
    camera = empty["right"]
    blank = np.zeros((2, camera.depth.lens.height, camera.depth.lens.width), np.uint16)
    check_camera(camera, Calibration(POSES), np.arange(2.0), blank)
    assert "Camera right has no depth readings" in caplog.text


def test_swapped_files_are_named(empty):
    with pytest.raises(MmptrackError, match=r"camera left shows what back saw"):
        check(depth_camera([POSES["back"]] * 6, crowds(6), name="left"), calibrated(**empty))


def test_crowd_and_someone_right_before_the_camera_pass(empty, caplog):
    people = crowds(12, people=25)
    people[0] += [box((0.6, 1.2), (0.6, 0.9), (0, 2.4), GREY)]
    people[-1] += [box((0.5, 1.1), (0.7, 1.0), (0, 2.4), GREY)]
    check(depth_camera([LEFT] * 12, people, name="left"), calibrated(**empty))
    assert caplog.text == ""


@pytest.mark.parametrize("shift_m", [0.1, 0.3, 1.0])
def test_moved_furniture_passes(shift_m, caplog):
    def furniture(by_m):
        return [box((2 + by_m, 4 + by_m), (2.5, 3), (0, 1.8), GREY), box((3, 4), (1 + by_m, 2 + by_m), (0, 0.8), GREY)]

    calibration = calibrated(left=depth_camera([LEFT], [furniture(0)]))
    check(depth_camera([LEFT] * 8, [furniture(shift_m)] * 4 + [furniture(-shift_m)] * 4, name="left"), calibration)
    assert caplog.text == ""


def test_table_moved_over_a_bare_floor_passes(caplog):
    def view(x, count):
        table = [box((x, x + 1.2), (2, 2.8), (0, 0.8), GREY)]
        return depth_camera([LEFT] * count, [table] * count, Triangles.still(FLOOR), name="left")

    check(view(2.3, 4), calibrated(left=view(2, 1)))
    assert caplog.text == ""


def test_damaged_fingerprint_is_a_clear_error(empty):
    with pytest.raises(MmptrackError, match=r"cameras\.left\.room is damaged"):
        check(empty["left"], Calibration({"left": LEFT}, extras={"left": {"room": {"version": 1, "lens": 3}}}))


@pytest.mark.parametrize(
    "error", [turn(shift_m=(0, -0.4, 0)), turn(shift_m=(0, 0, 0.35)), turn(z_deg=-7), turn(z_deg=7)]
)
def test_pose_that_would_double_everyone_is_refused(empty, error):
    calibration = Calibration(POSES | {"right": error @ POSES["right"]})
    with pytest.raises(MmptrackError, match=r"labelled twice.*right"):
        check_views({name: check(camera, calibration) for name, camera in empty.items()})


def test_pose_some_centimetres_out_is_accepted(empty):
    calibration = Calibration(POSES | {"right": turn(shift_m=(0.08, 0.08, 0.03)) @ POSES["right"]})
    assert check_views({name: check(camera, calibration) for name, camera in empty.items()}) is None


def test_partition_that_swings_like_a_door_contradicts_nothing():
    leaf = box((0, 2), (-0.02, 0.02), (0, 2), GREY)
    swinging = [[leaf.placed(2, 3, np.radians(angle))] for angle in (0, 0, 0, -20, -20, -20)]
    cameras = {name: depth_camera([pose] * 6, swinging, name=name) for name, pose in POSES.items()}
    assert check_views({name: check(camera, Calibration(POSES)) for name, camera in cameras.items()}) is None


@pytest.mark.parametrize("name", ["corridor", "hall", "overhead", "empty-office", "five-people", "kinect-ring-1"])
def test_real_recordings_pass(shared_data, name, caplog):
    session = open_session(shared_data / "sessions" / name)
    calibration, views = read_calibration(session.folder / "calibration.json"), {}
    for camera in session.cameras.values():
        indices = spread_indices(len(camera.depth), 24)
        samples = sample_depth(camera.depth, indices)
        views[camera.name] = check_camera(camera, calibration, camera.depth.times_s[indices], samples)
    check_views(views)
    assert name == "hall" or caplog.text == ""
