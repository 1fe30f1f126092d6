"""Reading the CSV files of `annotations/` and of `truth/`."""

from pathlib import Path

import polars as pl

from mmptrack.annotations.stamp import BOXES, FRAMES, TRACKS
from mmptrack.files import as_spelt, read_text
from mmptrack.geometry.pairs import EDGES
from mmptrack.tables import MAX_TABLE_BYTES, parse_table

_VISIBLE_EDGES = tuple(f"visible_{edge}" for edge in EDGES)
BOX_FIGURES = (*EDGES, "visibility", *_VISIBLE_EDGES)


def read_frames(folder: Path) -> pl.DataFrame:
    """`frame, time_s, camera, source_index`."""
    return _read(folder / FRAMES, ("frame", "camera", "source_index"), ("time_s",))


def read_tracks(folder: Path, *needed: str) -> pl.DataFrame:
    """`frame, id, x_m, y_m, scored`, and `time_s, height_m` if the file has them."""
    return _read(folder / TRACKS, ("frame", "id", "x_m", "y_m"), ("time_s", "height_m", "scored"), needed)


def read_boxes(folder: Path, camera: str, *needed: str) -> pl.DataFrame:
    """`frame, id, left, top, right, bottom, scored`, and `visibility, visible_left...` if the file has them."""
    path = as_spelt(folder / BOXES) / f"{camera}.csv"
    return _read(path, ("frame", "id", *EDGES), ("visibility", *_VISIBLE_EDGES, "scored"), needed)


def _read(
    path: Path, required: tuple[str, ...], optional: tuple[str, ...], needed: tuple[str, ...] = ()
) -> pl.DataFrame:
    """The first two columns name a row. Only optional ones, even if `needed`, may have empty cells."""
    path = as_spelt(path)
    table = parse_table(path, read_text(path, MAX_TABLE_BYTES), required, optional, needed, unique=required[:2])
    if "scored" not in optional:
        return table
    return table.with_columns(
        scored=pl.col("scored").fill_null(1) if "scored" in table.columns else pl.lit(1, pl.Int64)
    )
