"""A topic's pictures as a stream, and the time of each."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from mmptrack.geometry.lens import Lens
from mmptrack.session.camera import EARLIEST_DATE_S, ColorStream, DepthStream, Stream
from mmptrack.session.readers.bags.layout import BagLayout, PictureTopic
from mmptrack.session.readers.bags.pictures import Picture, color_of, depth_of
from mmptrack.session.readers.decoding import DamagedPicture, upright_jpeg

T = TypeVar("T")

_DAY_S = 86400.0
_LATENCY_S = 1.0  # within which a live recorder gets each picture
_LAG_PICTURES, _FEWEST_AFTER_A_STEP = 30, 5


class _Pictures(Stream):
    def __init__(self, layout: BagLayout, feed: PictureTopic, lens: Lens) -> None:
        self._layout, self._topic, self.lens = layout, feed.topic, lens
        self.files, self.stated_fps = layout.bag.paths, layout.stated_fps(feed)
        times_s = _own_times_s(layout, feed)
        self._messages = np.arange(len(times_s))
        if (np.maximum.accumulate(times_s) - times_s).max() < _LATENCY_S:  # or else sorting would interleave them
            times_s, self._messages = np.unique(times_s, return_index=True)  # a picture may come late, or twice
        self.times_s = times_s

    def _decoded(self, index: int, decode: Callable[[Picture], T]) -> T | None:
        try:
            return decode(self._layout.picture(self._topic, self._messages[index]))
        except DamagedPicture as damage:
            self.skip(index, f"{self._layout.bag.path}: picture {index} of {self._topic.name} {damage}")
            return None


class BagDepth(_Pictures, DepthStream):
    def __init__(
        self, layout: BagLayout, feed: PictureTopic, lens: Lens, stored_unit_m: float, float_step_m: float = 0.001
    ) -> None:
        """Floating-point depth is rounded to that step."""
        super().__init__(layout, feed, lens)
        self.unit_m = float_step_m if feed.is_float else stored_unit_m
        self._steps_a_unit = stored_unit_m / self.unit_m

    def read(self, index: int) -> NDArray[np.uint16] | None:
        return self._decoded(index, lambda picture: depth_of(picture, self.lens, self._steps_a_unit))


class BagColor(_Pictures, ColorStream):
    def read(self, index: int, reduction: int = 1) -> NDArray[np.uint8] | None:
        return self._decoded(index, lambda picture: color_of(picture, self.lens, reduction))

    def signatures(self, indices: NDArray[np.integer]) -> NDArray[np.int64] | None:
        return self._topic.signatures(self._messages[indices])

    def jpeg(self, index: int) -> bytes | None:
        def stored(picture: Picture) -> bytes | None:
            is_file = picture.codec == "file" and picture.encoding == "bgr8"
            return upright_jpeg(picture.data.tobytes(), self.lens) if is_file else None

        return self._decoded(index, stored)


def _without_steps_back(times_s: NDArray[np.float64], arrivals_s: NDArray[np.float64]) -> NDArray[np.float64]:
    """After a late picture the lag of the arrivals recovers. After a step of the clock it does not, and measures it."""
    lags_s, steps_s = arrivals_s - times_s, np.zeros(len(times_s))
    for at in 1 + np.flatnonzero(np.diff(times_s) < 0):
        before, after = lags_s[max(0, at - _LAG_PICTURES) : at], lags_s[at : at + _LAG_PICTURES]
        step_s = after.min() - before.min()
        if len(after) >= _FEWEST_AFTER_A_STEP and step_s > times_s[at - 1] - times_s[at]:
            steps_s[at] = step_s
            lags_s[at:] -= step_s
    return times_s + steps_s.cumsum()


def _continued(times_s: NDArray[np.float64]) -> NDArray[np.float64]:
    """With the usual interval in place of each step back, where no other clock can measure it."""
    steps_s = np.diff(times_s)
    return times_s + np.r_[0, np.where(steps_s < 0, np.median(steps_s) - steps_s, 0).cumsum()]


def _own_times_s(layout: BagLayout, feed: PictureTopic) -> NDArray[np.float64]:
    """Stamps on a device's own clock are moved to the recorder's, by one shift for all topics that share that clock."""
    stamps_s, arrivals_s = _mended_stamps_s(layout, feed)
    lags_s = arrivals_s - stamps_s
    is_live = np.ptp(np.quantile(lags_s, [0.1, 0.9])) < _LATENCY_S  # not converted, at another pace
    if not (is_live and stamps_s[0] < EARLIEST_DATE_S < arrivals_s[0]):
        return stamps_s
    others = (_mended_stamps_s(layout, other) for other in layout.feeds.values())
    least_s = [(arrivals - stamps).min() for stamps, arrivals in others]
    return stamps_s + min(lag_s for lag_s in least_s if abs(lag_s - lags_s.min()) < _LATENCY_S)


def _mended_stamps_s(layout: BagLayout, feed: PictureTopic) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Where a stamp is lacking or of another clock than the rest, the picture's arrival tells. Also the arrivals."""
    stamps_s, arrivals_s = layout.times_s(feed)
    given = stamps_s > 0
    if (np.diff(arrivals_s) < 0).any():  # the recorder's clock was set back, and the stamps may be from it too
        arrivals_s, stamps_s = _continued(arrivals_s), _continued(stamps_s) if given.all() else stamps_s
    if not given.any() or 2 * len(np.unique(stamps_s)) < len(stamps_s):
        return arrivals_s, arrivals_s
    lags_s = arrivals_s - stamps_s
    usual_s = np.quantile(lags_s[given], 0.5, method="lower")
    given[0] |= given[1:2].any() and stamps_s[1] < _LATENCY_S  # times that count from 0
    stamps_s = np.where(given & (np.abs(lags_s - usual_s) < _DAY_S), stamps_s, arrivals_s - usual_s)
    return _without_steps_back(stamps_s, arrivals_s), arrivals_s
