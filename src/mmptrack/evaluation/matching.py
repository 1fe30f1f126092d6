"""Which result belongs to which true person, frame by frame, by TrackEval's rule."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from mmptrack.geometry.pairs import EDGES, Pairs, box_pairs, point_pairs

_ROUNDING = float(np.finfo(float).eps)
_KEEPING_BONUS = 1000.0


@dataclass(frozen=True)
class Comparison:
    """One camera, or the floor, without the rows that do not count."""

    truth: pl.DataFrame  # frame, id
    results: pl.DataFrame  # frame, id
    pairs: Pairs  # every true row and result row that are close enough to match
    matched: NDArray[np.bool_]  # of each pair


def compare_boxes(truth: pl.DataFrame, results: pl.DataFrame, min_iou: float, excusing_iou: float) -> Comparison:
    """Scored boxes are matched first. Results left over are excused by any unscored box that they overlap."""
    scored, unscored = _by_flag(truth)
    results = results.sort("frame", "id")
    excused = box_pairs(unscored, results, excusing_iou).second
    return _compare(scored, results, box_pairs(scored, results, min_iou - _ROUNDING), excused)


def compare_points(truth: pl.DataFrame, results: pl.DataFrame, radius_m: float) -> Comparison:
    """The same on the floor, where similarity falls from 1 to a half at `radius_m`."""
    scored, unscored = _by_flag(truth)
    results = results.sort("frame", "id")
    excused = point_pairs(unscored, results, radius_m).second
    return _compare(scored, results, point_pairs(scored, results, radius_m), excused)


def compare_like_trackeval(truth: pl.DataFrame, results: pl.DataFrame, min_iou: float) -> Comparison:
    """MOTChallenge's way: results that are assigned to a `distractor`, among all true boxes, are dropped first."""
    truth, results = truth.sort("frame", "id"), results.sort("frame", "id")
    pairs = box_pairs(truth, results, 0.5 - _ROUNDING)
    assigned = _assign_in_frames(pairs, truth, pairs.similarity)
    kept = np.ones(len(results), bool)
    kept[pairs.second[assigned & truth["distractor"].to_numpy()[pairs.first]]] = False
    return compare_boxes(truth.filter(pl.col("scored") != 0), results.filter(kept), min_iou, 1.0)


def true_rows(truth: pl.DataFrame, results: pl.DataFrame, min_iou: float) -> NDArray[np.int64]:
    """For each result box, the row of the person that it is on, scored or not; -1 for none. Both are sorted by frame.

    One person right behind another has nearly the same box, so a result prefers the person whom its id mostly follows.
    """
    pairs = box_pairs(truth, results, min_iou)
    couples = pl.DataFrame({"true": truth["id"].gather(pairs.first), "id": results["id"].gather(pairs.second)})
    assigned = pl.Series(_assign_in_frames(pairs, truth, pairs.similarity))
    share = pl.col("assigned").sum().over("true", "id") / pl.col("assigned").sum().over("id").clip(1)
    loyalty = couples.with_columns(assigned=assigned).select(share).to_series().to_numpy()
    chosen, rows = _assign_in_frames(pairs, truth, pairs.similarity + loyalty), np.full(len(results), -1)
    rows[pairs.second[chosen]] = pairs.first[chosen]
    return rows


def mean_difference(comparisons: Sequence[Comparison], column: str) -> float | None:
    """The mean absolute difference in a column between matched rows, where both sides have it."""
    differences = [
        each.truth[column].gather(each.pairs.first[each.matched])
        - each.results[column].gather(each.pairs.second[each.matched])
        for each in comparisons
        if column in each.truth.columns and column in each.results.columns
    ]
    return pl.concat(differences).abs().to_frame().mean().item() if differences else None


def _by_flag(truth: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    truth = truth.sort("frame", "id")
    return truth.filter(pl.col("scored") != 0), truth.filter(pl.col("scored") == 0)


def _compare(truth: pl.DataFrame, results: pl.DataFrame, pairs: Pairs, excused: NDArray[np.int64]) -> Comparison:
    matched = _match(truth, results, pairs)
    kept = np.ones(len(results), bool)
    kept[excused] = False
    kept[pairs.second[matched]] = True
    stays = kept[pairs.second]
    pairs = Pairs(pairs.first[stays], (np.cumsum(kept) - 1)[pairs.second[stays]], pairs.similarity[stays])
    return Comparison(
        truth.drop(EDGES, strict=False), results.filter(kept).drop(EDGES, strict=False), pairs, matched[stays]
    )


def _match(truth: pl.DataFrame, results: pl.DataFrame, pairs: Pairs) -> NDArray[np.bool_]:
    """Keep the matches of the last frame in which both sides had someone; then make the most of the similarity."""
    frames = truth["frame"].to_numpy()
    steps = np.searchsorted(np.intersect1d(frames, results["frame"].to_numpy()), frames[pairs.first])
    starts = np.searchsorted(steps, steps - 1)
    true_ids, result_ids = (side["id"].rank("dense").to_numpy().astype(np.int64) for side in (truth, results))
    couples = true_ids[pairs.first] * (len(results) + 1) + result_ids[pairs.second]
    matched, contests = _contests(pairs, frames)
    for span in contests:
        before = slice(starts[span.start], span.start)
        kept = (couples[span, None] == couples[before][matched[before]]).any(axis=1)
        matched[span] = _assign(pairs.first[span], pairs.second[span], pairs.similarity[span] + _KEEPING_BONUS * kept)
    return matched


def _assign_in_frames(pairs: Pairs, truth: pl.DataFrame, gains: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Make the most of the gains in each frame on its own."""
    assigned, contests = _contests(pairs, truth["frame"].to_numpy())
    for span in contests:
        assigned[span] = _assign(pairs.first[span], pairs.second[span], gains[span])
    return assigned


def _contests(pairs: Pairs, frames: NDArray[np.int64]) -> tuple[NDArray[np.bool_], list[slice]]:
    """The pairs that have no rival, and all pairs of each frame that has rivals. Only those need a solver."""
    alone = (np.bincount(pairs.first)[pairs.first] == 1) & (np.bincount(pairs.second)[pairs.second] == 1)
    pair_frames = frames[pairs.first]
    contested = np.unique(pair_frames[~alone])
    starts, ends = np.searchsorted(pair_frames, contested), np.searchsorted(pair_frames, contested, "right")
    return alone, [slice(start, end) for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]


def _assign(first: NDArray[np.int64], second: NDArray[np.int64], gains: NDArray[np.float64]) -> NDArray[np.bool_]:
    rows, columns = first - first[0], second - second.min()
    matrix = np.zeros((rows[-1] + 1, columns.max() + 1))
    matrix[rows, columns] = gains
    chosen = np.zeros(matrix.shape, bool)
    chosen[linear_sum_assignment(matrix, maximize=True)] = True
    return chosen[rows, columns]
