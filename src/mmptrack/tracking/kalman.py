"""A Kalman filter on place, velocity and height, run from either end of a track, and the odds that two ends meet."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from mmptrack.jit import bare_kernel
from mmptrack.observations.observations import Detection
from mmptrack.tracking.motion import MOTION, is_reachable, log_density


class FilterModel(NamedTuple):
    """Constant velocity under white acceleration. Errors follow Student's t with four degrees of freedom."""

    acceleration_m2_s3: float = 0.4
    speed_m_s: float = 0.8  # the standard deviation of anyone's velocity along an axis
    sway_m: float = 0.02  # added to each detection's own uncertainty
    samples_per_s: float = 5.0  # whose errors count as independent
    least_height_noise_m: float = 0.022
    height_noise_steps: float = 1.5  # otherwise it is this many usual changes from one frame to the next
    height_drift_m2_s: float = 1e-5
    heights_m: float = 0.18  # a stranger is as likely to be of someone's height as under a Gaussian this wide
    height_outliers: float = 0.003  # as when someone sits down
    least_height_log_odds: float = -2.5  # of one detection
    track_log_m2: float = -12.0  # the density of tracks that begin in one frame, times the chance of ending in one
    found_log_m2: float = 1.5  # of a detection with even odds, against a false one
    score_log_odds: float = 3.0  # the most that a score can say
    gap_log_odds: float = -3.0
    gap_log_odds_s: float = -2.5  # for each second after its first frame
    longest_gap_s: float = 1.25


FILTER = FilterModel()

State = NDArray[np.float64]
"""x, y and their velocities; the 4 x 4 covariance of those, row by row; and the columns named below. `VALUE` is the
log-odds that the track so far is a person's, and not all false."""
_X, _Y, _VX, _VY, _COVARIANCE, _HEIGHT, _HEIGHT_VARIANCE, VALUE, _TIME, COLUMNS = 0, 1, 2, 3, 4, 20, 21, 22, 23, 24
_XX, _XY, _YX, _YY, _VXX, _VYY = (_COVARIANCE + n for n in (0, 1, 4, 5, 10, 15))


class Limits(NamedTuple):
    fps: float
    max_speed_m_s: float


def first_states(detections: NDArray[Detection], height_step_m: float, fps: float) -> NDArray[np.float64]:
    """Each detection as a track of its own. That is also the form in which the filter takes it."""
    model, states = FILTER, np.zeros((len(detections), COLUMNS))
    repeats = max(1.0, fps / model.samples_per_s)
    states[:, _X], states[:, _Y], states[:, _HEIGHT] = detections["x_m"], detections["y_m"], detections["height_m"]
    states[:, _XX] = repeats * (detections["variance_x_m2"] + model.sway_m**2)
    states[:, _YY] = repeats * (detections["variance_y_m2"] + model.sway_m**2)
    states[:, _XY] = states[:, _YX] = repeats * detections["covariance_m2"]
    states[:, _VXX] = states[:, _VYY] = model.speed_m_s**2
    states[:, _HEIGHT_VARIANCE] = (
        repeats * max(model.least_height_noise_m, model.height_noise_steps * height_step_m) ** 2
    )
    states[:, VALUE] = (
        logit(detections["score"]).clip(max=model.score_log_odds) + model.found_log_m2 + model.track_log_m2
    )
    states[:, _TIME] = detections["frame"] / fps
    return states


@bare_kernel
def in_reach(a: State, b: State, limits: Limits) -> bool:
    seconds, sigma_m = abs(b[_TIME] - a[_TIME]), math.sqrt(a[_XX] + a[_YY] + b[_XX] + b[_YY])
    distance_m = math.hypot(a[_X] - b[_X], a[_Y] - b[_Y]) - MOTION.gate_sigmas * sigma_m
    return seconds < FILTER.longest_gap_s + 1.01 / limits.fps and is_reachable(
        distance_m, seconds, limits.max_speed_m_s
    )


