"""Background subtraction in colour: a camera's picture of the empty room, and how far a frame differs from it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmptrack.jit import kernel

Picture = NDArray[np.uint8]

_LEVELS = np.array([3, 5, 8, 12, 18, 27, 40, 60])  # the difference at which each class of change ends
UNKNOWN = len(_LEVELS) + 1  # the class of a pixel that was never seen empty
CHANGED = np.array([0, 0, 0, 0.2, 0.6, 0.9, 1, 1, 1, 0], np.float32)
"""For each class, the chance that the pixel shows something new."""
_CLASS_OF = np.searchsorted(_LEVELS, np.arange(256), "right").astype(np.uint8)
_GAIN_STRIDE = 8  # in cells
_DARK = 8.0  # added to both sides of a ratio of grey levels


@dataclass(frozen=True)
class EmptyPicture:
    picture: Picture
    unknown: NDArray[np.bool_]
    cell_px: int

    def changes(self, picture: Picture, occupied: NDArray[np.bool_]) -> NDArray[np.uint8]:
        """Each pixel's class of change, once exposure and white balance are evened out in the unoccupied cells."""
        some = np.s_[:: _GAIN_STRIDE * self.cell_px, :: _GAIN_STRIDE * self.cell_px]
        free, gains = ~(self.unknown[some] | occupied[::_GAIN_STRIDE, ::_GAIN_STRIDE]), np.ones(3)
        if free.any():
            gains = np.median((picture[some][free] + _DARK) / (self.picture[some][free] + _DARK), axis=0)
        expected = (np.arange(256) * gains[:, None]).round().clip(0, 255).astype(np.int16)
        return _classes(picture, self.picture, self.unknown, expected)


def chance_of_change(classes: NDArray[np.uint8]) -> NDArray[np.float32]:
    return CHANGED.take(classes)


def empty_picture(
    samples: Iterable[tuple[Picture, NDArray[np.bool_]]], cells: tuple[int, ...], cell_px: int
) -> EmptyPicture:
    """Each pixel's temporal median, over the samples in which nobody occupies its cell."""
    blank = np.zeros((cells[0] * cell_px, cells[1] * cell_px, 3), np.uint8), np.ones(cells, bool)
    pictures, occupied = map(np.array, zip(blank, *samples, strict=True))
    unknown = occupied.all(axis=0).repeat(cell_px, axis=0).repeat(cell_px, axis=1)
    return EmptyPicture(_median(pictures, occupied, cell_px), unknown, cell_px)


@kernel
def _classes(
    picture: Picture, empty: Picture, unknown: NDArray[np.bool_], expected: NDArray[np.int16]
) -> NDArray[np.uint8]:
    classes = np.empty(unknown.shape, np.uint8)
    for v in range(unknown.shape[0]):
        for u in range(unknown.shape[1]):
            most = 0
            for channel in range(3):
                most = max(most, abs(np.int64(picture[v, u, channel]) - expected[channel, empty[v, u, channel]]))
            classes[v, u] = UNKNOWN if unknown[v, u] else _CLASS_OF[most]
    return classes


@kernel
def _median(pictures: NDArray[np.uint8], occupied: NDArray[np.bool_], cell_px: int) -> Picture:
    """Bit by bit from the top, which vectorises: a bit is set if at most half of the samples lie below the value."""
    count, height, width, _ = pictures.shape
    median, free = np.zeros((height, width * 3), np.uint8), np.empty((count, width * 3), np.uint8)
    rows, cell_of = pictures.reshape(count, height, width * 3), np.arange(width * 3) // (3 * cell_px)
    for v in range(height):
        total, found = np.zeros(width * 3, np.uint8), median[v]
        for n in range(count):
            for u in range(width * 3):
                free[n, u] = not occupied[n, v // cell_px, cell_of[u]]
                total[u] += free[n, u]
        for bit in range(7, -1, -1):
            below, step = np.zeros(width * 3, np.uint8), np.uint8(1 << bit)
            for n in range(count):
                row, counted = rows[n, v], free[n]
                for u in range(width * 3):
                    below[u] += counted[u] & (row[u] < (found[u] | step))
            for u in range(width * 3):
                found[u] |= step if below[u] <= total[u] // 2 else np.uint8(0)
    return median.reshape(height, width, 3)
