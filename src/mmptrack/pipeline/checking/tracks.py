"""Colour's verdict on depth's tracks: it removes doubtful ones, and brings back some that were dropped."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.detection.color.detector import PersonDetector
from mmptrack.detection.color.verdicts import VERDICT, Look, TrackVerdict, is_clear, judge
from mmptrack.geometry.pairs import point_pairs
from mmptrack.observations.observations import Observations
from mmptrack.observations.people import People, TrackingResult, is_detected
from mmptrack.observations.witness import DISPUTE, Witness
from mmptrack.pipeline.checking.views import SpanViews, edges
from mmptrack.rows import in_frame, spread_indices
from mmptrack.tracking.false_positives import EVIDENCE


@dataclass(frozen=True)
class DoubtModel:
    """A track is doubtful if it goes nowhere, or is weak or hollow on average.

    One that rests nearly throughout, as a thing that is pushed once does, or goes no farther than a door swings, is
    weak unless its score is high.
    """

    weak_score: float = 0.8
    weak_resting_score: float = 0.95
    resting_share: float = 0.9  # of its time,
    resting_m: float = 0.25  # in which it moves less than this in a second
    swing_m: float = 1.5
    hollow_share: float = 0.25
    dropped_score: float = 0.35  # a dropped detection needs this score to be restored
    apart_m: float = 0.6  # and this distance from every tracked person
    dropped_s: float = 2.0  # the shortest dropped track that is restored
    dropped_per_minute: float = 6.0  # how many dropped tracks are looked at, the likeliest first
    tried_looks: int = 24  # of a track in one camera, to find clear ones


DOUBT = DoubtModel()

Tracker = Callable[[Observations, NDArray[np.bool_]], TrackingResult]
"""From observations, and which of their detections to leave out."""


class Judged(NamedTuple):
    tracks: TrackingResult
    witness: Witness
    looks: int  # how many it took


def judge_tracks(
    views: Sequence[SpanViews],
    observations: Observations,
    tracks: TrackingResult,
    track: Tracker,
    detector: PersonDetector,
    workers: int | None,
) -> Judged:
    """`tracks` is what `track` makes of all the observations. If the verdicts change anything, it runs again."""
    people, fps = tracks.people, views[0].session.timeline.fps
    dropped = _dropped(observations, people, track, fps)
    looks = _looks(views, people, people[:0], tracks)
    verdicts, taken = judge(detector, looks, _looks(views, dropped, people, tracks), workers)
    doubtful = _doubtful(people, observations, fps)

    def detections_of(rows: People, test: Callable[[int, TrackVerdict], bool]) -> NDArray[np.bool_]:
        ids = [id for id, verdict in verdicts.items() if test(id, verdict)]
        return np.bincount(rows["shape"][np.isin(rows["id"], ids)], minlength=len(observations.detections)) > 0

    refuted = detections_of(people, lambda id, verdict: verdict.refuted and id in doubtful)
    restored = detections_of(dropped, lambda id, verdict: verdict.restored)
    confirmed = restored | detections_of(people, lambda id, verdict: verdict.confirmed)
    if refuted.any() or restored.any():
        tracks = track(_believed(observations, restored), refuted)

    ids, disputes = np.zeros(len(refuted), np.int32), []
    ids[tracks.people["shape"]] = tracks.people["id"]
    for id, own in looks.items():
        if not verdicts[id].confirmed and (id in doubtful or verdicts[id].refuted):
            rows, look = people[people["id"] == id], own[0]
            if now := ids[rows["shape"][rows["frame"].searchsorted(look.frame)]]:
                score, ends = max(verdicts[id].scores, default=0) * detector.even_score, rows["frame"][[0, -1]] + (0, 1)
                disputes.append((*ends, now, look.camera, look.frame, look.xyxy, score))
    witness = Witness(disputes=np.array(disputes, DISPUTE), confirmed=np.setdiff1d(ids[confirmed], np.int32(0)))
    return Judged(tracks, witness, taken)


def _doubtful(people: People, observations: Observations, fps: float) -> set[int]:
    people = people[is_detected(people)]
    columns = {name: people[name] for name in ("id", "x_m", "y_m", "score")}
    table = pl.DataFrame({**columns, "hollow": observations.detections["hollow"][people["shape"]]})
    extent_m2 = sum((pl.col(axis).max() - pl.col(axis).min()) ** 2 for axis in ("x_m", "y_m"))
    step_m2 = pl.sum_horizontal(pl.col("x_m", "y_m").diff(math.ceil(fps)) ** 2, ignore_nulls=False)
    resting = (step_m2 < DOUBT.resting_m**2).mean() > DOUBT.resting_share
    least_score = (
        pl.when(resting | (extent_m2 < DOUBT.swing_m**2)).then(DOUBT.weak_resting_score).otherwise(DOUBT.weak_score)
    )
    weak = (pl.col("score").mean() < least_score) | (pl.col("hollow").mean() > DOUBT.hollow_share)
    return set(table.group_by("id").agg(doubtful=weak | (extent_m2 < EVIDENCE.travelled_m**2)).filter("doubtful")["id"])


def _believed(observations: Observations, which: NDArray[np.bool_]) -> Observations:
    """With those detections given the values of a certain person, so that the tracker keeps them."""
    detections = observations.detections.copy()
    for name, value in {"score": 0.99, "foreground": 1, "hollow": 0, "own_m2": 0}.items():
        detections[name][which] = value
    return replace(observations, detections=detections)


def _dropped(observations: Observations, people: People, track: Tracker, fps: float) -> People:
    """The likeliest tracks of depth's left-over detections, if those are believed. Their ids are negative."""
    detections = observations.detections
    spare = detections["score"] >= DOUBT.dropped_score
    places = [pl.DataFrame({name: rows[name] for name in ("frame", "x_m", "y_m")}) for rows in (detections, people)]
    spare[point_pairs(places[0], places[1], DOUBT.apart_m).first] = False
    if not spare.any():
        return people[:0]
    rows = track(_believed(observations, spare), ~spare).people
    detected = rows[is_detected(rows)]
    lasting = np.bincount(detected["id"]) >= DOUBT.dropped_s * fps
    weights = lasting * np.bincount(detected["id"], detections["score"][detected["shape"]] ** 4)
    count = round(DOUBT.dropped_per_minute * max(1, len(observations.frames) / fps / 60))
    rows = rows[np.isin(rows["id"], [id for id in np.argsort(-weights)[:count] if weights[id]])]
    rows["id"] *= -1
    return rows


