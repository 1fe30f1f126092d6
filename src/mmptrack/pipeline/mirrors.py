"""Which detections are reflections, and the zones that would exclude them."""

import logging
from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.spans import Span
from mmptrack.depth.occluders import room_points
from mmptrack.depth.rig import DepthRig
from mmptrack.geometry.polygons import inside_any
from mmptrack.observations.observations import Detection, SourceKind
from mmptrack.pipeline.rig_check import Backgrounds
from mmptrack.rows import floor_m
from mmptrack.session.session import Session
from mmptrack.tracking.reflections import Points, find_mirrors

log = logging.getLogger(__name__)

_WALL_M = 0.15, 2.6  # other points are of the floor or the ceiling


class Reflections(NamedTuple):
    flags: NDArray[np.bool_]  # one for each detection
    zones: list[Points]


def find_reflections(
    session: Session,
    spans: Sequence[Span],
    backgrounds: Sequence[Backgrounds],
    detections: NDArray[Detection],
    zones: Sequence[Points],
) -> Reflections:
    """Outside the zones that the user has drawn. Says what it finds."""
    points = floor_m(detections)
    rows = np.flatnonzero((detections["source"] == SourceKind.DEPTH) & ~inside_any(points, zones))
    places = [[span.calibration.world_from_depth(each)[:2, 3] for each in session.cameras.values()] for span in spans]
    numbers = np.searchsorted([span.frames.start for span in spans[1:]], detections["frame"][rows], "right")
    eyes, found = np.array(places)[numbers, detections["camera"][rows]], Reflections(np.zeros(len(points), bool), [])
    walls = cache(partial(_walls, DepthRig(session, spans[0].calibration), backgrounds[0]))
    for mirror in find_mirrors(detections[rows], eyes, walls):
        images = rows[mirror.shows(points[rows], eyes)]
        found.flags[images] = True
        found.zones.append(mirror.zone(points[images]).round(2))
        log.warning(
            "There is a mirror, and the reflections in it get no labels. To exclude all that shows in it, add to "
            "session.yaml: zones: {mirror%d: {exclude: %s}}",
            len(found.zones),
            found.zones[-1].tolist(),
        )
    return found


def _walls(rig: DepthRig, backgrounds: Backgrounds) -> tuple[Points, NDArray[np.float64]]:
    clouds = [room_points(rig.views[name], room_m) for name, room_m in rig.room_m(backgrounds).items()]
    x, y, z, widths_m = np.concatenate(clouds).astype(float).T
    upright = (_WALL_M[0] < z) & (z < _WALL_M[1])
    return np.column_stack([x, y])[upright], widths_m[upright] ** 2
