from itertools import product

import numpy as np
import pytest

from mmptrack.export.unlabelled import cover
from mmptrack.geometry.lens import Lens

LENS = Lens(240, 180, 200, 200, 119.5, 89.5)
V, U = np.indices((180, 240))
MASKS = {
    "frame": (abs(U - 120) > 80) | (abs(V - 90) > 55),
    "slanted band": abs(V - 0.5 * U - 30) < 35,
    "corner": U + V < 130,
    "many patches": (U % 60 < 24) & (V % 90 < 50),
}


@pytest.mark.parametrize("name", MASKS)
def test_any_box_in_the_mask_lies_mostly_in_one_rectangle_and_little_else_is_covered(name):
    mask, covered = MASKS[name], np.zeros(V.shape, bool)
    rectangles = np.array(cover(mask, LENS))
    boxes = [
        (left, top, left + width, top + height)
        for (width, height), left, top in product([(16, 24), (20, 48), (36, 90)], range(0, 240, 3), range(0, 180, 3))
        if mask[top : top + height, left : left + width].sum() == width * height
    ]
    assert boxes
    for box in np.array(boxes):
        sides = (np.minimum(rectangles[:, 2:], box[2:]) - np.maximum(rectangles[:, :2], box[:2])).clip(0)
        assert sides.prod(axis=1).max() > 0.5 * np.prod(box[2:] - box[:2])
    for left, top, right, bottom in rectangles.round().astype(int):
        covered[top:bottom, left:right] = True
    assert (covered & ~mask).sum() < 0.35 * mask.sum()
    assert len(rectangles) <= 16


def test_nothing_gets_no_rectangle_and_everything_gets_one():
    assert cover(V < 0, LENS) == []
    assert cover(V >= 0, LENS) == [(0, 0, 240, 180)]
