"""What the corrections say about single pictures, and the bodies that they add. It is stored with the tables."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.raw import load_array, save_array
from mmptrack.annotations.store import Annotations, or_damaged
from mmptrack.files import replacing
from mmptrack.geometry.shapes import DIRECTIONS, SLICES
from mmptrack.observations.people import PERSON
from mmptrack.rows import Row, row_dtype

_BOX_EDITS, _PLACED_SHAPES = "box_edits", "placed_shapes"


class Effect(IntEnum):
    BLEND = 0  # the box takes a share of the offset that a drawn box has from the projection in its own frame
    HIDE = 1
    IGNORE = 2  # of someone without a label
    CONTEXT = 3  # `drawn_on` is someone else in the frame of a drawn box, who may hide its person there


class BoxEditRow(Row):  # type: ignore[misc]
    """One edit's part in one picture."""


BOX_EDIT = row_dtype(
    BoxEditRow,
    frame="i4",
    camera="i4",  # in the result's order
    effect="i4",
    id="i4",
    x_m="f4",  # tells the corrected person from a raw one with the same id
    share="f4",
    xyxy=("f4", 4),  # as drawn, in recorded pixels
    drawn_on=PERSON,
)
BoxEdits = NDArray[BoxEditRow]
"""In order of frame."""

NO_BOX_EDITS = np.empty(0, BOX_EDIT)
NO_SHAPES = np.empty((0, SLICES, DIRECTIONS), np.int8)


class ByHand(NamedTuple):
    """What labelling needs of the corrections, besides the people."""

    box_edits: BoxEdits = NO_BOX_EDITS
    placed_shapes: NDArray[np.int8] = NO_SHAPES


NOTHING_BY_HAND = ByHand()


def box_edits_during(edits: BoxEdits, first: int, last: int) -> BoxEdits:
    return edits[slice(*edits["frame"].searchsorted(np.array([first, last + 1], np.int32)))]


def read_box_edits(annotations: Annotations) -> BoxEdits:
    return _read(annotations, _BOX_EDITS, NO_BOX_EDITS)


def write_box_edits(annotations: Annotations, edits: BoxEdits) -> None:
    _write(annotations, _BOX_EDITS, edits)


def read_placed_shapes(annotations: Annotations) -> NDArray[np.int8]:
    return _read(annotations, _PLACED_SHAPES, NO_SHAPES)


def write_placed_shapes(annotations: Annotations, shapes: NDArray[np.int8]) -> None:
    _write(annotations, _PLACED_SHAPES, shapes)


def _read(annotations: Annotations, name: str, empty: NDArray[Any]) -> NDArray[Any]:
    if not (annotations.raw_folder / f"{name}.npy").exists():
        return empty
    with or_damaged(annotations.folder):
        return load_array(annotations.raw_folder, name).copy()


def _write(annotations: Annotations, name: str, array: NDArray[Any]) -> None:
    path = annotations.raw_folder / f"{name}.npy"
    if not len(array):
        path.unlink(missing_ok=True)
        return
    with replacing(path) as scratch:
        save_array(scratch, array)
