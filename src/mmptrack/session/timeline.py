"""The frames of a rig, and which picture of each stream belongs to each."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mmptrack.documents import Document
from mmptrack.errors import MmptrackError
from mmptrack.session.camera import Camera, Stream
from mmptrack.session.clocks import check_tied, rig_times_s
from mmptrack.session.fields import MAX_PICTURES
from mmptrack.session.pace import Pace, nearest_slots

_SAME_RATE = 0.005


class Mend(Document):
    """Which of a camera's pictures can be used, and in which frames they truly belong."""

    usable: tuple[int, int]  # those that its clock puts from this frame up to that one
    late: tuple[tuple[int, int], ...] = ()  # from each of these frames on, by how many frames its clock is late
    lost_color: tuple[tuple[int, int], ...] = ()  # the first and end frame of each run that is frozen or out of step

    def late_at(self, frames: NDArray[np.int64]) -> NDArray[np.int64]:
        starts, lags = np.array(self.late or [(0, 0)]).T
        return lags[np.searchsorted(starts[1:], frames, "right")]

    def later_by(self, late: Sequence[tuple[int, int]]) -> "Mend":
        further = Mend(usable=self.usable, late=late)
        starts = np.unique([start for start, _ in (*self.late, *late)]).astype(np.int64)
        lags = self.late_at(starts) + further.late_at(starts)
        return self.model_copy(update={"late": tuple(zip(starts.tolist(), lags.tolist(), strict=True))})

    def without_color(self, lost: Sequence[range]) -> "Mend":
        return self.model_copy(
            update={"lost_color": (*self.lost_color, *((frames.start, frames.stop) for frames in lost))}
        )

    def applied(self, pictures: NDArray[np.int32]) -> NDArray[np.int32]:
        frames = np.arange(len(pictures))
        own = frames + self.late_at(frames)
        # Where the lag falls, a picture would be used twice.
        kept = (self.usable[0] <= own) & (own < self.usable[1]) & (own > np.maximum.accumulate(np.r_[-1, own[:-1]]))
        return np.where(kept, pictures.take(own, mode="clip"), np.int32(-1))

    def applied_to_color(self, pictures: NDArray[np.int32]) -> NDArray[np.int32]:
        pictures = self.applied(pictures)
        for start, end in self.lost_color:
            pictures[start:end] = -1
        return pictures


UNUSABLE = Mend(usable=(0, 0))


@dataclass(frozen=True, eq=False)
class Timeline:
    """`depth`, `color` and `labelled` give, for each camera that has that stream, each frame's picture or -1."""

    fps: float
    times_s: NDArray[np.float64]
    depth: dict[str, NDArray[np.int32]]
    color: dict[str, NDArray[np.int32]]
    labelled: dict[str, NDArray[np.int32]]

    def __len__(self) -> int:
        return len(self.times_s)

    def mended(self, mends: Mapping[str, Mend]) -> "Timeline":
        depth = {name: mends[name].applied(own) if name in mends else own for name, own in self.depth.items()}
        color = {name: mends[name].applied_to_color(own) if name in mends else own for name, own in self.color.items()}
        return Timeline(self.fps, self.times_s, depth, color, self.labelled | depth | color)


def build_timeline(cameras: Sequence[Camera], source: Path) -> Timeline:
    """`source` is the file in which the user would correct an offset."""
    check_tied(cameras, source)
    pacers = [camera for camera in cameras if camera.depth is not None] or list(cameras)
    leader, leader_slots, pace = _set_pace(pacers)
    positions = {camera: pace.position(rig_times_s(camera, camera.leading)) for camera in cameras}
    _check_overlap(positions, source)
    slots = {camera: leader_slots if camera is leader else nearest_slots(positions[camera]) for camera in cameras}
    first, last = min(slots[camera][0] for camera in pacers), max(slots[camera][-1] for camera in pacers)
    if last - first >= MAX_PICTURES:
        raise MmptrackError(
            f"{source.parent} would last {last - first + 1:,} frames, over the limit of {MAX_PICTURES:,}. "
            "Look for a wrong time or time_offset_s, or split the recording."
        )
    frames = np.arange(first, last + 1)

    depth, color = {}, {}
    for camera in cameras:
        own, moved = slots[camera], slots[camera] - positions[camera]
        pictures = _pictures(own, moved, frames)
        if camera.depth is not None:
            depth[camera.name] = pictures
        if camera.color is not None and _has_other_times(camera.color, camera.leading):
            # Colour moves with the camera's own depth, so that the two stay a pair.
            at = pace.position(rig_times_s(camera, camera.color))
            at += np.interp(at, positions[camera], moved)
            pictures = _pictures(color_slots := nearest_slots(at), color_slots - at, frames)
        if camera.color is not None:
            color[camera.name] = pictures
    times_s = pace.time_s(frames)
    labelled = {camera.name: (depth | color)[camera.name] for camera in cameras}
    return Timeline(pace.fps, np.round(times_s - times_s[0], 6), depth, color, labelled)


def _has_other_times(a: Stream, b: Stream) -> bool:
    return a.delay_s != b.delay_s or not np.array_equal(a.times_s, b.times_s)


def _set_pace(cameras: Sequence[Camera]) -> tuple[Camera, NDArray[np.int64], Pace]:
    """Of the cameras of the highest rate, the one with the most pictures; its frame numbers; and the rig's pace."""
    timed = [camera for camera in cameras if len(camera.leading) > 1] or cameras
    paces = {camera: Pace.of(rig_times_s(camera, camera.leading), camera.leading.stated_fps) for camera in timed}
    shortest_s = min(pace.period_s for pace in paces.values())
    fastest = [camera for camera in timed if paces[camera].period_s <= shortest_s * (1 + _SAME_RATE)]
    fastest.sort(key=lambda camera: (-len(camera.leading), paces[camera].period_s))
    return fastest[0], paces[fastest[0]].slots, functools.reduce(Pace.extended_by, map(paces.__getitem__, fastest))


def _check_overlap(positions: dict[Camera, NDArray[np.float64]], source: Path) -> None:
    """Cameras that never record at the same time have clocks that were wrongly taken for one."""
    in_order = sorted(positions, key=lambda camera: positions[camera][0])
    reached = positions[in_order[0]][-1]
    for count, camera in enumerate(in_order[1:], 1):
        if positions[camera][0] > reached + 1.5:
            raise MmptrackError(
                f"{camera.name} starts only after {', '.join(c.name for c in in_order[:count])} stopped, so their "
                f"clocks differ or they are of different takes. Correct `time_offset_s` in {source}; "
                "`mmptrack inspect` estimates it."
            )
        reached = max(reached, positions[camera][-1])


def _pictures(slots: NDArray[np.int64], moved: NDArray[np.float64], frames: NDArray[np.int64]) -> NDArray[np.int32]:
    """Each frame's picture: of several, the one that was moved least."""
    order = np.lexsort((np.round(np.abs(moved), 4), slots))
    taken, best = np.unique(slots[order], return_index=True)
    inside = (taken >= frames[0]) & (taken <= frames[-1])
    pictures = np.full(len(frames), -1, np.int32)
    pictures[taken[inside] - frames[0]] = order[best[inside]]
    return pictures
