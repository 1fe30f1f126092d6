"""Saying when and who without frame numbers, ids or the world, all of which a new run may change."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from mmptrack.annotations.pictures import PictureRow
from mmptrack.annotations.store import Annotations
from mmptrack.documents import Document
from mmptrack.editing.tracks import Refusal, Track, Tracks
from mmptrack.geometry.poses import invert, transform
from mmptrack.observations.people import People, PersonRow
from mmptrack.rows import floor_m

REACH_M = 0.4
LEAST_REACH_M = 0.005  # covers the rounding of the stored point
SIDE_S = (0.5, 1.0, 2.0)  # how far from a cut its anchors lie: a new run may cut a little earlier or later
_FAR_S = 1e6


class Moment(Document):
    camera: str
    time_s: float  # on that camera's own clock


class Anchor(Moment):
    point_m: tuple[float, float, float]  # the top of the person, in the frame of the camera's depth sensor
    reach_m: float = Field(ge=0)  # under half the way to the next person, so it never takes hold of a neighbour
    id: int  # at the time; it only settles exact ties


Who = tuple[Anchor, ...]
"""A few anchors on one person, which vote."""


class CameraClock:
    """One camera's own times against the frame numbers. Exact where it has a picture, and even in between."""

    def __init__(self, pictures: NDArray[PictureRow], fps: float) -> None:
        frames, times_s = pictures["frame"], pictures["time_s"]
        rising = np.diff(np.maximum.accumulate(times_s), prepend=-np.inf) > 0
        frames, times_s = frames[rising], times_s[rising]
        self._frames = np.r_[frames[:1] - _FAR_S * fps, frames, frames[-1:] + _FAR_S * fps]
        self._times_s = np.r_[times_s[:1] - _FAR_S, times_s, times_s[-1:] + _FAR_S]

    def time_s(self, frame: int) -> float:
        return round(_interpolate(frame, self._frames, self._times_s), 6)

    def frame(self, time_s: float) -> int:
        return round(_interpolate(time_s, self._times_s, self._frames))


def _interpolate(x: float, xs: NDArray[np.float64], ys: NDArray[np.float64]) -> float:
    start = max(int(xs.searchsorted(float(x))) - 1, 0)
    return float(np.interp(x, xs[start : start + 2], ys[start : start + 2]))


class AnchorResolver:
    """Makes anchors and finds them again, under the timing and the calibration of one run."""

    def __init__(self, annotations: Annotations) -> None:
        calibration, self._indices = annotations.spans[0].calibration, annotations.picture_indices
        cameras = self._cameras = [c for c in annotations.cameras.values() if len(annotations.pictures[c.name])]
        self._clocks = {c.name: CameraClock(annotations.pictures[c.name], annotations.summary.fps) for c in cameras}
        self._world_from = {camera.name: calibration.world_from_depth(camera) for camera in cameras}
        self._from_world = {name: invert(pose) for name, pose in self._world_from.items()}

    def _best_camera(self, frame: int, point_m: Sequence[float]) -> str:
        """The nearest depth camera that looks at the point, since it mostly decides where a person is found."""
        ranks = {}
        for camera in self._cameras:
            x, y, z = transform(self._from_world[camera.name], point_m)
            lens = (camera.labelled if camera.depth is None else camera.depth).lens
            sees = abs(x) * lens.fx < z * lens.width / 2 and abs(y) * lens.fy < z * lens.height / 2
            has_picture = self._indices[camera.name][frame] >= 0
            ranks[camera.name] = (camera.depth is None, not sees, not has_picture, x * x + y * y + z * z)
        if not ranks:
            raise Refusal("None of the session's cameras is in its annotations. Run `mmptrack annotate` again.")
        return min(ranks, key=ranks.__getitem__)

    def moment(self, frame: int) -> Moment:
        camera = self._best_camera(frame, (0, 0, 1))
        return Moment(camera=camera, time_s=self._clocks[camera].time_s(frame))

    def anchor(self, tracks: Tracks, id: int, row: PersonRow) -> Anchor:
        frame, x_m, y_m, height_m = int(row["frame"]), float(row["x_m"]), float(row["y_m"]), float(row["height_m"])
        camera = self._best_camera(frame, (x_m, y_m, height_m * 0.6))
        others = tracks.at(frame)
        apart_m = np.linalg.norm(floor_m(others[others["id"] != id]) - (x_m, y_m), axis=1)
        return Anchor(
            camera=camera,
            time_s=self._clocks[camera].time_s(frame),
            point_m=transform(self._from_world[camera], (x_m, y_m, height_m)).round(4).tolist(),
            reach_m=round(max(apart_m.min(initial=2 * REACH_M) / 2, LEAST_REACH_M), 3),
            id=id,
        )

    def anchors(self, tracks: Tracks, id: int, rows: People) -> Who:
        return tuple(self.anchor(tracks, id, row) for row in rows)

    def sides(self, tracks: Tracks, id: int, frame: int) -> tuple[Who, Who]:
        """The person shortly before a cut, and shortly after it. A side on which they never appear is empty."""
        track = tracks[id]
        before, after = _sample(track.before(frame)[::-1], tracks), _sample(track.since(frame), tracks)
        return self.anchors(tracks, id, before), self.anchors(tracks, id, after)

    def around(self, tracks: Tracks, id: int, frame: int) -> Who:
        """The person on whichever side of that frame they appear sooner."""
        track = tracks[id]
        return self.sides(tracks, id, frame)[int(nearest_frame(track, frame) >= frame)]

    def frame(self, moment: Moment) -> int:
        if moment.camera not in self._clocks:
            raise Refusal(f'The session no longer has the camera "{moment.camera}".')
        return self._clocks[moment.camera].frame(moment.time_s)

    def point_m(self, anchor: Anchor) -> NDArray[np.float64]:
        return transform(self._world_from[anchor.camera], anchor.point_m)

    def person_at(self, tracks: Tracks, anchor: Anchor) -> int | None:
        if anchor.camera not in self._clocks or (frame := self.frame(anchor)) not in tracks.frames:
            return None
        rows = tracks.at(frame)
        apart_m = np.linalg.norm(floor_m(rows) - self.point_m(anchor)[:2], axis=1)
        if apart_m.min(initial=np.inf) > anchor.reach_m:
            return None
        return int(rows["id"][np.argmin(apart_m - (rows["id"] == anchor.id) * LEAST_REACH_M)])

    def find(self, tracks: Tracks, who: Who) -> int:
        """Anchors that stood clear of other people count for more."""
        votes: dict[int, float] = defaultdict(float)
        for anchor in who:
            if (id := self.person_at(tracks, anchor)) is not None:
                votes[id] += anchor.reach_m
        if not votes:
            tracks.check_frame(frame := self.frame(who[0]))
            raise Refusal(f"Nobody is now where {who[0].id} was at frame {frame}.")
        return max(votes, key=votes.__getitem__)


def nearest_frame(track: Track, frame: int) -> int:
    return int(track.frames[np.abs(track.frames - frame).argmin()])


def _sample(rows: People, tracks: Tracks) -> People:
    """A few of the rows that lead away from a cut, short of any gap."""
    rows = rows[: tracks.count(SIDE_S[-1])]
    rows = rows[np.abs(rows["frame"] - rows["frame"][:1]) == np.arange(len(rows))]
    return rows[sorted({min(tracks.count(seconds), len(rows)) - 1 for seconds in SIDE_S})] if len(rows) else rows
