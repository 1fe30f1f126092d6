"""Finding anchors again in the tracks of the present run.

An anchor was made in a world that all cameras were taken to agree on. Once a camera's pose or clock is mended, that
place and time is another one for this camera than for the rest, and it is unknown which of them had measured the
person. So each camera's version is looked up, and they vote.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.caching import cached_method
from mmptrack.editing.anchors import LEAST_GATE_M, Anchor, CameraState, Moment, RigState, Who, moments_in
from mmptrack.editing.rig import AnchorRig
from mmptrack.editing.tracks import Refusal, Tracks
from mmptrack.geometry.poses import Pose, invert, transform
from mmptrack.rows import floor_m

_AGREEING_M, _AGREEING_S = 0.15, 0.25  # the most by which cameras may differ on a placed position, or on a cut
_MENDED = "A camera's pose or clock has changed since"


class Versions(NamedTuple):
    """Of one anchor, by camera. Its own camera's comes first, unless that is gone."""

    frames: list[int]
    points_m: NDArray[np.float64]


class _Counterpart(NamedTuple):
    """When one of the present cameras saw a moment, and how it then stood to the moment's own camera."""

    camera: str
    frame: int
    camera_from_own: Pose


class AnchorResolver:
    """For the anchors of one entry. Without `states`, from when it was made, only an anchor's own camera votes.

    With `by_time`, a moment whose picture was replaced goes to the picture that now has its time.
    """

    def __init__(self, rig: AnchorRig, states: tuple[RigState, ...] | None = None, by_time: bool = True) -> None:
        self.rig, self._by_time = rig, by_time
        self._states = [{each.camera: each for each in state} for state in states or ()]
        self._counterparts = cached_method(self._find_counterparts)
        self._renamed = {each.camera: name for each in moments_in(states) if (name := rig.camera_with(each))}

    def _camera(self, moment: Moment) -> str | None:
        """The present name of its camera."""
        name = self.rig.camera_with(moment) or self._renamed.get(moment.camera, moment.camera)
        return name if name in self.rig.clocks else None

    def camera(self, moment: Moment) -> str:
        if (name := self._camera(moment)) is None:
            raise Refusal(f'The session no longer has the camera "{moment.camera}".')
        return name

    def is_replaced(self, moment: Moment) -> bool:
        return (name := self._camera(moment)) is not None and self.rig.clocks[name].is_replaced(moment)

    def has_shifted(self, moment: Moment) -> bool:
        """Whether its picture now has another time."""
        clock = self.rig.clocks.get(self._camera(moment) or "")
        return clock is not None and clock.frame(moment) != clock.frame_of_time(moment)

    def _state(self, moment: Moment) -> dict[str, CameraState]:
        """Of the cameras, as they were at that moment."""
        states = [state for state in self._states if moment.camera in state] or [{}]
        return next((state for state in states[:0:-1] if state[moment.camera].time_s <= moment.time_s), states[0])

    def _find_counterparts(self, moment: Moment) -> list[_Counterpart]:
        """Its own camera's comes first. If that camera is gone, the others stand in. Empty if it cannot be found."""
        state, name, clocks = self._state(moment), self._camera(moment), self.rig.clocks
        if not self._by_time and any(map(self.is_replaced, [moment] if name else state.values())):
            return []
        found = [_Counterpart(name, clocks[name].frame(moment), np.eye(4))] if name else []
        if own := state.get(moment.camera):
            since = found[0].frame - clocks[name].frame(own) if name else (moment.time_s - own.time_s) * self.rig.fps
            found += [
                _Counterpart(other, clocks[other].frame(each) + round(since), invert(_pose(each)) @ _pose(own))
                for each in state.values()
                if each is not own and (other := self._camera(each))
            ]
        return found

    def has(self, moment: Moment) -> bool:
        return bool(self._counterparts(moment))

    def _required(self, moment: Moment) -> list[_Counterpart]:
        if found := self._counterparts(moment):
            return found
        self.camera(moment)
        raise Refusal(f"It was made on a picture that is gone: that of {moment.camera} at {moment.time_s:.2f} s.")

    def frame(self, moment: Moment) -> int:
        return self._required(moment)[0].frame

    def versions(self, anchor: Anchor) -> Versions:
        found = self._required(anchor)
        poses = [self.rig.poses(each.frame)[each.camera] @ each.camera_from_own for each in found]
        return Versions([each.frame for each in found], np.array([transform(pose, anchor.point_m) for pose in poses]))

    def turn_rad(self, anchor: Anchor) -> float:
        """About the vertical, from the world that the anchor was made in to the present one."""
        found, then = self._required(anchor)[0], self._state(anchor).get(anchor.camera)
        if then is None:
            return 0.0
        now_from_then = self.rig.poses(found.frame)[found.camera] @ found.camera_from_own @ invert(_pose(then))
        return math.atan2(now_from_then[1, 0], now_from_then[0, 0])

    def is_unchanged(self, tracks: Tracks, anchors: Sequence[Anchor]) -> bool:
        """Whether most anchors lie exactly on the ids that they were made on, as only the same detections give."""
        exact = 0
        for anchor in (each for each in anchors if each.id in tracks.by_id and self.has(each)):
            frames, points_m = self.versions(anchor)
            if frames[0] in tracks.frames and len(rows := tracks[anchor.id].during(frames[0], frames[0])):
                exact += math.dist(rows[["x_m", "y_m", "height_m"]].item(), points_m[0]) < LEAST_GATE_M
        return 2 * exact > len(anchors)

    def hits(self, tracks: Tracks, anchor: Anchor) -> list[int | None]:
        """Whoever stands within the anchor's gate in each of its versions."""
        if not self.has(anchor):
            return [None]
        frames, points_m = self.versions(anchor)
        present = {frame: tracks.at(frame) for frame in set(frames) if frame in tracks.frames}
        hits: list[int | None] = [None] * len(frames)
        for number, frame in enumerate(frames):
            if frame in present and len(rows := present[frame]):
                apart_m = np.linalg.norm(floor_m(rows) - points_m[number, :2], axis=1)
                if apart_m.min() <= anchor.reach_m:
                    hits[number] = int(rows["id"][np.argmin(apart_m - (rows["id"] == anchor.id) * LEAST_GATE_M)])
        return hits

    def person_at(self, tracks: Tracks, anchor: Anchor, strict: bool = False) -> int | None:
        """Nobody if cameras name different people.

        One camera is enough to identify someone, since a duplicate track is that person too. Deleting or splitting the
        wrong track would spoil a real person's labels, so `strict` needs most cameras.
        """
        hits = self.hits(tracks, anchor)
        named = [id for id in hits if id is not None]
        return named[0] if len(set(named)) == 1 and (not strict or 2 * len(named) > len(hits)) else None

    def find(self, tracks: Tracks, who: Who, strict: bool = False) -> int:
        """Whoever most of the anchors in annotated frames name. Those that stood clear of others count for more."""
        annotated = [each for each in who if self.has(each) and self.frame(each) in tracks.frames]
        votes: dict[int | None, float] = defaultdict(float)
        for anchor in annotated:
            votes[self.person_at(tracks, anchor, strict)] += anchor.reach_m
        winner = max(votes, key=votes.__getitem__, default=None)
        if winner is not None and 2 * votes[winner] > sum(votes.values()):
            return winner
        frame = self.frame((annotated or who)[0])
        tracks.check_frame(frame)
        if self.suspect(tracks, who) is None:
            raise Refusal(f"Nobody is now where {who[0].id} was at frame {frame}.")
        raise Refusal(f"It is unclear who is now the {who[0].id} of frame {frame}.")

    def suspect(self, tracks: Tracks, anchors: Sequence[Anchor]) -> tuple[int, int] | None:
        """The id that any versions of the anchors name most often, and a frame in which one does."""
        frames = defaultdict(list)
        for anchor in filter(self.has, anchors):
            for id, frame in zip(self.hits(tracks, anchor), self.versions(anchor).frames, strict=True):
                if id is not None:
                    frames[id].append(frame)
        return max(((id, own[0]) for id, own in frames.items()), key=lambda pair: len(frames[pair[0]]), default=None)

    def exact_frame(self, tracks: Tracks, moment: Moment) -> int:
        """For an edit that would be wrong a moment earlier or later."""
        frame, *others = (each.frame for each in self._required(moment))
        tracks.check_frame(frame)
        if any(abs(at - frame) > _AGREEING_S * tracks.fps for at in others):
            raise Refusal(f"{_MENDED}, so it is unclear which frame is meant, about {frame}.")
        return frame

    def exact_point_m(self, anchor: Anchor) -> NDArray[np.float64]:
        frames, points_m = self.versions(anchor)
        if np.linalg.norm(points_m - points_m[0], axis=1).max() > _AGREEING_M:
            raise Refusal(f"{_MENDED}, so it is unclear which place is meant at frame {frames[0]}.")
        return points_m[0]


def _pose(state: CameraState) -> Pose:
    return np.array([*state.world_from_depth, (0, 0, 0, 1)])
