"""The appearance that weights from `train --model reid` give, beside the colour bands.

A descriptor holds the bands, then the embedding's main components, which the tracker whitens for its own recording, and
then the embedding as it came, which other recordings can be compared with.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmptrack.appearance.color_bands import DESCRIPTOR_LENGTH
from mmptrack.appearance.embeddings import COMPONENTS, WithEmbeddings, whiten
from mmptrack.appearance.network import EMBEDDING_LENGTH
from mmptrack.appearance.ranking import unit

_TRACKED, _EMBEDDING = np.s_[:, :-EMBEDDING_LENGTH], np.s_[:, -EMBEDDING_LENGTH:]


def reid_descriptors(
    embeddings: NDArray[np.floating], bands: NDArray[np.floating] | None = None
) -> NDArray[np.float16]:
    """For `WithReid`, from what `ReidNetwork` gave. Whatever is NaN, or not given, is unknown."""
    bands = np.full((len(embeddings), DESCRIPTOR_LENGTH), np.nan) if bands is None else bands
    return np.hstack([bands, np.sqrt(COMPONENTS) * unit(embeddings[:, :COMPONENTS]), embeddings]).astype(np.float16)


@dataclass(frozen=True, kw_only=True)
class WithReid(WithEmbeddings):
    digest: str  # of the weights: embeddings from different ones cannot be compared

    def features(self, descriptors: NDArray[np.floating]) -> NDArray[np.float32]:
        return super().features(descriptors[_TRACKED])

    def equalise_cameras(
        self, descriptors: NDArray[np.float16], cameras: NDArray[np.int16], tracklets: NDArray[np.int64]
    ) -> None:
        self._equalise_bands(descriptors, cameras, tracklets)
        embeddings = descriptors[_EMBEDDING] * np.float16(np.sqrt(EMBEDDING_LENGTH))
        whiten(embeddings, descriptors[_TRACKED][:, DESCRIPTOR_LENGTH:], cameras, tracklets)


def mean_embedding(descriptors: NDArray[np.float16]) -> NDArray[np.floating]:
    """Of one person's views. NaN if none of them has one."""
    known = descriptors[_EMBEDDING][~np.isnan(descriptors[:, -1])]
    return unit(known.mean(axis=0, keepdims=True, dtype=float))[0] if len(known) else np.full(EMBEDDING_LENGTH, np.nan)
