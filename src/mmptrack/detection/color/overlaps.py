"""How much boxes overlap. Boxes are (..., n, 4): left, top, right and bottom."""

import numpy as np
from numpy.typing import NDArray


def areas(boxes: NDArray[np.floating]) -> NDArray[np.floating]:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def intersections(a: NDArray[np.floating], b: NDArray[np.floating]) -> NDArray[np.floating]:
    """The area that each box of `a` shares with each of `b`, (..., n, m)."""
    a, b = a[..., :, None, :], b[..., None, :, :]
    sides = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0)
    return sides[..., 0] * sides[..., 1]


def ious(a: NDArray[np.floating], b: NDArray[np.floating]) -> NDArray[np.floating]:
    shared = intersections(a, b)
    return shared / (areas(a)[..., :, None] + areas(b)[..., None, :] - shared).clip(1e-9)
