from dataclasses import replace

import numpy as np
import pytest
from calibration.stage import FLOOR, GREY, POSES, HeldDepth, checked, depth_camera, figure, turn

from mmptrack.calibration.poses.worlds import misplacement_m
from mmptrack.calibration.room.fingerprint import encode
from mmptrack.errors import MmptrackError
from mmptrack.geometry.poses import angle_between_deg, invert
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


def assert_at(span, camera, pose):
    assert misplacement_m(span.calibration.world_from_depth(camera), pose) < 0.02


def assert_untouched(calibration, *cameras):
    (span,) = checked(calibration, *cameras)
    assert span.calibration is calibration
    assert not span.mends


@pytest.fixture(scope="module")
def empty():
    return {name: depth_camera([pose], name=name) for name, pose in POSES.items()}


@pytest.mark.parametrize("bump", BUMPS)
def test_camera_bumped_since_calibration_is_put_in_its_place(empty, bump, caplog):
    camera = depth_camera([BUMPS[bump]] * 6, crowds(6), name="left")
    (span,) = checked(calibrated(**empty), camera)
    assert_at(span, camera, BUMPS[bump])
    assert "Mended the pose of left: it is turned by" in caplog.text
    pose = span.calibration.world_from_depth(camera)
    assert span.moves["left"] == pytest.approx((np.linalg.norm((pose - LEFT)[:3, 3]), angle_between_deg(pose, LEFT)))


@pytest.mark.parametrize("bump", BUMPS)
@pytest.mark.parametrize("after", [1, 5, 8])
def test_bump_during_the_take_is_timed_and_measured_even_with_a_handwritten_calibration(bump, after):
    camera = depth_camera([LEFT] * after + [BUMPS[bump]] * (10 - after), crowds(10, people=5), name="left")
    spans = checked(Calibration({"left": LEFT}), camera)
    assert [span.frames for span in spans] == [range(after), range(after, 10)]
    first, second = (span.calibration.world_from_depth(camera) for span in spans)
    assert misplacement_m(LEFT @ invert(first) @ second, BUMPS[bump]) < 0.03
    if "pitched" in bump:  # only a floor can tell which side of a bump the calibration is for
        assert_at(spans[0], camera, LEFT)


def test_camera_bumped_and_put_back_between_two_probes_is_timed_to_the_frame(empty):
    poses = [LEFT] * 31 + [BUMPS["pitched down"]] * 8 + [LEFT] * 31
    camera = depth_camera(poses, name="left")
    spans = checked(calibrated(**empty), camera)
    assert [span.frames for span in spans] == [range(31), range(31, 39), range(39, 70)]
    for span in spans:
        assert_at(span, camera, poses[span.frames.start])
        assert span.mends["left"].usable == (span.frames.start, span.frames.stop)


@pytest.mark.parametrize("bump", BUMPS)
def test_bump_that_fills_the_middle_third_of_a_take_is_found(bump):
    camera = depth_camera([LEFT] * 8 + [BUMPS[bump]] * 8 + [LEFT] * 8, crowds(24, people=5), name="left")
    assert [span.frames for span in checked(Calibration({"left": LEFT}), camera)] == [
        range(8),
        range(8, 16),
        range(16, 24),
    ]


def test_camera_turned_right_away_is_refused(empty):
    with pytest.raises(MmptrackError, match="Camera left no longer shows the room"):
        checked(calibrated(**empty), depth_camera([panned(75)] * 3, name="left"))


def test_camera_turned_right_away_for_a_while_is_left_out_for_that_time(empty, caplog):
    left = depth_camera([LEFT] * 8 + [LEFT @ turn(x_deg=-50, y_deg=60)] * 4 + [LEFT] * 8, name="left")
    spans = checked(calibrated(**empty), left, depth_camera([POSES["right"]] * 20, name="right"))
    assert [span.mends["left"].usable for span in spans] == [(0, 8), (0, 0), (12, 20)]
    assert "Camera left was moved or covered from 8.0 s to 12.0 s" in caplog.text


