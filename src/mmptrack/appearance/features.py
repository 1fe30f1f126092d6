"""Re-identification features: pooled over a tracklet, and compared as a log-likelihood ratio."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

_VALUES_AT_ONCE = 5_000_000  # bounds the memory of pooling
_NOISE_SAMPLES, _FEWEST_FOR_NOISE = 100_000, 5
_ONE_SIGMA = 0.68


class ReidFeatures(NamedTuple):
    """(rows, features). A row is one sample, or the pool of several."""

    values: NDArray[np.float64]  # NaN where unknown
    counts: NDArray[np.float64]  # of the independent samples behind each value

    @staticmethod
    def of(samples: NDArray[np.floating]) -> "ReidFeatures":
        """Each sample by itself."""
        return ReidFeatures(samples.astype(np.float64), 1.0 - np.isnan(samples))

    def absorb(self, row: int, other: int) -> None:
        """Pool another row into this one, in place."""
        counts = self.counts[[row, other]]
        with np.errstate(invalid="ignore"):
            self.values[row] = np.nansum(self.values[[row, other]] * counts, axis=0) / counts.sum(axis=0)
        self.counts[row] = counts.sum(axis=0)


class Appearance(Protocol):
    """One kind of descriptor, and the only code that knows what its numbers mean."""

    def features(self, descriptors: NDArray[np.floating]) -> NDArray[np.float32]:
        """(n, features): the values that are pooled. NaN for what a view does not show."""

    def equalise_cameras(
        self, descriptors: NDArray[np.float16], cameras: NDArray[np.int16], tracklets: NDArray[np.int64]
    ) -> None:
        """Change the descriptors in place, so that cameras agree on the tracklets that several of them see."""

    def log_odds(self, a: ReidFeatures, b: ReidFeatures, noise: NDArray[np.float64]) -> NDArray[np.float64]:
        """That each pair of rows is one person and not two; 0 if they have no feature in common.

        `noise` is each feature's scatter on one person in this recording, or NaN where that is unknown.
        """


class FeatureSamples:
    """Every measurement of some features. One sample counts as `weight` independent ones."""

    def __init__(self, values: NDArray[np.floating], weight: float = 1.0) -> None:
        columns = {str(number): column.astype(np.float32) for number, column in enumerate(values.T)}
        self._table, self._weight = pl.DataFrame(columns, nan_to_null=True), weight

    def pool(self, groups: NDArray[np.int64], count: int) -> ReidFeatures:
        """The medians of each group, given each sample's group, or -1 for none."""
        table = self._table
        values, counts = np.full((count + 1, table.width), np.nan), np.zeros((count + 1, table.width))
        blocks = min(table.width, 1 + table.height * table.width // _VALUES_AT_ONCE)
        for block in np.array_split(np.arange(table.width), blocks):
            grouped = table[:, block].with_columns(group=groups).group_by("group")
            pooled = grouped.agg(pl.all().median(), pl.all().count().name.prefix("n"))
            group = pooled["group"].to_numpy()[:, None]
            medians, samples = np.hsplit(pooled.drop("group").to_numpy().astype(np.float64), 2)
            values[group, block], counts[group, block] = medians, np.maximum(samples * self._weight, samples > 0)
        return ReidFeatures(values[:count], counts[:count])

    def noise(self, groups: NDArray[np.int64]) -> NDArray[np.float64]:
        """A robust standard deviation of each feature within groups that are each one person; NaN if too few."""
        samples = self._table.with_columns(group=groups).head(_NOISE_SAMPLES)
        feature = pl.exclude("group")
        deviation = (feature - feature.median().over("group")).abs().quantile(_ONE_SIGMA)
        longer = samples.filter(pl.len().over("group") >= _FEWEST_FOR_NOISE)
        return longer.select(deviation).to_numpy()[0].astype(np.float64)


@dataclass(frozen=True)
class FeatureModel:
    """How features differ within a person and between people, as Student's t with four degrees of freedom."""

    between: tuple[float, ...]  # the scale of the difference between two strangers
    within: tuple[float, ...]  # and the least between two tracklets of one person
    weights: tuple[float, ...]  # below 1, since neighbouring features are correlated
    systematic: float = 0.6  # the share of one sample's noise that more samples do not average out: light, posture
    outlier_share: float = 0.1  # how often a measurement is of something else, such as a chair or a bag

    def bounded(self, noise: NDArray[np.float64]) -> NDArray[np.float64]:
        """The measured noise within plausible limits, with a default where it is unknown."""
        within = np.array(self.within)
        return np.where(np.isnan(noise), 2 * within, noise.clip(within, np.array(self.between) / 2))

    def log_ratios(
        self, differences: NDArray[np.float64], a: ReidFeatures, b: ReidFeatures, noise: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """For each pair and feature, of one person against two; 0 where either lacks the feature."""
        with np.errstate(divide="ignore", invalid="ignore"):
            same = np.square(self.within) + noise**2 * (self.systematic**2 + 1 / a.counts + 1 / b.counts)
            ratios = _log_t(differences, same) - _log_t(differences, same + np.square(self.between))
        return np.where(np.isnan(differences), 0, ratios * self.weights)


def _log_t(differences: NDArray[np.float64], variances: NDArray[np.float64]) -> NDArray[np.float64]:
    return -0.5 * np.log(variances) - 2.5 * np.log1p(differences**2 / (4 * variances))


def with_outliers(log_odds: NDArray[np.float64], share: NDArray[np.float64] | float) -> NDArray[np.float64]:
    """A mixture in which that share of measurements says nothing, so that one outlier cannot rule a match out."""
    return np.log((1 - share) * np.exp(log_odds) + share)
