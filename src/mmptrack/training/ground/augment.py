"""Other clothes, other light and moved furniture, so that a few people in one room teach about everyone."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mmptrack.training.ground.footage import Shot

_RECOLOURED, _FURNISHED = 0.75, 0.4  # the chance of each
_BLACK = 20.0
_PARTS = (0.0, 0.14, 0.55, 1.0)  # of a visible box: head, top and legs


def varied(shot: Shot, rng: Generator, centre: NDArray[np.float64] | None = None) -> NDArray[np.uint8]:
    """A new picture, in which everyone stands where they did. Furniture is put down near `centre`."""
    picture = shot.picture.copy()
    if rng.random() < _FURNISHED:
        _furnish(picture, shot, rng, rng.uniform(0, picture.shape[1::-1]) if centre is None else centre)
    for number in np.flatnonzero(np.isfinite(shot.boxes[:, 0]) & (rng.random(len(shot.boxes)) < _RECOLOURED)).tolist():
        _dress(picture, shot.owners, number, shot.boxes[number], rng)
    return _relit(picture, rng)


def _furnish(picture: NDArray[np.uint8], shot: Shot, rng: Generator, centre: NDArray[np.float64]) -> None:
    """Copy a patch of the empty room to another place, behind the people."""
    size = np.array(picture.shape[1::-1])
    extent = (rng.uniform([0.04, 0.08], [0.16, 0.3]) * size.max()).astype(int).clip(1, size)
    source = rng.integers(size - extent + 1)
    target = (centre - extent / 2 + rng.normal(0, 0.08 * size.max(), 2)).clip(0, size - extent).astype(int)
    taken, put = (np.s_[y : y + extent[1], x : x + extent[0]] for x, y in (source, target))
    patch = shot.room[taken] if rng.random() < 0.5 else _dyed(shot.room[taken], rng)
    np.copyto(picture[put], patch, where=shot.owners[put][..., None] == 0)


def _dress(
    picture: NDArray[np.uint8], owners: NDArray[np.uint8], number: int, box: NDArray[np.float64], rng: Generator
) -> None:
    left, right = max(0, int(box[0]) - 2), int(box[2]) + 3
    shares = np.add(_PARTS, [-0.05, rng.normal(0, 0.01), rng.normal(0, 0.08), 0.05])
    rows = (box[1] + shares * (box[3] - box[1])).clip(0).astype(int)
    for part in range(rng.random() < 0.6, len(rows) - 1):
        region = np.s_[rows[part] : rows[part + 1], left:right]
        if (own := owners[region] == 1 + number % 255).any():
            picture[region][own] = _dyed(picture[region][own], rng, 0.4 if part else 0.15)


def _dyed(pixels: NDArray[np.uint8], rng: Generator, saturation: float = 0.4) -> NDArray[np.uint8]:
    """In a random colour, with their shading and pattern."""
    color = np.exp(rng.uniform(np.log(32), np.log(220)) + rng.normal(0, saturation * rng.uniform(0.1, 1.5), 3))
    lifted = pixels + np.float32(_BLACK)
    return (lifted * (color / lifted.reshape(-1, 3).mean(axis=0)) - _BLACK).clip(0, 255).astype(np.uint8)


def _relit(picture: NDArray[np.uint8], rng: Generator) -> NDArray[np.uint8]:
    """Another exposure, white balance and tone curve, and light that is uneven."""
    gains, gamma = np.exp(rng.normal(-0.05, 0.25) + rng.normal(0, 0.08, 3)), np.exp(rng.normal(0, 0.15))
    curve = 255 * gains * np.linspace(0, 1, 256)[:, None] ** gamma
    uneven = cv2.resize(
        (128 * np.exp(rng.normal(0, 0.12, (3, 4, 1)))).clip(0, 255).repeat(3, 2).astype(np.uint8), picture.shape[1::-1]
    )
    return cv2.multiply(cv2.LUT(picture, curve.clip(0, 255).astype(np.uint8)[:, None]), uneven, scale=1 / 128)
