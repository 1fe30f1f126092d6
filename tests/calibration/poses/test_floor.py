from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from calibration.stage import FLOOR, GREY, POSES, WALLS, HeldDepth, depth_camera, figure, outcome_of, turn

from mmptrack.errors import MmptrackError
from mmptrack.geometry.poses import look_at
from mmptrack.rows import spread_indices
from mmptrack.session.calibration import read_calibration
from mmptrack.session.session import Session, open_session
from mmptrack.simulation.sensors.render import Triangles
from mmptrack.simulation.shapes import box
from mmptrack.simulation.world import merge

WALKERS = [[figure(2.2 + 0.4 * step, 1.6 + 0.25 * step)] for step in range(5)]


def found_pose(camera, **options):
    outcome = outcome_of(Session(Path(), {camera.name: camera}), **options)
    assert outcome.faults == []
    return outcome.world_from_color[camera.name] @ camera.color_from_depth


def assert_stands_like(pose, true, m=0.02, deg=0.5):
    assert pose[2, 3] == pytest.approx(true[2, 3], abs=m)
    assert pose[2, :3] @ true[2, :3] > np.cos(np.radians(deg))


@pytest.mark.parametrize(
    "true",
    [
        POSES["left"],
        look_at((3, 2.5, 2.9), (3, 2.5, 0)),
        look_at((3, 1.2, 2.9), (3, 1.21, 0)) @ turn(x_deg=-3),
        look_at((2, 2.2, 1.0), (2, 5, 0.9)),
        look_at((0.4, 0.5, 2.2), (4, 0.2, 0.5)),
    ],
    ids=["corner", "overhead", "overhead by a wall", "level, facing a wall", "along a wall"],
)
def test_walls_do_not_pass_for_the_floor(true):
    walkers = [[figure(2.4 + 0.4 * step, 1.3)] for step in range(4)]
    assert_stands_like(found_pose(depth_camera([true] * 4, walkers)), true)


@pytest.mark.parametrize("roll_deg", [90, 180])
def test_people_show_the_floor_to_a_rolled_camera(roll_deg):
    true = POSES["left"] @ turn(z_deg=roll_deg)
    assert_stands_like(found_pose(depth_camera([true] * 5, WALKERS)), true)


def test_gravity_or_a_stated_height_shows_the_floor_in_an_empty_room():
    true = POSES["left"] @ turn(z_deg=90)
    camera = depth_camera([true])
    assert_stands_like(found_pose(replace(camera, up_in_depth=(true @ turn(x_deg=3))[2, :3])), true)
    assert_stands_like(found_pose(camera, camera_height_m=2.5), true)


@pytest.mark.parametrize("true", [POSES["left"], look_at((3, 2.5, 2.9), (3, 2.5, 0))], ids=["slanted", "overhead"])
def test_tables_that_hide_most_of_the_floor_do_not_pass_for_it(true):
    tables = [box((x, x + 2.2), (0.9, 5), (0.7, 0.75), GREY) for x in (0.3, 3.3)]
    assert_stands_like(found_pose(depth_camera([true], room=Triangles.still(merge([FLOOR, *WALLS, *tables])))), true)


def test_camera_that_sees_only_walls_and_ceiling_is_refused():
    room = Triangles.still(merge([FLOOR, *WALLS, box((0, 6), (0, 5), (3, 3.1), GREY)]))
    with pytest.raises(MmptrackError, match="Found no floor"):
        found_pose(depth_camera([look_at((1, 1, 1.5), (5, 4, 3.6))], room=room))


@pytest.mark.parametrize(("left", "top"), [(0, 0), (260, 0), (300, 140), (200, 240)])
def test_real_desks_do_not_pass_for_the_floor(shared_data, left, top):
    """The desks are on the right of the picture, so these crops leave ever less floor."""
    (camera,) = open_session(shared_data / "sessions" / "classroom").cameras.values()
    lens = camera.depth.lens
    lens = replace(lens, width=lens.width - left, height=lens.height - top, cx=lens.cx - left, cy=lens.cy - top)
    pictures = [camera.depth.read(index)[top:, left:] for index in spread_indices(len(camera.depth), 16)]
    pose = found_pose(replace(camera, depth=HeldDepth(lens, pictures), color=None))
    assert pose[2, 3] == pytest.approx(2.37, abs=0.05)


@pytest.mark.parametrize(
    ("name", "m", "deg"),
    [
        ("empty-office", 0.04, 1),
        ("five-people", 0.04, 1),
        ("overhead", 0.02, 1),
        ("corridor", 0.06, 5),
        ("hall", 0.1, 3),
    ],
)
def test_real_cameras_stand_as_their_references_say(shared_data, name, m, deg):
    session = open_session(shared_data / "sessions" / name)
    reference = read_calibration(session.folder / "calibration.json")
    for camera in session.cameras.values():
        assert_stands_like(found_pose(camera), reference.world_from_depth(camera), m, deg)
