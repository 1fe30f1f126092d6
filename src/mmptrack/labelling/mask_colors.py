"""What a picture's colours say of who shows in each pixel, after Sun et al., "Background Cut" (2006).

Two cues are learnt afresh for each person in each picture, from the pixels of which depth is sure: their colours, and
how far they differ from the empty room's. A cue that tells nothing there, as after a change of light, gets no weight.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.jit import kernel
from mmptrack.labelling.empty_picture import CHANGED, UNKNOWN, Picture
from mmptrack.labelling.mask_pixels import PixelClaim, Plane

_BINS = 24  # of each channel
_PERSON = 2  # the histogram after those of the room, and of things that came
_USUAL = np.array([[50, 20, 10, 5, 3, 2, 2, 2, 6, 10], [1, 1, 2, 3, 5, 8, 12, 18, 50, 10]]) / 110
"""The usual share of each class of change, on nobody and on people."""
_LAG_STEP_M = 0.015


class ColorModel(NamedTuple):
    rounds: int = 3
    sure: float = 0.6  # a pixel is learnt from once its owner is this likely
    change: float = 0.8  # the weight of change, which partly repeats what colour says
    most: float = 4.0  # the log-odds that one cue can give
    usual_px: float = 25.0  # the usual shares of change count as this many pixels
    added_px: tuple[float, ...] = (25, 200, 25)  # to the total of each histogram, since one of few pixels says little
    floor: float = 1e-4  # the least share of any bin
    spread: float = 0.15  # the share of a bin that each neighbour gets
    smooth_px: float = 0.6
    lag_m: float = 0.15  # how far colour may show someone from where depth does
    lag_m2: float = 0.35  # less of a person would fit in too many places
    lag_cost: float = 0.06  # of moving the prior that far, as a share of its pixels


COLOR = ColorModel()


def refined(priors: Sequence[PixelClaim], picture: Picture, changes: NDArray[np.uint8]) -> list[PixelClaim]:
    """With both cues added, by a few rounds of expectation-maximisation."""
    windows = [prior.window for prior in priors]
    bins = [_bins(picture[window], changes[window]) for window in windows]
    total = np.empty(changes.shape, np.float32)

    def learn(planes: Sequence[Plane]) -> Iterator[tuple[Plane, Plane, Plane]]:
        """For each person: their odds, the sum of everyone's and nobody's, and the cues."""
        odds = [cv2.exp(plane) for plane in planes]
        for window in windows:
            total[window] = 1
        for window, own in zip(windows, odds, strict=True):
            total[window] += own
        for window, own, colors in zip(windows, odds, bins, strict=True):
            yield own, total[window], _cues(own, total[window], colors, changes[window])

    first = zip(priors, learn([prior.log_odds for prior in priors]), strict=True)
    planes = starts = [_shifted(prior.log_odds, *_lag(*learnt, prior.px_per_m)) for prior, learnt in first]
    for _ in range(COLOR.rounds):
        smooth = (cv2.GaussianBlur(cues, (0, 0), COLOR.smooth_px) for *_, cues in learn(planes))
        planes = [start + cues for start, cues in zip(starts, smooth, strict=True)]
    return [prior._replace(log_odds=plane) for prior, plane in zip(priors, planes, strict=True)]


def _lag(odds: Plane, total: Plane, cues: Plane, px_per_m: float) -> tuple[int, int]:
    """How far across and down the cues have the person from the prior: colour may be later than depth, or askew."""
    step = max(1, round(_LAG_STEP_M * px_per_m))
    odds, total, cues = (plane[::step, ::step] for plane in (odds, total, cues))
    own, reach = odds / total, math.ceil(COLOR.lag_m * px_per_m / step)
    if own.sum() * (step / px_per_m) ** 2 < COLOR.lag_m2:
        return 0, 0
    free = cv2.copyMakeBorder(np.tanh(cues / 2) * (odds + 1) / total, *[reach] * 4, cv2.BORDER_REPLICATE)
    distances = np.hypot(*np.mgrid[-reach : reach + 1, -reach : reach + 1]) / reach
    fit = cv2.matchTemplate(free, own, cv2.TM_CCORR) / (own.sum() + 1) - COLOR.lag_cost * distances
    down, across = (np.array(np.unravel_index(fit.argmax(), fit.shape)) - reach) * step
    return across, down


def _shifted(prior: Plane, across: int, down: int) -> Plane:
    if not (across or down):
        return prior
    shift = np.array([[1.0, 0, across], [0, 1, down]])
    return cv2.warpAffine(prior, shift, prior.shape[::-1], flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)


def _cues(odds: Plane, total: Plane, colors: NDArray[np.uint16], changes: NDArray[np.uint8]) -> Plane:
    """The log-likelihood ratio of each pixel. The room's colours are kept apart from those of things that came."""
    by_color, by_change = _counts(odds, total, colors, changes, COLOR.sure)
    shares = by_change + COLOR.usual_px * _USUAL
    shares /= shares.sum(axis=1, keepdims=True)
    of_change = COLOR.change * np.log(shares[1] / shares[0]).clip(-COLOR.most, COLOR.most)
    pixels = by_color.sum(axis=1, keepdims=True) + np.array(COLOR.added_px, np.float32)[:, None]
    likely = cv2.log(_spread(by_color, COLOR.spread) / pixels + np.float32(COLOR.floor))
    of_color = (likely[_PERSON] - likely[:_PERSON]).clip(-COLOR.most, COLOR.most)
    return _looked_up(of_color.ravel(), colors, of_change.astype(np.float32), changes)


