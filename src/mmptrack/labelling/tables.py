"""Writing tracks.csv and the files of boxes."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.files import replacing
from mmptrack.labelling.projector import Projector
from mmptrack.parallel import ordered_map
from mmptrack.session.session import Session

_FEWEST_ROWS, _MOST_ROWS, _CHUNKS = 256, 20_000, 16


def chunks(people: NDArray[np.void]) -> Iterator[NDArray[np.void]]:
    """Runs of whole frames, small enough to share out among threads. There is always one."""
    size = min(max(len(people) // _CHUNKS, _FEWEST_ROWS), _MOST_ROWS)
    frames = np.ascontiguousarray(people["frame"])
    yield from np.split(people, np.unique(np.searchsorted(frames, frames[size::size])))


def table_of(rows: NDArray[np.void]) -> pl.DataFrame:
    return pl.DataFrame({name: np.ascontiguousarray(rows[name]) for name in rows.dtype.names or ()}, nan_to_null=True)


def write_track_rows(file: BinaryIO, people: NDArray[np.void], times_s: NDArray[np.float64]) -> None:
    """Append PERSON rows to tracks.csv, with the header if the file is empty."""
    table = table_of(people[["frame", "id", "x_m", "y_m", "height_m"]]).with_columns(
        pl.col(pl.Float32).cast(pl.Float64).round(3)
    )
    table = table.insert_column(1, pl.Series("time_s", times_s[people["frame"]].round(6)))
    table.write_csv(file, include_header=not file.tell())


def write_box_rows(file: BinaryIO, boxes: pl.DataFrame) -> None:
    """Append to a camera's file, with the header if the file is empty."""
    boxes.write_csv(file, include_header=not file.tell(), float_precision=2)


def write_tables(
    folder: Path,
    session: Session,
    projector: Projector,
    people: NDArray[np.void],
    shapes: NDArray[np.int8],
    workers: int | None = None,
) -> None:
    """A camera gets boxes only in the frames of which it has a picture."""
    (folder / "boxes").mkdir(exist_ok=True)
    timeline = session.timeline
    with ExitStack() as stack:

        def opened(path: Path) -> BinaryIO:
            return stack.enter_context(stack.enter_context(replacing(path)).open("wb"))

        tracks = opened(folder / "tracks.csv")
        files = {name: opened(folder / "boxes" / f"{name}.csv") for name in session.cameras}
        for rows, boxes in ordered_map(lambda rows: (rows, projector.boxes(rows, shapes)), chunks(people), workers):
            write_track_rows(tracks, rows, timeline.times_s)
            for name, seen in boxes.items():
                write_box_rows(files[name], table_of(seen[timeline.labelled[name][seen["frame"]] >= 0]))


def write_frames(folder: Path, session: Session, frames: NDArray[np.int64]) -> None:
    timeline = session.timeline
    times_s = timeline.times_s[frames].round(6)
    tables = [
        pl.DataFrame({"frame": frames, "time_s": times_s, "camera": name, "source_index": indices[frames]})
        for name, indices in timeline.labelled.items()
    ]
    table = pl.concat(tables).filter(pl.col("source_index") >= 0).sort("frame", maintain_order=True)
    table.write_csv(folder / "frames.csv")
