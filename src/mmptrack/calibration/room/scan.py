"""What one depth camera saw during the calibration recording: the static room, and who moved through it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.room.blobs import Blob, find_blobs
from mmptrack.calibration.room.fingerprint import coarse
from mmptrack.calibration.room.surfaces import Surface, bends_of
from mmptrack.depth.background import learn_background, sample_depth
from mmptrack.errors import MmptrackError
from mmptrack.rows import spread_indices
from mmptrack.session.camera import Camera

_SAMPLES = 16
_MORE_SAMPLES = 48  # where walkers are few
_ENOUGH_BLOBS = 24
_MAX_SCATTER = 4


@dataclass(frozen=True, eq=False)
class Scan:
    """In the depth camera's frame."""

    times_s: NDArray[np.float64]
    cells: NDArray[np.uint16]  # the `coarse` picture at each of those times
    room_m: NDArray[np.float32]
    surface: Surface
    blobs: list[Blob]  # whatever is not part of the room
    scatter: float  # of the room's readings about smooth surfaces, in units of `noise_m`; at least 1

    @cached_property
    def averaged(self) -> Surface:
        """The surface in cells large enough to show planes through the scatter, as of passive stereo."""
        factor = round(self.scatter)
        if factor == 1:
            return self.surface
        return Surface.from_depth(self.room_m, self.surface.lens, self.surface.smooth.shape[1] // factor)


def scan_camera(camera: Camera) -> Scan:
    stream = camera.depth
    assert stream is not None
    indices = spread_indices(len(stream), _SAMPLES)
    samples = sample_depth(stream, indices)
    # A far wall or ceiling may come and go, and still tells which way is up.
    room_m = learn_background(samples, stream.unit_m, keep_flickering=True).depth * np.float32(stream.unit_m)
    if not room_m.any():
        raise MmptrackError(f"Camera {camera.name} has no depth readings. Check it with `mmptrack inspect`.")
    surface = Surface.from_depth(room_m, stream.lens)
    few = np.s_[:: surface.step, :: surface.step]
    cell_m2 = surface.step**2 / (stream.lens.fx * stream.lens.fy)

    def blobs_in(pictures: NDArray[np.uint16]) -> list[Blob]:
        return find_blobs(pictures[:, *few] * np.float32(stream.unit_m), room_m[few], stream.lens.rays[few], cell_m2)

    blobs = blobs_in(samples)
    if len(blobs) < _ENOUGH_BLOBS:
        blobs += blobs_in(sample_depth(stream, np.setdiff1d(spread_indices(len(stream), _MORE_SAMPLES), indices)))
    return Scan(stream.times_s[indices], coarse(samples, stream.lens), room_m, surface, blobs, _scatter(surface))


def _scatter(surface: Surface) -> float:
    bends = bends_of(*(surface.grid[:, part, 2] for part in (np.s_[:-4], np.s_[2:-2], np.s_[4:])))
    return float(np.clip(np.median(bends[bends >= 0]), 1, _MAX_SCATTER)) if (bends >= 0).any() else 1.0
