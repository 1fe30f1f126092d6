"""How two cameras stand to each other on the floor, and how their clocks differ, from the paths that both see.

RANSAC: any two chords of path of equal length and height propose a turn, a shift and a lag. The best proposals are
refined by iterated closest points. Only walkers count, since anyone who stands matches at every lag and every turn.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.people.paths import WALKING_M_S, Paths, distances_m
from mmptrack.calibration.poses.worlds import floor_motion
from mmptrack.geometry.poses import Pose, invert, transform
from mmptrack.rows import spread_indices


class AlignmentModel(NamedTuple):
    chord_s: float = 0.9
    chord_gate_m: float = 0.12  # in length, and in height
    gates_m: tuple[float, ...] = (0.45, 0.3, 0.2, 0.15, 0.15, 0.15)  # of matches, round by round
    least_walked_m: float = 4.0  # on paths that both see
    least_spread_m: float = 0.3  # of those paths, the standard deviation along their longer axis
    rival_share: float = 0.65  # another alignment that explains this much leaves the choice open
    distinct_m: float = 0.4  # by which it moves the paths, in place or in time at 1 m/s


ALIGNMENT = AlignmentModel()

_CHORDS, _PROPOSALS, _PROBES, _REFINED, _MATCHED = 60, 6000, 120, 10, 2500


class Alignment(NamedTuple):
    """What b shows at the time t, a shows at t + `lag_s`."""

    a_from_b: Pose
    lag_s: float
    walked_m: float  # along the paths that agree
    spread_m: float
    rival_share: float = 0.0

    @property
    def is_sure(self) -> bool:
        enough = self.walked_m >= ALIGNMENT.least_walked_m and self.spread_m >= ALIGNMENT.least_spread_m
        return enough and self.rival_share < ALIGNMENT.rival_share

    def inverted(self) -> "Alignment":
        return self._replace(a_from_b=invert(self.a_from_b), lag_s=-self.lag_s)

    def differs(self, other: "Alignment", points_b_m: NDArray[np.float64]) -> bool:
        apart_m = np.linalg.norm(transform(other.a_from_b - self.a_from_b, points_b_m), axis=1).mean()
        return bool(apart_m + abs(other.lag_s - self.lag_s) > ALIGNMENT.distinct_m)


UNALIGNED = Alignment(np.eye(4), 0.0, 0.0, 0.0)


def align(a: Paths, b: Paths, max_lag_s: float) -> Alignment:
    """Each camera's paths are in a frame of its own, with the floor at Z = 0."""
    walkers = np.flatnonzero(b.is_walking)
    angles, shifts_m, lags_s = _proposals(a, b, max_lag_s)
    if not len(angles):
        return UNALIGNED
    probes = walkers[spread_indices(len(walkers), _PROBES)]
    times_s, points_m = b.heads.times_s[probes], b.heads.points_m[probes]
    xy = np.exp(1j * angles)[:, None] * (points_m[:, :2] @ (1, 1j)) + shifts_m[:, None]
    moved_m = np.dstack([xy.real, xy.imag, np.broadcast_to(points_m[:, 2], xy.shape)])
    _, offsets_m = a.nearest((times_s + lags_s[:, None]).ravel(), moved_m.reshape(-1, 3))
    scores = (1 - (distances_m(offsets_m) / ALIGNMENT.gates_m[0]) ** 2).clip(0).reshape(xy.shape).sum(axis=1)
    refined: list[Alignment] = []
    while len(refined) < _REFINED and scores.max() > 0:
        best = scores.argmax()
        refined.append(refine(a, b, floor_motion(angles[best], shifts_m[best]), lags_s[best]))
        scores[np.abs(xy - xy[best]).mean(axis=1) + np.abs(lags_s - lags_s[best]) < 1.5 * ALIGNMENT.distinct_m] = 0
    winner = max(refined, key=lambda each: each.walked_m, default=UNALIGNED)
    rival_m = max((each.walked_m for each in refined if winner.differs(each, points_m)), default=0.0)
    return winner._replace(rival_share=rival_m / max(winner.walked_m, 1e-9))


class _Chords(NamedTuple):
    times_s: NDArray[np.float64]
    middles_m: NDArray[np.complex128]
    velocities_m_s: NDArray[np.complex128]
    heights_m: NDArray[np.float64]


