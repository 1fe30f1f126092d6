"""The body volume that may come with a placed position."""

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from mmptrack.documents import Document
from mmptrack.geometry.shapes import DIRECTIONS, SLICES, pack


class Volume(Document):
    base: float = Field(ge=0, lt=1)  # its lowest point, as a share of the height
    shape: str = Field(pattern=f"^[0-9a-f]{{{2 * SLICES * DIRECTIONS}}}$")  # as `geometry.shapes` packs it

    @staticmethod
    def of(base: float, support_m: NDArray[np.floating]) -> "Volume":
        return Volume(base=round(base, 3), shape=pack(support_m).tobytes().hex())

    @property
    def packed(self) -> NDArray[np.int8]:
        return np.frombuffer(bytes.fromhex(self.shape), np.int8).reshape(SLICES, DIRECTIONS)

    def turned(self, angle_rad: float) -> "Volume":
        """Anticlockwise, from above."""
        steps, share = divmod(angle_rad / (2 * np.pi) * DIRECTIONS, 1)
        less_m, more_m = (np.roll(self.packed / 100, int(steps) + step, axis=1) for step in (0, 1))
        return Volume.of(self.base, (1 - share) * less_m + share * more_m)
