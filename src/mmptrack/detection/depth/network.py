"""The classifier: for each crop, whether a person is at its centre, and that person's body."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.detection.depth.crops import CHANNELS, CROP
from mmptrack.errors import MmptrackError
from mmptrack.geometry.shapes import DIRECTIONS, SLICES
from mmptrack.networks import Weights
from mmptrack.parallel import ordered_map
from mmptrack.rows import join

SHIPPED_WEIGHTS = Path(__file__).with_name("weights.onnx")
OUTPUTS = ("score", "body", "reach", "spread")  # as weights files name the fields of `Predictions`


class Predictions(NamedTuple):
    """One row for each crop, in metres. They come in the order of `OUTPUTS`."""

    score: NDArray[np.float32]
    body: NDArray[np.float32]  # as `Bodies`, with the floor point given from the crop's centre
    support: NDArray[np.float32]  # (n, SLICES, DIRECTIONS), from the floor point
    sigma: NDArray[np.float32]  # the expected error of each value of `support`


NO_PREDICTIONS = Predictions(
    *(np.empty((0, *shape), np.float32) for shape in ((), (4,), (SLICES, DIRECTIONS), (SLICES, DIRECTIONS)))
)


class Network:
    """Each call runs on the calling thread alone, and several threads may call at once."""

    def __init__(self, weights: Path | None = None, device: str = "cpu") -> None:
        path = weights or SHIPPED_WEIGHTS
        self._weights = Weights(path, "depth", device)
        self.digest = self._weights.digest
        try:
            self(np.zeros((1, CHANNELS, CROP, CROP), np.uint8))
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise MmptrackError(f"{path} does not hold weights from `mmptrack train`: {error}") from error

    def __call__(self, crops: NDArray[np.uint8]) -> Predictions:
        return Predictions(*self._weights.run(OUTPUTS, crops=crops))

    def in_batches(
        self, cut: Callable[[NDArray[np.int64]], NDArray[np.uint8]], cells: NDArray[np.int64], workers: int | None
    ) -> Predictions:
        """For many cells, whose crops are cut a few at a time, on every core."""
        parts = ordered_map(lambda some: self(cut(some)), np.array_split(cells, 1 + len(cells) // 16), workers)
        return join(parts)
