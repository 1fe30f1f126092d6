"""The built-in appearance: colour histograms of a person's own pixels, in five bands from head to shins.

A histogram is stored as its quartiles, in logarithmic brightness and two logarithmic colour ratios, so a camera's
exposure and white balance only shift it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmptrack.appearance.features import FeatureModel, ReidFeatures, with_outliers

BANDS, CHANNELS, QUARTILES = 5, 3, 3
DESCRIPTOR_LENGTH = BANDS * CHANNELS * QUARTILES  # a band that the camera does not see is NaN
_BRIGHTNESS, _LOWER, _MEDIAN, _UPPER, _CHEST = 0, 0, 1, 2, 1
_FEATURES = CHANNELS + 1  # of each band: the median of each channel, and the contrast
BAND_FEATURES = BANDS * _FEATURES  # which come first among those of any appearance

COLORS = FeatureModel(
    between=(0.7, 0.14, 0.16, 0.25) * BANDS,
    within=(0.06, 0.015, 0.018, 0.05) * BANDS,
    weights=(0.55, 0.45, 0.45, 0.25) * BANDS,
)

_EQUALISING_VIEWS, _EQUALISING_ROUNDS = 50_000, 12
_HUBER_LIMIT, _PRIOR_VIEWS = 0.3, 5  # a camera with few views keeps a shift near 0


@dataclass(frozen=True)
class ColorBands:
    model: FeatureModel = COLORS

    def features(self, descriptors: NDArray[np.floating]) -> NDArray[np.float32]:
        quartiles = descriptors[:, :DESCRIPTOR_LENGTH].reshape(-1, BANDS, CHANNELS, QUARTILES)
        contrast = quartiles[:, :, _BRIGHTNESS, _UPPER] - quartiles[:, :, _BRIGHTNESS, _LOWER]
        return np.dstack([quartiles[..., _MEDIAN], contrast]).reshape(-1, BAND_FEATURES).astype(np.float32)

    def equalise_cameras(
        self, descriptors: NDArray[np.float16], cameras: NDArray[np.int16], tracklets: NDArray[np.int64]
    ) -> None:
        """One shift for each camera and channel, by alternating least squares with Huber's loss."""
        if len(np.unique(cameras)) < 2:
            return
        quartiles = descriptors.reshape(-1, BANDS, CHANNELS, QUARTILES)
        step = 1 + len(descriptors) // _EQUALISING_VIEWS
        view, band = np.nonzero(~np.isnan(quartiles[::step, :, _BRIGHTNESS, _MEDIAN]))
        view *= step
        medians, camera = quartiles[view, band, :, _MEDIAN].astype(np.float32), cameras[view]
        _, garment = np.unique(tracklets[view] * BANDS + band, return_inverse=True)
        shifts = np.zeros((cameras.max() + 1, CHANNELS), np.float32)
        counts = np.bincount(camera, minlength=len(shifts)) + _PRIOR_VIEWS
        for _ in range(_EQUALISING_ROUNDS):
            for channel, values in enumerate(medians.T):
                shifted = values - shifts[camera, channel]
                errors = shifted - (np.bincount(garment, shifted) / np.bincount(garment))[garment]
                shifts[:, channel] += (
                    np.bincount(camera, errors.clip(-_HUBER_LIMIT, _HUBER_LIMIT), len(shifts)) / counts
                )
        quartiles -= shifts[cameras, None, :, None]

    def log_odds(self, a: ReidFeatures, b: ReidFeatures, noise: NDArray[np.float64]) -> NDArray[np.float64]:
        model, noise = self.model, self.model.bounded(noise)
        differences = (a.values - b.values).reshape(-1, BANDS, _FEATURES)
        # Light changes all bands alike, so their common shift is removed, up to the noise of the chest.
        colors, limit = differences[..., :CHANNELS], noise.reshape(BANDS, _FEATURES)[_CHEST, :CHANNELS]
        colors -= (np.nansum(colors, axis=1) / (1 + (~np.isnan(colors)).sum(axis=1))).clip(-limit, limit)[:, None]
        ratios = model.log_ratios(differences.reshape(-1, BAND_FEATURES), a, b, noise)
        bands = with_outliers(ratios.reshape(-1, BANDS, _FEATURES).sum(axis=2), model.outlier_share)
        # A few samples may all be outliers at once, through a change of exposure or someone in the way.
        samples = np.minimum(a.counts, b.counts).max(axis=1, initial=1)
        return with_outliers(bands.sum(axis=1), model.outlier_share / samples**2)
