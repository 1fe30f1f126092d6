"""Tracking that uses no future frame: association alone, and a tracklet counts from its second detection."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mmptrack.appearance.features import Appearance
from mmptrack.geometry.polygons import inside_any
from mmptrack.observations.observations import Observations
from mmptrack.observations.people import People
from mmptrack.rows import floor_m
from mmptrack.settings.annotate import TrackingSettings
from mmptrack.tracking.association import associate
from mmptrack.tracking.partition import Partition
from mmptrack.tracking.tracker import chosen
from mmptrack.tracking.trajectories import person_rows

_SURE_SCORE = 0.95  # a first detection needs no second one


def track_online(
    observations: Observations,
    appearance: Appearance,
    fps: float,
    settings: TrackingSettings,
    zones: Sequence[NDArray[np.float64]] = (),
) -> People:
    """Nothing is filled or smoothed, and someone who was lost for longer than `lifetime_s` gets a new id."""
    wanted = (observations.detections["score"] >= settings.min_score) & ~inside_any(
        floor_m(observations.detections), zones
    )
    original, detections, views, descriptors = chosen(observations, wanted)
    causal = settings.model_copy(update={"offline": False})
    tracklets = associate(detections, views, descriptors, appearance, fps, causal).tracklet
    candidates = (tracklets == np.arange(len(tracklets))) & (detections["score"] < _SURE_SCORE)
    rows = person_rows(detections, Partition.from_labels(np.where(candidates, -1, tracklets)), fps, 0, 0)
    rows["shape"] = original[rows["shape"]]
    return rows
