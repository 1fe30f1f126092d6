"""Writing a results folder, as `evaluation.results` reads it."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.annotations.store import FOLDER
from mmptrack.annotations.writing import table_of
from mmptrack.errors import MmptrackError
from mmptrack.evaluation.benchmark import is_export
from mmptrack.evaluation.tracked import TrackRun, boxes_path, read_run, run_path
from mmptrack.export.formats.mot import floor_path
from mmptrack.export.writing import HEIGHT, WIDTH
from mmptrack.files import replacing, require_writable
from mmptrack.labelling.kinds import visible_boxes
from mmptrack.labelling.projector import Projector
from mmptrack.observations.observations import Observations
from mmptrack.observations.people import People
from mmptrack.settings.export import BARELY_VISIBLE

_FRAMES_AT_ONCE = 2000


def check_folder(out: Path, session: str, source: str) -> None:
    """An export has true tracks under the very names of the results."""
    places = out.resolve(), *out.resolve().parents
    if is_export(out) or any(place.name == FOLDER and (place / "raw").is_dir() for place in places):
        raise MmptrackError(f"{out} is for labels. Name a folder of its own for the results, with --out.")
    if (earlier := read_run(out, session)) and earlier.source != source:
        raise MmptrackError(
            f"{out} holds the results of a session {session} in another folder. Give another --out, or delete "
            f"{run_path(out, session)} to replace them."
        )
    require_writable(out)


def write_results(
    out: Path,
    session: str,
    run: TrackRun,
    people: People,
    observations: Observations,
    projector: Projector,
    pictured: Mapping[str, NDArray[np.bool_]],
) -> None:
    """`pictured` says in which frames each camera has a picture. The session's earlier results are replaced."""
    floor, earlier = out / floor_path(session), read_run(out, session)
    floor.parent.mkdir(exist_ok=True)
    starts = people["frame"].searchsorted(observations.frames[_FRAMES_AT_ONCE::_FRAMES_AT_ONCE])
    with ExitStack() as stack:
        stack.enter_context(replacing(run_path(out, session))).write_text(run.model_dump_json(), encoding="utf-8")
        table = table_of(people).select("frame", "id", "x_m", "y_m", "height_m")
        table.write_csv(stack.enter_context(replacing(floor)), float_precision=3)
        paths = {name: stack.enter_context(replacing(boxes_path(out, session, name))) for name in pictured}
        files = {name: stack.enter_context(path.open("wb")) for name, path in paths.items()}
        for some in np.split(people, starts):
            for name, boxes in projector.boxes(some, observations.shapes, observations.sightings).items():
                shown = boxes[pictured[name][boxes["frame"]] & (boxes["visibility"] >= BARELY_VISIBLE)]
                _mot_rows(table_of(shown), run.boxes).write_csv(files[name], include_header=False, float_precision=2)
    for name in earlier.sizes_px.keys() - pictured.keys() if earlier else ():
        boxes_path(out, session, name).unlink(missing_ok=True)


def _mot_rows(boxes: pl.DataFrame, kind: str) -> pl.DataFrame:
    if kind == "visible":
        boxes = visible_boxes(boxes)
    unused = {name: pl.lit(-1) for name in "xyz"}
    placed = pl.col("frame") + 1, "id", pl.col("left", "top") + 1
    return boxes.select(*placed, width=WIDTH, height=HEIGHT, confidence=pl.lit(1), **unused)
