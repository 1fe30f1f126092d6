"""People, a stated height and the depth unit, as evidence for or against a floor."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from calibration.stage import FLOOR, GREY, POSES, WALLS, HeldDepth, depth_camera, figure

from mmptrack.calibration.poses.floor import floor_from_depth
from mmptrack.calibration.poses.graph import Rig
from mmptrack.calibration.room.scan import scan_camera
from mmptrack.errors import MmptrackError
from mmptrack.geometry.poses import look_at
from mmptrack.session.session import open_session
from mmptrack.simulation.sensors.render import Triangles
from mmptrack.simulation.shapes import Finish, box
from mmptrack.simulation.world import merge

CEILING = box((0, 6), (0, 5), (2.6, 2.7), GREY)
DARK_FLOOR = box((-0.1, 6.1), (-0.1, 5.1), (-0.1, 0), Finish((20, 20, 20), 0.0))
LOW = look_at((0.3, 0.4, 1.0), (5, 4, 1.3))
LOOKING_UP = look_at((0.3, 0.4, 1.3), (5, 4, 3.6))
OVERHEAD = look_at((3, 2.5, 2.9), (3, 2.5, 0))
CROSSING = [[figure(2.2 + 0.3 * step, 3.6 - 0.3 * step + 0.5 * (step % 2))] for step in range(8)]


def floor_of(camera, camera_height_m=None):
    alone = {camera.name: np.eye(4)}
    return floor_from_depth(alone, {camera.name: scan_camera(camera)}, {}, Rig(alone), camera_height_m)


def assert_floor(found, true, m, deg):
    assert found[3] == pytest.approx(true[3], abs=m)
    assert found[:3] @ true[:3] / np.linalg.norm(true[:3]) > np.cos(np.radians(deg))


def over_a_dark_floor(pose, props):
    return depth_camera([pose] * len(props), props, Triangles.still(merge([DARK_FLOOR, *WALLS, CEILING])))


@cache
def corner_view(people):
    return depth_camera([POSES["left"]] * 8, CROSSING) if people else depth_camera([POSES["left"]])


def edited(camera, change, **lens):
    pictures = [change(camera.depth.read(index)) for index in range(len(camera.depth))]
    return replace(camera, depth=HeldDepth(replace(camera.depth.lens, **lens), pictures))


def in_unit(camera, factor):
    return edited(camera, lambda depth: np.minimum(depth * float(factor), 65535).astype(np.uint16))


def real(shared_data, name):
    (camera,) = open_session(shared_data / "sessions" / name).cameras.values()
    return camera


def test_floor_that_returns_no_depth_is_placed_under_feet(caplog):
    assert_floor(floor_of(over_a_dark_floor(LOW, CROSSING)), LOW[2], m=0.06, deg=1)
    assert "under people's feet" in caplog.text


@pytest.mark.parametrize("props", [CROSSING, [[]]], ids=["feet out of the picture", "nobody"])
def test_ceiling_is_refused_and_a_stated_height_places_the_floor(props, caplog):
    camera = over_a_dark_floor(LOOKING_UP if props[0] else LOW, props)
    with pytest.raises(MmptrackError, match=r"Found no floor.*--camera-height"):
        floor_of(camera)
    true = (LOOKING_UP if props[0] else LOW)[2]  # from the first, the ceiling is as far as the floor
    assert_floor(floor_of(camera, true[3]), true, m=0.03, deg=1)
    assert "placed by --camera-height" in caplog.text


def test_bare_plane_facing_the_camera_needs_a_stated_height():
    camera = depth_camera([OVERHEAD], room=Triangles.still(FLOOR))
    with pytest.raises(MmptrackError, match=r"2\.90 m away, but nothing confirms it"):
        floor_of(camera)
    assert_floor(floor_of(camera, 3.2), OVERHEAD[2], m=0.02, deg=0.5)


def test_desk_under_the_camera_does_not_pass_for_a_dark_floor():
    desk = box((0.2, 2.2), (0.2, 2.2), (0.7, 0.75), GREY)
    camera = depth_camera([LOW], room=Triangles.still(merge([DARK_FLOOR, *WALLS, CEILING, desk])))
    with pytest.raises(MmptrackError, match="Found no floor"):
        floor_of(camera)


def test_stated_height_that_walkers_contradict_is_refused():
    with pytest.raises(MmptrackError, match=r"stand on a floor 2\.6\d m below the first camera, not 1\.8 m"):
        floor_of(corner_view(people=True), 1.8)


def test_giants_show_the_depth_unit():
    with pytest.raises(MmptrackError, match=r"measure about 7\.0 m.*depth_unit_m.*0\.00025"):
        floor_of(in_unit(corner_view(people=True), 4))


@pytest.mark.parametrize("factor", [4, 0.1], ids=["quarter millimetres", "centimetres"])
def test_empty_room_of_an_absurd_size_names_the_depth_unit(factor):
    with pytest.raises(MmptrackError, match="depth_unit_m"):
        floor_of(in_unit(corner_view(people=False), factor))


@pytest.mark.parametrize(
    ("name", "true", "m", "deg"),
    [
        ("door", (0.073, -0.078, -0.994, 2.746), 0.1, 2),  # the session's reference
        ("hall-alone", (-0.008, -0.990, 0.143, 0.99), 0.1, 2),  # that of `hall`, which shows the same view
    ],
)
def test_real_noisy_or_missing_floors_are_found(shared_data, name, true, m, deg):
    assert_floor(floor_of(real(shared_data, name)), np.array(true), m, deg)


@pytest.mark.parametrize("name", ["hall", "hall-alone"])
def test_real_camera_that_sees_a_ceiling_and_no_feet_needs_a_stated_height(shared_data, name):
    camera = edited(real(shared_data, name), lambda depth: depth[:360], height=360)
    with pytest.raises(MmptrackError, match="Found no floor"):
        floor_of(camera)
    assert_floor(floor_of(camera, 1.0), np.array([-0.008, -0.990, 0.143, 0.99]), m=0.1, deg=3)


@pytest.mark.parametrize("name", ["five-people", "classroom-seated"])
def test_real_depth_in_quarter_millimetres_names_the_unit(shared_data, name):
    with pytest.raises(MmptrackError, match="depth_unit_m"):
        floor_of(in_unit(real(shared_data, name), 4))
