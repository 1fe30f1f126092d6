"""The features of the user's own detector. In a descriptor they follow the colour bands, and both count.

They come scaled so that each has a variance of about 1. How much of that tells people apart is learnt from the
recording: a feature that scatters as much on one person as between people says nothing.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmptrack.appearance.color_bands import BAND_FEATURES, DESCRIPTOR_LENGTH, ColorBands
from mmptrack.appearance.features import Appearance, ReidFeatures, with_outliers
from mmptrack.rows import take

_BANDS = ColorBands()
COMPONENTS = 24  # that are kept after equalising
_LEARNING_VIEWS, _FEWEST_VIEWS = 50_000, 100


@dataclass(frozen=True)
class WithEmbeddings:
    degrees_of_freedom: tuple[float, float] = (4.0, 16.0)  # of raw features, which are correlated, and of equalised
    default_noise: float = 0.7
    noise_limits: tuple[float, float] = (0.2, 0.99)
    systematic: float = 0.6  # as in `FeatureModel`
    outlier_share: float = 0.1

    def features(self, descriptors: NDArray[np.floating]) -> NDArray[np.float32]:
        return np.hstack([_BANDS.features(descriptors), descriptors[:, DESCRIPTOR_LENGTH:].astype(np.float32)])

    def equalise_cameras(
        self, descriptors: NDArray[np.float16], cameras: NDArray[np.int16], tracklets: NDArray[np.int64]
    ) -> None:
        self._equalise_bands(descriptors, cameras, tracklets)
        whiten(descriptors[:, DESCRIPTOR_LENGTH:], descriptors[:, DESCRIPTOR_LENGTH:], cameras, tracklets)

    def _equalise_bands(
        self, descriptors: NDArray[np.float16], cameras: NDArray[np.int16], tracklets: NDArray[np.int64]
    ) -> None:
        bands = descriptors[:, :DESCRIPTOR_LENGTH].copy()
        _BANDS.equalise_cameras(bands, cameras, tracklets)
        descriptors[:, :DESCRIPTOR_LENGTH] = bands

    def log_odds(self, a: ReidFeatures, b: ReidFeatures, noise: NDArray[np.float64]) -> NDArray[np.float64]:
        bands, own = slice(BAND_FEATURES), slice(BAND_FEATURES, None)
        log_odds = self._log_odds(take(a, np.s_[:, own]), take(b, np.s_[:, own]), noise[own])
        if np.isnan(a.values[:, bands]).all():  # as without pictures
            return log_odds
        return log_odds + _BANDS.log_odds(take(a, np.s_[:, bands]), take(b, np.s_[:, bands]), noise[bands])

    def _log_odds(self, a: ReidFeatures, b: ReidFeatures, noise: NDArray[np.float64]) -> NDArray[np.float64]:
        within = np.where(np.isnan(noise), self.default_noise, noise).clip(*self.noise_limits) ** 2
        squares, known = np.square(a.values - b.values), ~np.isnan(a.values + b.values)
        with np.errstate(divide="ignore", invalid="ignore"):
            same = within * (self.systematic**2 + 1 / a.counts + 1 / b.counts)
            other = same + 2 * (1 - within)
            ratios = np.where(known, np.log(other / same) - squares * (1 / same - 1 / other), 0)
        freedom = self.degrees_of_freedom[np.count_nonzero(~np.isnan(noise)) in range(1, COMPONENTS + 1)]
        log_odds = ratios.sum(axis=1) / 2 * freedom / known.sum(axis=1).clip(freedom)
        return with_outliers(log_odds, self.outlier_share)


def whiten(
    embeddings: NDArray[np.float16], out: NDArray[np.float16], cameras: NDArray[np.int16], tracklets: NDArray[np.int64]
) -> None:
    """Embeddings lose each camera's shift, and are whitened, since a few directions often hold only the view.

    `out` gets the principal components, and may be the same array. With too few views it is left as it is.
    """
    known = np.flatnonzero(~np.isnan(embeddings).any(axis=1))
    some = known[:_LEARNING_VIEWS]
    if len(some) < _FEWEST_VIEWS:
        return
    values, groups = embeddings[some].astype(np.float64), np.unique(tracklets[some], return_inverse=True)[1]
    shifts = _means(values - _means(values, groups)[groups], cameras[some], cameras.max() + 1)
    values -= shifts[cameras[some]]
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(values.T)))
    directions = directions[:, -COMPONENTS:] / np.sqrt(variances[-COMPONENTS:].clip(1e-3))
    for block in np.array_split(known, 1 + len(known) // _LEARNING_VIEWS):
        turned = (embeddings[block] - shifts[cameras[block]] - values.mean(axis=0)) @ directions
        out[block, :COMPONENTS], out[block, COMPONENTS:] = turned, np.nan


def _means(values: NDArray[np.float64], groups: NDArray[np.integer], count: int = 0) -> NDArray[np.float64]:
    sizes = np.bincount(groups, minlength=count)
    return np.column_stack([np.bincount(groups, column, len(sizes)) for column in values.T]) / sizes.clip(1)[:, None]


def appearance_for(descriptor_length: int) -> Appearance:
    return WithEmbeddings() if descriptor_length > DESCRIPTOR_LENGTH else ColorBands()
