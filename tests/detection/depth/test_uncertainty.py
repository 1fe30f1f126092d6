import numpy as np
import pytest

from mmptrack.depth.background import learn_background
from mmptrack.depth.view import DepthView
from mmptrack.detection.depth.uncertainty import best_cameras, floor_covariances_m2
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import look_at

LENS = Lens(160, 120, 100, 100, 79.5, 59.5)
BODY = np.array([[0, 0, 0, 1.8]])
FAR, NEAR = (DepthView(LENS, look_at([x_m, 0, 1.35], [0, 0, 1.35])) for x_m in (-6, 3))
AVERTED = DepthView(LENS, look_at([3, 0, 1.35], [3, 5, 1.35]))


def backgrounds(*distances_m):
    return [learn_background(np.full((1, 120, 160), 1000 * each, np.uint16), 0.001) for each in distances_m]


def test_each_body_gets_the_nearest_camera_that_has_a_picture():
    bodies = np.array([[0, 0, 0, 1.8], [-3, 0, 0, 1.8], [0, 0, 0, 1.8]])
    observed = np.array([[True, True], [True, True], [True, False]])
    assert best_cameras(bodies, observed, [FAR, NEAR], backgrounds(12, 12)).tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("near", "background_m", "best"),
    [(NEAR, 1.5, FAR), (AVERTED, 12, FAR), (NEAR, 2.8, NEAR), (NEAR, 0, NEAR)],
    ids=["behind a screen", "out of view", "part of the background", "before no reading"],
)
def test_the_nearer_camera_needs_a_clear_view(near, background_m, best):
    views = [FAR, near]
    assert views[best_cameras(BODY, np.ones((1, 2), bool), views, backgrounds(12, background_m))[0]] is best


def test_a_hidden_view_is_better_than_no_picture():
    assert best_cameras(BODY, np.array([[False, True]]), [NEAR, FAR], backgrounds(12, 1)).tolist() == [1]


def test_a_far_floor_point_is_less_sure_along_the_line_of_sight_than_across():
    sight = np.array([0.6, -0.8])
    near, far = floor_covariances_m2(BODY.repeat(2, axis=0), np.array([[*-2 * sight, 0.9], [*-8 * sight, 0.9]]))
    variances_m2, axes = np.linalg.eigh(far)
    assert abs(axes[:, 1] @ sight) == pytest.approx(1)
    assert np.sqrt(variances_m2) == pytest.approx([0.016, 0.066], abs=0.001)
    assert (np.linalg.eigvalsh(far - near) > 0).all()


def test_depth_noise_from_straight_above_does_not_move_the_floor_point():
    covariance = floor_covariances_m2(BODY, np.array([[0, 0, 8.9]]))[0]
    assert covariance == pytest.approx(0.016**2 * np.eye(2))
