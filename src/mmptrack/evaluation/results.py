"""A tracker's result files: boxes in MOTChallenge's columns, and floor positions."""

import logging
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from mmptrack.errors import MmptrackError
from mmptrack.evaluation.benchmark import ExportedSequence
from mmptrack.evaluation.tracked import TrackRun, boxes_path, read_run
from mmptrack.files import as_spelt, read_text
from mmptrack.session.locate import files_in
from mmptrack.tables import MAX_TITLE_LINES, parse_table, parsing_bytes, require_memory

log = logging.getLogger(__name__)

MAX_RESULT_BYTES = 2**29
_FIELDS = ["frame", "id", "left", "top", "width", "height"]
_ROW = re.compile(r'\s*"?-?\d[\d.eE+]*"?(?: *(?P<separator>[,;\t]) *| +)"?-?\d')


@dataclass(frozen=True)
class ResultFiles:
    boxes: dict[str, Path]  # by sequence
    floor: dict[str, Path]  # by session
    runs: dict[str, TrackRun]  # by session, for those that `track` wrote

    def missing(self, sequences: list[ExportedSequence]) -> list[str]:
        """Of each kind that there is any of."""
        boxes = [f"{each.name}.txt" for each in sequences if self.boxes and each.name not in self.boxes]
        floor = [f"floor/{each.session}.csv" for each in sequences if self.floor and each.session not in self.floor]
        return [*boxes, *dict.fromkeys(floor)]


def result_paths(results: Path) -> list[Path]:
    if not results.exists():
        raise MmptrackError(f"There is no {results}. Name the folder that holds the tracker's <sequence>.txt files.")
    if results.suffix.lower() == ".onnx":
        raise MmptrackError(f"{results} holds weights. Score reid weights on a reid export, and `track` with others.")
    if not results.is_dir():
        return [results]
    folders = results, results / "data", as_spelt(results / "floor")  # the second is TrackEval's layout
    return [folder / name for folder in folders if folder.is_dir() for name in files_in(folder, {".txt", ".csv"})]


def results_folder(results: Path) -> Path:
    return results if results.is_dir() else results.parent


def find_results(results: Path, sequences: list[ExportedSequence]) -> ResultFiles:
    """Boxes are named after their sequence or, if that leaves no doubt, after its camera."""
    folder, paths = results_folder(results), result_paths(results)
    files = ResultFiles({}, {}, {each.session: run for each in sequences if (run := read_run(folder, each.session))})
    tracked = {
        boxes_path(folder, session, camera): (session, camera)
        for session, run in files.runs.items()
        for camera in run.sizes_px
    }
    for path in paths:
        if path in tracked:
            files.boxes.update({each.name: path for each in sequences if (each.session, each.camera) == tracked[path]})
            continue
        stem = unicodedata.normalize("NFC", path.stem).casefold()
        if path.parent.name.casefold() == "floor":
            found, names = files.floor, {each.session for each in sequences if each.session.casefold() == stem}
        else:
            alone = len(sequences) == 1 and path == results
            named = (each for each in sequences if alone or stem in (each.name.casefold(), each.camera.casefold()))
            found, names = files.boxes, {each.name for each in named}
        if len(names) != 1:
            log.warning("%s is not named after one sequence, and is not scored.", path)
        elif found.setdefault(name := names.pop(), path) != path:
            raise MmptrackError(f"{found[name]} and {path} are both results for {name}. Remove one.")
    if not (files.boxes or files.floor):
        raise MmptrackError(
            f"{results} has no result for these sequences. Name the files "
            f"{', '.join(f'{each.name}.txt' for each in sequences)}, or floor/{sequences[0].session}.csv."
        )
    return files


def read_floor_results(path: Path) -> pl.DataFrame:
    """`frame, id, x_m, y_m`. An empty file means that nobody was found."""
    columns = "frame", "id", "x_m", "y_m"
    text = read_text(path, MAX_RESULT_BYTES)
    return parse_table(path, text if text.strip() else ",".join(columns), columns, unique=columns[:2]).select(columns)


def read_results(path: Path, frames: int) -> pl.DataFrame:
    """`frame, id, left, top, right, bottom`. Text above the first row is skipped."""
    lines = read_text(path, MAX_RESULT_BYTES).split("\n")
    require_memory(path, parsing_bytes(len(lines) * len(_FIELDS), sum(map(len, lines))))
    rows = pl.Series("text", lines).to_frame().with_row_index("line", 1)
    del lines
    rows = rows.filter(pl.col("text").str.contains(r'[^\s,;"]'))
    text = pl.col("text").str.replace_all('"', "", literal=True).str.strip_chars()
    first = next(
        ((n, found) for n, line in enumerate(rows["text"][:MAX_TITLE_LINES]) if (found := _ROW.match(line))), None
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
        f"has a frame past the last, {frames}. Score against the export that the tracker ran on": too_late,
        "has an id out of range. Detections, with id -1, cannot be scored as tracks": no_track,
        "has a negative size": (pl.col("width") < 0) | (pl.col("height") < 0),
        "repeats an id within a frame": ~pl.struct("frame", "id").is_first_distinct(),
    }
    for fault, is_wrong in faults.items():
        if len(wrong := rows.filter(is_wrong)):
            raise MmptrackError(f"{path}, line {wrong['line'][0]}: {wrong['text'][0][:60]!r} {fault}.")
    right, bottom = pl.col("left") + pl.col("width"), pl.col("top") + pl.col("height")
    return rows.select(pl.col("frame", "id").cast(pl.Int64), "left", "top", right=right, bottom=bottom)
