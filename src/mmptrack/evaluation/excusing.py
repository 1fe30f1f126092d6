"""Results that may be a real person who has no label."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.evaluation.benchmark import Benchmark, ExportedSequence
from mmptrack.export.unlabelled import masked_shares
from mmptrack.geometry.pairs import EDGES
from mmptrack.geometry.polygons import inside_any
from mmptrack.geometry.poses import invert, transform

_MASKED = 0.6  # of a box. The mask leaves out the furniture in front of a person.
_CHEST_M = 1.0  # of someone who sits or stands


def boxes_in_masks(benchmark: Benchmark, sequence: ExportedSequence, results: pl.DataFrame) -> NDArray[np.bool_]:
    """`results` count frames and pixels from 1."""
    indices, edges = results["frame"].to_numpy() - 1, results.select(EDGES).to_numpy() - 1
    return masked_shares(benchmark.unlabelled(sequence), sequence.lens, indices, edges) >= _MASKED


def points_in_masks(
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
    ignored = masked_shares(benchmark.unlabelled(sequence), sequence.lens, indices, np.tile(pixels, 2)) > 0
    points = pl.DataFrame({"index": indices, "u": pixels[:, 0], "v": pixels[:, 1]}).with_row_index("row")
    inside = pl.col("u").is_between("left", "right"), pl.col("v").is_between("top", "bottom")
    ignored[points.join(benchmark.ignored(sequence), on="index").filter(inside)["row"].to_numpy()] = True
    return ignored
