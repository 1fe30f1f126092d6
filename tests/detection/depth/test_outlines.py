import numpy as np
import pytest

from mmptrack.depth.background import learn_background
from mmptrack.depth.view import DepthView
from mmptrack.detection.depth.outlines import find_outlines
from mmptrack.fusion.room import Room
from mmptrack.fusion.scene import Scene
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import look_at
from mmptrack.geometry.shapes import DIRECTIONS, SLICES, beyond_m


@pytest.mark.parametrize("side", [1, -1])
def test_an_outline_is_measured_to_both_sides_however_far_it_reaches(side):
    view = DepthView(Lens(320, 240, 200, 200, 159.5, 119.5), look_at([0.4 * side, -2.97 * side, 1], [0, 0, 1]))
    wall = np.full((240, 320), 5000, np.uint16)
    scene = Scene(Room.build([view], [learn_background(wall[None], 0.001)], 10))
    board = wall.copy()
    board[70:186, 130:190] = 3000  # 0.45 m to each side
    scene.fuse([board])
    support = np.full((1, SLICES, DIRECTIONS), 0.4, np.float32)
    found = find_outlines(
        scene, [np.empty(0, np.int64)], np.array([False]), np.array([[0, 0, 0, 1.75]]), support, support / 8
    )
    assert found.free[0, 3:-1, [0, DIRECTIONS // 2]] == pytest.approx(0.44, abs=0.025)


@pytest.mark.parametrize("seed", range(10))
def test_a_point_lies_beyond_a_slice_by_its_worst_direction(seed):
    rng, angles = np.random.default_rng(seed), np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
    support, (x, y) = rng.uniform(0.1, 0.5, DIRECTIONS).astype(np.float32), rng.normal(0, 0.5, 2)
    assert beyond_m(support, x, y) == pytest.approx((x * np.cos(angles) + y * np.sin(angles) - support).max(), abs=1e-6)
