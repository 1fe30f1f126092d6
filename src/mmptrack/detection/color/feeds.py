"""Each camera's boxes in a run of frames: from the user's table, or from the detector."""

import hashlib
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.special import logit

from mmptrack.detection.color.detector import EVEN_SCORE, SCORE, XYXY, PersonDetector, ScoredBoxes
from mmptrack.detection.color.overlaps import ious
from mmptrack.rows import join
from mmptrack.session.camera import ColorStream
from mmptrack.session.readers.detections import BoxTable


class ScoreModel(NamedTuple):
    """From a detector's score to the log-odds that its box is right."""

    even_score: float = EVEN_SCORE  # at which they are 0, unless the detector or the settings have their own
    slope: float = 1.3
    limits: tuple[float, float] = (-4.0, 5.0)  # a box below the first is not used
    same_iou: float = 0.3  # boxes of two key frames with less are not interpolated


SCORES = ScoreModel()

_DESCRIBED_WIDTH_PX = 640


class Boxes(NamedTuple):
    frame: NDArray[np.int64]
    xyxy: NDArray[np.float64]
    log_odds: NDArray[np.float64]
    interpolated: NDArray[np.bool_]
    features: NDArray[np.float32]


class FeedChunk(NamedTuple):
    boxes: Boxes
    observed: NDArray[np.bool_]  # for each frame
    pictures: dict[int, NDArray[np.uint8] | None]  # of its key frames; None for a damaged one


class Feed(Protocol):
    @property
    def key(self) -> str:
        """A digest of all that its boxes depend on, besides the pictures and the settings."""

    def read(self, frames: range) -> FeedChunk: ...


def _log_odds(scores: NDArray[np.floating], even_score: float | None) -> NDArray[np.float64]:
    log_odds = SCORES.slope * (logit(scores.astype(np.float64)) - logit(even_score or SCORES.even_score))
    return log_odds.clip(max=SCORES.limits[1])


def _key_frames(pictures: NDArray[np.int32], step: int) -> NDArray[np.intp]:
    """One with a picture in each `step` frames, and those on both sides of a gap, so that nothing spans it."""
    shown = np.flatnonzero(pictures >= 0)
    ends = np.diff(shown, append=shown[-1:] + step + 1) > step
    return shown[(np.diff(shown // step, prepend=-1) > 0) | ends | np.roll(ends, 1)]


class TableFeed:
    def __init__(
        self, table: BoxTable, even_score: float | None, stream: ColorStream, pictures: NDArray[np.int32], step: int
    ) -> None:
        """`pictures` is the camera's picture in each frame, or -1. One in each `step` frames is read for colours."""
        pictures = table.searched(pictures)  # the others count as dropped
        self._stream, self._keys = stream, _key_frames(pictures, step)[: None if stream.has_pictures else 0]
        self._table, self._pictures, self._log_odds = table, pictures, _log_odds(table.score, even_score)
        self.key = hashlib.sha256(b"".join(column.tobytes() for column in table)).hexdigest()

    def boxes(self, frames: range) -> Boxes:
        table, pictures = self._table, self._pictures[frames.start : frames.stop]
        starts, stops = table.picture.searchsorted(pictures), table.picture.searchsorted(pictures, "right")
        rows, numbers = np.concatenate(list(map(np.arange, starts, stops))), np.repeat(frames, stops - starts)
        return Boxes(numbers, table.xyxy[rows], self._log_odds[rows], np.zeros(len(rows), bool), table.features[rows])

    def read(self, frames: range) -> FeedChunk:
        boxes, pictures = self.boxes(frames), self._pictures[frames.start : frames.stop]
        keys = np.intersect1d(self._keys, boxes.frame).tolist()
        reduction = self._stream.reduction_for(_DESCRIBED_WIDTH_PX)
        return FeedChunk(
            boxes, pictures >= 0, {key: self._stream.read(int(self._pictures[key]), reduction) for key in keys}
        )


class DetectorFeed:
    """Looks at one picture in each `step` frames. Boxes that overlap in two of those are interpolated between them."""

    def __init__(self, detector: PersonDetector, stream: ColorStream, pictures: NDArray[np.int32], step: int) -> None:
        self._detector, self._stream, self._pictures = detector, stream, pictures
        self.key, self._keys = detector.key, _key_frames(pictures, step)

    def read(self, frames: range) -> FeedChunk:
        own = np.array(frames)[self._pictures[frames.start : frames.stop] >= 0]
        earlier, later = self._keys[self._keys.searchsorted(own, "right") - 1], self._keys[self._keys.searchsorted(own)]
        keys, size = np.union1d(earlier, later).tolist(), (self._stream.lens.width, self._stream.lens.height)
        pictures = {key: self._detector.read(self._stream, int(self._pictures[key])) for key in keys}
        found = {key: None if each is None else self._detector.detect(each, size) for key, each in pictures.items()}
        parts, observed = [self._boxes(0, np.empty((0, 5), np.float32), False)], np.zeros(len(frames), bool)
        for frame, before, after in zip(own.tolist(), earlier.tolist(), later.tolist(), strict=True):
            if (first := found[before]) is not None and (last := found[after]) is not None:
                between = first if before == after else _interpolated(first, last, (frame - before) / (after - before))
                parts.append(self._boxes(frame, between, before != after))
                observed[frame - frames.start] = True
        return FeedChunk(join(parts), observed, {key: picture for key, picture in pictures.items() if key in frames})

    def _boxes(self, frame: int, found: ScoredBoxes, interpolated: bool) -> Boxes:
        count, log_odds = len(found), _log_odds(found[:, SCORE], self._detector.even_score)
        xyxy, features = found[:, XYXY].astype(np.float64), np.empty((count, 0), np.float32)
        return Boxes(np.full(count, frame), xyxy, log_odds, np.full(count, interpolated), features)


def _interpolated(first: ScoredBoxes, last: ScoredBoxes, share: float) -> ScoredBoxes:
    overlaps = ious(first[:, XYXY], last[:, XYXY])
    gains = np.where(overlaps >= SCORES.same_iou, overlaps * np.outer(first[:, SCORE], last[:, SCORE]), 0)
    rows, columns = linear_sum_assignment(gains, maximize=True)
    return (first[rows] + np.float32(share) * (last[columns] - first[rows]))[gains[rows, columns] > 0]
