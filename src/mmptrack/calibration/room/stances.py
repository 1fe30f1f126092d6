"""The stretches of a recording in which a camera stood still."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.room.drift import compare_cells, find_move, has_readings, score
from mmptrack.calibration.room.fingerprint import static_room
from mmptrack.calibration.room.surfaces import Surface
from mmptrack.geometry.poses import Pose
from mmptrack.rows import runs
from mmptrack.session.camera import DepthStream


@dataclass(frozen=True, eq=False)
class Stance:
    frames: range
    room: Surface


def find_stances(
    stream: DepthStream,
    world_from_depth: Pose,
    frames: range,
    probed: NDArray[np.intp],
    cells: NDArray[np.uint16],
    read: Callable[[int], NDArray[np.uint16]],
) -> list[Stance]:
    """`cells` are the `coarse` pictures of the `probed` frames, and `read` gives that of any other, as a batch of one.

    Frames in which the camera was on its way belong to no stance.
    """
    usable = has_readings(cells)
    probed, cells = probed[usable], cells[usable]
    parts = [cells[part.start : part.stop] for part in _still(stream, cells, world_from_depth)]
    rooms = [static_room(own, stream) for own in parts]

    def reach(own: int, other: int, start: int, end: int) -> int:
        """The last frame from `start` toward `end` that still shows the room of that part."""

        def fit(some: NDArray[np.uint16]) -> float:
            return float(np.median(score(compare_cells(rooms[own], some, stream))))

        least, step = (2 * fit(parts[own]) + fit(parts[other])) / 3, 1 if end > start else -1
        for frame in range(start + step, end, step):
            if (picture := read(frame)).any() and fit(picture) < least:
                return frame - step
        return end - step

    edges = [frames.start]
    for number, first in enumerate(np.cumsum([len(own) for own in parts[:-1]], dtype=int)):
        last = reach(number, number + 1, probed[first - 1], probed[first])
        edges += [int(last) + 1, int(reach(number + 1, number, probed[first], last))]
    edges.append(frames.stop)
    return [
        Stance(range(*ends), room) for ends, room in zip(zip(edges[::2], edges[1::2], strict=True), rooms, strict=False)
    ]


def stretches(changed: NDArray[np.bool_]) -> list[range]:
    """The runs of those flags, less single ones that passers-by may have flipped, unless there are no others."""
    padded = np.r_[changed[0], changed, changed[-1]].astype(int)
    smooth = runs(np.convolve(padded, np.ones(3), "valid") > 1)
    return smooth if len(smooth) > 1 else runs(changed)


def _still(stream: DepthStream, cells: NDArray[np.uint16], world_from_depth: Pose) -> list[range]:
    """Binary segmentation."""
    if not (move := find_move(stream, cells, world_from_depth, or_covered=True)):
        return [range(len(cells))] if len(cells) else []
    return [
        part[own.start : own.stop]
        for part in stretches(move.changed)
        for own in _still(stream, cells[part.start : part.stop], world_from_depth)
    ]