def _looks(views: Sequence[SpanViews], people: People, others: People, tracks: TrackingResult) -> dict[int, list[Look]]:
    """For each of the people who has any, clear looks: from each camera in turn, and spread in time."""
    found: dict[int, list[tuple[int, float, Look]]] = {}
    everyone = np.concatenate([people, others])
    everyone = everyone[np.argsort(everyone["frame"], kind="stable")]
    for view in views if len(people) else ():
        for name, boxes in view.boxes(everyone, tracks).items():
            visible, lens = edges(boxes, "visible_"), view.streams[name].lens
            sizes = (visible[:, 2:] - visible[:, :2]).max(axis=1)
            inside = (visible[:, :3] > 0).all(axis=1) & (visible[:, 2] < lens.width - 1)  # feet may be cut off
            usable = inside & (sizes >= VERDICT.clear_px) & (boxes["visibility"] >= VERDICT.clear_visibility)
            for id in np.intersect1d(boxes["id"][usable], people["id"]).tolist():
                rows, own = np.flatnonzero(usable & (boxes["id"] == id)), []
                for row in rows[spread_indices(len(rows), DOUBT.tried_looks)]:
                    frame = int(boxes["frame"][row])
                    rest = edges((present := in_frame(boxes, frame))[present["id"] != id], "visible_")
                    picture = view.streams[name], view.picture(name, frame)
                    if is_clear(look := Look(view.number(name), frame, *picture, visible[row], rest)):
                        own.append((-sizes[row], look))
                turns = dict.fromkeys(int(share * len(own)) for share in (0.5, 0.15, 0.85, 0.33, 0.67, 0) if own)
                found.setdefault(id, []).extend((turn, *own[number]) for turn, number in enumerate(turns))
    return {id: [each[2] for each in sorted(own, key=lambda each: each[:2])] for id, own in found.items() if own}
