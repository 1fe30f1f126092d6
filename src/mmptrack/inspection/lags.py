"""The lag at which two records of the same people's motion agree. Records are arrays of (moments, cells)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

Record = NDArray[np.float32]

_COMPONENTS = 32
_MIN_OVERLAP = 0.3  # as a share of the shorter record
_PEAK_S = 0.6  # how far to either side a true peak reaches


@dataclass(frozen=True)
class Lag:
    """What the second record shows at time t, the first shows at t + `lag_s`."""

    lag_s: float = 0.0
    clarity: float = 0.0  # the peak's height over that of the next, against what chance gives

    @property
    def sure(self) -> bool:
        return self.clarity >= 1


def lag_by_place(pairs: Sequence[tuple[Record, Record]], rate: float) -> Lag:
    """For records whose cells are the same places: people must enter and leave each at the same time."""
    a, b = (_change(np.hstack([pair[side] for pair in pairs]), rate) for side in (0, 1))
    length = _padded(len(a), len(b))
    scores = fft.irfft((fft.rfft(a.T, length) * fft.rfft(b.T, length).conj()).sum(axis=0), length)
    correlation = scores.max() / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-12)
    # A weak match may be someone else who took the same path, so it must stand out more.
    return _peak(scores, len(a), len(b), rate, chance=max(2.0, 1.4 / max(correlation, 1e-3)))


def lag_by_activity(a: Sequence[Record], b: Sequence[Record], rate: float) -> Lag:
    """For any two views: at the right lag, some cells of one always change together with some of the other."""
    components_a, components_b = _components(np.hstack(a), rate), _components(np.hstack(b), rate)
    length = _padded(len(components_a), len(components_b))
    spectrum_b = fft.rfft(components_b.T, length).conj()
    scores = sum((fft.irfft(row * spectrum_b, length) ** 2).sum(axis=0) for row in fft.rfft(components_a.T, length))
    shorter_s = min(len(components_a), len(components_b)) / rate
    return _peak(np.asarray(scores), len(a[0]), len(b[0]), rate, chance=1.6 + (15 / shorter_s) ** 2 / 2)


def _change(record: Record, rate: float) -> Record:
    return ndimage.gaussian_filter1d(record, max(0.5, 0.08 * rate), axis=0, order=1, mode="nearest")


def _components(record: Record, rate: float) -> Record:
    """The main patterns of change, with near and far cells given a like say."""
    change = _change(record, rate)
    strength = np.linalg.norm(change, axis=0)
    change /= strength + 0.3 * strength.max() + 1e-9
    variances, axes = np.linalg.eigh(change.T @ change)
    variances, axes = variances[-_COMPONENTS:].clip(0), axes[:, -_COMPONENTS:]
    return change @ axes / np.sqrt(variances + variances.mean() + 1e-9)


def _padded(length_a: int, length_b: int) -> int:
    return fft.next_fast_len(length_a + length_b, real=True)


def _peak(scores: NDArray[np.floating], length_a: int, length_b: int, rate: float, chance: float) -> Lag:
    """`scores` is by lag, with the negative lags at its end.

    `chance` is how many times higher than the next a wrong peak can be, as measured on simulated crowds.
    """
    least = max(1, round(_MIN_OVERLAP * min(length_a, length_b)))
    lags = np.arange(least - length_b, length_a - least + 1)
    reach = _reach(rate)
    # Scores rise with the overlap, which would itself make a peak where the records begin together.
    overlap = np.minimum(length_a, length_b + lags) - np.maximum(0, lags)
    scores = scores[lags] / overlap
    scores = overlap * (scores - ndimage.gaussian_filter1d(scores, reach, mode="nearest"))
    best = int(scores.argmax())
    rivals = scores[np.abs(lags - lags[best]) > reach]
    if not 0 < best < len(lags) - 1 or len(rivals) < 2 * reach or scores[best] <= 0:
        return Lag()
    clarity = scores[best] / max(rivals.max(), rivals.std(), 1e-3 * scores[best]) / chance
    return Lag(float(lags[best] + _vertex(*scores[best - 1 : best + 2])) / rate, float(clarity))


def _reach(rate: float) -> int:
    return max(2, round(_PEAK_S * rate))


def _vertex(before: float, top: float, after: float) -> float:
    """Where the parabola through three scores peaks, from the middle one."""
    return float(np.clip((after - before) / max(2 * (2 * top - before - after), 1e-30), -0.5, 0.5))
