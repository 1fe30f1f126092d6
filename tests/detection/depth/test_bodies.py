import numpy as np
import pytest

from mmptrack.depth.background import learn_background
from mmptrack.depth.view import DepthView
from mmptrack.detection.depth.bodies import STILL_FOREGROUND, fit_bodies, foreground_shares
from mmptrack.detection.depth.still import Still
from mmptrack.fusion.room import Room
from mmptrack.fusion.scene import Scene
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import look_at
from mmptrack.geometry.shapes import BASE, DIRECTIONS, SLICES, TOP

VIEW = DepthView(Lens(320, 240, 200, 200, 159.5, 119.5), look_at([0, -2.99, 1], [0, 0, 1]))
WALL = np.full((240, 320), 5000, np.uint16)
BOARD = WALL.copy()
BOARD[70:186, 140:180] = 3000  # at the origin: 0.3 m to each side, and 1.75 m high
ACROSS, ALONG = [0, DIRECTIONS // 2], [DIRECTIONS // 4, 3 * DIRECTIONS // 4]


def fitted(before=WALL, now=BOARD, radius_m=0.3, base_m=0.0, top_m=1.75):
    """The body, the support of its middle slices and the foreground share, from a round prediction at the origin."""
    scene = Scene(Room.build([VIEW], [learn_background(before[None], 0.001)], 10))
    scene.fuse([now])
    voxels = Still.at(scene.room.grid.cells(np.zeros((1, 2))), scene.room).voxels
    support = np.full((1, SLICES, DIRECTIONS), radius_m, np.float32)
    bodies = np.array([[0, 0, base_m, top_m]])
    foreground = foreground_shares(scene, bodies, support)
    bodies, support = fit_bodies(
        scene, voxels, foreground < STILL_FOREGROUND, bodies, support, np.full_like(support, 0.03)
    )
    return bodies[0], support[0, 3:-1], foreground[0]


@pytest.mark.parametrize(("radius_m", "least_m", "most_m"), [(0.23, 0.27, 0.3), (0.36, 0.3, 0.345)])
def test_the_support_moves_towards_the_outline_but_not_along_the_line_of_sight(radius_m, least_m, most_m):
    _, support, _ = fitted(radius_m=radius_m)
    assert least_m < support[:, ACROSS].min() and support[:, ACROSS].max() < most_m
    assert support[:, ALONG] == pytest.approx(radius_m)


def test_someone_who_is_part_of_the_background_is_fitted_as_well():
    _, moving, new_share = fitted(radius_m=0.23)
    _, still, old_share = fitted(before=BOARD, radius_m=0.23)
    assert (new_share, old_share) == (1, 0)
    assert still == pytest.approx(moving, abs=0.005)


def test_a_top_that_is_too_low_rises_towards_the_highest_voxel():
    assert 1.69 < fitted(top_m=1.66)[0][TOP] < 1.75


def test_a_prediction_stays_as_it_is_where_nothing_is_seen():
    body, support, _ = fitted(now=None)
    assert body == pytest.approx([0, 0, 0, 1.75]) and support == pytest.approx(0.3)


@pytest.mark.parametrize(("base_m", "expected_m"), [(0.06, 0), (0.4, 0.4)])
def test_only_a_base_near_the_floor_is_put_on_it(base_m, expected_m):
    assert fitted(base_m=base_m)[0][BASE] == expected_m
