"""From each person's log-odds to masks that do not overlap."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.depth.ownership import NOBODY

Plane = NDArray[np.float32]
Window = tuple[slice, slice]  # rows and columns
Size = tuple[int, int]  # width and height

_SPECK_M2, _HOLE_M2 = 0.03**2, 0.05**2  # smaller ones are noise


@dataclass(frozen=True)
class Mask:
    """One person's pixels, within a window of the picture."""

    left: int
    top: int
    pixels: NDArray[np.bool_]

    @property
    def window(self) -> Window:
        return np.s_[self.top : self.top + self.pixels.shape[0], self.left : self.left + self.pixels.shape[1]]

    def within(self, edges: Sequence[float]) -> "Mask":
        """The pixels that reach into a box of left, top, right and bottom."""
        corners = np.floor(np.add(edges, [0.5, 0.5, 1.5, 1.5])).astype(int) - [self.left, self.top] * 2
        left, top, right, bottom = corners.clip(0).tolist()
        pixels = self.pixels[top:bottom, left:right]
        return Mask(self.left + left, self.top + top, pixels) if pixels.size else NO_MASK


NO_MASK = Mask(0, 0, np.zeros((0, 0), bool))


class PixelClaim(NamedTuple):
    """The log-odds that each pixel of a window shows one person, against its showing nobody."""

    window: Window
    log_odds: Plane
    px_per_m: float  # at that person's distance

    def enlarged(self, factor: int) -> "PixelClaim":
        rows, columns = (slice(side.start * factor, side.stop * factor) for side in self.window)
        return PixelClaim(
            (rows, columns), cv2.resize(self.log_odds, None, fx=factor, fy=factor), self.px_per_m * factor
        )

    def resized(self, scale: NDArray[np.float64], size: Size) -> "PixelClaim":
        """For a picture of that size, which is larger by `scale` across and down."""
        rows, columns = self.window
        corner = np.array([columns.start, rows.start])
        start = np.minimum(np.floor(corner * scale), np.subtract(size, 1)).astype(int)
        end = np.minimum(np.ceil(np.array([columns.stop, rows.stop]) * scale), size).astype(int)
        old_from_new = np.column_stack([np.diag(1 / scale), (start + 0.5) / scale - 0.5 - corner])
        flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
        log_odds = cv2.warpAffine(self.log_odds, old_from_new, (end - start).tolist(), flags=flags, borderMode=border)
        return PixelClaim(np.s_[start[1] : end[1], start[0] : end[0]], log_odds, self.px_per_m * scale[0])


def share_out(claims: Sequence[PixelClaim], size: Size) -> list[Mask]:
    """Each pixel goes to the likeliest person, if any is likelier than nobody."""
    best, owners = np.zeros(size[::-1], np.float32), np.full(size[::-1], NOBODY, np.int16)
    for number, (window, log_odds, _) in enumerate(claims):
        np.copyto(owners[window], number, where=log_odds > best[window])
        np.maximum(best[window], log_odds, out=best[window])
    masks = []
    for number, (window, _, px_per_m) in enumerate(claims):
        own = owners[window] == number
        own = _cleaned(own, px_per_m**2) & (own | (owners[window] == NOBODY))
        np.copyto(owners[window], number, where=own)
        left, top, width, height = cv2.boundingRect(own.view(np.uint8))
        masks.append(Mask(int(window[1].start + left), int(window[0].start + top), own[top:, left:][:height, :width]))
    return masks


def _cleaned(pixels: NDArray[np.bool_], px_per_m2: float) -> NDArray[np.bool_]:
    """Without specks and small holes."""
    contours, tree = cv2.findContours(pixels.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    cleaned = pixels.astype(np.uint8)
    for contour, is_hole in zip(contours, () if tree is None else tree[0, :, 3] >= 0, strict=True):
        if cv2.contourArea(contour) < (_HOLE_M2 if is_hole else _SPECK_M2) * px_per_m2:
            cv2.fillPoly(cleaned, [contour], int(is_hole))
    return cleaned.view(bool)
