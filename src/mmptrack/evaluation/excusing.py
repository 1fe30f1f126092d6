"""Results that may be a real person who has no label."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.evaluation.benchmark import Benchmark, ExportedSequence
from mmptrack.export.unlabelled import ignored_shares
from mmptrack.geometry.pairs import EDGES, box_pairs
from mmptrack.geometry.polygons import inside_any
from mmptrack.geometry.poses import invert, transform

_INSIDE = 0.5
_CHEST_M = 1.0  # of someone who sits or stands


def boxes_in_regions(
    benchmark: Benchmark, sequence: ExportedSequence, results: pl.DataFrame, min_iou: float
) -> NDArray[np.bool_]:
    """Those that overlap an ignore box, or whose upper half lies mostly in the regions: the rest may be furniture.

    `results` are in order of frame, and count frames and pixels from 1.
    """
    boxes = results.select(pl.col("frame") - 1, pl.col(EDGES) - 1).with_columns(index="frame")
    ignored, upper = benchmark.ignored(sequence), boxes.with_columns(bottom=(pl.col("top") + pl.col("bottom")) / 2)
    inside = ignored_shares(upper, benchmark.unlabelled(sequence), ignored, sequence.lens) >= _INSIDE
    inside[box_pairs(boxes, ignored.with_columns(frame="index"), min_iou).first] = True
    return inside


def points_in_regions(
    benchmark: Benchmark, sequences: list[ExportedSequence], results: pl.DataFrame
) -> NDArray[np.bool_]:
    """Those in an excluded zone, or in an ignore region of most of the cameras that have them in view."""
    points = results.select("x_m", "y_m", z_m=_CHEST_M).to_numpy()
    views, ignoring = np.zeros((2, len(results)), int)
    for sequence in sequences:
        pixels = sequence.lens.project(transform(invert(np.array(sequence.world_from_camera)), points))
        frames = benchmark.frames(sequence)
        rows = np.flatnonzero(sequence.lens.contains(pixels) & np.isin(results["frame"].to_numpy(), frames))
        views[rows] += 1
        ignoring[rows] += _ignored(
            benchmark, sequence, frames.searchsorted(results["frame"].to_numpy()[rows]), pixels[rows]
        )
    return (2 * ignoring > views) | inside_any(points[:, :2], benchmark.zones(sequences[0].session))


def _ignored(
    benchmark: Benchmark, sequence: ExportedSequence, indices: NDArray[np.intp], pixels: NDArray[np.float64]
) -> NDArray[np.bool_]:
    boxes = pl.DataFrame(np.hstack([pixels - 0.5, pixels + 0.5]), EDGES, orient="row").with_columns(index=indices)
    return ignored_shares(boxes, benchmark.unlabelled(sequence), benchmark.ignored(sequence), sequence.lens) >= _INSIDE