def test_nudge_since_calibration_is_mended(empty):
    camera = depth_camera([LEFT @ turn(x_deg=1.1)] * 3, name="left")
    assert_at(checked(calibrated(**empty), camera)[0], camera, LEFT @ turn(x_deg=1.1))


def test_camera_without_any_reading_is_named(empty, caplog):
    right = empty["right"]
    blank = replace(right, depth=HeldDepth(right.depth.lens, [0 * right.depth.pictures[0]]))
    assert_untouched(Calibration(POSES), blank, empty["left"])
    assert "Camera right has no depth readings" in caplog.text


def test_swapped_files_are_named(empty):
    with pytest.raises(MmptrackError, match=r"camera left shows what back saw"):
        checked(calibrated(**empty), depth_camera([POSES["back"]] * 6, crowds(6), name="left"))


def test_crowd_and_someone_right_before_the_camera_pass(empty, caplog):
    people = crowds(12, people=25)
    people[0] += [box((0.6, 1.2), (0.6, 0.9), (0, 2.4), GREY)]
    people[-1] += [box((0.5, 1.1), (0.7, 1.0), (0, 2.4), GREY)]
    assert_untouched(calibrated(**empty), depth_camera([LEFT] * 12, people, name="left"))
    assert caplog.text == ""


@pytest.mark.parametrize("shift_m", [0.1, 0.3, 1.0])
def test_moved_furniture_passes(shift_m, caplog):
    def furniture(by_m):
        return [box((2 + by_m, 4 + by_m), (2.5, 3), (0, 1.8), GREY), box((3, 4), (1 + by_m, 2 + by_m), (0, 0.8), GREY)]

    calibration = calibrated(left=depth_camera([LEFT], [furniture(0)]))
    assert_untouched(
        calibration, depth_camera([LEFT] * 8, [furniture(shift_m)] * 4 + [furniture(-shift_m)] * 4, name="left")
    )
    assert caplog.text == ""


def test_table_moved_over_a_bare_floor_passes(caplog):
    def view(x, count):
        table = [box((x, x + 1.2), (2, 2.8), (0, 0.8), GREY)]
        return depth_camera([LEFT] * count, [table] * count, Triangles.still(FLOOR), name="left")

    assert_untouched(calibrated(left=view(2, 1)), view(2.3, 4))
    assert caplog.text == ""


def test_damaged_fingerprint_is_a_clear_error(empty):
    with pytest.raises(MmptrackError, match=r"cameras\.left\.room is damaged"):
        checked(Calibration({"left": LEFT}, extras={"left": {"room": {"version": 1, "lens": 3}}}), empty["left"])


@pytest.mark.parametrize(
    "error", [turn(shift_m=(0, -0.4, 0)), turn(shift_m=(0, 0, 0.35)), turn(z_deg=-7), turn(z_deg=7)]
)
def test_pose_that_would_double_everyone_is_refused_where_nobody_walks(empty, error):
    with pytest.raises(MmptrackError, match=r"labelled twice.*right"):
        checked(Calibration(POSES | {"right": error @ POSES["right"]}), *empty.values())


def test_pose_some_centimetres_out_is_accepted_where_nobody_walks(empty):
    assert_untouched(Calibration(POSES | {"right": turn(shift_m=(0.08, 0.08, 0.03)) @ POSES["right"]}), *empty.values())


def test_partition_that_swings_like_a_door_contradicts_nothing():
    leaf = box((0, 2), (-0.02, 0.02), (0, 2), GREY)
    swinging = [[leaf.placed(2, 3, np.radians(angle))] for angle in (0, 0, 0, -20, -20, -20)]
    assert_untouched(
        Calibration(POSES), *(depth_camera([pose] * 6, swinging, name=name) for name, pose in POSES.items())
    )


@pytest.mark.parametrize("name", ["corridor", "hall", "overhead", "empty-office", "five-people", "kinect-ring-1"])
def test_real_recordings_pass(shared_data, name, caplog):
    session = open_session(shared_data / "sessions" / name)
    assert_untouched(read_calibration(session.folder / "calibration.json"), *session.cameras.values())
    assert caplog.text == ""
