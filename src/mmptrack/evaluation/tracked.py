"""The results of `mmptrack track`. They are in the session's frames and pixels, so they can be scored on any export."""

import logging
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.documents import Document, read_json
from mmptrack.evaluation.benchmark import ExportedSequence
from mmptrack.export.takes import safe_name
from mmptrack.export.writing import resized_edges

log = logging.getLogger(__name__)


class TrackRun(Document):
    version: Literal[1] = 1
    source: str  # a digest of the session's path, which tells it from a namesake
    frames: tuple[int, int]  # the first, and one past the last
    boxes: str
    sizes_px: dict[str, tuple[int, int]]  # by camera


def run_path(results: Path, session: str) -> Path:
    return results / f"{session}.track.json"


def boxes_path(results: Path, session: str, camera: str) -> Path:
    return results / f"{safe_name(f'{session}-{camera}')}.txt"


def read_run(results: Path, session: str) -> TrackRun | None:
    return read_json(path, TrackRun) if (path := run_path(results, session)).is_file() else None


def as_exported(
    boxes: pl.DataFrame, run: TrackRun, sequence: ExportedSequence, frames: NDArray[np.int64]
) -> pl.DataFrame:
    """In the sequence's frames and pixels. `frames` is the session's frame at each of its indices."""
    numbers = pl.DataFrame({"frame": frames + 1, "exported": np.arange(1, len(frames) + 1)})
    edges = resized_edges(run.sizes_px[sequence.camera], (sequence.lens.width, sequence.lens.height), first_pixel=1)
    return boxes.join(numbers, on="frame").select(pl.col("exported").alias("frame"), "id", *edges)


def warn_of_untracked(session: str, run: TrackRun, frames: NDArray[np.int64]) -> None:
    first, end = run.frames
    if untracked := np.count_nonzero((frames < first) | (frames >= end)):
        log.warning(
            "%s was tracked in frames %d to %d. Everyone in the export's other %d frames counts as missed.",
            *(session, first, end - 1, untracked),
        )
