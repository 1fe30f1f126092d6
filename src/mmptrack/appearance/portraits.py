"""Comparing people between recordings. Features that the tracker whitened for one recording mean nothing in another."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.appearance.color_bands import BAND_FEATURES, ColorBands
from mmptrack.appearance.features import ReidFeatures, with_outliers
from mmptrack.rows import take

_ANY_LIGHT = np.full(BAND_FEATURES, np.inf)
# Fitted to real people whom the weights had not seen. In a strange room all cosines rise, which only adds questions.
_SLOPE, _EVEN_COSINE, _OUTLIER_SHARE = 12.0, 0.45, 0.05


class Portraits(NamedTuple):
    """The people of one recording, a row each."""

    bands: ReidFeatures
    embeddings: NDArray[np.floating] | None = None  # unit vectors, or NaN
    digest: str = ""  # of the weights that gave them

    def log_odds(self, other: "Portraits", noise: NDArray[np.float64] = _ANY_LIGHT) -> NDArray[np.float64]:
        """That each of these is each of the others. By default it allows for the most noise that any recording has."""
        rows = (take(self.bands, [n]) for n in range(len(self.bands.values)))
        log_odds = np.array([ColorBands().log_odds(other.bands, row, noise[:BAND_FEATURES]) for row in rows])
        if self.embeddings is None or other.embeddings is None or self.digest != other.digest:
            return log_odds
        cosines = self.embeddings @ other.embeddings.T
        return log_odds + with_outliers(np.nan_to_num(_SLOPE * (cosines - _EVEN_COSINE)), _OUTLIER_SHARE)
