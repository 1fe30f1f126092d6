import cv2
import numpy as np
import pytest

from mmptrack.geometry.lens import Lens

seeded = pytest.mark.parametrize("seed", range(20))


def random_lens(seed):
    rng = np.random.default_rng(seed)
    width, height = rng.integers(60, 120), rng.integers(50, 90)
    focal = width * rng.uniform(0.8, 1.5, 2)
    centre = np.array([width, height]) * rng.uniform(0.45, 0.55, 2)
    distortion = rng.normal(0, [0.06, 0.02, 0.002, 0.002, 0.005, 0.06, 0.02, 0.005])
    return Lens(int(width), int(height), *focal, *centre, tuple(distortion[: rng.choice([0, 4, 5, 8])])), rng


@seeded
def test_projection_agrees_with_opencv(seed):
    lens, rng = random_lens(seed)
    points = np.column_stack([rng.uniform(-0.5, 0.5, (200, 2)), np.ones(200)]) * rng.uniform(0.3, 9, (200, 1))
    expected, _ = cv2.projectPoints(points, np.zeros(3), np.zeros(3), lens.matrix, lens.coefficients)
    assert np.allclose(lens.project(points), expected.reshape(-1, 2), atol=1e-8)


@seeded
def test_every_pixels_ray_projects_back_onto_it(seed):
    lens, _ = random_lens(seed)
    pixels = np.dstack(np.meshgrid(np.arange(lens.width), np.arange(lens.height)))
    assert np.allclose(lens.project(3.7 * lens.rays), pixels, atol=1e-3)
    assert np.allclose(lens.unproject(pixels), lens.rays, atol=1e-5)


@seeded
def test_a_resized_lens_keeps_the_corners_of_the_picture(seed):
    lens, rng = random_lens(seed)
    width, height = rng.integers(20, 400, 2)
    corners = lens.unproject([[-0.5, -0.5], [lens.width - 0.5, lens.height - 0.5]])
    assert np.allclose(
        lens.resized(width, height).project(corners), [[-0.5, -0.5], [width - 0.5, height - 0.5]], atol=1e-3
    )


def test_points_behind_the_camera_or_past_the_turn_of_the_distortion_have_no_pixel():
    lens = Lens(640, 480, 500, 500, 320, 240, (-0.3, 0, 0, 0))
    folded_back, _ = cv2.projectPoints(
        np.array([[1.7, 0, 1]]), np.zeros(3), np.zeros(3), lens.matrix, lens.coefficients
    )
    assert lens.contains(folded_back).all()
    assert np.isnan(lens.project([[1.7, 0, 1], [0, 0, -1], [0, 0, 0]])).all()
