"""Fitting recorded times, with their jitter, drift and gaps, to whole frame numbers."""

import numpy as np
from numpy.typing import NDArray

_PHASE_WINDOW = 21  # pictures
_MAX_SHIFT = 0.8  # frames by which a picture may be moved to make room for another


def period_s(times_s: NDArray[np.float64]) -> float | None:
    """The time from one exposure to the next, though most exposures may have been dropped."""
    steps = np.diff(times_s)
    if not (steps > 0).any():
        return None
    best_fit, best = -np.inf, 0.0
    for guess in np.quantile(steps[steps > 0], [0.5, 0.25, 0.1, 0.02], method="lower"):
        single = steps[(steps > 0.4 * guess) & (steps < 1.55 * guess)].mean()
        fit = np.cos(2 * np.pi * steps / single).mean()
        if fit > best_fit + 0.15:
            best_fit, best = fit, single
    return float(best)


def own_slots(times_s: NDArray[np.float64], period_s: float) -> NDArray[np.int64]:
    """A frame number from 0 for every picture of the stream that sets the pace; dropped pictures leave gaps."""
    positions = (times_s - times_s[0]) / period_s
    turns = np.pad(np.exp(2j * np.pi * (positions % 1)), _PHASE_WINDOW // 2)
    phase = np.unwrap(np.angle(np.convolve(turns, np.ones(_PHASE_WINDOW), "valid"))) / (2 * np.pi)
    slots, _ = _spread(positions - phase)
    return slots - slots[0]


def nearest_slots(positions: NDArray[np.float64]) -> NDArray[np.int64]:
    """Frame numbers for pictures at fractional ones. They repeat only where pictures come faster than frames."""
    slots, crowded = _spread(positions)
    return np.where(crowded, _round(positions), slots)


def _round(positions: NDArray[np.float64]) -> NDArray[np.int64]:
    """The bias keeps a stream that is exactly half a frame off on one side."""
    return np.floor(positions + 0.499).astype(np.int64)


def _spread(positions: NDArray[np.float64]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """The strictly rising whole numbers nearest to `positions`, and the runs of them that had to move far."""
    slots = _round(positions)
    if (np.diff(slots) > 0).all():
        return slots, np.zeros(len(slots), bool)
    from scipy.optimize import isotonic_regression  # slow to import, and rarely needed

    counts = np.arange(len(positions))
    fit = isotonic_regression(positions - counts)
    slots = _round(fit.x) + counts
    worst = np.maximum.reduceat(np.abs(slots - positions), fit.blocks[:-1])
    return slots, np.repeat(worst > _MAX_SHIFT, np.diff(fit.blocks))
