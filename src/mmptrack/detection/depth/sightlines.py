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
from mmptrack.detection.depth.background_model import BackgroundModel
from mmptrack.detection.depth.things import drawn_over, find_things
from mmptrack.geometry.shapes import DIRECTIONS, SLICES
from mmptrack.parallel import ordered_map
from mmptrack.rows import spread_indices

_SAMPLES = 16
_NEAR = np.ones((5, 5), np.uint8)  # cells round something new that may show it too
_NOBODY = np.empty((0, 4)), np.empty((0, SLICES, DIRECTIONS), np.float32)


class Sightlines(NamedTuple):
    background: ColorBackground
    room_m: NDArray[np.float32]  # these two as in `Viewpoint`
    clear_m: NDArray[np.float32]


def learn_sightlines(
    rig: DepthRig, model: BackgroundModel, views: Mapping[str, Viewpoint], frames: range, workers: int | None
) -> dict[str, Sightlines]:
    """For each camera that has colour pictures in those frames."""
    timeline = rig.session.timeline
    with_depth = np.unique(np.concatenate([rig.frames_of(name, frames) for name in rig.streams]))
    sampled = with_depth[spread_indices(len(with_depth), _SAMPLES)].tolist()

    def new_in(frame: int) -> NDArray[np.float32]:
        model.scene.fuse(rig.read(frame))
        return find_things(model.scene, *_NOBODY)

    new = list(ordered_map(new_in, sampled, workers))

    def learn(name: str) -> Sightlines | None:
        stream, view = rig.session.cameras[name].color, views[name]
        assert stream is not None
        pictures = [read_small(stream, timeline.color[name][frame], cell_lens(stream.lens)[1]) for frame in sampled]
        nothing = np.full_like(view.room_m, np.inf)
        pairs = [
            (p, drawn_over(nothing, points, view)) for p, points in zip(pictures, new, strict=True) if p is not None
        ]
        return _learn(view.room_m, *map(np.array, zip(*pairs, strict=True))) if pairs else None

    learnt = zip(timeline.color, ordered_map(learn, timeline.color, workers), strict=True)
    return {name: sightlines for name, sightlines in learnt if sightlines}


def _learn(room_m: NDArray[np.float32], pictures: NDArray[np.uint8], new_m: NDArray[np.float32]) -> Sightlines:
    """`new_m` is the depth of what is new in each picture's cells, or infinite."""
    occupied = np.isfinite(new_m)
    near = np.array([cv2.dilate(each.astype(np.uint8), _NEAR) > 0 for each in occupied])
    background = ColorBackground.learn(pictures, near)
    changed = np.array([background.changed(picture) for picture in pictures])
    shown = np.array(list(map(without_things, changed, pictures, near)))
    seen = occupied & shown & ~background.unknown
    # Another camera's points make an open rack look solid.
    behind = occupied & (room_m < new_m - BEYOND_M / 4)
    open_ = (
        cv2.blur((behind & seen).sum(axis=0, dtype=np.float32), (3, 3))
        > cv2.blur(behind.sum(axis=0, dtype=np.float32), (3, 3)) / 2
    )
    seen_m = np.where(seen, new_m + BEYOND_M, 0).max(axis=0)
    unseen_m = np.where(occupied & ~shown, new_m - BEYOND_M / 2, np.inf).min(axis=0)
    # Whatever else changes the picture, such as a door beside the camera, may do so again.
    restless = cv2.morphologyEx((changed & ~near).any(axis=0).astype(np.uint8), cv2.MORPH_OPEN, _NEAR) > 0
    clear_m = cv2.morphologyEx(seen_m.astype(np.float32), cv2.MORPH_CLOSE, _NEAR)
    unseen_m = cv2.dilate(unseen_m.astype(np.float32), np.ones((3, 3), np.uint8))
    return Sightlines(
        background, np.where(open_, np.inf, room_m), np.where(restless | open_, -1, np.minimum(clear_m, unseen_m))
    )
