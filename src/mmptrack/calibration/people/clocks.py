"""How late each camera's clock is from moment to moment: when the others have its walkers in the same places."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.people.agreement import PeopleView, closeness
from mmptrack.calibration.people.network import USUAL_LAG_S

Lags = NDArray[np.int64]  # in frames, for each window of time

WINDOW_S = 2.0
_TRUST = 1.05  # a clock is left alone unless another lag fits this much better
_STEP_COST, _FRAME_COST = 4.0, 0.3  # of a change of lag, in matched heads


def late_frames(views: Mapping[str, PeopleView], starts_s: NDArray[np.float64], fps: float) -> dict[str, Lags]:
    """For the windows that begin at `starts_s`. The camera that gains most is retimed first, so the majority stays."""
    retimed = dict(views)
    found: dict[str, Lags] = {}
    while len(found) < len(views) - 1:
        tried = {name: _best_lags(name, retimed, starts_s, fps) for name in reversed(list(views)) if name not in found}
        name = max(tried, key=lambda name: tried[name][1])
        if tried[name][1] <= 0:
            break
        found[name] = tried[name][0]
        retimed[name] = on_time(views[name], found[name], starts_s, fps)
    return found


def on_time(view: PeopleView, lags: Lags, starts_s: NDArray[np.float64], fps: float) -> PeopleView:
    return view.retimed(lambda times_s: -lags[starts_s[1:].searchsorted(times_s, "right")] / fps)


def _best_lags(
    name: str, views: Mapping[str, PeopleView], starts_s: NDArray[np.float64], fps: float
) -> tuple[Lags, float]:
    """That camera's best lag in each window, and the matched heads that they gain over no lag."""
    paths, most = views[name].paths, round(USUAL_LAG_S * fps)
    times_s, points_m = paths.heads.times_s[paths.is_walking], paths.heads.points_m[paths.is_walking]
    windows, lags = starts_s[1:].searchsorted(times_s, "right"), np.arange(-most, most + 1)
    scores = np.zeros((len(starts_s), len(lags)))
    for other in views.keys() - {name}:
        for column, lag in enumerate(lags):
            met = closeness(views[other].paths.nearest(times_s - lag / fps, points_m)[1])
            scores[:, column] += np.bincount(windows, met, len(starts_s))
    scores[:, most] *= _TRUST
    steps = np.abs(lags[:, None] - lags)
    path, total = _viterbi(
        scores, np.where(steps > 0, _STEP_COST + _FRAME_COST * steps, 0), 2 * _STEP_COST * (lags != 0)
    )
    return lags[path], total - scores[:, most].sum() - 1e-6


def _viterbi(
    scores: NDArray[np.float64], step_costs: NDArray[np.float64], start_costs: NDArray[np.float64]
) -> tuple[NDArray[np.intp], float]:
    totals, came_from = scores[0] - start_costs, []
    for row in scores[1:]:
        reached = totals - step_costs
        came_from.append(reached.argmax(axis=1))
        totals = reached.max(axis=1) + row
    path = [totals.argmax()]
    for earlier in reversed(came_from):
        path.append(earlier[path[-1]])
    return np.array(path[::-1]), float(totals.max())
