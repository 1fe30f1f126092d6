"""What `annotate` found, before any correction. Boxes can be derived from it without the recordings' pixels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

BANDS, LOOK_VALUES = 5, 9

PERSON = np.dtype(
    [
        ("frame", "i4"),
        ("id", "i4"),
        ("x_m", "f4"),
        ("y_m", "f4"),
        ("height_m", "f4"),
        ("score", "f4"),  # NaN where the person was not detected, but filled in
        ("shape", "i4"),  # a row of `shapes`, which is stretched to `height_m`; -1 for an average standing figure
        ("shape_dx_m", "f4"),  # where the shape's origin lies, from (x_m, y_m)
        ("shape_dy_m", "f4"),
        ("base_m", "f4"),  # the lowest point of the body: 0 unless it lies or sits on something
    ]
)

LOOK = np.dtype([("frame", "i4"), ("id", "i4"), ("colors", "f2", (BANDS, LOOK_VALUES))])
"""A person's colours in one frame, evened out between cameras. Bands that were not seen are NaN."""

JOIN = np.dtype(
    [
        ("id", "i4"),
        ("frame", "i4"),  # where a piece of this id's track begins
        ("previous_frame", "i4"),  # where the piece before it ended; -1 if the id begins here
        ("confidence", "f4"),  # the probability that this choice was right
        ("rival_id", "i4"),  # who else the piece may be; 0 for someone new
    ]
)

REJECTED = np.dtype([("frame", "i4"), ("x_m", "f4"), ("y_m", "f4"), ("height_m", "f4"), ("score", "f4")])
"""A detection that no track kept."""

_ARRAYS = ("people", "shapes", "looks", "joins", "rejected")


@dataclass(frozen=True)
class RawResult:
    """Rows are in order of frame, then id."""

    people: NDArray[np.void]
    shapes: NDArray[np.int8]  # (n, SLICES, DIRECTIONS), as `geometry.shapes` defines them
    looks: NDArray[np.void]
    joins: NDArray[np.void]
    rejected: NDArray[np.void]
    room_m: dict[str, NDArray[np.float32]]  # each depth camera's picture of the empty room; 0 for no reading

    def save(self, folder: Path) -> None:
        folder.mkdir()
        for name in _ARRAYS:
            np.save(folder / f"{name}.npy", getattr(self, name))
        np.savez(folder / "room.npz", np.array(list(self.room_m)), *self.room_m.values())

    @staticmethod
    def load(folder: Path) -> "RawResult":
        """Arrays are mapped, not read, so an hour opens at once."""
        arrays = {name: np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r")) for name in _ARRAYS}
        with np.load(folder / "room.npz") as stored:
            names, *depths = stored.values()
        return RawResult(**arrays, room_m=dict(zip(names.tolist(), depths, strict=True)))
