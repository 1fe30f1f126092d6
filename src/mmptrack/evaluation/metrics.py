"""CLEAR and identity figures, which motmetrics computes from a table of events."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import motmetrics
import numpy as np
import pandas as pd
import polars as pl

from mmptrack.errors import MmptrackError
from mmptrack.evaluation.matching import Comparison

MAX_IDS = 10_000  # motmetrics holds three square matrices of this size
_TYPES = ["RAW", "MATCH", "SWITCH", "MISS", "FP"]
_COUNTS = ["num_objects", "num_predictions", "num_detections", "num_misses", "num_false_positives", "num_switches"]


@dataclass(frozen=True)
class Scores:
    """Shares are in percent, and None where there is nothing to divide by."""

    precision: float | None
    recall: float | None
    f1: float | None
    mota: float | None
    idf1: float | None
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


def score(comparisons: Sequence[Comparison]) -> Scores:
    """Cameras are joined end to end, so an id must mean one person in all. Switches are counted within each."""
    events = pl.concat([_events(comparison, number) for number, comparison in enumerate(comparisons)])
    counted = events.filter(pl.col("Type") != "RAW")
    true_ids, ids = (counted[column].drop_nulls().n_unique() for column in ("OId", "HId"))
    names = [*_COUNTS, "precision", "recall", "mota", "idf1"]
    figures = motmetrics.metrics.create().compute(
        _for_motmetrics(events, true_ids), metrics=names, return_dataframe=False
    )
    objects, predictions, matches, misses, false_alarms, switches = (int(figures[name]) for name in _COUNTS)
    return Scores(
        precision=_percent(figures["precision"]),
        recall=_percent(figures["recall"]),
        f1=_percent(2 * matches / (objects + predictions)) if objects + predictions else None,
        mota=_percent(figures["mota"]),
        idf1=_percent(figures["idf1"]),
        id_switches=switches,
        matches=matches,
        misses=misses,
        false_alarms=false_alarms,
        ids=ids,
        true_ids=true_ids,
    )


def _percent(share: float) -> float | None:
    return 100 * float(share) if math.isfinite(share) else None


def _events(comparison: Comparison, number: int) -> pl.DataFrame:
    """What motmetrics' accumulator records, made for all frames at once: it takes minutes for an hour."""
    pairs, matched = comparison.pairs, comparison.matched
    step = (pl.col("frame").cast(pl.Int64) + (number << 32)).alias("FrameId")
    truth = comparison.truth.select(step, OId=pl.col("id").cast(pl.Int64))
    results = comparison.results.select(step, HId=pl.col("id").cast(pl.Int64))
    close = truth[pairs.first].with_columns(results["HId"].gather(pairs.second), D=1 - pairs.similarity)
    switched = pl.col("HId") != pl.col("HId").shift().over("OId")
    missed = truth.filter(np.bincount(pairs.first[matched], minlength=len(truth)) == 0)
    spare = results.filter(np.bincount(pairs.second[matched], minlength=len(results)) == 0)
    parts = [
        close.with_columns(Type=pl.lit("RAW")),
        missed.with_columns(Type=pl.lit("RAW")),
        close.filter(matched).with_columns(Type=pl.when(switched).then(pl.lit("SWITCH")).otherwise(pl.lit("MATCH"))),
        missed.with_columns(Type=pl.lit("MISS")),
        spare.with_columns(Type=pl.lit("FP")),
    ]
    return pl.concat([part.cast({"Type": pl.Enum(_TYPES)}) for part in parts], how="diagonal")


def _for_motmetrics(events: pl.DataFrame, true_ids: int) -> pd.DataFrame:
    """The best assignment of n true ids uses only their n best partners each, so the others are left out of it."""
    raw = pl.col("Type") == "RAW"
    shared = events.filter(raw, pl.col("HId").is_not_null()).group_by("OId", "HId").len()
    partners = shared.filter(pl.col("len").rank("ordinal", descending=True).over("OId") <= true_ids)["HId"].unique()
    if true_ids + len(partners) > MAX_IDS:
        raise MmptrackError(
            f"Truth and result have over {MAX_IDS:,} ids between them. Score a shorter stretch of time."
        )
    needed = ~raw | pl.col("HId").is_in(partners.implode())
    events = events.with_columns(pl.when(needed).then(pl.col("HId", "D")))
    columns = {name: events[name].cast(pl.Float64).to_numpy() for name in ("OId", "HId", "D")}
    types = pd.Categorical.from_codes(events["Type"].to_physical().to_numpy(), _TYPES)
    return pd.DataFrame({"Type": types, **columns}, pd.Index(events["FrameId"].to_numpy(), name="FrameId"))
