"""How far the room reaches. A position beyond it comes from a slip of the mouse, or from a wrong unit."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.store import Annotations
from mmptrack.editing.edits import Position
from mmptrack.editing.tracks import Refusal
from mmptrack.geometry.poses import transform
from mmptrack.rows import floor_m

CEILING_M = 2.1  # lamps and door frames would hide the floor
MARGIN_M = 0.5
_UNSEEN_MARGIN_M = 5.0  # without depth, nothing says where the walls are
_SAMPLES = 80_000


def room_points(annotations: Annotations) -> NDArray[np.float64]:
    """A sample of the empty room's surfaces below the ceiling, in the world, (n, 3)."""
    clouds, span = [np.empty((0, 3))], max(annotations.spans, key=lambda span: len(span.sampled))
    for name, depth_m in annotations.backgrounds_m(span).items():
        camera = annotations.cameras[name]
        assert camera.depth is not None
        step = max(1, round(np.sqrt(depth_m.size / _SAMPLES)))
        depth_m = depth_m[::step, ::step]
        points = (camera.depth.lens.rays[::step, ::step] * depth_m[..., None])[depth_m > 0]
        clouds.append(transform(span.calibration.world_from_depth(camera), points))
    points = np.concatenate(clouds)
    return points[points[:, 2] < CEILING_M]


def room_bounds_m(annotations: Annotations, points: NDArray[np.float64]) -> NDArray[np.float64]:
    """The lowest and highest x and y, (2, 2), that take in the cameras, every track and nearly all of the points."""
    marks = [floor_m(annotations.raw.people[::5])]
    marks += [annotations.spans[0].calibration.poses[name][None, :2, 3] for name in annotations.cameras]
    if len(points):
        marks.append(np.quantile(points[::10, :2], [0.01, 0.99], axis=0))
    return np.array([np.concatenate(marks).min(axis=0) - MARGIN_M, np.concatenate(marks).max(axis=0) + MARGIN_M])


def check_in_room(annotations: Annotations, positions: Iterable[Position]) -> None:
    places_m = np.reshape([(position.x_m, position.y_m) for position in positions], (-1, 2))

    def outside(bounds_m: NDArray[np.float64]) -> NDArray[np.float64]:
        return places_m[((places_m < bounds_m[0]) | (places_m > bounds_m[1])).any(axis=1)]

    if not len(places_m) or not len(outside(room_bounds_m(annotations, np.empty((0, 3))))):
        return  # among the cameras and the tracks, which is quick to see
    points = room_points(annotations)
    bounds_m = room_bounds_m(annotations, points) + (0 if len(points) else _UNSEEN_MARGIN_M) * np.array([[-1], [1]])
    for x_m, y_m in outside(bounds_m):
        (left, near), (right, far) = bounds_m
        raise Refusal(
            f"({x_m:.1f}, {y_m:.1f}) is outside the room, which reaches from {left:.1f} to {right:.1f} m in x, "
            f"and from {near:.1f} to {far:.1f} m in y."
        )
