import numpy as np
import pytest

from mmptrack.geometry.planes import GROUND, find_planes, height, move_plane, world_on_floor
from mmptrack.geometry.poses import invert, look_at, make_pose, transform


def test_parallel_planes_are_told_apart_among_clutter():
    rng = np.random.default_rng(0)
    points, normals = rng.uniform(0, 3, (3000, 3)), rng.normal(size=(3000, 3))
    points[:2000, 2] = np.repeat([0.75, 0], [1700, 300]) + rng.normal(0, 0.005, 2000)
    normals[:2000] = 0.1 * normals[:2000] + (0, 0, 1)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    (desk, on_desk), (floor, on_floor) = find_planes(points, normals, np.full(3000, 0.02), min_points=100)
    assert desk == pytest.approx([0, 0, 1, -0.75], abs=0.003)
    assert floor == pytest.approx(GROUND, abs=0.003)
    assert (on_desk, on_floor) == pytest.approx((1700, 300), abs=10)


@pytest.mark.parametrize("rotation", [np.eye(3), [[0, -1, 0], [1, 0, 0], [0, 0, 1]]], ids=["upright", "on its side"])
@pytest.mark.parametrize("target", [(4, 5, 0), (1, 2, 0), (1, 5, 2.5)], ids=["slanted", "overhead", "level"])
def test_world_is_right_handed_with_its_origin_under_the_camera(rotation, target):
    floor = move_plane(invert(look_at((1, 2, 2.5), target) @ make_pose(rotation, np.zeros(3))), GROUND)
    pose, points = world_on_floor(floor), np.random.default_rng(0).normal(size=(5, 3))
    assert pose[:3, 3] == pytest.approx([0, 0, 2.5])
    assert pose[:3, :3] @ pose[:3, :3].T == pytest.approx(np.eye(3))
    assert np.linalg.det(pose) == pytest.approx(1)
    assert pose[1, 0] == pytest.approx(0)
    assert transform(pose, points)[:, 2] == pytest.approx(height(floor, points))
