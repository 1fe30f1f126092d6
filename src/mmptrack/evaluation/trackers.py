"""Scoring an outside tracker's MOT result files against the annotations."""

import logging
from pathlib import Path

import polars as pl

from mmptrack.errors import MmptrackError
from mmptrack.evaluation.evaluate import Evaluation, score_cameras
from mmptrack.evaluation.matching import compare_like_trackeval
from mmptrack.export.dataset import Dataset, View
from mmptrack.export.formats import mot
from mmptrack.export.labels import build_dataset
from mmptrack.export.sources import open_sources
from mmptrack.files import read_text
from mmptrack.session.locate import files_in
from mmptrack.settings import Settings

log = logging.getLogger(__name__)

MAX_RESULT_BYTES = 2**29
_FIELDS = ["frame", "id", "left", "top", "width", "height"]


def evaluate_tracker(folder: Path, results: Path, settings: Settings | None = None) -> Evaluation:
    """Score as TrackEval would against the `mot` export that `settings.export` describes.

    `folder` is a session or holds some. `results` is a file `<sequence>.txt`, or a folder of such files.
    """
    settings = settings or Settings()
    options = settings.export.model_copy(update={"boxes": settings.evaluation.boxes or settings.export.boxes})
    dataset = build_dataset(open_sources([Path(folder)]), options, mot.FORMAT)
    min_iou = settings.evaluation.min_iou
    comparisons = {
        view.name: compare_like_trackeval(mot.ground_truth(view), read_results(path, len(view.pictures)), min_iou)
        for view, path in _files(dataset, Path(results)).items()
    }
    return score_cameras(comparisons, dataset.settings.boxes or "full", min_iou)


def _files(dataset: Dataset, results: Path) -> dict[View, Path]:
    """A file is named after its sequence or, if that leaves no doubt, after its camera."""
    if not results.exists():
        raise MmptrackError(f"There is no {results}. Name the folder that holds the tracker's <sequence>.txt files.")
    if (results / "data").is_dir():
        results /= "data"  # TrackEval's layout
    paths = [results / name for name in files_in(results, {".txt", ".csv"})] if results.is_dir() else [results]
    views = [view for _, view in dataset.views()]
    found: dict[View, Path] = {}
    for path in paths:
        named = [view for view in views if path.stem.casefold() in (view.name.casefold(), view.camera.name.casefold())]
        if len(views) == 1 and path == results:
            named = views
        if len(named) != 1:
            log.warning("%s is not named after one sequence, and is not scored.", path)
        elif found.setdefault(named[0], path) != path:
            raise MmptrackError(f"{found[named[0]]} and {path} are both results for {named[0].name}. Remove one.")
    missing = ", ".join(f"{view.name}.txt" for view in views if view not in found)
    if not found:
        raise MmptrackError(f"{results} has no result for these sequences. Name the files {missing}.")
    if missing and results.is_dir():
        log.warning("%s lacks %s. The scores leave those sequences out.", results, missing)
    return {view: found[view] for view in views if view in found}


def read_results(path: Path, frames: int) -> pl.DataFrame:
    """`frame, id, left, top, right, bottom`, with the first pixel at 0. Text above the first row is skipped."""
    lines = pl.Series("text", read_text(path, MAX_RESULT_BYTES).split("\n")).to_frame().with_row_index("line", 1)
    text = pl.col("text").str.replace_all('"', "").str.strip_chars()
    # Commas are decimal marks in a line that semicolons or tabs divide.
    text = pl.when(text.str.contains(r"^[^,]*[;\t]")).then(text.str.replace_all(",", ".")).otherwise(text)
    cells = text.str.replace_all(r" *[,;\t] *| +", ",").str.split_exact(",", len(_FIELDS) - 1)
    rows = lines.filter(pl.col("text").str.contains(r'[^\s,;"]')).with_columns(
        cells.struct.rename_fields(_FIELDS).struct.unnest()
    )
    rows = rows.with_columns(pl.col(_FIELDS).cast(pl.Float64, strict=False))
    has_begun = pl.col("frame").is_not_null() & pl.col("id").is_not_null()
    if rows.filter(has_begun).height or len(rows) > 1:
        rows = rows.slice(rows.select(has_begun.arg_max()).item())
    else:
        rows = rows.clear()

    faults = {
        "is not frame, id, left, top, width, height": ~pl.all_horizontal(pl.col(_FIELDS).is_finite().fill_null(False)),
        "has a frame or an id that is not a whole number": (pl.col("frame") % 1 != 0) | (pl.col("id") % 1 != 0),
        "has a frame below 1, where MOT frames count from 1": pl.col("frame") < 1,
        f"has a frame past the last, {frames}. If the export had options, give its settings.yaml as --config": pl.col(
            "frame"
        )
        > frames,
        "has an id out of range. Detections, with id -1, cannot be scored as tracks": ~pl.col("id").is_between(
            0, 2**53
        ),
        "has a negative size": (pl.col("width") < 0) | (pl.col("height") < 0),
        "repeats an id within a frame": ~pl.struct("frame", "id").is_first_distinct(),
    }
    for fault, is_wrong in faults.items():
        if len(wrong := rows.filter(is_wrong)):
            raise MmptrackError(f"{path}, line {wrong['line'][0]}: {wrong['text'][0][:60]!r} {fault}.")
    left, top = pl.col("left") - mot.FIRST_PIXEL, pl.col("top") - mot.FIRST_PIXEL
    return rows.select(
        pl.col("frame", "id").cast(pl.Int64), left, top, right=left + pl.col("width"), bottom=top + pl.col("height")
    )
