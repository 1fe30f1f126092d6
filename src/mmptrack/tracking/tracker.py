"""Observations to people with ids: frame-to-frame association, then the offline pass."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mmptrack.appearance.features import Appearance
from mmptrack.geometry.polygons import inside_any
from mmptrack.observations.observations import CameraView, Detection, Observations
from mmptrack.observations.people import JOIN, PERSON, PERSON_VIEW, REJECTED, People, TrackingResult, blindness_of
from mmptrack.rows import R, converted, floor_m, from_columns
from mmptrack.settings.annotate import TrackingSettings
from mmptrack.tracking.association import associate
from mmptrack.tracking.false_positives import EVIDENCE, Evidence
from mmptrack.tracking.gallery import identify
from mmptrack.tracking.linking import link_tracklets
from mmptrack.tracking.partition import DECISION, Decision, Partition
from mmptrack.tracking.reid import CueSamples
from mmptrack.tracking.stays import bridge_low_gaps, find_stays
from mmptrack.tracking.trajectories import person_rows


def track(
    observations: Observations,
    appearance: Appearance,
    fps: float,
    settings: TrackingSettings,
    zones: Sequence[NDArray[np.float64]] = (),
    excluded: NDArray[np.bool_] | bool = False,
) -> TrackingResult:
    """Nobody is tracked inside the zones, nor from the excluded detections."""
    detections = observations.detections
    evidence = Evidence(observations.frames, observations.observed, fps, settings)
    allowed = ~(inside_any(floor_m(detections), zones) | excluded)
    wanted = (
        allowed & evidence.candidates(detections) & (settings.offline | (detections["score"] >= settings.min_score))
    )
    original, detections, views, descriptors = chosen(observations, wanted)
    people, decisions = _find_people(detections, views, descriptors, appearance, evidence, fps, settings)

    rest = np.flatnonzero(allowed & ~wanted & settings.offline)
    stays = rest[find_stays(observations.detections[rest], detections, people, observations.frames, fps)]
    if len(stays):
        wanted[stays] = True
        original, detections, views, descriptors = chosen(observations, wanted)
        own, sure = np.isin(original, stays), settings.min_still_score + EVIDENCE.sure_margin
        detections["score"][own] = detections["score"][own].clip(min(sure, 1))
        people, decisions = _find_people(detections, views, descriptors, appearance, evidence, fps, settings)
        detections["score"] = observations.detections["score"][original]
    unwanted = observations.detections[allowed & ~wanted & (observations.detections["score"] >= settings.min_score)]

    filling = (settings.max_gap_s, settings.smoothing_s) if settings.offline else (0, 0)
    rows = person_rows(detections, people, fps, *filling)
    rows["shape"] = original[rows["shape"]]
    if zones:  # filling a gap or smoothing may lead through one
        rows = rows[~inside_any(floor_m(rows), zones)]

    # One more entry, so that the detection -1 has the id 0 and the frame -1.
    ids, frames = np.append(people.of + 1, 0).astype(np.int32), np.append(detections["frame"], np.int32(-1))
    described = from_columns(PERSON_VIEW, len(views), frame=frames[views["detection"]], id=ids[views["detection"]])
    at, previous, rivals = decisions["detection"], decisions["previous"], ids[decisions["rival"]]
    joins = from_columns(
        JOIN,
        len(decisions),
        id=ids[at],
        frame=frames[at],
        previous_frame=frames[previous],
        confidence=decisions["confidence"],
        rival_id=np.where(rivals == ids[at], 0, rivals),
    )[(previous < 0) | (ids[previous] == ids[at])]
    rejected = converted(np.concatenate([unwanted, detections[people.of < 0]]), REJECTED)
    rejected, order = rejected[np.argsort(rejected["frame"], kind="stable")], _order(described)
    measured = observations.shapes, observations.sightings
    return TrackingResult(
        rows,
        *measured,
        described[order],
        descriptors[order],
        joins[_order(joins)],
        rejected,
        blindness_of(observations),
    )


def excluded_people(
    observations: Observations,
    settings: TrackingSettings,
    zones: Sequence[NDArray[np.float64]],
    excluded: NDArray[np.bool_],
) -> People:
    """The sure detections that `track` leaves out for those reasons, each with an id of its own."""
    detections = observations.detections
    left_out = inside_any(floor_m(detections), zones) | excluded
    rows = np.flatnonzero(left_out & (detections["score"] >= settings.min_score))
    people = converted(detections[rows], PERSON)
    people["shape"] = people["id"] = rows
    return people


def chosen(
    observations: Observations, wanted: NDArray[np.bool_]
) -> tuple[NDArray[np.int32], NDArray[Detection], NDArray[CameraView], NDArray[np.float16]]:
    """The rows of the wanted detections, and copies of those, of their views and of their descriptors."""
    original, viewed = np.flatnonzero(wanted).astype(np.int32), wanted[observations.views["detection"]]
    views = observations.views[viewed]
    views["detection"] = np.searchsorted(original, views["detection"])
    return original, observations.detections[wanted], views, observations.descriptors[viewed]


def _find_people(
    detections: NDArray[Detection],
    views: NDArray[CameraView],
    descriptors: NDArray[np.float16],
    appearance: Appearance,
    evidence: Evidence,
    fps: float,
    settings: TrackingSettings,
) -> tuple[Partition, NDArray[Decision]]:
    """The people, and the decisions that made them. Equalises the descriptors in place."""
    online, sure, speeds_m_s = associate(detections, views, descriptors, appearance, fps, settings)
    appearance.equalise_cameras(descriptors, views["camera"], online[views["detection"]])
    if not settings.offline:
        return evidence.weigh(detections, Partition.from_labels(online)).tracklets, np.empty(0, DECISION)

    samples = CueSamples(detections, speeds_m_s, views["detection"], descriptors, appearance, sure, fps)
    tracklets = Partition.from_labels(sure)
    del online, sure, speeds_m_s  # ten hours of them take a tenth of a gigabyte
    decisions = []
    for _ in range(2):  # false positives are rivals that make right links look doubtful, so link again without them
        tracklets, links = link_tracklets(detections, tracklets, samples, fps, settings)
        weighed = evidence.weigh(detections, tracklets)
        tracklets = weighed.tracklets
        decisions.append(links)
    people, returns = identify(detections, tracklets, samples.pool(tracklets.of, len(tracklets)), fps, settings)
    people = evidence.confirmed(detections, weighed, people)
    return bridge_low_gaps(detections, people, fps, settings.min_score), np.concatenate([*decisions, returns])


def _order(rows: NDArray[R]) -> NDArray[np.intp]:
    """The rows that belong to someone, by frame and then id."""
    kept = np.flatnonzero(rows["id"] > 0)
    return kept[np.lexsort((rows["id"][kept], rows["frame"][kept]))]
