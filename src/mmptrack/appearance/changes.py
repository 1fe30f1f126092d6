"""Background subtraction in colour, on small pictures: where a picture differs from the empty room."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.geometry.lens import Lens
from mmptrack.session.camera import ColorStream

_FEWEST_SAMPLES = 2  # of a pixel with nobody in it
_LEAST_LEVELS, _LEAST_SHARE = 6, 0.08  # a change exceeds so many grey levels, and that share of the brightness
_LEAST_GAIN = 0.35
_SMOOTH_LEVELS = 6  # neighbours that differ by less are of one surface
_SQUARE = np.ones((3, 3), np.uint8)


def read_small(stream: ColorStream, index: int, small: Lens) -> NDArray[np.uint8] | None:
    """A picture through a reduced lens of that stream; None if there is none, or it is damaged."""
    reduction = stream.reduction_for(0.7 * small.width)
    if index < 0 or (picture := stream.read(index, reduction)) is None:
        return None
    warp = small.matrix @ np.linalg.inv(stream.lens.reduced(reduction).matrix)
    return cv2.warpAffine(picture, warp[:2], (small.width, small.height), borderMode=cv2.BORDER_REPLICATE)


@dataclass(frozen=True)
class ColorBackground:
    picture: NDArray[np.uint8]
    unknown: NDArray[np.bool_]  # where the room was hardly ever seen

    @staticmethod
    def learn(samples: NDArray[np.uint8], occupied: NDArray[np.bool_]) -> "ColorBackground":
        """The temporal median of each pixel, over the samples (n, height, width, 3) in which it is not occupied."""
        ordered = np.sort(np.moveaxis(samples + 256 * occupied[..., None].astype(np.uint16), 0, -1))
        free = len(samples) - occupied.sum(axis=0)
        median = np.take_along_axis(ordered, free[..., None, None] // 2, axis=-1)[..., 0]
        return ColorBackground(median.astype(np.uint8), free < _FEWEST_SAMPLES)

    def changed(self, picture: NDArray[np.uint8]) -> NDArray[np.bool_]:
        """Beyond a change of the whole picture's exposure or white balance. In the dark, anything may have."""
        gains = self._gains(picture)
        if gains.max() < _LEAST_GAIN:
            return np.ones_like(self.unknown)
        expected = cv2.transform(self.picture, np.diag(gains))
        limits = cv2.convertScaleAbs(expected, alpha=_LEAST_SHARE, beta=_LEAST_LEVELS)
        return _brightest(cv2.subtract(cv2.absdiff(picture, expected), limits)).astype(bool) | self.unknown

    def evened(self, picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """With the background's exposure and white balance."""
        return cv2.transform(picture, np.diag(1 / self._gains(picture)))

    def _gains(self, picture: NDArray[np.uint8]) -> NDArray[np.float64]:
        return np.median((picture[::8, ::8] + 1.0) / (self.picture[::8, ::8] + 1.0), axis=(0, 1))


def differences(pictures: NDArray[np.uint8], other: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Where each picture differs from another of the same exposure by more than a soft shadow does."""
    limits = cv2.convertScaleAbs(other, alpha=2 * _LEAST_SHARE, beta=2 * _LEAST_LEVELS)
    return np.array([_brightest(cv2.subtract(cv2.absdiff(each, other), limits)) > 0 for each in pictures])


def without_things(
    changed: NDArray[np.bool_], picture: NDArray[np.uint8], near: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Leave out each smooth surface that lies mostly where nobody is `near`, such as a door that has opened."""
    smooth = _brightest(cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, _SQUARE)) < _SMOOTH_LEVELS
    count, surfaces = cv2.connectedComponents(smooth.astype(np.uint8), connectivity=4)
    things = np.bincount(surfaces[~near], minlength=count) > np.bincount(surfaces[near], minlength=count) / 2
    things[0] = False
    return changed & ~cv2.dilate(things[surfaces].astype(np.uint8), _SQUARE).astype(bool)


def _brightest(picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
    blue, green, red = cv2.split(picture)
    return cv2.max(cv2.max(blue, green), red)
