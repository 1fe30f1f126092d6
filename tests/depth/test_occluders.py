import numpy as np

from mmptrack.depth.occluders import splat
from mmptrack.geometry.lens import Lens


def test_points_of_any_size_are_drawn_as_squares_and_clipped_to_the_picture():
    lens, rng = Lens(60, 40, 50, 50, 29.5, 19.5), np.random.default_rng(0)
    points = rng.uniform([-3, -3, -1, 0], [3, 3, 5, 0.3], (700, 4)).astype(np.float32)
    framed = np.full((42, 60), np.inf, np.float32)
    splat(points, np.eye(4), lens.parameters, framed[1:-1])

    expected, (rows, columns) = np.full_like(framed, np.inf), np.indices((40, 60))
    for *point, width_m in points[points[:, 2] > 0.4].tolist():
        (u, v), radius = lens.project(point), np.clip(0.55 * width_m * lens.fx / point[2], 0.5, 8)
        inside = (abs(columns - u) <= radius) & (abs(rows - v) <= radius)
        np.minimum(expected[1:-1], point[2], out=expected[1:-1], where=inside)
    assert 0.2 < np.isfinite(expected).mean() < 0.9 and (framed == expected).all()
