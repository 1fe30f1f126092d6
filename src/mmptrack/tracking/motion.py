"""How people move, as log-likelihoods. Everything is in metres and seconds, so it holds at any frame rate."""

import math

import numpy as np
from numpy.typing import NDArray

from mmptrack.jit import bare_kernel, kernel

_MEMORY_S = 1.2  # how long someone keeps going the same way
_LINK_PRIOR = 3.5  # against one person vanishing and another appearing on the same square metre
_STEP_M = 0.4  # that a detection may jump in no time at all


@bare_kernel
def log_density(distance_m: float, scale_m: float) -> float:
    """Of a miss on the floor, per square metre: Student's t with four degrees of freedom, since people do turn."""
    return -math.log(2 * math.pi * scale_m**2) - 3 * math.log1p(distance_m**2 / (4 * scale_m**2))


@bare_kernel
def is_reachable(distance_m: float, seconds: float, max_speed_m_s: float) -> bool:
    return distance_m <= max_speed_m_s * seconds + _STEP_M


@bare_kernel
def step_gain(dx: float, dy: float, dh: float, seconds: float, vx: float, vy: float, missed_s: float) -> float:
    """The log-odds that someone with that velocity (NaN if unknown) moved and changed height by that much."""
    scale_m = 0.05 + 0.25 * seconds + 0.2 * seconds * min(seconds, 1.0)
    if math.isnan(vx):
        scale_m += 0.5 * min(seconds, 1.0)
    else:
        ahead_s = _MEMORY_S * (1 - math.exp(-seconds / _MEMORY_S))
        dx, dy = dx - vx * ahead_s, dy - vy * ahead_s
        scale_m *= min(1.0, 0.6 + math.hypot(vx, vy))
    height = 0.5 - math.log1p((dh / (0.06 + 0.1 * seconds)) ** 2)
    return _LINK_PRIOR + log_density(math.hypot(dx, dy), scale_m) + max(height, -2.5) - 0.7 * missed_s


@kernel
def margins(
    rows: NDArray[np.int64], columns: NDArray[np.int64], gains: NDArray[np.float64], chosen: NDArray[np.bool_]
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """How much worse the best matching gets without each chosen link, and the row that would take its column.

    Links are sorted by row, then column. The alternatives are to drop a link, move it, or swap two.
    """
    size = 1
    for link in range(len(gains)):
        size = max(size, rows[link] + 1, columns[link] + 1)
    margin, rival, of = np.empty(len(gains)), np.empty(len(gains), np.int64), np.empty((2, size), np.int64)
    of.fill(-1)
    for link in range(len(gains)):
        margin[link], rival[link] = gains[link], -1
        if chosen[link]:
            of[0, rows[link]] = of[1, columns[link]] = link
    for other in range(len(gains)):
        a, b = of[0, rows[other]], of[1, columns[other]]
        if chosen[other]:
            continue
        loss = (gains[a] if a >= 0 else 0) + (gains[b] if b >= 0 else 0) - gains[other]
        if a >= 0 and b >= 0:
            crossed, step = b, 1 if columns[a] > columns[b] else -1
            while 0 <= crossed < len(gains) and rows[crossed] == rows[b]:
                loss -= gains[crossed] if columns[crossed] == columns[a] else 0
                crossed += step
        if b >= 0 and loss < margin[b]:
            margin[b], rival[b] = loss, rows[other]
        if a >= 0 and loss < margin[a]:
            margin[a] = loss
    return margin, rival
