"""Scoring an outside tracker's MOT result files against the annotations."""

import logging
from pathlib import Path

from mmptrack.errors import MmptrackError
from mmptrack.evaluation.evaluate import Evaluation, score_cameras
from mmptrack.evaluation.matching import compare_like_trackeval
from mmptrack.evaluation.results import read_results
from mmptrack.export.dataset import Dataset, View
from mmptrack.export.formats import mot
from mmptrack.export.labels import build_dataset
from mmptrack.export.takes import open_takes
from mmptrack.session.locate import files_in
from mmptrack.settings import Settings

log = logging.getLogger(__name__)


def evaluate_tracker(folder: Path, results: Path, settings: Settings | None = None) -> Evaluation:
    """Score as TrackEval would against the `mot` export that `settings.export` describes.

    `folder` is a session or holds some. `results` is a file `<sequence>.txt`, or a folder of such files.
    """
    settings = settings or Settings()
    options = settings.export.model_copy(update={"boxes": settings.evaluation.boxes or settings.export.boxes})
    dataset = build_dataset(open_takes([Path(folder)]), options, mot.FORMAT)
    min_iou = settings.evaluation.min_iou
    comparisons = {
        view.name: compare_like_trackeval(
            mot.ground_truth(view, dataset.last_id), read_results(path, len(view.pictures)), min_iou
        )
        for view, path in _files(dataset, Path(results)).items()
    }
    return score_cameras(comparisons, dataset.kind, min_iou)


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
