"""Batches of a few people with a few crops each, as the triplet loss needs, and their augmentation."""

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.appearance.network import COLUMNS, ROWS
from mmptrack.training.reid.crops import Crops

_CROPS_EACH = 4
_PADDING_PX = 5
_EXPOSURE, _WHITE_BALANCE = 0.1, 0.02  # standard deviations of the gains' logarithms
_ERASED_SHARE, _ERASED_ROWS, _ERASED_COLUMNS = 0.5, (0.1, 0.5), (0.2, 0.7)


class Batches:
    def __init__(self, crops: Crops, rows: NDArray[np.intp], people: int, rng: np.random.Generator) -> None:
        """Only those rows are drawn, of so many people at a time."""
        self._crops, self._people, self._rng = crops, people, rng
        self._rows = [rows[crops.person[rows] == person] for person in np.unique(crops.person[rows])]

    def draw(self) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
        """Pictures, and whose they are."""
        rng = self._rng
        chosen = (self._rows[person] for person in rng.permutation(len(self._rows))[: self._people])
        rows = np.concatenate([rng.choice(own, _CROPS_EACH, replace=len(own) < _CROPS_EACH) for own in chosen])
        return np.stack([augmented(picture, rng) for picture in self._crops.pictures[rows]]), self._crops.person[rows]


def augmented(crop: NDArray[np.uint8], rng: np.random.Generator) -> NDArray[np.uint8]:
    """Padding and cropping, a flip, other light, and random erasing."""
    padded = cv2.copyMakeBorder(crop, *[_PADDING_PX] * 4, cv2.BORDER_REPLICATE)
    top, left = rng.integers(2 * _PADDING_PX + 1, size=2)
    gains = np.exp(rng.normal(0, _EXPOSURE) + rng.normal(0, _WHITE_BALANCE, 3))
    crop = cv2.transform(padded[top : top + ROWS, left : left + COLUMNS], np.diag(gains))[:, :: rng.choice([1, -1])]
    if rng.random() < _ERASED_SHARE:
        rows, columns = int(ROWS * rng.uniform(*_ERASED_ROWS)), int(COLUMNS * rng.uniform(*_ERASED_COLUMNS))
        top, left = rng.integers([ROWS - rows, COLUMNS - columns])
        crop[top : top + rows, left : left + columns] = rng.integers(256, size=3)
    return crop
