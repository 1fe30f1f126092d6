"""The lag at which two records of the same people's motion agree. Records are arrays of (moments, cells)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

Record = NDArray[np.float32]

_COMPONENTS = 64
_MIN_OVERLAP = 0.3  # as a share of the shorter record
_PEAK_S = 0.6  # how far to either side a true peak reaches


@dataclass(frozen=True)
class Lag:
    """What the second record shows at time t, the first shows at t + `lag_s`."""

    lag_s: float
    clarity: float  # the peak's height over that of the next, against what chance gives

    @property
    def sure(self) -> bool:
        return self.clarity >= 1


def lag_by_place(pairs: Sequence[tuple[Record, Record]], rate: float) -> Lag:
    """For records whose cells are the same places: people must enter and leave each at the same time."""
    a, b = (np.hstack([np.gradient(pair[side], axis=0) for pair in pairs]) for side in (0, 1))
    spectrum_a, spectrum_b, length = _spectra(a, b)
    return _peak(fft.irfft((spectrum_a * spectrum_b.conj()).sum(axis=0), length), len(a), len(b), rate, chance=3.5)


def lag_by_activity(a: Sequence[Record], b: Sequence[Record], rate: float) -> Lag:
    """For any two views: at the right lag, some cells of one are always busy together with some of the other."""
    spectrum_a, spectrum_b, length = _spectra(_activity(a), _activity(b))
    scores = sum((fft.irfft(row * spectrum_b.conj(), length) ** 2).sum(axis=0) for row in spectrum_a)
    shorter_s = min(len(a[0]), len(b[0])) / rate
    return _peak(np.asarray(scores), len(a[0]), len(b[0]), rate, chance=1.5 + (15 / shorter_s) ** 2 / 2)


def _activity(records: Sequence[Record]) -> Record:
    """How fast each cell changes, with near and far cells given a like say, as principal components."""
    activity = np.abs(np.gradient(np.hstack(records), axis=0))
    activity -= activity.mean(axis=0)
    strength = np.linalg.norm(activity, axis=0)
    activity /= strength + 0.2 * strength.max() + 1e-9
    variances, axes = np.linalg.eigh(activity.T @ activity)
    variances, axes = variances[-_COMPONENTS:].clip(0), axes[:, -_COMPONENTS:]
    return activity @ axes / np.sqrt(variances + variances.mean() + 1e-9)


def _spectra(a: Record, b: Record) -> tuple[NDArray[np.complex64], NDArray[np.complex64], int]:
    length = fft.next_fast_len(len(a) + len(b), real=True)
    return fft.rfft(a.T, length), fft.rfft(b.T, length), length


def _peak(scores: NDArray[np.floating], length_a: int, length_b: int, rate: float, chance: float) -> Lag:
    """`scores` is by lag, with the negative lags at its end.

    `chance` is how many times higher than the next a wrong peak can be, as measured on simulated crowds.
    """
    least = round(_MIN_OVERLAP * min(length_a, length_b))
    lags = np.arange(least - length_b, length_a - least + 1)
    reach = max(2, round(_PEAK_S * rate))
    scores = scores[lags]
    scores = ndimage.gaussian_filter1d(scores, 0.7) - ndimage.gaussian_filter1d(scores, reach, mode="nearest")
    best = int(scores.argmax())
    rivals = scores[np.abs(lags - lags[best]) > reach]
    if not 0 < best < len(lags) - 1 or len(rivals) < 2 * reach or scores[best] <= 0:
        return Lag(0.0, 0.0)
    before, top, after = scores[best - 1 : best + 2]
    fraction = (after - before) / (2 * (2 * top - before - after))
    return Lag(float(lags[best] + fraction) / rate, float(top / max(rivals.max(), rivals.std(), 1e-3 * top) / chance))
