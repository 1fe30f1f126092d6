"""When each picture of a topic was taken, from its stamp and its arrival. Either clock may be set back meanwhile."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mmptrack.session.camera import EARLIEST_DATE_S
from mmptrack.session.readers.bags.bag import Topic
from mmptrack.session.readers.bags.layout import BagLayout, PictureTopic
from mmptrack.session.readers.decoding import DamagedPicture

Times = NDArray[np.float64]

_DAY_S = 86400.0
_LATENCY_S = 1.0  # within which a live recorder gets each picture
_PACE_ERROR, _PACE_PICTURES = 0.05, 5  # of a live recorder's arrivals against the stamps, over so many pictures
_LAG_PICTURES, _FEWEST_AFTER_A_STEP = 30, 5
_SHUFFLED_SHARE = 0.1  # with more steps back, a program wrote the pictures in no order


def own_times_s(layout: BagLayout, feed: PictureTopic) -> Times:
    """Stamps on a device's own clock are moved to the recorder's, by one shift for all topics that share that clock."""
    stamps_s, arrivals_s = _mended(layout, feed)
    if not (stamps_s[0] < EARLIEST_DATE_S < arrivals_s[0] and _is_live(stamps_s, arrivals_s)):
        return stamps_s
    others = (_mended(layout, other) for other in layout.feeds.values())
    own_s, least_s = (arrivals_s - stamps_s).min(), [(arrivals - stamps).min() for stamps, arrivals in others]
    return stamps_s + min(lag_s for lag_s in least_s if abs(lag_s - own_s) < _LATENCY_S)


def _is_live(stamps_s: Times, arrivals_s: Times) -> bool:
    """Not converted, at another pace. A live recorder may stall, or have its clock set forward."""
    lags_s, apart = arrivals_s - stamps_s, min(_PACE_PICTURES, len(stamps_s) - 1)
    if np.ptp(np.quantile(lags_s, [0.1, 0.9])) < _LATENCY_S:
        return True
    growth_s, span_s = (np.median(each[apart:] - each[:-apart]) for each in (lags_s, stamps_s))
    return bool(abs(growth_s) < _PACE_ERROR * span_s)


def _mended(layout: BagLayout, feed: PictureTopic) -> tuple[Times, Times]:
    """The stamps and the arrivals. Where a stamp is lacking or of another clock than the rest, the arrival tells."""
    stamps_s, arrivals_s = layout.times_s(feed)
    given = stamps_s > 0
    if _steps_back(arrivals_s) and not _repeats(feed.topic, arrivals_s):  # the stamps may be of that clock too
        all_stamps_s, all_arrivals_s = zip(*map(layout.times_s, layout.feeds.values()), strict=True)
        arrivals_s = _continued(arrivals_s, all_arrivals_s)
        stamps_s[given] = _continued(stamps_s[given], [each[each > 0] for each in all_stamps_s])
    if not given.any() or 2 * len(np.unique(stamps_s)) < len(stamps_s):
        return arrivals_s, arrivals_s
    lags_s = arrivals_s - stamps_s
    usual_s = np.quantile(lags_s[given], 0.5, method="lower")
    given[0] |= given[1:2].any() and stamps_s[1] < _LATENCY_S  # times that count from 0
    stamps_s = np.where(given & (np.abs(lags_s - usual_s) < _DAY_S), stamps_s, arrivals_s - usual_s)
    return _without_steps_back(stamps_s, arrivals_s), arrivals_s


def _continued(times_s: Times, topics_s: Sequence[Times]) -> Times:
    """Without the steps back, as all topics measure them: one that drops a picture just then finds too little."""
    measured = sorted((each[at - 1], step_s) for each in topics_s for at, step_s in _steps_back(each).items())
    whens_s, sizes_s = np.array(measured).reshape(-1, 2).T.copy()
    steps_s = np.zeros(len(times_s))
    for at in _steps_back(times_s):
        first = whens_s.searchsorted(times_s[at - 1] - _LATENCY_S, "right")
        steps_s[at] = sizes_s[first : whens_s.searchsorted(times_s[at - 1] + _LATENCY_S)].max()
    return times_s + steps_s.cumsum()


def _steps_back(times_s: Times) -> dict[int, float]:
    """Before which pictures a clock was set back, and by how much, where only their even pace can tell.

    A picture that was only written late fits into a gap among the earlier ones, and the times then catch up in a jump.
    """
    intervals_s, steps_s = np.diff(times_s), {}
    back = 1 + np.flatnonzero(intervals_s < 0)
    if 0 < len(back) <= max(1, _SHUFFLED_SHARE * len(times_s)):
        usual_s = np.median(intervals_s)
        for at in back.tolist():
            before, after = times_s[max(0, at - _LAG_PICTURES) : at], times_s[at : at + _LAG_PICTURES]
            fits = np.abs(before - after[0]).min() > 0.75 * usual_s
            jumps = (np.diff(after)[after[1:] > before[-1]][:1] > 1.5 * usual_s).any()
            if not (fits and jumps):
                steps_s[at] = float(usual_s - intervals_s[at - 1])
    return steps_s


def _repeats(topic: Topic, arrivals_s: Times) -> bool:
    """Whether the times go back because a stretch was written twice, as when overlapping bags are joined."""
    order = np.argsort(arrivals_s, kind="stable")
    ties = np.flatnonzero(np.diff(arrivals_s[order]) == 0)
    try:
        return len(ties) > 0 and topic.raw(order[ties[0]]) == topic.raw(order[ties[0] + 1])
    except DamagedPicture:
        return False


def _without_steps_back(stamps_s: Times, arrivals_s: Times) -> Times:
    """After a late picture the lag of the arrivals recovers. After a step of the clock it does not, and measures it."""
    lags_s, steps_s = arrivals_s - stamps_s, np.zeros(len(stamps_s))
    for at in 1 + np.flatnonzero(np.diff(stamps_s) < 0):
        before, after = lags_s[max(0, at - _LAG_PICTURES) : at], lags_s[at : at + _LAG_PICTURES]
        step_s, back_s = after.min() - before.min(), stamps_s[at - 1] - stamps_s[at]
        if (len(after) >= _FEWEST_AFTER_A_STEP or back_s > _LATENCY_S) and step_s > back_s:
            steps_s[at] = step_s
            lags_s[at:] -= step_s
    return stamps_s + steps_s.cumsum()
