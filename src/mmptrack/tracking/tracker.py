"""Detections to people with ids: the Hungarian pass, then the offline pass."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.recfunctions import require_fields
from numpy.typing import NDArray

from mmptrack.annotations.raw import JOIN, LOOK, REJECTED
from mmptrack.appearance.describe import even_out
from mmptrack.geometry.polygons import inside_any
from mmptrack.settings.annotate import TrackingSettings
from mmptrack.tracking.association import follow
from mmptrack.tracking.false_positives import Clock, drop_flickers, drop_glimpses, drop_things, is_furniture
from mmptrack.tracking.gallery import identify
from mmptrack.tracking.linking import chain
from mmptrack.tracking.partition import DECISION, Partition, positions
from mmptrack.tracking.reid import Samples
from mmptrack.tracking.trajectories import person_rows


class TrackingResult(NamedTuple):
    """As in `Automatic`."""

    people: NDArray[np.void]
    looks: NDArray[np.void]
    joins: NDArray[np.void]
    rejected: NDArray[np.void]


def track(
    detections: NDArray[np.void],
    sightings: NDArray[np.void],
    clock: Clock,
    settings: TrackingSettings,
    zones: Sequence[NDArray[np.float64]] = (),
) -> TrackingResult:
    """Link the detections that lie outside the zones."""
    allowed = ~inside_any(positions(detections), zones)
    furniture = is_furniture(detections, clock, settings)
    wanted = allowed & ~furniture & (settings.offline | (detections["score"] >= settings.min_score))
    unwanted = detections[allowed & ~wanted & (detections["score"] >= settings.min_score)]
    original = np.flatnonzero(wanted).astype(np.int32)
    detections, sightings = detections[wanted], sightings[wanted[sightings["detection"]]]
    sighted = sightings["detection"] = np.searchsorted(original, sightings["detection"]).astype(np.int32)

    people, decisions = _link(detections, sightings, clock, settings)
    filling = (settings.max_gap_s, settings.smoothing_s) if settings.offline else (0, 0)
    rows = person_rows(detections, people, clock.fps, *filling)
    rows["shape"] = original[rows["shape"]]

    ids, frames = np.append(people.of + 1, 0).astype(np.int32), np.append(detections["frame"], np.int32(-1))
    looks = np.rec.fromarrays((frames[sighted], ids[sighted], sightings["colors"]), dtype=LOOK, shape=sighted.shape)
    del sightings
    at, previous = decisions["detection"], decisions["previous"]
    rivals = np.where(ids[decisions["rival"]] == ids[at], 0, ids[decisions["rival"]])
    joins = np.rec.fromarrays((ids[at], frames[at], frames[previous], decisions["confidence"], rivals), dtype=JOIN)
    joins = joins[(previous < 0) | (ids[previous] == ids[at])]
    rejected = require_fields(np.concatenate([unwanted, detections[people.of < 0]]), REJECTED)
    return TrackingResult(
        rows, _of_people(looks), _of_people(joins), rejected[np.argsort(rejected["frame"], kind="stable")]
    )


def _link(
    detections: NDArray[np.void], sightings: NDArray[np.void], clock: Clock, settings: TrackingSettings
) -> tuple[Partition, NDArray[np.void]]:
    """The people, and the decisions that made them. Evens out the sightings' colours in place."""
    fps, colors = clock.fps, sightings["colors"].astype(np.float32)
    tracklets, pieces, speeds_m_s = follow(detections, sightings, colors, fps, settings)
    even_out(colors, sightings["camera"], tracklets[sightings["detection"]])
    sightings["colors"] = colors
    if not settings.offline:
        people = Partition.from_labels(tracklets)
        return people.where(clock.is_confirmed(people)), np.empty(0, DECISION)

    del colors, tracklets  # ten hours of them take a fifth of a gigabyte
    samples = Samples(detections, speeds_m_s, sightings, pieces, fps)
    chains = Partition.from_labels(pieces)
    del pieces, speeds_m_s
    chains, links = chain(detections, chains, samples, fps, settings)
    # Flickers make links look doubtful that are not.
    chains = drop_flickers(detections, chains, clock, settings)
    chains, bridges = chain(detections, chains, samples, fps, settings)
    chains = drop_things(detections, chains, clock, settings)
    people, returns = identify(detections, chains, samples.pool(chains.of, len(chains)), fps, settings)
    return drop_glimpses(detections, people, clock), np.concatenate([links, bridges, returns])


def _of_people(rows: NDArray[np.void]) -> NDArray[np.void]:
    kept = np.flatnonzero(rows["id"] > 0)
    return np.asarray(rows)[kept[np.lexsort((rows["id"][kept], rows["frame"][kept]))]]