@kernel
def _looked_up(of_color: Plane, colors: NDArray[np.uint16], of_change: Plane, changes: NDArray[np.uint8]) -> Plane:
    cues = np.empty(colors.shape, np.float32)
    for v in range(colors.shape[0]):
        for u in range(colors.shape[1]):
            cues[v, u] = of_color[colors[v, u]] + of_change[changes[v, u]]
    return cues


@kernel
def _spread(histograms: Plane, share: float) -> Plane:
    """Each bin gives that share to its neighbours along each channel."""
    spread, given = histograms.reshape(-1), np.float32(share)
    for step in (1, _BINS, _BINS**2):
        below, here, above = spread, spread[step:], spread[2 * step :]
        spread = spread.copy()
        inner = spread[step:]
        for n in range(len(above)):
            inner[n] += given * (below[n] + above[n] - here[n] - here[n])
    return spread.reshape(histograms.shape)


@kernel
def _bins(picture: Picture, changes: NDArray[np.uint8]) -> NDArray[np.uint16]:
    """Each pixel's bin, in the room's histogram or else in that of things."""
    bins = np.empty(picture.shape[:2], np.uint16)
    for v in range(picture.shape[0]):
        for u in range(picture.shape[1]):
            at = int(CHANGED[changes[v, u]] > 0.5)
            for channel in range(3):
                at = at * _BINS + (picture[v, u, channel] * _BINS >> 8)
            bins[v, u] = at
    return bins


@kernel
def _counts(
    odds: Plane, total: Plane, colors: NDArray[np.uint16], changes: NDArray[np.uint8], sure: float
) -> tuple[Plane, Plane]:
    """Histograms of colour for the room, things and the person; and of change for nobody and the person."""
    by_color, by_change = np.zeros(3 * _BINS**3, np.float32), np.zeros((2, UNKNOWN + 1), np.float32)
    for v in range(0, odds.shape[0], 2):
        for u in range(v // 2 % 2, odds.shape[1], 2):
            own, nobody, at = odds[v, u] / total[v, u], 1 / total[v, u], colors[v, u]
            if max(own, nobody) > sure:
                weight = (max(own, nobody) - sure) / (1 - sure)
                by_color[_PERSON * _BINS**3 + at % _BINS**3 if own > nobody else at] += weight
                by_change[int(own > nobody), changes[v, u]] += weight
    return by_color.reshape(3, -1), by_change
