"""What moves in a video, by background subtraction at low resolution."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.appearance.changes import brightest, evened, temporal_median
from mmptrack.calibration.video.tracklets import nearest_indices, paced_indices
from mmptrack.rows import spread_indices
from mmptrack.session.camera import ColorStream

_PIXELS = 320 * 180
_STEP_S = 0.1
_BACKGROUND_SAMPLES = 25
_LEAST_CHANGE, _CHANGE_DEVIATIONS = 14, 5  # in grey levels; in median absolute deviations of that pixel
_DARKEST_SHADOW, _SHADOW_TINT = 0.65, 0.06
_DISTANCE_STEP = 0.25  # in cells
_ACTIVITY_SAMPLES, _ACTIVITY_SIZE = 150, (80, 60)


@dataclass(frozen=True, eq=False)
class Silhouettes:
    """A cell is a pixel of the small pictures."""

    times_s: NDArray[np.float64]
    distances: NDArray[np.int8]  # (frames, rows, columns), to the nearest outline; negative inside a silhouette
    cell_px: NDArray[np.float64]  # its width and height in the recorded picture

    @cached_property
    def step_s(self) -> float:
        return float(np.median(np.diff(self.times_s)))

    @cached_property
    def usual(self) -> NDArray[np.float32]:
        """The share of the time for which each cell is foreground."""
        total = np.zeros(self.distances.shape[1:], np.float32)
        for distances in self.distances:
            total += distances < 0
        return total / np.float32(len(self.distances))

    def usual_at(self, cells: NDArray[np.float64]) -> NDArray[np.float32]:
        return self.usual[tuple(np.rint(cells[:, ::-1].T).astype(np.intp))]

    def frames_at(self, times_s: NDArray[np.float64]) -> NDArray[np.intp]:
        """The nearest frames; -1 in a gap, and beyond the ends."""
        frames = nearest_indices(self.times_s, times_s)
        return np.where(np.abs(self.times_s[frames] - times_s) <= 0.75 * self.step_s, frames, -1)

    def cells_of(self, pixels: NDArray[np.float64]) -> NDArray[np.float64]:
        return (pixels + 0.5) / self.cell_px - 0.5

    def pixels_of(self, cells: NDArray[np.float64]) -> NDArray[np.float64]:
        return (cells + 0.5) * self.cell_px - 0.5

    def contains(self, cells: NDArray[np.float64]) -> NDArray[np.bool_]:
        rows, columns = self.distances.shape[1:]
        return (cells[:, 0] >= 0) & (cells[:, 0] < columns - 1) & (cells[:, 1] >= 0) & (cells[:, 1] < rows - 1)

    def distance_at(
        self, frames: NDArray[np.intp], cells: NDArray[np.float64]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The signed distance in cells, and its gradient (n, 2), by bilinear interpolation."""
        rows, columns = self.distances.shape[1:]
        corners = cells.astype(np.intp)
        x, y = (cells - corners).T
        first = (frames * rows + corners[:, 1]) * columns + corners[:, 0]
        a, b, c, d = (self.distances.ravel()[first + n] * _DISTANCE_STEP for n in (0, 1, columns, columns + 1))
        upper, lower = a + x * (b - a), c + x * (d - c)
        return upper + y * (lower - upper), np.column_stack([(1 - y) * (b - a) + y * (d - c), lower - upper])


def read_silhouettes(stream: ColorStream, times_s: NDArray[np.float64], span_s: tuple[float, float]) -> Silhouettes:
    """Of the readable pictures within a span of `times_s`."""
    full = np.array([stream.lens.width, stream.lens.height])
    width, height = np.round(full * min(1, np.sqrt(_PIXELS / full.prod()))).astype(int).tolist()
    indices = paced_indices(times_s, span_s, _STEP_S)
    samples = _read(stream, indices[spread_indices(len(indices), _BACKGROUND_SAMPLES)], (width, height))
    distances, kept = np.empty((len(indices), height, width), np.int8), list[int]()
    if samples:
        background = _Background.of(list(samples.values()))
        for index in indices.tolist():
            for picture in _read(stream, [index], (width, height)).values():
                distances[len(kept)] = _signed_distance(background.foreground(picture))
                kept.append(index)
    return Silhouettes(times_s[kept], distances[: len(kept)], full / (width, height))


