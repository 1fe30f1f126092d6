"""Boxes that were drawn or hidden by hand, laid over the projected ones."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from mmptrack.annotations.box_edits import BoxEdits, Effect, read_box_edits
from mmptrack.annotations.store import Annotations
from mmptrack.annotations.tables import BOX_FIGURES
from mmptrack.annotations.writing import BOX, Box
from mmptrack.depth.visibility import VISIBILITY, VISIBLE, WHOLE
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.pairs import EDGES
from mmptrack.labelling.projector import set_whole, through
from mmptrack.observations.people import People
from mmptrack.rows import from_columns
from mmptrack.settings.export import MIN_VISIBILITY

_DRAWN_VISIBILITY = 0.5  # of someone who was taken for hidden: with less, a little grey would hide them again


def drawn_ignore_boxes(annotations: Annotations, camera_name: str) -> pl.DataFrame:
    """`frame, left, top, right, bottom` in recorded pixels, in order of frame. The tables must be up to date."""
    edits = read_box_edits(annotations)
    edits = edits[(edits["effect"] == Effect.IGNORE) & (edits["camera"] == annotations.camera_number(camera_name))]
    edits = edits[annotations.picture_indices[camera_name][edits["frame"]] >= 0]
    edges = dict(zip(EDGES, edits["xyxy"].astype(float).T, strict=True))
    return pl.DataFrame({"frame": edits["frame"].astype(np.int64), **edges})


def edited_boxes(
    boxes: NDArray[Box],
    people: People,
    edits: BoxEdits,
    project: Callable[[People], NDArray[Box]],
    lenses: tuple[Lens, Lens],
    volumes: tuple[str, str],
) -> NDArray[Box]:
    """One camera's boxes of those people, with its edits.

    `lenses` and `volumes` are those that the edits were made on, and those of the boxes.
    """
    keys = edits["drawn_on"][np.isin(edits["effect"], (Effect.BLEND, Effect.CONTEXT))]
    keys, rows = keys[np.unique(_keys(keys), return_index=True)[1]], _rows_of(edits, people)
    known = (rows >= 0) & (people["x_m"][rows] == edits["x_m"])
    edits, rows = edits[known], rows[known]
    figures, blends = _figures(boxes, people), edits["effect"] == Effect.BLEND
    figures_before = figures.copy()
    figures[rows[edits["effect"] == Effect.HIDE]] = np.nan
    edits, rows = edits[blends], rows[blends]

    exact = edits["share"] == 1
    figures[rows[exact]] = figures_before[rows[exact]]  # a box that was drawn after the hiding
    drawn_on = _figures(project(keys), keys)[_rows_of(edits["drawn_on"], keys)]
    if volumes[0] == volumes[1]:
        drawn, whole = through(edits["xyxy"], *lenses), figures[:, WHOLE].copy()
        np.add.at(whole, rows, edits["share"][:, None] * np.nan_to_num(drawn - drawn_on[:, WHOLE]))
        whole[rows[exact]] = drawn[exact]
        whole = whole.clip(0, [lenses[1].width - 1, lenses[1].height - 1] * 2)
        changed = np.isin(np.arange(len(people)), rows) & (whole[:, 2:] > whole[:, :2]).all(axis=1)
        # A cube's visible box is that of the body in it.
        of_body = changed & ~np.isnan(figures[:, VISIBILITY]) & (volumes[1] == "cube")
        visible = figures[of_body, VISIBLE]
        set_whole(figures, changed, whole[changed])
        figures[of_body, VISIBLE] = visible
    _reveal(figures, rows, edits["share"], drawn_on[:, VISIBILITY])

    shown = ~np.isnan(figures[:, 0])
    columns = dict(zip(BOX_FIGURES, figures[shown].T, strict=True))
    return from_columns(BOX, shown.sum(), frame=people["frame"][shown], id=people["id"][shown], **columns)


def _reveal(
    figures: NDArray[np.float64], rows: NDArray[np.intp], shares: NDArray[np.float32], measured: NDArray[np.float64]
) -> None:
    """Whoever draws a box sees the person, so they are not hidden there. That blends in as the offset does.

    Where nothing of them was taken to show, nothing says which part does, and all of the box counts.
    """
    least = np.select([measured == 0, measured < MIN_VISIBILITY], [1, _DRAWN_VISIBILITY])
    least = np.bincount(rows, shares * least, len(figures)).round(2)
    raised = figures[:, VISIBILITY] < least
    unplaced = raised & np.isnan(figures[:, VISIBLE]).any(axis=1)
    figures[raised, VISIBILITY], figures[unplaced, VISIBLE] = least[raised], figures[unplaced, WHOLE]


def _keys(rows: NDArray[np.void]) -> NDArray[np.int64]:
    return rows["frame"].astype(np.int64) << 32 | rows["id"]


def _rows_of(wanted: NDArray[np.void], people: People) -> NDArray[np.intp]:
    """Where each frame and id is among the people; -1 for nowhere."""
    keys = _keys(people)
    order = np.argsort(keys)
    rows = order.take(keys.searchsorted(_keys(wanted), sorter=order), mode="clip")
    return np.where(keys[rows] == _keys(wanted), rows, -1)


def _figures(boxes: NDArray[Box], people: People) -> NDArray[np.float64]:
    """A row for each person; NaN for one without a box."""
    figures = np.full((len(people), len(BOX_FIGURES)), np.nan)
    figures[_rows_of(boxes, people)] = structured_to_unstructured(boxes[list(BOX_FIGURES)])
    return figures