@bare_kernel
def update(state: State, found: State, fps: float, out: State) -> None:
    """The state after one more detection, which may be earlier or later."""
    seconds = _predict(state, found[_TIME], out)
    dx, dy, rise = found[_X] - out[_X], found[_Y] - out[_Y], found[_HEIGHT] - out[_HEIGHT]
    xx, xy, yy = out[_XX] + found[_XX], out[_XY] + found[_XY], out[_YY] + found[_YY]
    determinant, rise_variance = xx * yy - xy * xy, out[_HEIGHT_VARIANCE] + found[_HEIGHT_VARIANCE]
    out[VALUE] += found[VALUE] - FILTER.track_log_m2 + _gap_log_odds(seconds, fps)
    out[VALUE] += log_density((yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / determinant, determinant)
    out[VALUE] += max(_height_log_odds(rise, rise_variance), FILTER.least_height_log_odds)

    noise = found[_HEIGHT_VARIANCE] * (1 + rise**2 / rise_variance / 4)  # an outlier counts for less
    gain = out[_HEIGHT_VARIANCE] / (out[_HEIGHT_VARIANCE] + noise)
    out[_HEIGHT], out[_HEIGHT_VARIANCE] = out[_HEIGHT] + gain * rise, out[_HEIGHT_VARIANCE] * (1 - gain)
    with_x = out[_XX], out[_XX + 1], out[_XX + 2], out[_XX + 3]
    with_y = out[_YX], out[_YX + 1], out[_YX + 2], out[_YX + 3]
    for i in range(4):
        from_x, from_y = (
            (with_x[i] * yy - with_y[i] * xy) / determinant,
            (with_y[i] * xx - with_x[i] * xy) / determinant,
        )
        out[i] += from_x * dx + from_y * dy
        for j in range(4):
            out[_COVARIANCE + 4 * i + j] -= from_x * with_x[j] + from_y * with_y[j]


@bare_kernel
def joined_value(head: State, tail: State, limits: Limits, scratch: State) -> float:
    """Of the track that is made of a head, filtered forwards, and a later tail, filtered backwards."""
    if not in_reach(head, tail, limits):
        return -np.inf
    seconds = _predict(head, tail[_TIME], scratch)
    for i in range(_HEIGHT):
        scratch[i] += tail[i] if i >= _COVARIANCE else -tail[i]
    mahalanobis2, determinant = 0.0, 1.0
    for i in range(4):  # Gaussian elimination
        row = _COVARIANCE + 4 * i
        mahalanobis2, determinant = mahalanobis2 + scratch[i] ** 2 / scratch[row + i], determinant * scratch[row + i]
        for j in range(i + 1, 4):
            factor = scratch[_COVARIANCE + 4 * j + i] / scratch[row + i]
            scratch[j] -= factor * scratch[i]
            for k in range(i, 4):
                scratch[_COVARIANCE + 4 * j + k] -= factor * scratch[row + k]
    motion = math.log(1.5 / (2 * math.pi) ** 2 / math.sqrt(determinant)) - 4 * math.log1p(mahalanobis2 / 4)
    # Against the tail's beginning by itself, with anyone's velocity.
    spread = FILTER.speed_m_s**2 + (tail[_VXX] + tail[_VYY]) / 2
    motion -= log_density((tail[_VX] ** 2 + tail[_VY] ** 2) / spread, spread**2)
    height = _height_log_odds(head[_HEIGHT] - tail[_HEIGHT], scratch[_HEIGHT_VARIANCE] + tail[_HEIGHT_VARIANCE])
    return head[VALUE] + tail[VALUE] - FILTER.track_log_m2 + motion + height + _gap_log_odds(seconds, limits.fps)


@bare_kernel
def _predict(state: State, time_s: float, out: State) -> float:
    """Returns how many seconds that is away."""
    t = time_s - state[_TIME]
    for column in range(COLUMNS):
        out[column] = state[column]
    for i in range(2):
        out[i] += t * state[_VX + i]
        for j in range(2):
            pp = _COVARIANCE + 4 * i + j
            pv, vp, vv, noise = pp + 2, pp + 8, pp + 10, FILTER.acceleration_m2_s3 * abs(t) * (i == j)
            out[pp] += t * (state[pv] + state[vp]) + t * t * (state[vv] + noise / 3)
            out[pv] += t * (state[vv] + noise / 2)
            out[vp] += t * (state[vv] + noise / 2)
            out[vv] += noise
    out[_HEIGHT_VARIANCE], out[_TIME] = out[_HEIGHT_VARIANCE] + FILTER.height_drift_m2_s * abs(t), time_s
    return abs(t)


@bare_kernel
def _gap_log_odds(seconds: float, fps: float) -> float:
    return 0.0 if seconds * fps < 1.5 else FILTER.gap_log_odds + FILTER.gap_log_odds_s * (seconds - 2 / fps)


@bare_kernel
def _height_log_odds(rise_m: float, variance_m2: float) -> float:
    ratio = math.sqrt(1 + FILTER.heights_m**2 / variance_m2) * math.exp(-(rise_m**2) / (2 * variance_m2))
    return math.log(FILTER.height_outliers + (1 - FILTER.height_outliers) * ratio)
