import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from mmptrack.geometry.poses import angle_between_deg, invert, look_at, make_pose, nearest_rotation, transform

pytestmark = pytest.mark.parametrize("seed", range(20))


def random_pose(rng):
    return make_pose(Rotation.random(rng=rng).as_matrix(), rng.uniform(-30, 30, 3))


def test_a_pose_and_its_inverse_cancel(seed):
    pose = random_pose(np.random.default_rng(seed))
    assert np.allclose(invert(pose), np.linalg.inv(pose))


def test_chained_poses_move_points_one_after_the_other_and_keep_distances(seed):
    rng = np.random.default_rng(seed)
    a_from_b, b_from_c, points = random_pose(rng), random_pose(rng), rng.normal(size=(2, 5, 3))
    moved = transform(a_from_b @ b_from_c, points)
    assert np.allclose(moved, transform(a_from_b, transform(b_from_c, points)))
    assert np.allclose(np.linalg.norm(moved[0] - moved[1], axis=1), np.linalg.norm(points[0] - points[1], axis=1))


def test_the_angle_between_poses_is_that_of_the_turn_applied(seed):
    rng = np.random.default_rng(seed)
    pose, axis, degrees = random_pose(rng), Rotation.random(rng=rng).apply([1, 0, 0]), 179 * rng.random() ** 6
    turn = make_pose(Rotation.from_rotvec(degrees * axis, degrees=True).as_matrix(), [1, 2, 3])
    assert angle_between_deg(pose, turn @ pose) == pytest.approx(degrees, abs=1e-7)


def test_any_matrix_gives_a_proper_rotation_and_a_bent_one_stays_close(seed):
    rng = np.random.default_rng(seed)
    rotation = nearest_rotation(rng.normal(size=(3, 3)))
    assert np.allclose(rotation @ rotation.T, np.eye(3))
    assert np.linalg.det(rotation) == pytest.approx(1)
    assert np.allclose(nearest_rotation(rotation @ np.diag(rng.uniform(0.99, 1.01, 3))), rotation)


def test_a_camera_has_its_target_on_its_axis_and_is_upright(seed):
    eye, target = np.random.default_rng(seed).uniform(-5, 5, (2, 3))
    pose = look_at(eye, target)
    assert np.allclose(transform(invert(pose), target), [0, 0, np.linalg.norm(target - eye)])
    assert pose[2, 0] == pytest.approx(0)
    assert pose[2, 1] < 0
    assert np.linalg.det(pose) == pytest.approx(1)
