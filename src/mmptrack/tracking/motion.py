"""How people move, as log-likelihoods. Everything is in metres and seconds, so it holds at any frame rate."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from mmptrack.jit import kernel
from mmptrack.observations.observations import Detection


class MotionModel(NamedTuple):
    """Constant velocity that decays, with a prediction error that follows Student's t, since people do turn."""

    velocity_memory_s: float = 1.2  # how long someone keeps going the same way
    sway_m: float = 0.05  # the scale of the error after no time at all, besides the detections' own uncertainty
    drift_m_s: float = 0.25  # by which it grows
    turning_m_s2: float = 0.2  # and grows faster, for the first `turning_s`
    turning_s: float = 1.0
    unknown_speed_m_s: float = 0.5  # added for a tracklet too short to have a velocity
    at_rest_share: float = 0.6  # of the scale, for someone who stands; it is whole from 0.4 m/s
    height_m: float = 0.06  # the scale of a change of height, which follows Cauchy's law
    height_m_s: float = 0.1
    height_log_odds: tuple[float, float] = (-2.5, 0.5)  # the least and the most that height can say
    link_log_odds: float = 3.5  # of a link, against one person vanishing and another appearing on that square metre
    miss_log_odds_s: float = -0.7  # for each second in which a linked person went undetected
    jump_m: float = 0.4  # the gate: how far a detection may lie beyond where top speed takes a person
    gate_sigmas: float = 2.0  # of its uncertainty, which widen the gate
    resting_m: float = 0.25  # someone who stays this near a place
    resting_s: float = 1.0  # for this long before and after a gap
    resting_gap_s: float = 15.0  # has stayed there through a gap of up to this length


MOTION = MotionModel()


@register_jitable
def log_density(mahalanobis2: Any, determinant_m4: Any) -> Any:
    """Of errors on the floor, per square metre: Student's t with four degrees of freedom. Takes numbers or arrays."""
    return -np.log(2 * np.pi * np.sqrt(determinant_m4)) - 3 * np.log1p(mahalanobis2 / 4)


@register_jitable
def is_reachable(distance_m: Any, seconds: Any, max_speed_m_s: float) -> Any:
    return distance_m <= max_speed_m_s * seconds + MOTION.jump_m


@kernel
def link_log_odds(
    detections: NDArray[Detection],
    earlier: NDArray[np.int64],
    later: NDArray[np.int64],
    velocities_m_s: NDArray[np.float64],
    fps: float,
    max_speed_m_s: float,
) -> NDArray[np.float64]:
    """For pairs of detections, that someone with that velocity (NaN if unknown) went from one to the other.

    A pair outside the gate gets -inf.
    """
    log_odds, model = np.empty(len(earlier)), MOTION
    for n in range(len(earlier)):
        a, b, vx, vy = detections[earlier[n]], detections[later[n]], velocities_m_s[n, 0], velocities_m_s[n, 1]
        dx, dy, seconds = (
            np.float64(b["x_m"] - a["x_m"]),
            np.float64(b["y_m"] - a["y_m"]),
            (b["frame"] - a["frame"]) / fps,
        )
        sigma_m = math.sqrt(a["variance_x_m2"] + a["variance_y_m2"] + b["variance_x_m2"] + b["variance_y_m2"])
        if not is_reachable(math.hypot(dx, dy) - model.gate_sigmas * sigma_m, seconds, max_speed_m_s):
            log_odds[n] = -np.inf
            continue
        turning_s = min(seconds, model.turning_s)
        scale_m = model.sway_m + model.drift_m_s * seconds + model.turning_m_s2 * seconds * turning_s
        if math.isnan(vx):
            scale_m += model.unknown_speed_m_s * turning_s
        else:
            ahead_s = model.velocity_memory_s * (1 - math.exp(-seconds / model.velocity_memory_s))
            dx, dy = dx - vx * ahead_s, dy - vy * ahead_s
            scale_m *= min(1.0, model.at_rest_share + math.hypot(vx, vy))
        xx = scale_m**2 + a["variance_x_m2"] + b["variance_x_m2"]
        yy = scale_m**2 + a["variance_y_m2"] + b["variance_y_m2"]
        xy = a["covariance_m2"] + b["covariance_m2"]
        determinant = xx * yy - xy * xy
        least, most = model.height_log_odds
        rise = (b["height_m"] - a["height_m"]) / (model.height_m + model.height_m_s * seconds)
        log_odds[n] = (
            model.link_log_odds
            + log_density((yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / determinant, determinant)
            + max(least, most - math.log1p(rise**2))
            + model.miss_log_odds_s * (seconds - 1 / fps)
        )
    return log_odds
