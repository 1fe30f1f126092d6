"""The re-identification network: from the crop of a person to an embedding."""

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.networks import Weights

ROWS, COLUMNS, EMBEDDING_LENGTH = 128, 64, 64
MIN_VISIBILITY = 0.6  # a crop that shows less of its person is mostly of something else
_LEAST_SIDE_PX, _MOST_SLENDER = 8, 8
_CROPS_AT_ONCE = 16


def resized(crop: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return cv2.resize(crop, (COLUMNS, ROWS), interpolation=cv2.INTER_AREA if len(crop) > ROWS else cv2.INTER_LINEAR)


def cut_crops(
    picture: NDArray[np.uint8], xyxy: NDArray[np.floating]
) -> tuple[NDArray[np.intp], list[NDArray[np.uint8]]]:
    """The boxes that are neither a speck nor a sliver at the border, and their crops. Edges are in its pixels."""
    last = np.tile([picture.shape[1] - 1, picture.shape[0] - 1], 2)
    edges = np.nan_to_num(xyxy).round().clip(0, last).astype(int)
    widths, heights = (edges[:, 2:] - edges[:, :2] + 1).T
    usable = np.flatnonzero((np.minimum(widths, heights) >= _LEAST_SIDE_PX) & (heights <= _MOST_SLENDER * widths))
    return usable, [resized(picture[top : bottom + 1, left : right + 1]) for left, top, right, bottom in edges[usable]]


class ReidNetwork:
    """Weights from `train --model reid`. Several threads may call at once."""

    def __init__(self, path: Path, device: str = "cpu") -> None:
        self._weights = Weights(path, "reid", device)
        self.digest = self._weights.digest

    def embed(self, crops: Iterable[NDArray[np.uint8]]) -> NDArray[np.float32]:
        """Unit vectors, (n, EMBEDDING_LENGTH), for BGR crops of any size."""
        sized = list(map(resized, crops))
        batches = (np.stack(sized[start : start + _CROPS_AT_ONCE]) for start in range(0, len(sized), _CROPS_AT_ONCE))
        parts = [self._weights.run(["embedding"], crops=batch)[0] for batch in batches]
        return np.concatenate([np.empty((0, EMBEDDING_LENGTH), np.float32), *parts])

    def embed_boxes(self, picture: NDArray[np.uint8], xyxy: NDArray[np.floating]) -> NDArray[np.float32]:
        """For whole boxes in the picture's own pixels. NaN for one that is too small."""
        usable, crops = cut_crops(picture, xyxy)
        embeddings = np.full((len(xyxy), EMBEDDING_LENGTH), np.nan, np.float32)
        embeddings[usable] = self.embed(crops)
        return embeddings
