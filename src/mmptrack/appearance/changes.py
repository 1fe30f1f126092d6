"""Background subtraction in colour: where a picture differs from the empty room."""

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
_BAND_PX = 16  # so many rows are sorted at a time
GAIN_STRIDE = 8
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
        """From samples (n, height, width, 3), and where someone is in each."""
        return ColorBackground(temporal_median(samples, occupied), (~occupied).sum(axis=0) < _FEWEST_SAMPLES)

    def changed(self, picture: NDArray[np.uint8]) -> NDArray[np.bool_]:
        """Beyond a change of the whole picture's exposure or white balance. In the dark, anything may have."""
        gains = exposure_gains(picture, self.picture)
        if gains.max() < _LEAST_GAIN:
            return np.ones_like(self.unknown)
        expected = cv2.transform(self.picture, np.diag(gains))
        limits = cv2.convertScaleAbs(expected, alpha=_LEAST_SHARE, beta=_LEAST_LEVELS)
        return brightest(cv2.subtract(cv2.absdiff(picture, expected), limits)).astype(bool) | self.unknown


def temporal_median(samples: NDArray[np.uint8], occupied: NDArray[np.bool_] | None = None) -> NDArray[np.uint8]:
    """Of each pixel, over the samples (n, height, width, channels) in which it is not occupied, if there are any."""
    occupied = np.zeros(samples.shape[:3], bool) if occupied is None else occupied
    median, free = np.empty_like(samples[0]), (~occupied).sum(axis=0)
    for rows in (slice(top, top + _BAND_PX) for top in range(0, len(median), _BAND_PX)):
        keys = samples[:, rows] + 256 * occupied[:, rows, :, None].astype(np.uint16)  # the occupied ones come last
        ordered = np.sort(np.moveaxis(keys, 0, -1))
        median[rows] = np.take_along_axis(ordered, free[rows, :, None, None] // 2, axis=-1)[..., 0]
    return median


def exposure_gains(picture: NDArray[np.uint8], reference: NDArray[np.uint8]) -> NDArray[np.float64]:
    """Each channel's median gain over the reference: the change of exposure and white balance."""
    return median_gains(picture[::GAIN_STRIDE, ::GAIN_STRIDE], reference[::GAIN_STRIDE, ::GAIN_STRIDE])


def median_gains(pixels: NDArray[np.uint8], reference: NDArray[np.uint8], dark: float = 1) -> NDArray[np.float64]:
    """As `exposure_gains`, of chosen pixels. `dark` is added to both sides of each ratio."""
    return np.median(((pixels + float(dark)) / (reference + float(dark))).reshape(-1, 3), axis=0)


def evened(picture: NDArray[np.uint8], reference: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """With the reference's exposure and white balance."""
    return cv2.transform(picture, np.diag(1 / exposure_gains(picture, reference)))


def differences(pictures: NDArray[np.uint8], other: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Where each picture differs from another of the same exposure by more than a soft shadow does."""
    limits = cv2.convertScaleAbs(other, alpha=2 * _LEAST_SHARE, beta=2 * _LEAST_LEVELS)
    return np.array([brightest(cv2.subtract(cv2.absdiff(each, other), limits)) > 0 for each in pictures])


def without_things(
    changed: NDArray[np.bool_], picture: NDArray[np.uint8], near: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Leave out each smooth surface that lies mostly where nobody is `near`, such as a door that has opened."""
    smooth = brightest(cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, _SQUARE)) < _SMOOTH_LEVELS
    count, surfaces = cv2.connectedComponents(smooth.astype(np.uint8), connectivity=4)
    things = np.bincount(surfaces[~near], minlength=count) > np.bincount(surfaces[near], minlength=count) / 2
    things[0] = False
    return changed & ~cv2.dilate(things[surfaces].astype(np.uint8), _SQUARE).astype(bool)


def brightest(picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
    blue, green, red = cv2.split(picture)
    return cv2.max(cv2.max(blue, green), red)
