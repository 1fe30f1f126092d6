"""What stays the same about a person: colours, standing height and girth. Compared as log-likelihood ratios."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.annotations.raw import BANDS
from mmptrack.jit import bare_kernel, kernel

COLORS = 4 * BANDS  # in each band: brightness, two colour ratios and contrast. Height and girth follow.
_BETWEEN = np.array([*[0.7, 0.14, 0.16, 0.25] * BANDS, 0.11, 0.025])  # how much two strangers differ
_LEAST = np.array([*[0.06, 0.015, 0.018, 0.05] * BANDS, 0.008, 0.005])  # how much one person does, at the least
_WEIGHTS = np.array([*[0.55, 0.45, 0.45, 0.25] * BANDS, 1.0, 0.6])  # below 1, since neighbouring traits go together
_SYSTEMATIC = 0.6  # the share of one sample's noise that more samples do not average out: light, heading, posture
_VALUES_AT_ONCE = 5_000_000  # bounds the memory of pooling
_SPOILT = 0.1
_WALKING_M_S = 0.45
_SAMPLES_PER_S = 2.0  # of height and girth that count as independent


@dataclass(frozen=True)
class ReidFeatures:
    """One row for each group of detections."""

    values: NDArray[np.float64]  # NaN where unknown
    counts: NDArray[np.float64]
    noise: NDArray[np.float64]  # of one sample

    def compare(self, a: NDArray[np.int64], b: NDArray[np.int64]) -> NDArray[np.float64]:
        """(pairs, 2): the evidence that two groups are one person, from colours and from build."""
        return _compare(self.values, self.counts, self.noise, a, b)

    def absorb(self, group: int, other: int) -> None:
        counts = self.counts[[group, other]]
        with np.errstate(invalid="ignore"):
            self.values[group] = np.nansum(self.values[[group, other]] * counts, axis=0) / counts.sum(axis=0)
        self.counts[group] = counts.sum(axis=0)


class Samples:
    """Every measurement of a trait, with the detection that it belongs to."""

    def __init__(
        self,
        detections: NDArray[np.void],
        speeds_m_s: NDArray[np.float64],
        sightings: NDArray[np.void],
        pieces: NDArray[np.int64],
        fps: float,
    ) -> None:
        sighted, colors = sightings["detection"], sightings["colors"]
        bands = np.dstack([colors[:, :, 1::3], colors[:, :, 2] - colors[:, :, 0]]).reshape(-1, COLORS)
        # Only someone who walks is sure to be upright.
        walking = np.flatnonzero(speeds_m_s > _WALKING_M_S)
        build = np.column_stack([detections["height_m"][walking], detections["girth_m"][walking]])
        self._tables = [
            (
                rows,
                pl.DataFrame(
                    {str(k): column.astype(np.float32) for k, column in enumerate(values.T)}, nan_to_null=True
                ),
                worth,
            )
            for rows, values, worth in ((sighted, bands, 1.0), (walking, build, min(1.0, _SAMPLES_PER_S / fps)))
        ]
        self._noise = np.concatenate([_noise(table, pieces[rows]) for rows, table, _ in self._tables])
        self._noise = np.where(np.isnan(self._noise), 2 * _LEAST, self._noise.clip(_LEAST, _BETWEEN / 2))

    def pool(self, groups: NDArray[np.int64], count: int) -> ReidFeatures:
        """The traits of each group, given each detection's group, or -1 for none."""
        values, counts = np.full((count + 1, len(_BETWEEN)), np.nan), np.zeros((count + 1, len(_BETWEEN)))
        for (rows, table, worth), first in zip(self._tables, (0, COLORS), strict=True):
            for block in np.array_split(
                np.arange(table.width), min(table.width, 1 + table.height * table.width // _VALUES_AT_ONCE)
            ):
                grouped = table[:, block].with_columns(group=groups[rows]).group_by("group")
                pooled = grouped.agg(pl.all().median(), pl.all().count().name.prefix("n")).to_numpy()
                group, (medians, samples) = pooled[:, :1].astype(np.int64), np.hsplit(pooled[:, 1:], 2)
                values[group, first + block], counts[group, first + block] = (
                    medians,
                    np.maximum(samples * worth, samples > 0),
                )
        return ReidFeatures(values[:count], counts[:count], self._noise)


def _noise(table: pl.DataFrame, pieces: NDArray[np.int64]) -> NDArray[np.float64]:
    """How much samples of one person scatter in this recording."""
    longer = table.with_columns(group=pieces).head(100_000).filter(pl.len().over("group") >= 5)
    trait = pl.exclude("group")
    deviations = longer.select((trait - trait.median().over("group")).abs().quantile(0.68))
    return deviations.to_numpy()[0].astype(np.float64)


@bare_kernel
def _log_t(difference: float, variance: float) -> float:
    return -0.5 * math.log(variance) - 2.5 * math.log1p(difference**2 / (4 * variance))


@bare_kernel
def _tolerant(evidence: float, chance: float) -> float:
    """Evidence that has that chance of meaning nothing."""
    return math.log((1 - chance) * math.exp(evidence) + chance)


@kernel
def _compare(
    values: NDArray[np.float64],
    counts: NDArray[np.float64],
    noise: NDArray[np.float64],
    first: NDArray[np.int64],
    second: NDArray[np.int64],
) -> NDArray[np.float64]:
    evidence, shifts = np.zeros((len(first), 2)), np.zeros(4)
    for pair in range(len(first)):
        a, b, fewest = first[pair], second[pair], 1.0
        # Light changes all bands alike, so part of what they share is forgiven.
        for channel in range(3):
            total, bands = 0.0, 1
            for k in range(channel, COLORS, 4):
                if not math.isnan(values[a, k] - values[b, k]):
                    total, bands = total + values[a, k] - values[b, k], bands + 1
            shifts[channel] = min(max(total / bands, -noise[4 + channel]), noise[4 + channel])
        for start in range(0, len(noise), 4):
            part = 0.0
            for k in range(start, min(start + 4, len(noise))):
                difference = values[a, k] - values[b, k] - (shifts[k - start] if k < COLORS else 0)
                if not math.isnan(difference):
                    same = _LEAST[k] ** 2 + noise[k] ** 2 * (_SYSTEMATIC**2 + 1 / counts[a, k] + 1 / counts[b, k])
                    part += _WEIGHTS[k] * (_log_t(difference, same) - _log_t(difference, same + _BETWEEN[k] ** 2))
            samples = max(1.0, min(counts[a, start], counts[b, start]))
            if start < COLORS:
                # A band may show a chair or a bag instead of the person.
                evidence[pair, 0] += _tolerant(part, _SPOILT)
                fewest = max(fewest, samples)
            else:
                # A few steps may be taken stooping, or with the head out of view.
                evidence[pair, 1] = _tolerant(part, 2 * _SPOILT / samples)
        # A few samples may all be spoilt at once, by a change of exposure or by someone in the way.
        evidence[pair, 0] = _tolerant(evidence[pair, 0], _SPOILT / fewest**2)
    return evidence
