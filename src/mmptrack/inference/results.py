"""Writing a results folder, as `evaluation.results` reads it."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.annotations.writing import table_of
from mmptrack.export.formats.mot import floor_path
from mmptrack.export.takes import safe_name
from mmptrack.export.writing import HEIGHT, WIDTH
from mmptrack.files import replacing
from mmptrack.labelling.kinds import visible_boxes
from mmptrack.labelling.projector import Projector
from mmptrack.observations.observations import Observations
from mmptrack.observations.people import People

_FRAMES_AT_ONCE = 2000
_LEAST_VISIBILITY = 0.1


def write_results(
    out: Path,
    session: str,
    people: People,
    observations: Observations,
    projector: Projector,
    pictured: Mapping[str, NDArray[np.bool_]],
    kind: str,
) -> None:
    """`pictured` says in which frames each camera has a picture. Boxes count frames from 1, as in an export."""
    floor, frames = out / floor_path(session), observations.frames
    floor.parent.mkdir(exist_ok=True)
    with ExitStack() as stack:
        paths = {
            name: stack.enter_context(replacing(out / f"{safe_name(f'{session}-{name}')}.txt")) for name in pictured
        }
        table = table_of(people).select("frame", "id", "x_m", "y_m", "height_m")
        table.write_csv(stack.enter_context(replacing(floor)), float_precision=3)
        files = {name: stack.enter_context(path.open("wb")) for name, path in paths.items()}
        for some in np.split(people, people["frame"].searchsorted(frames[_FRAMES_AT_ONCE::_FRAMES_AT_ONCE])):
            for name, boxes in projector.boxes(some, observations.shapes, observations.sightings).items():
                shown = boxes[pictured[name][boxes["frame"]] & (boxes["visibility"] >= _LEAST_VISIBILITY)]
                rows = _mot_rows(table_of(shown), kind, frames.start)
                rows.write_csv(files[name], include_header=False, float_precision=2)


def _mot_rows(boxes: pl.DataFrame, kind: str, first_frame: int) -> pl.DataFrame:
    if kind == "visible":
        boxes = visible_boxes(boxes)
    unused = {name: pl.lit(-1) for name in "xyz"}
    placed = pl.col("frame") - first_frame + 1, "id", pl.col("left", "top") + 1
    return boxes.select(*placed, width=WIDTH, height=HEIGHT, confidence=pl.lit(1), **unused)
