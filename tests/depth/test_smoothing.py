import numpy as np
import pytest

from mmptrack.depth.background import learn_background
from mmptrack.depth.smoothing import gather_far


def gathered(depth):
    room = learn_background(np.zeros((1, *depth.shape), np.uint16), 0.001)
    pixels = np.flatnonzero(depth)
    readings = np.empty(len(pixels), np.uint16)
    gather_far(pixels, depth, room.near, room.far, 0.001, 570.0, readings)
    depth = depth.copy()
    depth.put(pixels, readings)
    return depth


def figure(depth, columns, mean_mm, sigma_mm):
    shape = depth[20:140, columns].shape
    depth[20:140, columns] = np.random.default_rng(0).normal(mean_mm, sigma_mm, shape)
    return depth


def test_each_far_figure_is_drawn_together_in_its_own_place():
    depth = figure(figure(np.zeros((160, 160), np.uint16), np.s_[40:75], 7500, 200), np.s_[75:110], 9000, 250)
    result = gathered(depth)[20:140]
    for columns, mean_mm in ((np.s_[40:75], 7500), (np.s_[75:110], 9000)):
        assert result[:, columns].mean() == pytest.approx(mean_mm, abs=30)
        assert result[:, columns].std() < 0.65 * depth[20:140, columns].std()


@pytest.mark.parametrize(("mean_mm", "sigma_mm"), [(3000, 150), (7000, 40)], ids=["near", "sharp"])
def test_other_figures_stay_as_they_are(mean_mm, sigma_mm):
    depth = figure(np.zeros((160, 160), np.uint16), np.s_[40:75], mean_mm, sigma_mm)
    assert (gathered(depth) == depth).all()
