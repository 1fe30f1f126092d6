"""What the detector found in a stretch of frames, before anyone has an id."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.raw import BANDS, LOOK_VALUES
from mmptrack.files import replacing
from mmptrack.geometry.shapes import DIRECTIONS, SLICES

DETECTION = np.dtype(
    [
        ("frame", "i4"),
        ("x_m", "f4"),
        ("y_m", "f4"),
        ("base_m", "f4"),
        ("height_m", "f4"),
        ("girth_m", "f4"),  # the torso's mean reach
        ("score", "f4"),
        ("moving", "f4"),  # the share of the upper body that differs from the empty room
    ]
)

SIGHTING = np.dtype([("detection", "i4"), ("camera", "i2"), ("colors", "f2", (BANDS, LOOK_VALUES))])
"""A detection's colours in one camera."""


@dataclass(frozen=True)
class Stretch:
    detections: NDArray[np.void]  # in order of frame
    sightings: NDArray[np.void]  # in order of detection
    shapes: NDArray[np.int8]  # one for each detection
    frames: NDArray[np.int64]  # those that had depth
    unread: NDArray[np.int64]  # for each camera, the depth pictures and the colour pictures that were damaged

    def save(self, path: Path) -> None:
        with replacing(path) as scratch:
            np.savez(scratch, **vars(self))


def load_stretches(paths: Sequence[Path], shapes_path: Path) -> Stretch:
    """The stretches joined into one. The shapes, which are most of it, go to an .npy file that is then mapped."""
    detections, sightings, frames, unread, count = [], [], [], [], 0
    for path in paths:
        with np.load(path) as stored:
            detections.append(stored["detections"])
            sightings.append(stored["sightings"])
            frames.append(stored["frames"])
            unread.append(stored["unread"])
        sightings[-1]["detection"] += count
        count += len(detections[-1])
    with shapes_path.open("wb") as file:
        header = {"descr": "|i1", "fortran_order": False, "shape": (count, SLICES, DIRECTIONS)}
        np.lib.format.write_array_header_1_0(file, header)
        for path in paths:
            with np.load(path) as stored:
                file.write(stored["shapes"].tobytes())
    shapes = np.asarray(np.load(shapes_path, mmap_mode="r"))
    return Stretch(
        np.concatenate(detections), np.concatenate(sightings), shapes, np.concatenate(frames), np.sum(unread, axis=0)
    )
