"""One camera of a rig and its streams of pictures."""

import copy
import os
import zlib
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mmptrack.files import fingerprint
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import Pose
from mmptrack.session.problems import Problem, skipped, warn

# Cameras share a clock when their `clock` is the same text.
WIRED_CLOCK = "the sync cable"
START_CLOCK = "the first picture"
TIMESTAMPS_CLOCK = "timestamps files"
HOST_CLOCK = "the computer's clock"  # that of several computers is taken to agree, as far as `annotate` cannot mend it

EARLIEST_DATE_S = 9e8  # a later time is a date, counted from 1970; a device's own clock starts near 0

STREAM_WORDS = {"depth": "depth", "color": "colour"}  # keys of `Camera.streams`, for messages
_NAMED_DAMAGE = 3
_FINGERPRINT_SAMPLES = 32
_INDEX_BITS, _NAME_BITS = 24, 16


def stand_in_fingerprints(name: str, indices: NDArray[np.integer]) -> NDArray[np.uint64]:
    """For pictures that were not kept: a digest of that name and the index, in fewer bits than a real one has."""
    digest = zlib.crc32(os.fsencode(name)) % 2**_NAME_BITS
    return np.uint64((digest << _INDEX_BITS) + 1) + indices.astype(np.uint64)


def stand_in_index(fingerprint: int) -> int | None:
    """None for the fingerprint of a real picture."""
    return None if fingerprint >> (_INDEX_BITS + _NAME_BITS) else fingerprint % 2**_INDEX_BITS - 1


def placeholder_lens(width: int, height: int) -> Lens:
    """For pictures without intrinsics: a pinhole of an ordinary angle, good enough to read them and find markers."""
    focal_px = 0.75 * max(width, height)
    return Lens(width, height, focal_px, focal_px, (width - 1) / 2, (height - 1) / 2)


class Stream(ABC):
    """Pictures in recorded order. Reading is safe from several threads, in any order, and fastest going forward."""

    lens: Lens
    times_s: NDArray[np.float64]  # of each picture, on the camera's own clock, without `time_offset_s`
    files: tuple[Path, ...]  # all that the pictures are read from
    delay_s: float = 0.0  # how long after the rig's instant it is set to expose
    stated_fps: float | None = None  # for a stream too short to show its rate

    def __len__(self) -> int:
        return len(self.times_s)

    def __bool__(self) -> bool:
        """So that `if camera.depth` asks whether there is a stream, even an empty one."""
        return True

    @abstractmethod
    def read(self, index: int) -> NDArray | None: ...

    def is_whole(self, index: int) -> bool:
        """Whether `read` would give the picture, found out as cheaply as the format allows."""
        return self.read(index) is not None

    def fingerprints(self, indices: NDArray[np.integer]) -> NDArray[np.uint64]:
        """Numbers that tell these pictures from any others, cheaply. Here, from the files and the place in them."""
        return np.uint64(self._files_fingerprint) + indices.astype(np.uint64)

    @cached_property
    def _files_fingerprint(self) -> int:
        return sum(fingerprint(path, _FINGERPRINT_SAMPLES) for path in self.files) % 2**63

    @cached_property
    def damaged(self) -> set[int]:
        """The pictures that reading has found damaged so far."""
        return set()

    def skip(self, index: int, message: str) -> None:
        """Count a damaged picture, and name the first few."""
        if index not in self.damaged:
            self.damaged.add(index)
            if len(self.damaged) <= _NAMED_DAMAGE:
                warn([skipped(message)])


class DepthStream(Stream):
    unit_m: float

    @abstractmethod
    def read(self, index: int) -> NDArray[np.uint16] | None:
        """Z of each pixel in units of `unit_m`, 0 for no reading; None if the picture is damaged."""


class ColorStream(Stream):
    has_pictures = True  # false for a camera of which there are only the user's detections
    key_pictures: NDArray[np.intp] | None = None  # of a video: those that can be decoded without others

    @abstractmethod
    def read(self, index: int, reduction: int = 1) -> NDArray[np.uint8] | None:
        """A BGR picture, smaller by `reduction` (1, 2, 4 or 8, rounded up); None if it is damaged."""

    def reduction_for(self, least_width: float) -> int:
        """The cheapest that leaves a picture that wide."""
        return next((factor for factor in (8, 4, 2) if self.lens.width >= factor * least_width), 1)

    def is_whole(self, index: int) -> bool:
        return self.read(index, 8) is not None

    def jpeg(self, index: int) -> bytes | None:
        """The picture as stored, if that is a complete JPEG."""
        return None

    def signatures(self, indices: NDArray[np.integer]) -> NDArray[np.integer] | None:
        """Numbers that stay the same while a picture repeats, and seldom otherwise; None if that takes decoding."""
        return None


@dataclass(frozen=True)
class Device:
    """What a Kinect file says of its recording."""

    depth_mode: str | None
    color_mode: str | None
    sync_role: str  # master, subordinate or standalone
    firmware: str | None


@dataclass(frozen=True, eq=False)
class Camera:
    """Has depth, colour or both. Its name is safe as a file name."""

    name: str
    depth: DepthStream | None
    color: ColorStream | None
    color_from_depth: Pose  # the identity unless it has both
    serial: str | None = None
    clock: str = START_CLOCK  # what its times count from
    time_offset_s: float | None = None
    device: Device | None = None
    up_in_depth: NDArray[np.float64] | None = None  # a unit vector, from an accelerometer: good to a few degrees
    problems: tuple[Problem, ...] = ()  # found on opening
    lens_known: bool = True  # if not, only the size of the colour lens is true: see `placeholder_lens`
    detections: Path | None = None  # the user's own, in the labelled pictures

    def with_color_lens(self, lens: Lens) -> "Camera":
        """The same pictures, with that lens known."""
        assert self.color is not None
        color = copy.copy(self.color)
        color.lens = lens
        return replace(self, color=color, lens_known=True)

    @property
    def labelled(self) -> DepthStream | ColorStream:
        """The stream that boxes are drawn in: colour, if there is any."""
        stream = self.color if self.color is not None else self.depth
        assert stream is not None
        return stream

    @property
    def streams(self) -> dict[str, Stream]:
        """Those that it has, under "depth" and "color"."""
        return {key: stream for key, stream in (("depth", self.depth), ("color", self.color)) if stream is not None}

    @property
    def leading(self) -> DepthStream | ColorStream:
        """The stream that gives the camera its place in time: depth, if there is any."""
        return self.depth if self.depth is not None else self.labelled
