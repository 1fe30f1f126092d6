from dataclasses import replace
from typing import get_args

import numpy as np
import pytest

from mmptrack.settings.simulate import Sensor
from mmptrack.simulation.sensors.devices import MAKES
from mmptrack.simulation.sensors.render import Renderer, Triangles
from mmptrack.simulation.shapes import Finish, box
from mmptrack.simulation.world import merge

MIDDLE = np.s_[150:300, 170:400]


def board(z_m, half_m=30, reflectivity=0.9):
    return box((-half_m, half_m), (-half_m, half_m), (z_m, z_m), Finish((0, 0, 0), reflectivity))


def measure(make, *meshes, frames=1, **response):
    rng = np.random.default_rng(1)
    device = MAKES[make](rng)
    device = replace(device, response=device.response._replace(**response))
    view = Renderer(device.depth_lens, np.eye(4), Triangles.still(merge(meshes)))
    sensor = device.sensor(view, rng)
    return np.squeeze([sensor.measure(view.room, rng)[0] for _ in range(frames)]).astype(float)


def test_the_settings_offer_every_make():
    assert set(get_args(Sensor)) == set(MAKES)


@pytest.mark.parametrize("make", MAKES)
def test_a_wall_reads_true_with_fresh_noise_each_frame(make):
    first, second = (depth[len(depth) // 3 : -len(depth) // 3, 200:250] for depth in measure(make, board(2), frames=2))
    assert (first > 0).mean() > 0.99
    assert np.median(first) == pytest.approx(2000, abs=15)
    assert 1 < np.std((first - second)[first * second > 0]) < 30


@pytest.mark.parametrize("make", ["NFOV_UNBINNED", "structured-light"])
def test_a_dark_surface_is_lost_at_a_distance_but_not_nearby(make):
    assert (measure(make, board(0.8, reflectivity=0.04))[MIDDLE] > 0).mean() > 0.9
    assert (measure(make, board(8, reflectivity=0.04))[MIDDLE] > 0).mean() < 0.05


def test_the_narrow_field_is_a_hexagon():
    depth = measure("NFOV_UNBINNED", board(2))
    assert not depth[[5, 5, -5, -5], [5, -5, 5, -5]].any()
    assert 0.15 < (depth == 0).mean() < 0.28


def test_structured_light_steps_grow_with_the_square_of_the_range():
    near, far = (np.diff(np.unique(measure("structured-light", board(z))[MIDDLE]))[1:].min() for z in (2, 4))
    assert near == pytest.approx(11.6, abs=1.5)  # z squared, over 8 times the focal length and the baseline
    assert far / near == pytest.approx(4, rel=0.2)


def test_a_projector_casts_a_shadow_on_one_side_only():
    depth = measure("structured-light", board(3), board(1, 0.2), baseline_m=0.075)[200:280]
    left, right = (depth[:, 100:320] == 0).sum(1).mean(), (depth[:, 320:540] == 0).sum(1).mean()
    assert abs(left - right) == pytest.approx(575 * 0.075 * (1 - 1 / 3), abs=4)


def test_time_of_flight_leaves_flying_pixels_along_outlines_only():
    depth = measure("kinect-v2", board(3), board(2, 0.4))
    flying = np.argwhere((depth > 2100) & (depth < 2900))
    reach_px = np.abs(flying - (flying.min(0) + flying.max(0)) / 2).max(1)
    assert len(flying) > 100
    np.testing.assert_allclose(reach_px, 365 * 0.2, atol=4)


def test_structured_light_loses_a_thin_pole_that_time_of_flight_keeps():
    pole = box((-0.004, 0.004), (-2, 2), (2, 2), Finish((0, 0, 0), 0.9))
    matched, timed = (measure(make, board(3), pole) for make in ("structured-light", "kinect-v2"))
    assert (np.abs(timed - 2000) < 200).sum() > 100
    assert (np.abs(matched - 2000) < 200).sum() < 100
