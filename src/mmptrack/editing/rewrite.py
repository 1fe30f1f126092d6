"""Rewriting the CSV files after an edit without projecting again what only changed its id."""

from pathlib import Path

import numpy as np
import polars as pl

from mmptrack.annotations.store import Annotations
from mmptrack.editing.tracks import Rows
from mmptrack.files import replacing
from mmptrack.parallel import ordered_map
from mmptrack.session.session import Session

_UNSEEN = ("id", "score")  # the fields that boxes do not depend on


def table_paths(session: Session, folder: Path) -> list[Path]:
    return [folder / "tracks.csv", *(folder / "boxes" / f"{name}.csv" for name in session.cameras)]


def write_people(
    session: Session, annotations: Annotations, people: Rows, shown: Rows | None, workers: int | None
) -> None:
    """Make the files show `people`. `shown` is what they show now, if that is known."""
    # Numba is slow to import, and most calls of `publish` have nothing to write.
    from mmptrack.labelling.projector import BOX, Projector
    from mmptrack.labelling.tables import chunks, table_of, write_box_rows, write_tables, write_track_rows

    folder, shapes = annotations.folder, annotations.raw.shapes
    if shown is None:
        write_tables(folder, session, Projector.for_annotations(session, annotations), people, shapes, workers)
        return
    if np.array_equal(people.view(np.uint8), shown.view(np.uint8)):
        return
    ids, changed = _differences(table_of(shown), table_of(people))
    fresh = []
    if len(moved := people[np.isin(people["frame"], changed)]):
        projector = Projector.for_annotations(session, annotations)
        fresh = list(ordered_map(lambda rows: projector.boxes(rows, shapes), chunks(moved), workers))

    tracks_path, *box_paths = table_paths(session, folder)
    with replacing(tracks_path) as scratch, scratch.open("wb") as file:
        write_track_rows(file, people, session.timeline.times_s)
    schema = table_of(np.empty(0, BOX)).schema
    for name, path in zip(session.cameras, box_paths, strict=True):
        kept = pl.read_csv(path, schema=schema, glob=False).join(ids, on=["frame", "id"], maintain_order="left")
        has_picture = session.timeline.labelled[name] >= 0
        made = [table_of(boxes[name][has_picture[boxes[name]["frame"]]]) for boxes in fresh]
        table = pl.concat([kept.with_columns(id="new_id").drop("new_id"), *made]).sort("frame", "id")
        with replacing(path) as scratch, scratch.open("wb") as file:
            write_box_rows(file, table)


def _differences(old: pl.DataFrame, new: pl.DataFrame) -> tuple[pl.DataFrame, np.ndarray]:
    """`frame, id, new_id` for the frames that hold the same bodies as before, and the numbers of the other frames."""
    body = [name for name in old.columns if name not in _UNSEEN]
    old_bodies, new_bodies = (table.unique(body, keep="none") for table in (old, new.rename({"id": "new_id"})))
    pairs = old_bodies.join(new_bodies, on=body).select("frame", "id", "new_id")
    frames = [table["frame"].to_numpy() for table in (old, new, pairs)]
    length = max(each.max(initial=0) for each in frames) + 1
    before, after, paired = (np.bincount(each, minlength=length) for each in frames)
    differs = (before != paired) | (after != paired)
    return pairs.filter(~differs[frames[2]]), np.flatnonzero(differs)