def foregrounds(stream: ColorStream, indices: Iterable[int], size: tuple[int, int]) -> dict[int, NDArray[np.uint8]]:
    """Of the readable ones among those pictures, against their own background."""
    if not (pictures := _read(stream, indices, size)):
        return {}
    background = _Background.of(list(pictures.values()))
    return {index: background.foreground(picture) for index, picture in pictures.items()}


def busiest_span(
    stream: ColorStream, times_s: NDArray[np.float64], span_s: tuple[float, float], length_s: float
) -> tuple[float, float]:
    """The part of a span, that long, in which the foreground changes most."""
    if span_s[1] - span_s[0] <= length_s:
        return span_s
    step_s = max(1.0, (span_s[1] - span_s[0]) / _ACTIVITY_SAMPLES)
    found = foregrounds(stream, paced_indices(times_s, span_s, step_s), _ACTIVITY_SIZE)
    if len(found) < 2:
        return span_s[0], span_s[0] + length_s
    masks = np.array(list(found.values()))
    # The root lets steady traffic outweigh one person in front of the lens.
    activity, at_s = np.sqrt((masks[1:] != masks[:-1]).mean(axis=(1, 2))), times_s[list(found)][1:]
    starts_s = np.clip(at_s - length_s / 2, span_s[0], span_s[1] - length_s)
    start_s = float(max(starts_s, key=lambda start: activity[(at_s >= start) & (at_s <= start + length_s)].sum()))
    return start_s, start_s + length_s


def _read(stream: ColorStream, indices: Iterable[int], size: tuple[int, int]) -> dict[int, NDArray[np.uint8]]:
    reduction = stream.reduction_for(size[0])
    return {
        int(index): cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
        for index in indices
        if (picture := stream.read(int(index), reduction)) is not None
    }


@dataclass(frozen=True, eq=False)
class _Background:
    color: NDArray[np.uint8]
    threshold: NDArray[np.uint8]

    @classmethod
    def of(cls, pictures: list[NDArray[np.uint8]]) -> "_Background":
        """A temporal median, of pictures brought to one exposure."""
        exposed = np.array([evened(picture, pictures[len(pictures) // 2]) for picture in pictures])
        color = temporal_median(exposed)
        changes = np.array([brightest(cv2.absdiff(picture, color)) for picture in exposed])
        deviation = temporal_median(changes[..., None])[..., 0]
        threshold = np.clip(_CHANGE_DEVIATIONS * deviation.astype(int), _LEAST_CHANGE, 3 * _LEAST_CHANGE)
        return cls(color, threshold.astype(np.uint8))

    def foreground(self, picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """1 where the picture has changed. A shadow darkens all channels alike, and not by much (Horprasert)."""
        picture = evened(picture, self.color)
        mask = (brightest(cv2.absdiff(picture, self.color)) > self.threshold).view(np.uint8)
        changed = np.flatnonzero(mask)
        ratios = (picture.reshape(-1, 3)[changed].T + 1.0) / (self.color.reshape(-1, 3)[changed].T + 1.0)
        low, high = ratios.min(axis=0), ratios.max(axis=0)
        mask.ravel()[changed[(low > _DARKEST_SHADOW) & (high < 1) & (high - low < _SHADOW_TINT)]] = 0
        return cv2.medianBlur(cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)), 3)


def _signed_distance(mask: NDArray[np.uint8]) -> NDArray[np.int8]:
    """An outline lies midway between two cells."""
    outside, inside = (cv2.distanceTransform(part, cv2.DIST_L2, 5) for part in (1 - mask, mask))
    return np.rint(np.clip(outside - inside + (mask - np.float32(0.5)), -31, 31) / _DISTANCE_STEP).astype(np.int8)
