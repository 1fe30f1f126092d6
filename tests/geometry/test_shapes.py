import numpy as np
import pytest

from mmptrack.geometry.shapes import outside_m, pack, rings_of, support_of


def cylinder(x_m, radius_m, heights_m):
    angle, z = np.meshgrid(np.linspace(0, 2 * np.pi, 90), np.linspace(*heights_m, 60))
    return np.column_stack([x_m + radius_m * np.cos(angle.ravel()), radius_m * np.sin(angle.ravel()), z.ravel()])


def test_the_rings_of_a_shape_lie_on_the_body_it_was_taken_from():
    rings = rings_of(pack(support_of(cylinder(0.3, 0.2, (0, 1.8)), 0, 1.8)), 5.0, 7.0, 0.0, 1.8).transpose(1, 2, 0)
    assert np.hypot(rings[1:-1, :, 0] - 5.3, rings[1:-1, :, 1] - 7) == pytest.approx(0.2, abs=0.01)
    assert (rings[..., 2].min(), rings[..., 2].max()) == pytest.approx((0, 1.8), abs=0.011)


def test_an_arm_widens_only_its_own_slice():
    support = support_of(np.concatenate([cylinder(0, 0.2, (0, 1.8)), cylinder(0.6, 0.05, (1.38, 1.45))]), 0, 1.8)
    assert outside_m(support, 0.0, 1.8, 0.5, 0.0, 1.4) < 0
    assert outside_m(support, 0.0, 1.8, 0.5, 0.0, 0.7) == pytest.approx(0.3, abs=0.01)
    assert outside_m(support, 0.0, 1.8, 0.0, 0.0, 2.0) == pytest.approx(0.2)
