"""Writing the CSV files. They are replaced together, and never over a change made by hand."""

import mmap
from bisect import bisect_left
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.annotations.box_edits import BoxEdits, write_box_edits
from mmptrack.annotations.raw import load_array, save_array
from mmptrack.annotations.stamp import (
    BLOCK_BYTES,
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
from mmptrack.files import replacing, sync
from mmptrack.observations.people import People
from mmptrack.parallel import ordered_map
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


def differing_frames(old: NDArray[R], new: NDArray[R]) -> range:
    """From the first frame in which two sets of rows differ to the last; empty if they are equal."""
    count = min(len(old), len(new))

    def differences(one: NDArray[R], two: NDArray[R]) -> NDArray[np.intp]:
        """Among rows of equal number. Bytes compare many times faster than fields, and NaN equals NaN."""
        return np.flatnonzero(one.view(np.uint32) != two.view(np.uint32)) * 4 // one.itemsize

    head = differences(old[:count], new[:count]).min(initial=count)
    tail = min(count - 1 - differences(old[len(old) - count :], new[len(new) - count :]).max(initial=-1), count - head)
    frames = np.concatenate([rows["frame"][head : len(rows) - tail] for rows in (old, new)])
    return range(frames.min(), frames.max() + 1) if len(frames) else range(0)


def _offsets(path: Path, frames: range) -> tuple[int, int]:
    """Where the lines of those frames begin and end, in a table that mmptrack wrote."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:

        def next_line(offset: int) -> int:
            return text.find(b"\n", offset) + 1

        def frame_after(offset: int) -> int:
            start = next_line(offset)
            return int(text[start : text.find(b",", start)]) if start < len(text) else frames.stop

        start, stop = (bisect_left(range(len(text)), frame, key=frame_after) for frame in (frames.start, frames.stop))
        return next_line(start), next_line(stop)


def read_written_boxes(annotations: Annotations, camera: str, frames: range | None = None) -> pl.DataFrame:
    """As `write_tables` was given them. Unlike `tables.read_boxes`, only for a file that nobody has changed."""
    path = annotations.folder / boxes_name(camera)
    start, stop = _offsets(path, annotations.summary.frames if frames is None else frames)
    with path.open("rb") as file:
        header = file.readline()
        file.seek(start)
        return pl.read_csv(header + file.read(stop - start), schema=table_of(np.empty(0, BOX)).schema)


def write_tables(
    annotations: Annotations,
    people: People,
    labels: Iterable[LabelChunk],
    stamp: Stamp,
    frames: range | None,
    box_edits: BoxEdits,
) -> Stamp:
    """`labels` are those of `people`, in order. Returns `stamp` as it was stored, with the tables' checksums.

    With `frames`, the labels are of those alone, and the other lines are copied from the tables as they are.
    """
    folder, raw_folder = annotations.folder, annotations.raw_folder
    (folder / BOXES).mkdir(exist_ok=True)
    with ExitStack() as replacements:
        names = [name for name in table_names(annotations.summary.cameras) if frames is None or name != FRAMES]
        scratches = {name: replacements.enter_context(replacing(folder / name)) for name in names}
        with ExitStack() as opened:
            files = {name: opened.enter_context(scratch.open("wb")) for name, scratch in scratches.items()}
            kept = {name: _offsets(folder / name, frames) for name in names} if frames else {}
            if frames is None:
                _append(files[FRAMES], _frames(annotations))
            for name, (start, _) in kept.items():
                _copy(folder / name, 0, start, files[name])
            for chunk in labels:
                _append(files[TRACKS], _tracks(annotations, chunk.people))
                for camera, boxes in chunk.boxes.items():
                    _append(files[boxes_name(camera)], boxes, decimals=2)
            for name, (_, stop) in kept.items():
                _copy(folder / name, stop, (folder / name).stat().st_size, files[name])
        annotations.require_unedited()
        # A kill between the replacements leaves old and new tables, none of which must pass for a hand edit.
        old = read_stamp(raw_folder).checksums
        new = {FRAMES: old.get(FRAMES, ())} | dict(
            zip(names, ordered_map(_synced_checksum, scratches.values(), None), strict=True)
        )
        write_stamp(raw_folder, Stamp(checksums={name: (*old.get(name, ()), *new[name]) for name in new}))
    write_box_edits(annotations, box_edits)
    if stamp.corrected:
        with replacing(raw_folder / f"{_SHOWN}.npy") as scratch:
            save_array(scratch, people)
    write_stamp(raw_folder, stamp := stamp.model_copy(update={"checksums": new}))
    return stamp


def _synced_checksum(path: Path) -> tuple[int, ...]:
    sync(path)
    return (checksum(path),)


def _copy(path: Path, start: int, stop: int, target: BinaryIO) -> None:
    with path.open("rb", buffering=0) as file:
        file.seek(start)
        for offset in range(start, stop, BLOCK_BYTES):
            target.write(file.read(min(BLOCK_BYTES, stop - offset)))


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
