"""CLEAR, identity and HOTA figures, as TrackEval defines them, from counts that add up over sequences."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from mmptrack.evaluation.matching import ROUNDING, Comparison, assign_in_frames

ALPHAS = np.arange(0.05, 0.99, 0.05)  # HOTA is the mean over these least similarities


@dataclass(frozen=True)
class Scores:
    """Shares are in percent, and None where there is nothing to divide by."""

    precision: float | None
    recall: float | None
    f1: float | None
    mota: float | None
    idf1: float | None
    hota: float | None
    deta: float | None
    assa: float | None
    loca: float | None
    id_switches: int
    matches: int
    misses: int
    false_alarms: int
    ids: int
    true_ids: int
    mean_iou: float | None = None  # of matched boxes, from 0 to 1
    mean_visibility_error: float | None = None
    positives: int | None = None  # boxes that an export with default settings does not call hidden
    positives_on_hidden: int | None = None  # those on a person who is under a tenth visible, scored or not
    positives_on_hidden_percent: float | None = None
    mean_distance_m: float | None = None  # of matched floor positions
    mean_height_error_m: float | None = None


class Tally(NamedTuple):
    """Of sequences that share their ids. Those of others are added to it."""

    truths: int
    results: int
    true_ids: int
    ids: int
    matches: int
    similarity: float  # summed over the matches
    switches: int
    id_matches: int  # under the best pairing of ids
    hota: NDArray[np.float64]  # for each alpha: its matches, and their summed association and similarity


def total(tallies: Iterable[Tally]) -> Tally:
    return Tally._make(map(sum, zip(*tallies, strict=True)))


def scores_of(counts: Tally) -> Scores:
    rows, misses, false_alarms = counts.truths + counts.results, *(n - counts.matches for n in counts[:2])
    found, association, similarity = counts.hota
    detection, association = found / np.maximum(rows - found, 1), association / np.maximum(found, 1)
    curves = np.sqrt(detection * association), detection, association, np.where(found, similarity / found.clip(1), 1)
    hota, deta, assa, loca = (100 * float(curve.mean()) if rows else None for curve in curves)
    return Scores(
        precision=_percent(counts.matches, counts.results),
        recall=_percent(counts.matches, counts.truths),
        f1=_percent(2 * counts.matches, rows),
        mota=_percent(counts.matches - false_alarms - counts.switches, counts.truths),
        idf1=_percent(2 * counts.id_matches, rows),
        hota=hota,
        deta=deta,
        assa=assa,
        loca=loca,
        id_switches=counts.switches,
        matches=counts.matches,
        misses=misses,
        false_alarms=false_alarms,
        ids=counts.ids,
        true_ids=counts.true_ids,
    )


def _percent(part: int, whole: int) -> float | None:
    return 100 * part / whole if whole else None


class _IdPairs:
    """Each true id and result id whose rows ever overlap."""

    def __init__(self, comparisons: Sequence[Comparison]) -> None:
        true_ids, self.true_sizes = _numbered([each.truth["id"] for each in comparisons])
        ids, self.sizes = _numbered([each.results["id"] for each in comparisons])
        width = max(len(self.sizes), 1)
        keys = [
            pl.Series(own[each.overlaps.first] * width + theirs[each.overlaps.second])
            for each, own, theirs in zip(comparisons, true_ids, ids, strict=True)
        ]
        self.of_overlaps, _ = _numbered(keys)  # for each comparison
        self.true_id, self.id = np.divmod(pl.concat(keys).unique().sort().to_numpy(), width)
        self.rows = self.true_sizes[self.true_id] + self.sizes[self.id]  # of both ids together

    def sums(self, weights: Iterable[NDArray[np.generic]]) -> NDArray[np.float64]:
        """For each pair, given the weight of each comparison's overlaps."""
        parts = zip(self.of_overlaps, weights, strict=True)
        return np.sum([np.bincount(own, weight.astype(float), len(self.rows)) for own, weight in parts], axis=0)


def _numbered(columns: Sequence[pl.Series]) -> tuple[list[NDArray[np.intp]], NDArray[np.intp]]:
    """The rank of each value among the distinct ones of all columns, and how often each occurs."""
    values = pl.concat([column.cast(pl.Int64) for column in columns])
    numbers = values.unique().sort().to_numpy().searchsorted(values.to_numpy())
    return np.split(numbers, np.cumsum([len(column) for column in columns])[:-1]), np.bincount(numbers)


def tally(comparisons: Sequence[Comparison]) -> Tally:
    """Cameras are joined end to end, so an id must mean one person in all. Switches are counted within each."""
    id_pairs = _IdPairs(comparisons)
    return Tally(
        truths=int(id_pairs.true_sizes.sum()),
        results=int(id_pairs.sizes.sum()),
        true_ids=len(id_pairs.true_sizes),
        ids=len(id_pairs.sizes),
        matches=sum(int(each.matched.sum()) for each in comparisons),
        similarity=sum(float(each.pairs.similarity[each.matched].sum()) for each in comparisons),
        switches=sum(map(_switches, comparisons)),
        id_matches=_id_matches(id_pairs, id_pairs.sums(each.close for each in comparisons)),
        hota=_hota(comparisons, id_pairs),
    )


def _switches(comparison: Comparison) -> int:
    first, second = (rows[comparison.matched] for rows in comparison.pairs[:2])
    ids = pl.DataFrame({"true": comparison.truth["id"].gather(first), "id": comparison.results["id"].gather(second)})
    return ids.select((pl.col("id") != pl.col("id").shift().over("true")).sum()).item()


def _id_matches(id_pairs: _IdPairs, shared: NDArray[np.float64]) -> int:
    """The most rows that a one-to-one pairing of ids matches. Each true id has a spare partner, worth nothing."""
    count, width, spare = len(id_pairs.true_sizes), len(id_pairs.sizes), np.arange(len(id_pairs.true_sizes))
    if not shared.any():
        return 0
    places = np.r_[id_pairs.true_id, spare].astype(np.int32), np.r_[id_pairs.id, width + spare].astype(np.int32)
    gains = csr_array((np.r_[shared, np.zeros(count)] + 1, places), (count, width + count))
    return round(gains[min_weight_full_bipartite_matching(gains, maximize=True)].sum()) - count


def _hota(comparisons: Sequence[Comparison], id_pairs: _IdPairs) -> NDArray[np.float64]:
    """Each frame is matched once, by similarity times how well the two ids agree over the whole sequence."""
    shared = id_pairs.sums(
        similarity / (np.bincount(first, similarity)[first] + np.bincount(second, similarity)[second] - similarity)
        for first, second, similarity in (each.overlaps for each in comparisons)
    )
    alignment, levels = shared / (id_pairs.rows - shared), len(ALPHAS) + 1
    counts, similarities = np.zeros(len(shared) * levels), np.zeros(levels)
    for each, own in zip(comparisons, id_pairs.of_overlaps, strict=True):
        chosen = assign_in_frames(each.overlaps, each.truth, alignment[own] * each.overlaps.similarity)
        similarity = each.overlaps.similarity[chosen]
        passed = np.searchsorted(ALPHAS - ROUNDING, similarity, "right")
        counts += np.bincount(own[chosen] * levels + passed, minlength=len(counts))
        similarities += np.bincount(passed, similarity, levels)
    # A match counts at every alpha that it passes.
    found = counts.reshape(-1, levels)[:, :0:-1].cumsum(axis=1)[:, ::-1]
    association = found**2 / (id_pairs.rows[:, None] - found)
    return np.array([found.sum(axis=0), association.sum(axis=0), similarities[:0:-1].cumsum()[::-1]])
