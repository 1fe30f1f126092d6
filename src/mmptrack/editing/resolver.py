"""Finding anchors again in the tracks of the present run.

An anchor was made in a world that all cameras were taken to agree on. Once a camera's pose or clock is mended, that
place and time is another one for this camera than for the rest, and it is unknown which of them had measured the
person. So each camera's version is looked up, and they vote.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.editing.anchors import LEAST_GATE_M, Anchor, Moment, RigState, Who
from mmptrack.editing.rig import AnchorRig
from mmptrack.editing.tracks import Refusal, Tracks
from mmptrack.geometry.poses import invert, transform
from mmptrack.rows import floor_m

_AGREEING_M, _AGREEING_S = 0.15, 0.25  # the most by which cameras may differ on a placed position, or on a cut
_MENDED = "A camera's pose or clock has changed since"


class Versions(NamedTuple):
    """Of one anchor, by camera. Its own camera's comes first."""

    frames: list[int]
    points_m: NDArray[np.float64]


class AnchorResolver:
    """For the anchors of one entry. Without `states`, from when it was made, only an anchor's own camera votes."""

    def __init__(self, rig: AnchorRig, states: Sequence[RigState] | None = None) -> None:
        self.rig = rig
        self._states = [
            {each.camera: (rig.frame(each), np.array([*each.world_from_depth, (0, 0, 0, 1)])) for each in present}
            for state in states or ()
            if (present := [each for each in state if each.camera in rig.clocks])
        ]

    def _others(self, moment: Moment) -> tuple[int, list[tuple[str, int, NDArray[np.float64]]]]:
        """Its frame; and for each other camera, the frame and the pose then in which it saw the same."""
        frame, states = self.rig.frame(moment), [state for state in self._states if moment.camera in state]
        if not states:
            return frame, []
        state = next((state for state in states[::-1] if state[moment.camera][0] <= frame), states[0])
        own_frame, own_pose = state[moment.camera]
        return frame, [
            (name, frame + other_frame - own_frame, invert(pose) @ own_pose)
            for name, (other_frame, pose) in state.items()
            if name != moment.camera
        ]

    def versions(self, anchor: Anchor) -> Versions:
        frame, others = self._others(anchor)
        poses = [self.rig.poses(frame)[anchor.camera]]
        poses += [self.rig.poses(at)[name] @ other_from_own for name, at, other_from_own in others]
        points_m = np.array([transform(pose, anchor.point_m) for pose in poses])
        return Versions([frame, *(at for _, at, _ in others)], points_m)

    def hits(self, tracks: Tracks, anchor: Anchor) -> list[int | None]:
        """Whoever stands within the anchor's gate in each of its versions."""
        if anchor.camera not in self.rig.clocks:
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

        One camera's word is enough to say who someone is, since a double is that person too. To say that they are
        nobody, or someone else, would then hurt the person: so `strict` needs most cameras.
        """
        hits = self.hits(tracks, anchor)
        named = [id for id in hits if id is not None]
        return named[0] if len(set(named)) == 1 and (not strict or 2 * len(named) > len(hits)) else None

    def find(self, tracks: Tracks, who: Who, strict: bool = False) -> int:
        """Whoever most of the anchors in annotated frames name. Those that stood clear of others count for more."""
        annotated = [each for each in who if each.camera in self.rig.clocks and self.rig.frame(each) in tracks.frames]
        votes: dict[int | None, float] = defaultdict(float)
        for anchor in annotated:
            votes[self.person_at(tracks, anchor, strict)] += anchor.reach_m
        winner = max(votes, key=votes.__getitem__, default=None)
        if winner is not None and 2 * votes[winner] > sum(votes.values()):
            return winner
        frame = self.rig.frame((annotated or who)[0])
        tracks.check_frame(frame)
        if self.suspect(tracks, who) is None:
            raise Refusal(f"Nobody is now where {who[0].id} was at frame {frame}.")
        raise Refusal(f"It is unclear who is now the {who[0].id} of frame {frame}.")

    def suspect(self, tracks: Tracks, anchors: Sequence[Anchor]) -> tuple[int, int] | None:
        """The id that any versions of the anchors name most often, and a frame in which one does."""
        frames = defaultdict(list)
        for anchor in (each for each in anchors if each.camera in self.rig.clocks):
            for id, frame in zip(self.hits(tracks, anchor), self.versions(anchor).frames, strict=True):
                if id is not None:
                    frames[id].append(frame)
        return max(((id, own[0]) for id, own in frames.items()), key=lambda pair: len(frames[pair[0]]), default=None)

    def exact_frame(self, tracks: Tracks, moment: Moment) -> int:
        """For an edit that would be wrong a moment earlier or later."""
        frame, others = self._others(moment)
        tracks.check_frame(frame)
        if any(abs(at - frame) > _AGREEING_S * tracks.fps for _, at, _ in others):
            raise Refusal(f"{_MENDED}, so it is unclear which frame is meant, about {frame}.")
        return frame

    def exact_point_m(self, anchor: Anchor) -> NDArray[np.float64]:
        frames, points_m = self.versions(anchor)
        if np.linalg.norm(points_m - points_m[0], axis=1).max() > _AGREEING_M:
            raise Refusal(f"{_MENDED}, so it is unclear which place is meant at frame {frames[0]}.")
        return points_m[0]
