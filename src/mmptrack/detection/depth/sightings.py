"""What each camera's labelled picture shows of each body, measured in the frame itself."""

import copy
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.appearance.changes import read_small, without_things
from mmptrack.depth.rig import DepthRig
from mmptrack.depth.viewpoint import NO_READINGS, Readings, Viewpoint, cell_lens
from mmptrack.depth.visibility import DOUBT, FIGURES, OWN_M2, PAST_M2, VISIBILITY, VISIBLE, WHOLE, look
from mmptrack.detection.depth.bodies import STILL_FOREGROUND
from mmptrack.detection.depth.detector import FrameBodies
from mmptrack.detection.depth.sightlines import Samples, learn_sightlines
from mmptrack.detection.depth.things import drawn, find_things, near_cells
from mmptrack.fusion.room import Room
from mmptrack.fusion.scene import Scene
from mmptrack.geometry.boxes import edge_shares
from mmptrack.geometry.shapes import Bodies, pack

_MOST_DOUBT, _SURELY_SHOWN = 0.3, 0.15  # shares of a body
_TRACE_M2 = 1e-4  # an area of 0 would mean that it was not measured
_HEAD_M2 = 0.07  # all that surely shows of someone in dark clothes
_PRIOR_M2 = 0.03  # a few readings say nothing of whether a body is hollow


class FrameDetections(NamedTuple):
    """As `FrameBodies`, with what the pictures show of them."""

    score: NDArray[np.float32]
    bodies: Bodies
    support: NDArray[np.float32]
    foreground: NDArray[np.float64]
    sightings: NDArray[np.float64]  # (cameras, 5): the visibility, then the visible edges as shares of the whole box
    own_m2: NDArray[np.float64]  # these two as in `DETECTION`
    hollow: NDArray[np.float64]


def summarise(found: FrameBodies, figures: NDArray[np.float64]) -> FrameDetections:
    """From the answers of `SightingMeter.measure`, of any number of frames."""
    rows = figures.reshape(-1, FIGURES).copy()
    rows[:, VISIBLE] = edge_shares(rows[:, VISIBLE], rows[:, WHOLE])
    rows[np.isnan(rows[:, VISIBILITY]), VISIBILITY] = 0
    own_m2, past_m2 = np.fmax(figures[..., OWN_M2], 0), np.fmax(figures[..., PAST_M2], 0)
    hollow = past_m2.sum(axis=1) / (own_m2.sum(axis=1) + past_m2.sum(axis=1) + _PRIOR_M2)
    shown_m2 = np.where(found.dark, _HEAD_M2, own_m2.max(axis=1).clip(_TRACE_M2))
    measured = rows.reshape(figures.shape)[..., VISIBILITY:DOUBT], shown_m2, ~found.dark * hollow
    return FrameDetections(found.score, found.bodies, found.support, found.foreground, *measured)


class SightingMeter:
    """It remembers which lines of sight the pictures have vouched for, so each run of frames takes a copy."""

    def __init__(
        self, rig: DepthRig, room: Room, views: Mapping[str, Viewpoint], samples: Samples, workers: int | None
    ) -> None:
        self._session, self._views = rig.session, dict(views)
        backgrounds = dict(zip(rig.views, room.backgrounds, strict=True))
        self._readings = {
            name: Readings.of(view, backgrounds[name], self._views[name]) for name, view in rig.views.items()
        }
        self._sightlines = learn_sightlines(rig, room, views, samples, workers)
        self.mismatched = [name in self._sightlines and self._sightlines[name].mismatched for name in views]
        self._cells = {name: cell_lens(camera.labelled.lens)[1] for name, camera in rig.session.cameras.items()}
        for name, sightlines in self._sightlines.items():
            read_m = self._readings[name].room_m() if name in self._readings else np.float32(0)
            self._views[name] = self._views[name]._replace(
                room_m=sightlines.room_m, clear_m=np.where(read_m > 0, read_m, sightlines.clear_m)
            )

    def copy(self) -> "SightingMeter":
        """One that learns for itself."""
        own = copy.copy(self)
        own._views = {name: view._replace(clear_m=view.clear_m.copy()) for name, view in self._views.items()}
        return own

    def measure(self, frame: int, scene: Scene, found: FrameBodies) -> NDArray[np.float64]:
        """(bodies, cameras, FIGURES), as `look` gives them."""
        _, bodies, support, foreground, _ = found
        things, depths = find_things(scene, bodies, support), dict(zip(self._readings, scene.depths, strict=True))
        people = bodies, pack(support), np.array([0, len(bodies)]), np.ones(1, bool), foreground >= STILL_FOREGROUND
        figures = np.empty((len(bodies), len(self._views), FIGURES))
        for number, (name, empty) in enumerate(self._views.items()):
            view, depth = empty._replace(room_m=drawn(things, empty, empty.room_m)), depths.get(name)
            readings = NO_READINGS if depth is None else self._readings[name]._replace(depth=depth)
            seen = look(view, readings, *people)
            changed = self._changed(name, frame, scene, things, seen[:, WHOLE]) if _in_doubt(seen) else None
            if changed is not None:
                seen = look(view._replace(changed=changed), readings, *people)
            figures[:, number] = seen
        return figures

    def _changed(
        self, name: str, frame: int, scene: Scene, things: NDArray[np.float32], boxes: NDArray[np.float64]
    ) -> NDArray[np.bool_] | None:
        """The cells in which that frame's colour picture may show one of the bodies."""
        stream, view = self._session.cameras[name].color, self._views[name]
        if stream is None or name not in self._sightlines:
            return None
        if (picture := read_small(stream, self._session.timeline.color[name][frame], self._cells[name])) is None:
            return None
        near, others = near_cells(drawn(find_things(scene), view)), near_cells(drawn(things, view))
        for left, top, right, bottom in (boxes[~np.isnan(boxes[:, 0])] / view.cell_px).astype(int).tolist():
            box = np.s_[top : bottom + 1, left : right + 1]
            near[box] |= not others[box].any()  # depth may see only a part of someone
        return without_things(self._sightlines[name].background.changed(picture), picture, near & ~others)


def _in_doubt(seen: NDArray[np.float64]) -> bool:
    """Whether the colour picture is worth decoding, which costs as much as fusing a whole frame."""
    shares = zip(seen[:, DOUBT].tolist(), seen[:, VISIBILITY].tolist(), strict=True)
    return any(doubt > _MOST_DOUBT or doubt > _SURELY_SHOWN > visibility - doubt for doubt, visibility in shares)
