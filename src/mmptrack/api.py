"""The Python interface. These names are documented and kept; all other modules may change.

Each function imports what it needs, since all of it together takes over a second.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import polars as pl

from mmptrack.errors import MmptrackError, explained
from mmptrack.settings import Settings, load_settings

__all__ = [
    "Labels",
    "MmptrackError",
    "annotate",
    "calibrate",
    "evaluate",
    "export",
    "load_settings",
    "read_annotations",
    "stats",
    "track",
]


@dataclass(frozen=True)
class Labels:
    """A session's corrected annotations. The tables have the columns of the CSV files."""

    fps: float
    frames: pl.DataFrame
    tracks: pl.DataFrame
    boxes: dict[str, pl.DataFrame]  # by camera
    names: dict[int, str]  # those given in review, by id


@explained()
def calibrate(folder: Path | str, settings: Settings | None = None) -> Path:
    """As `mmptrack calibrate`. Returns the path of calibration.json."""
    from mmptrack.calibration.calibrate import calibrate as _calibrate

    return _calibrate(Path(folder), (settings or Settings()).calibration).path


@explained()
def annotate(
    session: Path | str,
    settings: Settings | None = None,
    *,
    calibration: Path | str | None = None,
    start_s: float | None = None,
    end_s: float | None = None,
    workers: int | None = None,
) -> Path:
    """As `mmptrack annotate`. Returns the path of annotations/."""
    from mmptrack.pipeline.annotate import annotate as _annotate

    path = None if calibration is None else Path(calibration)
    settings = settings or Settings()
    return _annotate(Path(session), settings, calibration=path, start_s=start_s, end_s=end_s, workers=workers).folder


@explained()
def read_annotations(session: Path | str) -> Labels:
    """Needs no recording."""
    from mmptrack.annotations.tables import read_boxes, read_frames, read_tracks
    from mmptrack.editing.correct import person_names
    from mmptrack.pipeline.update import open_corrected

    annotations = open_corrected(Path(session))
    folder = annotations.folder
    tracks = read_tracks(folder).drop("scored")
    boxes = {name: read_boxes(folder, name).drop("scored") for name in annotations.summary.cameras}
    return Labels(annotations.summary.fps, read_frames(folder), tracks, boxes, person_names(annotations))


@explained()
def export(
    sessions: Path | str | Sequence[Path | str],
    out: Path | str | None = None,
    settings: Settings | None = None,
    *,
    workers: int | None = None,
    withhold: Path | str | None = None,
) -> Path:
    """As `mmptrack export`. Returns the folder of the data set."""
    from mmptrack.export.export import export as _export

    return _export(sessions, out, settings, workers=workers, withhold=withhold).folder


@explained()
def track(
    session: Path | str,
    weights: Path | str,
    out: Path | str,
    settings: Settings | None = None,
    *,
    calibration: Path | str | None = None,
    start_s: float | None = None,
    end_s: float | None = None,
    workers: int | None = None,
) -> Path:
    """As `mmptrack track`. Returns the results folder."""
    from mmptrack.inference.track import track as _track

    paths, given = (Path(session), Path(weights), Path(out)), None if calibration is None else Path(calibration)
    settings = settings or Settings()
    return _track(*paths, settings, calibration=given, start_s=start_s, end_s=end_s, workers=workers).folder


@explained()
def evaluate(export: Path | str, results: Path | str, settings: Settings | None = None) -> dict[str, Any]:
    """As `mmptrack evaluate --results`. Returns what `--json` prints."""
    from mmptrack.evaluation.retrieval import evaluate_retrieval, holds_crops
    from mmptrack.evaluation.trackers import evaluate_tracker

    folder = Path(export)
    if holds_crops(folder):
        return {key: asdict(each) for key, each in evaluate_retrieval(folder, Path(results), settings).items()}
    return asdict(evaluate_tracker(folder, Path(results), settings))


@explained()
def stats(sessions: Path | str | Sequence[Path | str], settings: Settings | None = None) -> dict[str, Any]:
    """Returns what `mmptrack stats --json` prints, and writes no page."""
    from mmptrack.stats.stats import statistics

    return statistics(list(map(Path, [sessions] if isinstance(sessions, Path | str) else sessions)), settings)
