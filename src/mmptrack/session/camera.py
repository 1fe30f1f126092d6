"""One camera of a rig and its streams of pictures."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import Pose


class Stream(ABC):
    """Pictures in recorded order. Reading is safe from several threads, in any order, and fastest going forward."""

    lens: Lens
    times_s: NDArray[np.float64]  # of each picture, on the camera's own clock, without `time_offset_s`
    files: tuple[Path, ...]  # all that the pictures are read from

    def __len__(self) -> int:
        return len(self.times_s)


class DepthStream(Stream):
    unit_m: float

    @abstractmethod
    def read(self, index: int) -> NDArray[np.uint16] | None:
        """Z of each pixel in units of `unit_m`, 0 for no reading; None if the picture is damaged."""


class ColorStream(Stream):
    @abstractmethod
    def read(self, index: int, reduction: int = 1) -> NDArray[np.uint8] | None:
        """A BGR picture, smaller by `reduction` (1, 2, 4 or 8, rounded up); None if it is damaged."""

    def jpeg(self, index: int) -> bytes | None:
        """The picture as stored, if that is a complete JPEG."""
        return None


@dataclass(frozen=True, eq=False)
class Camera:
    """Has depth, colour or both. Its name is safe as a file name."""

    name: str
    depth: DepthStream | None
    color: ColorStream | None
    color_from_depth: Pose  # the identity unless it has both
    serial: str | None = None

    @property
    def labelled(self) -> DepthStream | ColorStream:
        """The stream that boxes are drawn in: colour, if there is any."""
        stream = self.color if self.color is not None else self.depth
        assert stream is not None
        return stream
