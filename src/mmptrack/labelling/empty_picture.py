"""A camera's picture of the empty room, and how far each pixel of a frame differs from it, for masks."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmptrack.appearance.changes import GAIN_STRIDE, median_gains, temporal_median
from mmptrack.jit import kernel

Picture = NDArray[np.uint8]

_LEVELS = np.array([3, 5, 8, 12, 18, 27, 40, 60])  # the difference at which each class of change ends
UNKNOWN = len(_LEVELS) + 1  # the class of a pixel that was never seen empty
CHANGED = np.array([0, 0, 0, 0.2, 0.6, 0.9, 1, 1, 1, 0], np.float32)
"""For each class, the chance that the pixel shows something new."""
_CLASS_OF = np.searchsorted(_LEVELS, np.arange(256), "right").astype(np.uint8)
_DARK = 8.0  # added to both sides of a ratio of grey levels


@dataclass(frozen=True)
class EmptyPicture:
    picture: Picture
    unknown: NDArray[np.bool_]
    cell_px: int

    def changes(self, picture: Picture, occupied: NDArray[np.bool_]) -> NDArray[np.uint8]:
        """Each pixel's class of change, once exposure and white balance are evened out in the unoccupied cells."""
        some = np.s_[:: GAIN_STRIDE * self.cell_px, :: GAIN_STRIDE * self.cell_px]
        free, gains = ~(self.unknown[some] | occupied[::GAIN_STRIDE, ::GAIN_STRIDE]), np.ones(3)
        if free.any():
            gains = median_gains(picture[some][free], self.picture[some][free], _DARK)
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
    occupied = occupied.repeat(cell_px, axis=1).repeat(cell_px, axis=2)
    return EmptyPicture(temporal_median(pictures, occupied), np.logical_and.reduce(occupied), cell_px)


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
