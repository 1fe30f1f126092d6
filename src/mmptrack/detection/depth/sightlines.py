"""How far each cell of a colour picture sees, learnt from a few frames.

Depth does not know all that stands in the way: it misses dark shelves, and whatever no depth camera faces. But where
depth has something new, the picture changes if the line of sight to it is free.
"""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.appearance.changes import ColorBackground, read_small, without_things
from mmptrack.depth.rig import DepthRig
from mmptrack.depth.viewpoint import Viewpoint, cell_lens
from mmptrack.depth.visibility import BEYOND_M
from mmptrack.detection.depth.things import drawn, find_things, near_cells
from mmptrack.fusion.room import Room
from mmptrack.fusion.scene import Scene
from mmptrack.parallel import ordered_map
from mmptrack.rows import spread_indices

_SAMPLES = 16
_BUSY_SHARE, _SAME_LEVELS = 0.8, 8
_FEWEST_MISSES = 2  # one may be clothes of the colour of the room
_USUAL_MISMATCH, _SUSPECT_EXCESS = 0.3, 0.15  # a share of what is new in one sample; beyond it, summed over all
_PRIOR_CELLS = 100  # a few cells say nothing
_SQUARE, _NEAR = np.ones((3, 3), np.uint8), np.ones((5, 5), np.uint8)
_LARGE = np.ones((11, 11), np.uint8)  # wider than the parts of people that no depth camera sees


class Sightlines(NamedTuple):
    background: ColorBackground
    room_m: NDArray[np.float32]  # these two as in `Viewpoint`
    clear_m: NDArray[np.float32]
    mismatched: bool  # whether the pictures seem to be of other moments than the depth


class Samples(NamedTuple):
    frames: list[int]
    pictures: dict[str, list[NDArray[np.uint8] | None]]  # by camera, as cells


def sample_pictures(rig: DepthRig, frames: range, workers: int | None) -> Samples:
    """A few of those frames that have depth."""
    cameras, indices = rig.session.cameras, rig.session.timeline.color
    with_depth = np.unique(np.concatenate([rig.frames_of(name, frames) for name in rig.streams]))
    sampled = with_depth[spread_indices(len(with_depth), _SAMPLES)].tolist()

    def read(name: str) -> list[NDArray[np.uint8] | None]:
        stream = cameras[name].color
        assert stream is not None
        return [read_small(stream, index, cell_lens(stream.lens)[1]) for index in indices[name][sampled].tolist()]

    return Samples(sampled, dict(zip(indices, ordered_map(read, indices, workers), strict=True)))


def learn_sightlines(
    rig: DepthRig, room: Room, views: Mapping[str, Viewpoint], samples: Samples, workers: int | None
) -> dict[str, Sightlines]:
    """For each camera that has colour pictures among the samples."""
    scene, new = Scene(room), []
    for frame in samples.frames:
        scene.fuse(rig.read(frame))
        new.append(find_things(scene))

    def learn(name: str) -> Sightlines | None:
        view, pictures = views[name], samples.pictures[name]
        pairs = [(p, drawn(points, view)) for p, points in zip(pictures, new, strict=True) if p is not None]
        return _learn(view.room_m, *map(np.array, zip(*pairs, strict=True))) if pairs else None

    learnt = zip(samples.pictures, ordered_map(learn, samples.pictures, workers), strict=True)
    return {name: sightlines for name, sightlines in learnt if sightlines}


def _learn(room_m: NDArray[np.float32], pictures: NDArray[np.uint8], new_m: NDArray[np.float32]) -> Sightlines:
    """`new_m` is the depth of what is new in each picture's cells, or infinite."""
    occupied, near = np.isfinite(new_m), np.array(list(map(near_cells, new_m)))
    # Behind a shelf there may always be someone, and the picture never changes.
    busy = near.mean(axis=0) > _BUSY_SHARE
    alike = np.abs(pictures[:, busy] - np.median(pictures[:, busy], axis=0)).max(axis=2, initial=0) < _SAME_LEVELS
    taken = near.copy()
    taken[:, busy] &= alike.mean(axis=0) < _BUSY_SHARE
    background = ColorBackground.learn(pictures, taken)
    changed = np.array([background.changed(picture) for picture in pictures])
    shown = np.array(list(map(without_things, changed, pictures, near)))
    seen, unseen = occupied & shown & ~background.unknown, occupied & ~changed
    seen_m = np.where(seen, new_m + BEYOND_M, 0).max(axis=0)
    unseen_m = cv2.dilate(np.where(unseen, new_m - BEYOND_M / 2, np.inf).min(axis=0), _SQUARE)
    clear_m = np.minimum(cv2.morphologyEx(seen_m, cv2.MORPH_CLOSE, _NEAR), unseen_m)
    blocked = (unseen.sum(axis=0) >= _FEWEST_MISSES) & (seen_m < unseen_m + BEYOND_M)
    # Another camera's points make an open rack look solid.
    behind = occupied & (room_m < new_m - BEYOND_M / 4)
    through, tried = (cv2.blur(each.sum(axis=0, dtype=np.float32), (3, 3)) for each in (behind & seen, behind))
    gaps = through > tried / 2
    # Whatever else changes the picture, such as a door beside the camera, may do so again.
    stray = changed & ~near
    moved = np.any([cv2.morphologyEx(each.view(np.uint8), cv2.MORPH_OPEN, _LARGE) for each in stray], axis=0)
    restless = cv2.dilate(moved.view(np.uint8), _NEAR) > 0
    mismatched = _is_mismatched(new_m < room_m, unseen, stray)
    room_m = np.where(gaps, np.inf, np.where(blocked & ~restless, np.minimum(room_m, unseen_m), room_m))
    return Sightlines(background, room_m, np.where(restless | gaps, -1, clear_m), mismatched)


def _is_mismatched(in_view: NDArray[np.bool_], unseen: NDArray[np.bool_], stray: NDArray[np.bool_]) -> bool:
    """Someone who is shown elsewhere leaves both unseen and stray cells. Clothes, doors and darkness leave one kind."""
    new, missed, extra = (np.array(list(map(np.count_nonzero, each))) for each in (in_view, in_view & unseen, stray))
    shares = np.minimum(missed, extra) / (new + _PRIOR_CELLS)
    return bool((shares - _USUAL_MISMATCH).clip(0).sum() > _SUSPECT_EXCESS)
