"""A Kalman filter on place, velocity and height, run from either end of a track, and the odds that two ends meet."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.jit import bare_kernel
from mmptrack.observations.observations import Detection


class FilterModel(NamedTuple):
    """Constant velocity under white acceleration. Errors have the tails of Student's t."""

    acceleration_m2_s3: float = 0.5
    speed_m_s: float = 0.8  # the standard deviation of anyone's velocity along an axis
    unknown_speed_m_s: float = 3.0  # that a filter starts with
    variance_scale: float = 1.5  # of the detections' own
    freedom: float = 6.0
    height_noise_m: float = 0.03
    height_drift_m2_s: float = 1e-5
    heights_m: float = 0.1  # the standard deviation among people
    height_outliers: float = 0.003  # as when someone sits down
    birth_log_m2: float = -7.0  # the density of tracks that begin in a frame
    death_log: float = -5.0
    found_log_m2: float = 2.0  # of a detection with even odds, against a false one
    score_log_odds: float = 3.0  # the most that a score can say
    first_miss: float = -2.5  # log-odds of a gap
    miss_s: float = -2.0  # and of each second of it
    longest_gap_s: float = 1.25


FILTER = FilterModel()

States = NDArray[np.float64]
"""(n, COLUMNS). Each 2 x 2 block of the covariance is kept whole, row by row. `VALUE` is the log-odds that the track so
far is a person's, and not all false."""
PLACE, VELOCITY, PP, PV, VV, HEIGHT, HEIGHT_VARIANCE, VALUE, FRAME, COLUMNS = 0, 2, 4, 8, 12, 16, 17, 18, 19, 20
