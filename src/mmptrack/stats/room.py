"""What floor tracks say about a room. A row of the tracks stands for one frame's time."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.geometry.pairs import close_pairs
from mmptrack.geometry.polygons import inside_any
from mmptrack.labelling.groups import find_groups

Figures = dict[str, Any]

_CELL_M, _MOST_CELLS = 0.25, 120  # of the heat map, along one side
_MOST_STEPS = 3600  # of a series


def occupancy(tracks: pl.DataFrame, frames: NDArray[np.int64], fps: float) -> Figures:
    """`frames` are those that were annotated. The series has the mean of each step, and None where there is none."""
    counts = np.bincount(tracks["frame"].to_numpy(), minlength=frames[-1] + 1)[frames]
    step_s = int(np.ceil((frames[-1] + 1 - frames[0]) / fps / _MOST_STEPS))
    steps = ((frames + 1e-6) / fps // step_s).astype(int)
    sums, sizes = np.bincount(steps, counts)[steps[0] :], np.bincount(steps)[steps[0] :]
    return {
        "mean": float(counts.mean()),
        "max": int(counts.max()),
        "occupied_s": np.count_nonzero(counts) / fps,
        "start_s": int(steps[0]) * step_s,
        "step_s": step_s,
        "series": [
            round(total / size, 3) if size else None for total, size in zip(sums.tolist(), sizes.tolist(), strict=True)
        ],
    }


def zone_figures(
    tracks: pl.DataFrame, polygon: NDArray[np.float64], frames: NDArray[np.int64], fps: float, reentry_s: float
) -> Figures:
    """A visit is a run of one person's frames in the zone, and each begins with an entry."""
    inside = tracks.filter(inside_any(tracks.select("x_m", "y_m").to_numpy(), [polygon])).sort("id", "frame")
    frame = pl.col("frame")
    enters = ((frame.diff() > 1 + reentry_s * fps) | (pl.col("id").diff() != 0)).fill_null(True)
    visits = inside.group_by(visit=enters.cum_sum()).agg(
        pl.col("id").first(), start_s=frame.min() / fps, end_s=(frame.max() + 1) / fps, dwell_s=pl.len() / fps
    )
    return {
        "polygon": polygon.tolist(),
        "entries": len(visits),
        "inside_at_start": len(inside.filter(frame=frames[0])),
        "people": inside["id"].n_unique(),
        "dwell_s": len(inside) / fps,
        "mean_dwell_s": visits["dwell_s"].mean(),
        "median_dwell_s": visits["dwell_s"].median(),
        "occupancy": occupancy(inside, frames, fps),
        "visits": visits.drop("visit").sort("start_s", "id").to_dicts(),
    }


def heat_map(tracks: pl.DataFrame, fps: float) -> Figures | None:
    """The seconds that people spent in each cell, in rows along Y."""
    if not len(xy_m := tracks.select("x_m", "y_m").to_numpy()):
        return None
    cell_m = _CELL_M * max(1, np.ceil(np.ptp(xy_m, axis=0).max() / _CELL_M / _MOST_CELLS))
    cells = np.floor(xy_m / cell_m).astype(int)
    corner, (width, height) = cells.min(axis=0), np.ptp(cells, axis=0) + 1
    counts = np.bincount((cells - corner) @ [1, width], minlength=width * height).reshape(height, width)
    return {
        "corner_m": (corner * cell_m).tolist(),
        "cell_m": float(cell_m),
        "seconds": (counts / fps).round(3).tolist(),
    }


def proximity(tracks: pl.DataFrame, fps: float, distance_m: float) -> Figures:
    tracks = tracks.sort("frame", "id")
    frames, ids = tracks["frame"].to_numpy(), tracks["id"].to_numpy()
    first, second, similarity = close_pairs(frames, tracks.select("x_m", "y_m").to_numpy(), distance_m)
    first, second = first[similarity > 0.5], second[similarity > 0.5]
    pairs = pl.DataFrame({"one": ids[first], "other": ids[second]}).group_by("one", "other").len()
    pairs = pairs.sort("len", "one", "other", descending=[True, False, False])
    near = np.bincount(np.r_[first, second], minlength=len(ids)) > 0
    people = tracks.filter(near).group_by("id").len().sort("id")
    return {
        "distance_m": distance_m,
        "any_pair_s": pl.Series(frames[near]).n_unique() / fps,
        "pair_s": len(first) / fps,
        "person_s": int(near.sum()) / fps,
        "pairs": [{"ids": [one, other], "seconds": count / fps} for one, other, count in pairs.rows()],
        "people": [{"id": id, "seconds": count / fps} for id, count in people.rows()],
    }


def groups(tracks: pl.DataFrame, fps: float) -> list[Figures]:
    spans: dict[tuple[int, ...], list[list[float]]] = {}
    for ids, start, end in find_groups(tracks, fps):
        spans.setdefault(ids, []).append([start / fps, end / fps])
    return [{"ids": list(ids), "seconds": float(np.diff(own).sum()), "spans_s": own} for ids, own in spans.items()]
