"""Other clothes, other light and moved furniture, so that a few people in one room teach about everyone."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mmptrack.jit import kernel
from mmptrack.training.ground.footage import LabelledPicture

_RECOLOURED, _PATTERNED, _FURNISHED = 0.8, 0.25, 0.4  # the chance of each
_BLACK = 20.0
_PARTS = (-0.05, 0.14, 0.55, 1.05)  # of a visible box: head, top and legs


def augmented(shot: LabelledPicture, rng: Generator) -> NDArray[np.uint8]:
    """A new picture with other clothes and furniture, in which everyone stands where they did."""
    picture, size = shot.picture.copy(), shot.picture.shape[1::-1]
    if rng.random() < _FURNISHED:
        _furnish(picture, shot, rng)
    inside = np.all((shot.boxes[:, 2:] > 0) & (shot.boxes[:, :2] < size), axis=1)
    for number in np.flatnonzero(inside & (rng.random(len(inside)) < _RECOLOURED)).tolist():
        _dress(picture, shot.owners, number, shot.boxes[number], rng)
    return picture


def _furnish(picture: NDArray[np.uint8], shot: LabelledPicture, rng: Generator) -> None:
    """Copy a patch of the empty room to any place, behind the people."""
    sizes = np.array([shot.room.shape[1::-1], picture.shape[1::-1]])
    extent = (rng.uniform([0.04, 0.08], [0.16, 0.3]) * sizes[0].max()).astype(int).clip(1, sizes.min(axis=0))
    taken, put = (np.s_[y : y + extent[1], x : x + extent[0]] for x, y in rng.integers(sizes - extent + 1))
    free = shot.owners[put] == 0
    np.copyto(picture[put], shot.room[taken], where=free[..., None])
    if rng.random() < 0.5:
        _dye(picture[put], free, _colors(rng, 0.4), np.zeros(3))


def _dress(
    picture: NDArray[np.uint8], owners: NDArray[np.uint8], number: int, box: NDArray[np.float64], rng: Generator
) -> None:
    left, right, height = max(0, int(box[0]) - 2), int(box[2]) + 3, box[3] - box[1]
    rows = (box[1] + (_PARTS + rng.normal(size=4) * [0, 0.01, 0.08, 0]) * height).clip(0).astype(int)
    for part in range(rng.random() < 0.6, len(rows) - 1):
        region, stripes = np.s_[rows[part] : rows[part + 1], left:right], np.zeros(3)
        if part and rng.random() < _PATTERNED:
            stripes = rng.normal(0, [0.15, 0.08, 1])
        _dye(picture[region], owners[region] == 1 + number % 255, _colors(rng, 0.45 if part else 0.15), stripes)


def _colors(rng: Generator, saturation: float) -> NDArray[np.float64]:
    """Two, as BGR above `_BLACK`'s zero."""
    return np.exp(
        rng.uniform(np.log(30), np.log(230), (2, 1)) + rng.normal(0, saturation * rng.uniform(0.1, 1.5), (2, 3))
    )


@kernel
def _dye(
    picture: NDArray[np.uint8], own: NDArray[np.bool_], colors: NDArray[np.float64], stripes: NDArray[np.float64]
) -> None:
    """Give those pixels the first colour, with their shading. `stripes` of the second are a plane wave: its cycles
    for a row and for a column, and its phase."""
    means = np.zeros(3)
    for row, column in np.ndindex(own.shape):
        for channel in range(3):
            means[channel] += own[row, column] * (picture[row, column, channel] + _BLACK)
    count = own.sum()
    for row, column in np.ndindex(own.shape):
        if own[row, column]:
            color = int((stripes[0] * row + stripes[1] * column + stripes[2]) % 1 > 0.5)
            for channel in range(3):
                value = (picture[row, column, channel] + _BLACK) * colors[color, channel] * count / means[channel]
                picture[row, column, channel] = min(max(value - _BLACK, 0), 255)


def color_jitter(picture: NDArray[np.uint8], rng: Generator) -> NDArray[np.uint8]:
    """Another exposure, white balance and tone curve, and light that is uneven."""
    gains, gamma = np.exp(rng.normal(-0.1, 0.25) + rng.normal(0, 0.08, 3)), np.exp(rng.normal(0, 0.15))
    curve = 255 * gains * np.linspace(0, 1, 256)[:, None] ** gamma
    uneven = (128 * np.exp(rng.normal(0, 0.12, (3, 4, 1)))).clip(0, 255).repeat(3, 2).astype(np.uint8)
    curved = cv2.LUT(picture, curve.clip(0, 255).astype(np.uint8)[:, None])
    return cv2.multiply(curved, cv2.resize(uneven, picture.shape[1::-1]), scale=1 / 128)
