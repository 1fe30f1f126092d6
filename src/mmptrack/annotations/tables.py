"""Reading the CSV files of `annotations/` and of `truth/`, which people may have typed or saved from a spreadsheet."""

import csv
import io
import itertools
import re
from pathlib import Path

import polars as pl

from mmptrack.annotations.stamp import BOXES, FRAMES, TRACKS
from mmptrack.errors import MmptrackError
from mmptrack.files import as_spelt, read_text
from mmptrack.geometry.pairs import EDGES

MAX_TABLE_BYTES = 2**30

_VISIBLE_EDGES = tuple(f"visible_{edge}" for edge in EDGES)
BOX_FIGURES = (*EDGES, "visibility", *_VISIBLE_EDGES)
_WHOLE = {"frame", "id", "source_index", "scored"}
_MAX_TITLE_LINES = 50
_LINE = " line"  # no column has this name, since headings are stripped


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
    """Known columns as numbers and further ones as text. Only optional ones, even if `needed`, may have empty cells."""
    path = as_spelt(path)
    cells, separator = _cells(path, read_text(path, MAX_TABLE_BYTES), (*required, *needed))
    numeric = [name for name in (*required, *optional) if name in cells.columns and name != "camera"]
    table = cells.with_columns(_number(name, decimal_comma=separator != ",") for name in numeric)

    def refuse(wrong: pl.Series, name: str, fault: str) -> None:
        if wrong.any():
            row = cells.filter(wrong).row(0, named=True)
            raise MmptrackError(f"{path}, line {row[_LINE]}: {name} is {(row[name] or '')[:40]!r}, {fault}.")

    for name in required:
        refuse(cells[name].is_null(), name, "but every row needs a value there")
    for name in numeric:
        refuse(cells[name].is_not_null() & ~table[name].is_finite().fill_null(False), name, "which is not a number")
        if name in _WHOLE:
            values = table[name]
            refuse((values % 1 != 0) | (values < 0) | (values >= 2**31), name, "but must be a whole number from 0")
    for name in {"scored", "visibility"}.intersection(numeric):
        refuse((table[name] < 0) | (table[name] > 1), name, "but must be from 0 to 1")
    for near, far in (("left", "right"), ("top", "bottom")):
        if far in required:
            refuse(table[far] < table[near], far, f"less than {near}. Give the box's edges, not its size")
    refuse(~table.select(pl.struct(required[:2]).is_first_distinct()).to_series(), required[1], "twice in that frame")

    if "scored" in optional:
        table = table.with_columns(scored=pl.col("scored").fill_null(1) if "scored" in numeric else 1)
    return table.drop(_LINE).cast(dict.fromkeys(_WHOLE.intersection(table.columns), pl.Int64))


def _number(name: str, decimal_comma: bool) -> pl.Expr:
    text = pl.col(name)
    if name == "scored":
        text = text.str.to_lowercase().replace({"true": "1", "false": "0"})
    if decimal_comma and name not in _WHOLE:
        text = text.str.replace(",", ".", literal=True)
    return text.cast(pl.Float64, strict=False)


def _cells(path: Path, text: str, required: tuple[str, ...]) -> tuple[pl.DataFrame, str]:
    """The rows that are not blank, as stripped text, with their line numbers."""
    skipped, separator, headings = _find_header(path, text[: 2**16].split("\n")[:_MAX_TITLE_LINES], required)
    try:
        cells = pl.read_csv(io.StringIO(text), separator=separator, skip_lines=skipped, infer_schema=False)
    except pl.exceptions.PolarsError as error:
        raise MmptrackError(
            f"{path} is not a table with one value under each heading ({str(error).splitlines()[0]}). "
            "Look for an unclosed quote, or for decimal commas between comma separators."
        ) from error
    cells = cells.select(
        pl.nth(index).str.strip_chars().replace("", None).alias(name) for index, name in enumerate(headings) if name
    )
    blank = pl.all_horizontal(pl.exclude(_LINE).is_null())
    return cells.with_row_index(_LINE, skipped + 2).filter(~blank), separator


def _find_header(path: Path, lines: list[str], required: tuple[str, ...]) -> tuple[int, str, list[str]]:
    """The line that names the most required columns, its separator, and its headings with `X (m)` as `x_m`."""
    readings = [
        (
            number,
            separator,
            [
                re.sub(r"\W+", "_", cell).strip("_").lower()
                for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            ],
        )
        for number, line in enumerate(lines)
        for separator in ",;\t"
    ]
    number, separator, headings = max(readings, key=lambda reading: len(set(required).intersection(reading[2])))
    if missing := [name for name in required if name not in headings]:
        raise MmptrackError(
            f"{path} has no column {', '.join(missing)}. It needs a header line with {', '.join(required)}, "
            "separated by commas, semicolons or tabs."
        )
    named = sorted(filter(None, headings))
    if repeated := {name for name, following in itertools.pairwise(named) if name == following}:
        raise MmptrackError(f"{path}, line {number + 1}: the column {min(repeated)!r} appears twice. Remove one.")
    return number, separator, headings
