"""Which result belongs to which true person, frame by frame, by TrackEval's rule."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from mmptrack.geometry.pairs import EDGES, Pairs, box_pairs, point_pairs
from mmptrack.rows import take

ROUNDING = float(np.finfo(float).eps)
_CONTINUITY_BONUS = 1000.0
_ROUNDS = 3


@dataclass(frozen=True)
class Comparison:
    """One camera, or the floor, without the rows that do not count."""

    truth: pl.DataFrame  # frame, id
    results: pl.DataFrame  # frame, id
    overlaps: Pairs  # every true row and result row with any similarity
    close: NDArray[np.bool_]  # whether each of those is close enough to match
    pairs: Pairs  # those that are
    matched: NDArray[np.bool_]  # of each pair


def compare_boxes(truth: pl.DataFrame, results: pl.DataFrame, min_iou: float, excusing_iou: float) -> Comparison:
    """Scored boxes are matched first. Results left over are excused by any unscored box that they overlap."""
    scored, unscored = _by_flag(truth)
    results = results.sort("frame", "id")
    excused = box_pairs(unscored, results, excusing_iou).second
    return _compare(scored, results, box_pairs(scored, results, ROUNDING), min_iou, excused)


def compare_points(truth: pl.DataFrame, results: pl.DataFrame, radius_m: float) -> Comparison:
    """The same on the floor, where similarity falls from 1 to a half at `radius_m`."""
    scored, unscored = _by_flag(truth)
    results = results.sort("frame", "id")
    excused = point_pairs(unscored, results, radius_m).second
    near = point_pairs(scored, results, 2 * radius_m)
    overlaps = take(near._replace(similarity=2 * near.similarity - 1), near.similarity > 0.5 + ROUNDING)
    return _compare(scored, results, overlaps, 0.5, excused)


def compare_like_trackeval(truth: pl.DataFrame, results: pl.DataFrame, min_iou: float) -> Comparison:
    """MOTChallenge's way: results that are assigned to a `distractor`, among all true boxes, are dropped first."""
    truth, results = truth.sort("frame", "id"), results.sort("frame", "id")
    pairs = box_pairs(truth, results, 0.5 - ROUNDING)
    # Only frames in which a result is near a distractor can lose one.
    frames, distractor = truth["frame"].to_numpy()[pairs.first], truth["distractor"].to_numpy()
    pairs = take(pairs, np.isin(frames, frames[distractor[pairs.first]]))
    assigned = assign_in_frames(pairs, truth, pairs.similarity)
    kept = np.ones(len(results), bool)
    kept[pairs.second[assigned & distractor[pairs.first]]] = False
    return compare_boxes(truth.filter(pl.col("scored") != 0), results.filter(kept), min_iou, 1.0)


def unpaired_results(pairs: Pairs, results: int) -> NDArray[np.intp]:
    """The result rows that are in no pair."""
    return np.flatnonzero(np.bincount(pairs.second, minlength=results) == 0)


def true_rows(truth: pl.DataFrame, results: pl.DataFrame, min_iou: float) -> NDArray[np.int64]:
    """For each result box, the row of the person that it is on, scored or not; -1 for none. Both are sorted by frame.

    One person right behind another has nearly the same box, so a result prefers the person whom its id mostly follows.
    """
    pairs = box_pairs(truth, results, min_iou)
    id_pairs = pl.DataFrame({"true": truth["id"].gather(pairs.first), "id": results["id"].gather(pairs.second)})
    assigned = pl.Series(assign_in_frames(pairs, truth, pairs.similarity))
    share = pl.col("assigned").sum().over("true", "id") / pl.col("assigned").sum().over("id").clip(1)
    id_overlap = id_pairs.with_columns(assigned=assigned).select(share).to_series().to_numpy()
    chosen, rows = assign_in_frames(pairs, truth, pairs.similarity + id_overlap), np.full(len(results), -1)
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