def _chords(paths: Paths) -> _Chords:
    (times_s, points_m), starts = paths.heads, np.flatnonzero(paths.is_walking)
    ends = starts
    while (short := (times_s[ends] - times_s[starts] < ALIGNMENT.chord_s) & (paths.following[ends] >= 0)).any():
        ends = np.where(short, paths.following[ends], ends)
    seconds, xy_m = times_s[ends] - times_s[starts], (points_m[:, :2] @ (1, 1j)).astype(np.complex128)
    kept = (seconds >= ALIGNMENT.chord_s) & (np.abs(xy_m[ends] - xy_m[starts]) > WALKING_M_S * seconds)
    starts, ends, seconds = starts[kept], ends[kept], seconds[kept]
    steps_m, heights_m = xy_m[ends] - xy_m[starts], (points_m[starts, 2] + points_m[ends, 2]) / 2
    return _Chords(times_s[starts] + seconds / 2, xy_m[starts] + steps_m / 2, steps_m / seconds, heights_m)


def _proposals(
    a: Paths, b: Paths, max_lag_s: float
) -> tuple[NDArray[np.float64], NDArray[np.complex128], NDArray[np.float64]]:
    """The turn, the shift and the lag of each."""
    ours, theirs = _chords(a), _chords(b)
    some = spread_indices(len(theirs.times_s), _CHORDS)
    alike = np.abs(ours.times_s[:, None] - theirs.times_s[some]) <= max_lag_s
    for one, other in (
        (np.abs(ours.velocities_m_s), np.abs(theirs.velocities_m_s)),
        (ours.heights_m, theirs.heights_m),
    ):
        alike &= np.abs(one[:, None] - other[some]) < ALIGNMENT.chord_gate_m
    i, j = np.nonzero(alike)
    few = spread_indices(len(i), _PROPOSALS)
    i, j = i[few], some[j[few]]
    angles = np.angle(ours.velocities_m_s[i] / theirs.velocities_m_s[j])
    return angles, ours.middles_m[i] - np.exp(1j * angles) * theirs.middles_m[j], ours.times_s[i] - theirs.times_s[j]


def refine(a: Paths, b: Paths, a_from_b: Pose, lag_s: float, placed: bool = False) -> Alignment:
    """Gauss-Newton on the turn, the shift and the lag, with the matches made anew in each round.

    Cameras that are `placed` already keep their poses, and so show their lag more exactly.
    """
    walkers = np.flatnonzero(b.is_walking)
    some = walkers[spread_indices(len(walkers), _MATCHED)]
    for gate_m in ALIGNMENT.gates_m:
        points_m = transform(a_from_b, b.heads.points_m[some])
        found, offsets_m = a.nearest(b.heads.times_s[some] + lag_s, points_m)
        close = distances_m(offsets_m) < gate_m
        if close.sum() < 4:
            return UNALIGNED
        xy_m, velocities_m_s = points_m[close, :2] @ (1, 1j), a.velocities_m_s[found[close], :2] @ (1, 1j)
        center_m, ones = xy_m.mean(), np.ones(len(xy_m))
        by_state = np.column_stack([1j * (xy_m - center_m), ones, 1j * ones, -velocities_m_s])
        normal, gradient = by_state.conj().T @ by_state, by_state.conj().T @ (offsets_m[close, :2] @ (1, 1j))
        angle, x_m, y_m, later_s = np.linalg.solve(
            normal.real + np.diag([1e9 if placed else 0.1] * 3 + [0.1]), -gradient.real
        )
        a_from_b = floor_motion(angle, center_m * (1 - np.exp(1j * angle)) + x_m + 1j * y_m) @ a_from_b
        lag_s += later_s
    heads = some[close]
    steps_m = np.linalg.norm(b.heads.points_m[b.following[heads], :2] - b.heads.points_m[heads, :2], axis=1)
    spread_m = np.sqrt(np.linalg.eigvalsh(np.cov(xy_m.real, xy_m.imag))[1])
    return Alignment(a_from_b, float(lag_s), float(steps_m.sum() * len(walkers) / len(some)), float(spread_m))
