"""People to boxes and visibility in every camera: as measured in their frame, or else from the volumes and the room."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.box_edits import NO_SHAPES
from mmptrack.annotations.tables import BOX_FIGURES
from mmptrack.annotations.writing import BOX, Box
from mmptrack.depth.viewpoint import NO_READINGS, viewpoints
from mmptrack.depth.visibility import DOUBT, VISIBILITY, VISIBLE, WHOLE, look
from mmptrack.geometry.boxes import edge_shares, edges_at
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.shapes import FIGURE, Bodies
from mmptrack.labelling.cubes import cube_boxes
from mmptrack.observations.observations import Sighting, unmeasured
from mmptrack.observations.people import Origin, People, is_detected
from mmptrack.rows import from_columns
from mmptrack.session.calibration import Calibration
from mmptrack.session.camera import Camera
from mmptrack.settings.annotate import BoxSettings


def volumes_of(
    people: People, shapes: NDArray[np.int8], placed: NDArray[np.int8] = NO_SHAPES
) -> tuple[Bodies, NDArray[np.int8]]:
    """Each row's body and shape."""
    own = np.repeat(FIGURE[None], len(people), axis=0)
    measured, by_hand = people["shape"] >= 0, people["shape"] < -1
    own[measured], own[by_hand] = shapes[people["shape"][measured]], placed[-2 - people["shape"][by_hand]]
    origins = people["x_m"] + people["shape_dx_m"], people["y_m"] + people["shape_dy_m"]
    return np.column_stack([*origins, people["base_m"], people["height_m"]]).astype(np.float64), own


class Projector:
    def __init__(
        self,
        cameras: Mapping[str, Camera],
        calibration: Calibration,
        room_m: Mapping[str, NDArray[np.float32]],
        settings: BoxSettings,
        recorded: Mapping[str, Lens] | None = None,
    ) -> None:
        """`recorded` are the lenses that sightings were measured through, in their order; by default the cameras'."""
        self._settings, self._views = settings, viewpoints(cameras, calibration, room_m)
        self._lenses = {name: camera.labelled.lens for name, camera in cameras.items()}
        self._recorded = recorded or self._lenses

    def boxes(
        self,
        people: People,
        shapes: NDArray[np.int8],
        sightings: NDArray[Sighting],
        visibility: bool = True,
        placed: NDArray[np.int8] = NO_SHAPES,
    ) -> dict[str, NDArray[Box]]:
        """Each camera's boxes, given the people of whole frames, in order of frame.

        Without `visibility` only the whole boxes can be relied on, and it is faster.
        """
        bodies, own = volumes_of(people, shapes, placed)
        bounds = np.flatnonzero(np.diff(people["frame"], prepend=-1, append=-1))
        sighted, has_shape = unmeasured(len(people), len(self._recorded)).copy(), people["shape"] >= 0
        sighted[has_shape] = sightings[people["shape"][has_shape]]
        detected, boxes = is_detected(people), {}
        for name, view in self._views.items():
            seen = sighted[:, list(self._recorded).index(name)]
            measured = detected & ~np.isnan(seen["visibility"])
            counted = visibility & (np.diff(np.append(0, np.cumsum(~measured))[bounds]) > 0)
            figures = look(view, NO_READINGS, bodies, own, bounds, counted, np.zeros(len(people), bool))[:, :DOUBT]
            boxed = detected & ~np.isnan(seen["xyxy"][:, 0])
            set_whole(figures, boxed, through(seen["xyxy"][boxed], self._recorded[name], self._lenses[name]))
            # Nothing was measured where a gap was filled. There, nobody is more visible than when last or next seen.
            limited = ~detected & (people["origin"] != Origin.PLACED) & (seen["visibility"] < figures[:, VISIBILITY])
            _set_visible(figures, measured | limited, seen[measured | limited])
            guessed = (people["origin"] == Origin.FILLED) & (people["guessed"] > 0)
            figures[guessed, VISIBILITY], figures[guessed, VISIBLE] = 0, np.nan
            boxes[name] = self._rows(name, people, figures)
        return boxes

    def _rows(self, name: str, people: People, figures: NDArray[np.float64]) -> NDArray[Box]:
        in_view = ~np.isnan(figures[:, 0])
        people, figures = people[in_view], figures[in_view]
        if self._settings.volume == "cube":
            columns = np.column_stack([people["x_m"], people["y_m"], people["height_m"]])
            pose = self._views[name].world_from_camera
            figures[:, WHOLE] = cube_boxes(columns, self._settings.cube_side_m, self._lenses[name], pose)
        return from_columns(
            BOX, len(people), frame=people["frame"], id=people["id"], **dict(zip(BOX_FIGURES, figures.T, strict=True))
        )


def set_whole(figures: NDArray[np.float64], rows: NDArray[np.bool_], boxes: NDArray[np.floating]) -> None:
    """A box that was found in the picture shows someone, wherever their volume is."""
    shares = edge_shares(figures[rows, VISIBLE], figures[rows, WHOLE])
    figures[rows, WHOLE] = boxes
    figures[rows, VISIBLE] = edges_at(shares, boxes)
    outside = rows & np.isnan(figures[:, VISIBILITY])
    figures[outside, VISIBILITY], figures[outside, VISIBLE] = 1, figures[outside, WHOLE]


def _set_visible(figures: NDArray[np.float64], rows: NDArray[np.bool_], seen: NDArray[Sighting]) -> None:
    figures[rows, VISIBILITY] = seen["visibility"]
    figures[rows, VISIBLE] = edges_at(seen["visible"], figures[rows, WHOLE])


def through(boxes: NDArray[np.float32], recorded: Lens, lens: Lens) -> NDArray[np.floating]:
    """The same boxes through another lens, by the middles of their edges, which is where a body touches them."""
    if lens == recorded:
        return boxes
    middles = np.repeat((boxes[:, None, :2] + boxes[:, None, 2:]) / 2, 4, axis=1)
    edges, axes = np.arange(4), np.arange(4) % 2
    middles[:, edges, axes] = boxes
    return lens.project(recorded.unproject(middles))[:, edges, axes].clip(0, [lens.width - 1, lens.height - 1] * 2)