def _compare(
    truth: pl.DataFrame, results: pl.DataFrame, overlaps: Pairs, least: float, excused: NDArray[np.int64]
) -> Comparison:
    close = overlaps.similarity >= least - ROUNDING
    pairs = take(overlaps, close)
    matched = _match(truth, results, pairs)
    kept = np.ones(len(results), bool)
    kept[excused] = False
    kept[pairs.second[matched]] = True
    if not kept.all():
        stays = kept[overlaps.second]
        overlaps = take(overlaps._replace(second=(np.cumsum(kept) - 1)[overlaps.second]), stays)
        close, matched, results = close[stays], matched[kept[pairs.second]], results.filter(kept)
        pairs = take(overlaps, close)
    return Comparison(
        truth.drop(EDGES, strict=False), results.drop(EDGES, strict=False), overlaps, close, pairs, matched
    )


def _match(truth: pl.DataFrame, results: pl.DataFrame, pairs: Pairs) -> NDArray[np.bool_]:
    """Keep the matches of the last frame in which both sides had someone; then make the most of the similarity."""
    frames = truth["frame"].to_numpy()
    steps = np.searchsorted(np.intersect1d(frames, results["frame"].to_numpy()), frames[pairs.first])
    starts = np.searchsorted(steps, steps - 1)
    true_ids, result_ids = (side["id"].rank("dense").to_numpy().astype(np.int64) for side in (truth, results))
    id_pairs = true_ids[pairs.first] * (len(results) + 1) + result_ids[pairs.second]
    matched, conflicts = _conflicts(pairs, frames)
    for span in conflicts:
        before = slice(starts[span.start], span.start)
        kept = (id_pairs[span, None] == id_pairs[before][matched[before]]).any(axis=1)
        matched[span] = _assign(
            pairs.first[span], pairs.second[span], pairs.similarity[span] + _CONTINUITY_BONUS * kept
        )
    return matched


def assign_in_frames(pairs: Pairs, truth: pl.DataFrame, gains: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Make the most of the gains in each frame on its own.

    A pair that gains more than all its rivals together is in every best assignment. Few frames are left for a solver.
    """
    assigned, left = np.zeros(len(gains), bool), np.arange(len(gains))
    for _ in range(_ROUNDS):
        first, second, own = pairs.first[left], pairs.second[left], gains[left]
        sure = np.bincount(first, own)[first] + np.bincount(second, own)[second] < 3 * own * (1 - 1e-9)
        assigned[left[sure]] = True
        left = left[(np.bincount(first, sure)[first] == 0) & (np.bincount(second, sure)[second] == 0)]
    rest, gains = take(pairs, left), gains[left]
    chosen, conflicts = _conflicts(rest, truth["frame"].to_numpy())
    for span in conflicts:
        chosen[span] = _assign(rest.first[span], rest.second[span], gains[span])
    assigned[left] = chosen
    return assigned


def _conflicts(pairs: Pairs, frames: NDArray[np.int64]) -> tuple[NDArray[np.bool_], list[slice]]:
    """The pairs that have no rival, and all pairs of each frame that has rivals. Only those need a solver."""
    alone = (np.bincount(pairs.first)[pairs.first] == 1) & (np.bincount(pairs.second)[pairs.second] == 1)
    pair_frames = frames[pairs.first]
    conflicted = np.unique(pair_frames[~alone])
    starts, ends = np.searchsorted(pair_frames, conflicted), np.searchsorted(pair_frames, conflicted, "right")
    return alone, [slice(start, end) for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]


def _assign(first: NDArray[np.int64], second: NDArray[np.int64], gains: NDArray[np.float64]) -> NDArray[np.bool_]:
    rows, columns = first - first[0], second - second.min()
    matrix = np.zeros((rows[-1] + 1, columns.max() + 1))
    matrix[rows, columns] = gains
    chosen = np.zeros(matrix.shape, bool)
    chosen[linear_sum_assignment(matrix, maximize=True)] = True
    return chosen[rows, columns]
