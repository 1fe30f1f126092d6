"""A tracker's result file, in MOTChallenge's columns."""

import re
from pathlib import Path

import polars as pl

from mmptrack.errors import MmptrackError
from mmptrack.files import read_text

MAX_RESULT_BYTES = 2**29
_FIELDS = ["frame", "id", "left", "top", "width", "height"]
_MAX_TITLE_LINES = 50
_ROW = re.compile(r'\s*"?-?\d[\d.eE+]*"?(?: *(?P<separator>[,;\t]) *| +)"?-?\d')


def read_results(path: Path, frames: int) -> pl.DataFrame:
    """`frame, id, left, top, right, bottom`. Text above the first row is skipped."""
    lines = pl.Series("text", read_text(path, MAX_RESULT_BYTES).split("\n")).to_frame().with_row_index("line", 1)
    rows = lines.filter(pl.col("text").str.contains(r'[^\s,;"]'))
    text = pl.col("text").str.replace_all('"', "", literal=True).str.strip_chars()
    first = next(
        ((n, found) for n, line in enumerate(rows["text"][:_MAX_TITLE_LINES]) if (found := _ROW.match(line))), None
    )
    if first is None and len(rows) > 1:
        raise MmptrackError(f"{path} has no rows of {', '.join(_FIELDS)}. Is it a tracker's result?")
    rows, separator = (rows[first[0] :], first[1]["separator"] or " ") if first else (rows.clear(), ",")
    if separator == ",":
        text = pl.col("text").str.replace_all(r'"([^",]*)"', "$1")  # a comma within quotes is refused below
    else:
        text = text.str.replace_all(",", ".", literal=True)
    cells = (text.str.replace_all(r"\s+", " ") if separator == " " else text).str.split_exact(
        separator, len(_FIELDS) - 1
    )
    rows = rows.with_columns(cells.struct.rename_fields(_FIELDS).struct.unnest())
    rows = rows.with_columns(pl.col(_FIELDS).str.strip_chars().cast(pl.Float64, strict=False))

    too_late, no_track = pl.col("frame") > frames, ~pl.col("id").is_between(0, 2**53)
    faults = {
        "is not frame, id, left, top, width, height": ~pl.all_horizontal(pl.col(_FIELDS).is_finite().fill_null(False)),
        "has a frame or an id that is not a whole number": (pl.col("frame") % 1 != 0) | (pl.col("id") % 1 != 0),
        "has a frame below 1, where MOT frames count from 1": pl.col("frame") < 1,
        f"has a frame past the last, {frames}. If the export had options, give its settings.yaml as --config": too_late,
        "has an id out of range. Detections, with id -1, cannot be scored as tracks": no_track,
        "has a negative size": (pl.col("width") < 0) | (pl.col("height") < 0),
        "repeats an id within a frame": ~pl.struct("frame", "id").is_first_distinct(),
    }
    for fault, is_wrong in faults.items():
        if len(wrong := rows.filter(is_wrong)):
            raise MmptrackError(f"{path}, line {wrong['line'][0]}: {wrong['text'][0][:60]!r} {fault}.")
    right, bottom = pl.col("left") + pl.col("width"), pl.col("top") + pl.col("height")
    return rows.select(pl.col("frame", "id").cast(pl.Int64), "left", "top", right=right, bottom=bottom)
