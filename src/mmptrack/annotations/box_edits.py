"""What the corrections say about single pictures, frame by frame. It is stored with the tables that show it."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.raw import load_array, save_array
from mmptrack.annotations.store import Annotations, or_damaged
from mmptrack.files import replacing
from mmptrack.geometry.shapes import DIRECTIONS, SLICES
from mmptrack.observations.people import PERSON
from mmptrack.rows import Row, row_dtype

_NAME = "box_edits"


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


def read_box_edits(annotations: Annotations) -> BoxEdits:
    if not (annotations.raw_folder / f"{_NAME}.npy").exists():
        return NO_BOX_EDITS
    with or_damaged(annotations.folder):
        return load_array(annotations.raw_folder, _NAME).copy()


def write_box_edits(annotations: Annotations, edits: BoxEdits) -> None:
    path = annotations.raw_folder / f"{_NAME}.npy"
    if not len(edits):
        path.unlink(missing_ok=True)
        return
    with replacing(path) as scratch:
        save_array(scratch, edits)
