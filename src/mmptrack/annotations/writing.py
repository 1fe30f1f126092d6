"""Writing the CSV files. They are replaced together, and never over a change made by hand."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import BinaryIO, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.annotations.raw import load_array, save_array
from mmptrack.annotations.stamp import (
    BOXES,
    FRAMES,
    TRACKS,
    Stamp,
    boxes_name,
    checksum,
    read_stamp,
    table_names,
    write_stamp,
)
from mmptrack.annotations.store import Annotations
from mmptrack.annotations.tables import BOX_FIGURES
from mmptrack.files import replacing
from mmptrack.observations.people import People
from mmptrack.rows import R, Row, row_dtype

_SHOWN = "shown"  # the rows that the tables show, if they are not the raw ones


class Box(Row):  # type: ignore[misc]
    """One person in one camera's picture of one frame."""


BOX = row_dtype(Box, frame="i4", id="i4", **dict.fromkeys(BOX_FIGURES, "f4"))


class LabelChunk(NamedTuple):
    """The labels of some whole frames, by frame and then id."""

    people: People
    boxes: dict[str, pl.DataFrame]  # by camera, with the columns of BOX


def table_of(rows: NDArray[R]) -> pl.DataFrame:
    return pl.DataFrame({name: np.ascontiguousarray(rows[name]) for name in rows.dtype.names or ()}, nan_to_null=True)


def has_tables(annotations: Annotations) -> bool:
    return all((annotations.folder / name).is_file() for name in table_names(annotations.summary.cameras))


def read_shown(annotations: Annotations) -> People | None:
    """The rows that the tables were written from, if all the tables are there and that is known."""
    stamp = read_stamp(annotations.raw_folder)
    if not stamp.source or not has_tables(annotations):
        return None
    try:
        return load_array(annotations.raw_folder, _SHOWN).copy() if stamp.corrected else annotations.raw.people
    except (OSError, ValueError, EOFError):
        return None


def read_written_boxes(annotations: Annotations, camera: str) -> pl.DataFrame:
    """As `write_tables` was given them. Unlike `tables.read_boxes`, only for a file that nobody has changed."""
    return pl.read_csv(annotations.folder / boxes_name(camera), schema=table_of(np.empty(0, BOX)).schema, glob=False)


def write_tables(annotations: Annotations, people: People, labels: Iterable[LabelChunk], stamp: Stamp) -> Stamp:
    """`labels` are those of `people`, in order. Returns `stamp` as it was stored, with the tables' checksums."""
    folder, raw_folder = annotations.folder, annotations.raw_folder
    (folder / BOXES).mkdir(exist_ok=True)
    with ExitStack() as replacements:
        names = table_names(annotations.summary.cameras)
        scratches = {name: replacements.enter_context(replacing(folder / name)) for name in names}
        with ExitStack() as opened:
            files = {name: opened.enter_context(scratch.open("wb")) for name, scratch in scratches.items()}
            _append(files[FRAMES], _frames(annotations))
            for chunk in labels:
                _append(files[TRACKS], _tracks(annotations, chunk.people))
                for camera, boxes in chunk.boxes.items():
                    _append(files[boxes_name(camera)], boxes, decimals=2)
        annotations.require_unedited()
        # A kill between the replacements leaves old and new tables, none of which must pass for a hand edit.
        old, new = read_stamp(raw_folder).checksums, {name: (checksum(path),) for name, path in scratches.items()}
        write_stamp(raw_folder, Stamp(checksums={name: (*old.get(name, ()), *new[name]) for name in names}))
    if stamp.corrected:
        with replacing(raw_folder / f"{_SHOWN}.npy") as scratch:
            save_array(scratch, people)
    write_stamp(raw_folder, stamp := stamp.model_copy(update={"checksums": new}))
    return stamp


def _append(file: BinaryIO, table: pl.DataFrame, decimals: int | None = None) -> None:
    """Through Python's own file, whose errors say what the system refused."""
    file.write(table.write_csv(include_header=not file.tell(), float_precision=decimals).encode())


def _frames(annotations: Annotations) -> pl.DataFrame:
    tables = [
        table_of(rows).select(
            "frame", time_s=annotations.times_s(rows["frame"]), camera=pl.lit(name), source_index="index"
        )
        for name, rows in annotations.pictures.items()
    ]
    return pl.concat(tables).sort("frame", maintain_order=True)


def _tracks(annotations: Annotations, people: People) -> pl.DataFrame:
    metres = pl.col("x_m", "y_m", "height_m").cast(pl.Float64).round(3)
    return table_of(people).select("frame", pl.Series("time_s", annotations.times_s(people["frame"])), "id", metres)
