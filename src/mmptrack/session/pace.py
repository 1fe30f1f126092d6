"""Fitting recorded times, with their jitter, drift and gaps, to whole frame numbers."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_WINDOW = 21  # pictures
# How many frames pictures may be moved to make room for each other: any one, and those of a window on average.
_MAX_SHIFT, _MAX_MEAN_SHIFT = 1.25, 0.7
_STILL_FPS = 15.0  # for single pictures that state no rate


@dataclass(frozen=True)
class Pace:
    """One stream's pictures as frames. Frames in its gaps and beyond its ends are evenly spaced."""

    slots: NDArray[np.int64]
    times_s: NDArray[np.float64]
    period_s: float

    @classmethod
    def of(cls, times_s: NDArray[np.float64], stated_fps: float | None) -> "Pace":
        period = _period_s(times_s)
        if period is None:
            period = 1 / (stated_fps or _STILL_FPS)
            return cls(np.arange(len(times_s)), times_s[0] + period * np.arange(len(times_s)), period)
        slots = _own_slots(times_s, period)
        distinct = np.diff(times_s, prepend=-np.inf) > 0
        times_s = _extended(slots, slots[distinct], times_s[distinct], period)
        return cls(slots, times_s, float(np.polyfit(slots, times_s - times_s[0], 1)[0]))

    @property
    def fps(self) -> float:
        fps = 1 / self.period_s
        return float(round(fps) if abs(fps - round(fps)) < 5e-4 * fps else f"{fps:.5g}")

    def position(self, times_s: NDArray[np.float64]) -> NDArray[np.float64]:
        return _extended(times_s, self.times_s, self.slots, 1 / self.period_s)

    def extended_by(self, other: "Pace") -> "Pace":
        """Beyond its own ends it follows another stream of its rate: a clock wanders too much to extrapolate."""
        slots, times_s = self.slots, self.times_s
        for end, beyond in ((0, np.less), (-1, np.greater)):
            nearest = np.argsort(np.abs(other.times_s - self.times_s[end]))[:_WINDOW]
            shift = float(np.median(self.position(other.times_s[nearest]) - other.slots[nearest]))
            moved = other.slots + round(shift)
            taken = beyond(moved, self.slots[end])
            slots = np.append(slots, moved[taken])
            times_s = np.append(times_s, other.times_s[taken] - (shift - round(shift)) * self.period_s)
        return Pace(np.sort(slots), np.sort(times_s), self.period_s)

    def time_s(self, slots: NDArray[np.int64]) -> NDArray[np.float64]:
        return _extended(slots, self.slots, self.times_s, self.period_s)


def _extended(x: NDArray, known_x: NDArray, known_y: NDArray, slope: float) -> NDArray[np.float64]:
    """Linear interpolation that goes on beyond both ends."""
    return np.interp(x, known_x, known_y) + slope * (x - np.clip(x, known_x[0], known_x[-1]))


def _period_s(times_s: NDArray[np.float64]) -> float | None:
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


def _own_slots(times_s: NDArray[np.float64], period_s: float) -> NDArray[np.int64]:
    """A frame number from 0 for every picture of the stream that sets the pace; dropped pictures leave gaps."""
    positions = (times_s - times_s[0]) / period_s
    phase = np.unwrap(np.angle(_window_mean(np.exp(2j * np.pi * (positions % 1))))) / (2 * np.pi)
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
    shifts = slots - positions
    far = (np.abs(shifts) > _MAX_SHIFT) | (np.abs(_window_mean(shifts)) > _MAX_MEAN_SHIFT)
    return slots, np.repeat(np.logical_or.reduceat(far, fit.blocks[:-1]), np.diff(fit.blocks))


def _window_mean(values: NDArray) -> NDArray:
    return np.convolve(np.pad(values, _WINDOW // 2), np.ones(_WINDOW) / _WINDOW, "valid")
