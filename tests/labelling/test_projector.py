from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from mmptrack.geometry.lens import Lens
from mmptrack.geometry.pairs import EDGES
from mmptrack.geometry.poses import invert, look_at, transform
from mmptrack.labelling.cubes import cube_boxes
from mmptrack.labelling.projector import Projector
from mmptrack.observations.observations import unmeasured
from mmptrack.observations.people import PERSON
from mmptrack.session.calibration import Calibration
from mmptrack.session.camera import Camera
from mmptrack.settings.annotate import BoxSettings

PINHOLE = Lens(640, 480, 400, 400, 319.5, 239.5)
BENT = Lens(640, 480, 400, 400, 319.5, 239.5, (-0.25, 0.06, 0.002, -0.001))
LEVEL = look_at((0, 0, 1), (0, 5, 1))
COLUMN = np.full((1, 12, 16), 20, np.int8)


def boxes(places, lens=PINHOLE, room_m=None, color_only_at=None):
    """Of columns 0.4 m wide and 1.8 m high, in a level camera 1 m up that looks along Y."""
    cameras = {"a": Camera("a", SimpleNamespace(lens=lens), None, np.eye(4))}
    poses = {"a": LEVEL}
    if color_only_at:
        cameras["b"], poses["b"] = Camera("b", None, SimpleNamespace(lens=lens), np.eye(4)), look_at(*color_only_at)
    people = np.zeros(len(places), PERSON)
    people["id"], people["height_m"] = np.arange(len(places)) + 1, 1.8
    people["x_m"], people["y_m"] = np.transpose(places)
    room_m = np.zeros((480, 640), np.float32) if room_m is None else room_m
    seen = Projector(cameras, Calibration(poses), {"a": room_m}, BoxSettings()).boxes(
        people, COLUMN, unmeasured(1, len(cameras))
    )
    return seen["b" if color_only_at else "a"]


def wall_up_to(row, depth_m=2.0):
    room_m = np.zeros((480, 640), np.float32)
    room_m[row:] = depth_m
    return room_m


def test_a_box_is_the_rectangle_round_the_volume():
    (box,) = boxes([(0, 4)])
    assert [box[edge] for edge in EDGES] == pytest.approx([299.5, 158.5, 339.5, 343], abs=1.5)
    assert box["visibility"] == 1
    assert [box[f"visible_{edge}"] for edge in EDGES] == [box[edge] for edge in EDGES]


def test_a_box_goes_through_the_lens_distortion():
    (box,) = boxes([(2, 3)], BENT)
    angle, z = (grid.ravel() for grid in np.meshgrid(np.linspace(0, 7, 200), np.linspace(0.05, 1.75, 50)))
    points = transform(invert(LEVEL), np.column_stack([2 + 0.2 * np.cos(angle), 3 + 0.2 * np.sin(angle), z]))
    u = cv2.projectPoints(points, np.zeros(3), np.zeros(3), BENT.matrix, BENT.coefficients)[0][:, 0, 0]
    assert (box["left"], box["right"]) == pytest.approx((u.min(), u.max()), abs=1)


def test_someone_partly_outside_is_clipped_and_still_wholly_visible():
    (box,) = boxes([(3.2, 4)])
    assert (box["right"], box["visibility"]) == (639, 1)


@pytest.mark.parametrize("lens", [PINHOLE, BENT])
@pytest.mark.parametrize("place", [(0, -2), (0.1, -0.5), (1, 0), (-0.6, 0.1), (9, 1)])
def test_someone_beside_or_behind_the_camera_gets_no_box(place, lens):
    assert len(boxes([place], lens)) == 0


def test_someone_who_brushes_past_the_camera_fills_that_edge():
    (box,) = boxes([(0.35, 0.3)])
    assert (box["top"], box["right"], box["bottom"]) == (0, 639, 479)
    assert 450 < box["left"] < 530


def test_a_low_wall_hides_the_legs_but_not_the_box():
    (box,) = boxes([(0, 4)], room_m=wall_up_to(250))
    assert box["visibility"] == pytest.approx(0.56, abs=0.03)  # legs fill less of their half than a trunk does
    assert (box["visible_bottom"], box["bottom"]) == pytest.approx((250, 343), abs=4)


def test_someone_behind_another_has_a_box_and_no_visible_one():
    near, far = boxes([(0, 3), (0, 5)])
    assert (near["visibility"], far["visibility"]) == (1, 0)
    assert np.isnan(far["visible_left"])


def test_someone_who_is_part_of_the_room_does_not_hide_behind_themselves():
    room_m = np.zeros((480, 640), np.float32)
    room_m[165:340, 305:335] = 3.85
    assert boxes([(0, 4)], room_m=room_m)["visibility"] == 1


def test_a_colour_only_camera_is_hidden_by_what_another_camera_saw():
    (box,) = boxes([(0, 4)], room_m=wall_up_to(0), color_only_at=((1, 0, 1), (0, 4, 1)))
    assert box["visibility"] == 0


def test_a_cube_matches_a_case_worked_by_hand():
    # y runs from 3.5 to 4.5, x from 0.5 to 1.5, and z from 1 below the lens to 0.8 above it.
    expected = [319.5 + 400 * 0.5 / 4.5, 239.5 - 400 * 0.8 / 3.5, 319.5 + 400 * 1.5 / 3.5, 239.5 + 400 * 1 / 3.5]
    assert cube_boxes(np.array([[1, 4, 1.8]]), 1.0, PINHOLE, LEVEL)[0] == pytest.approx(expected)
