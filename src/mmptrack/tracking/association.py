"""The paper's tracker: frame-to-frame association by the Hungarian method, on motion and appearance."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.appearance.features import Appearance, ReidFeatures
from mmptrack.jit import kernel
from mmptrack.observations.observations import CameraView, Detection, SourceKind
from mmptrack.rows import runs
from mmptrack.settings.annotate import TrackingSettings
from mmptrack.tracking.assignment import best_matching, margins
from mmptrack.tracking.motion import link_log_odds


class AssociationModel(NamedTuple):
    """A link is sure only if it passes all of the first three."""

    sure_margin: float = 5.0  # log-odds over the best assignment without it
    sure_gap_s: float = 0.25  # the longest time without a detection
    crowded_m: float = 0.6  # from anyone who has just appeared or vanished, and may have taken the detection
    velocity_s: float = 0.2  # over which velocity is averaged
    appearance_log_odds: tuple[float, float] = (-3.0, 2.4)  # the least and the most that two single views can say


ASSOCIATION = AssociationModel()


class Associated(NamedTuple):
    """One row for each detection. A tracklet is named after its first detection."""

    tracklet: NDArray[np.int64]
    sure_tracklet: NDArray[np.int64]  # the same, cut at every link that is not sure
    speed_m_s: NDArray[np.float64]  # NaN at the start of a tracklet


def associate(
    detections: NDArray[Detection],
    views: NDArray[CameraView],
    descriptors: NDArray[np.float16],
    appearance: Appearance,
    fps: float,
    settings: TrackingSettings,
) -> Associated:
    count, frames = len(detections), np.ascontiguousarray(detections["frame"])
    tracklets, sure_tracklets, velocities = np.arange(count), np.arange(count), np.full((count, 2), np.nan)
    viewed, cameras = views["detection"].astype(np.int64), views["camera"].astype(np.int64)
    view_starts, log_scores = np.searchsorted(viewed, np.arange(count + 1)), np.log(detections["score"])
    # Each live tracklet's last detection, and its last view in each camera or -1.
    live, last_views = np.empty(0, np.int64), np.empty((0, 1 + cameras.max(initial=0)), np.int64)
    lifetime = max(1, round(settings.lifetime_s * fps))
    for new in runs(frames):
        first, end = new.start, new.stop
        rows, columns = np.divmod(np.arange(len(live) * len(new)), len(new))
        earlier, later = live[rows], first + columns
        gains = link_log_odds(detections, earlier, later, velocities[earlier], fps, settings.max_speed_m_s)
        gains[frames[earlier] < frames[first] - lifetime] = -np.inf
        gains = (gains + log_scores[earlier] + log_scores[later]).reshape(len(live), len(new))
        if view_starts[first] < view_starts[end]:
            now = np.arange(view_starts[first], view_starts[end])
            # Cameras disagree on colour, so each is compared with itself.
            _add_appearance(gains, last_views[:, cameras[now]], now, viewed[now] - first, descriptors, appearance)
        partners, sure = _assign(gains.clip(0))
        _extend(detections, velocities, tracklets, sure_tracklets, live, partners, sure, first, end, fps)
        waiting = (partners < 0) & (frames[live] > frames[first] - lifetime)
        live, last_views = _advance(view_starts, cameras, live, last_views, partners, waiting, first, end)
    if settings.offline and (detections["source"] == SourceKind.COLOR).any():
        from mmptrack.tracking.refinement import refine  # SciPy is slow to import

        tracklets, sure_tracklets = refine(detections, sure_tracklets, fps, settings)
    return Associated(tracklets, sure_tracklets, np.hypot(*velocities.T))


def _add_appearance(
    gains: NDArray[np.float64],
    before: NDArray[np.int64],
    now: NDArray[np.int64],
    columns: NDArray[np.int64],
    descriptors: NDArray[np.float16],
    appearance: Appearance,
) -> None:
    """For each view of this frame, `columns` is its detection, and `before` each live tracklet's view to compare."""
    least, most = ASSOCIATION.appearance_log_odds
    rows, views = np.nonzero((before >= 0) & (gains[:, columns] > -most))
    a, b = (ReidFeatures.of(appearance.features(descriptors[each])) for each in (before[rows, views], now[views]))
    log_odds = appearance.log_odds(a, b, np.full(a.values.shape[1], np.nan))
    links = rows * gains.shape[1] + columns[views]
    means = np.bincount(links, log_odds, gains.size) / np.bincount(links, minlength=gains.size).clip(1)
    gains += means.clip(least, most).reshape(gains.shape)


def _assign(gains: NDArray[np.float64]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Each row's column or -1, and whether that link has a sure margin. A gain of 0 is no link."""
    partners, sure = np.full(len(gains), -1), np.zeros(len(gains), bool)
    rows, columns = np.divmod(np.flatnonzero(gains), gains.shape[1])
    links = rows, columns, gains[rows, columns]
    chosen = best_matching(*links)
    partners[rows[chosen]] = columns[chosen]
    sure[rows[chosen]] = margins(*links, chosen)[0][chosen] > ASSOCIATION.sure_margin
    return partners, sure


@kernel
def _extend(
    detections: NDArray[Detection],
    velocities: NDArray[np.float64],
    tracklets: NDArray[np.int64],
    sure_tracklets: NDArray[np.int64],
    live: NDArray[np.int64],
    partners: NDArray[np.int64],
    sure: NDArray[np.bool_],
    first: int,
    end: int,
    fps: float,
) -> None:
    """Give each matched detection its tracklet and its velocity."""
    # The detections of those who have just appeared, then of those who have just vanished; -1 for anyone else.
    events = np.empty(len(live) + end - first, np.int64)
    for new in range(first, end):
        events[new - first] = new
    for row in range(len(live)):
        just_seen = detections[live[row]]["frame"] == detections[first]["frame"] - 1
        events[end - first + row] = live[row] if just_seen and partners[row] < 0 else -1
        if just_seen and partners[row] >= 0:
            events[partners[row]] = -1

    for row in range(len(live)):
        if partners[row] < 0:
            continue
        old, new = live[row], first + partners[row]
        a, b = detections[old], detections[new]
        seconds = (b["frame"] - a["frame"]) / fps
        unbroken = sure[row] and seconds - 1 / fps < ASSOCIATION.sure_gap_s
        for event in events:
            other = detections[event]
            if event >= 0 and event != new:
                unbroken &= math.hypot(other["x_m"] - b["x_m"], other["y_m"] - b["y_m"]) > ASSOCIATION.crowded_m
        tracklets[new], sure_tracklets[new] = tracklets[old], sure_tracklets[old] if unbroken else new
        weight = 1 - math.exp(-seconds / ASSOCIATION.velocity_s)
        for axis, moved in enumerate((b["x_m"] - a["x_m"], b["y_m"] - a["y_m"])):
            before = 0.0 if math.isnan(velocities[old, axis]) else velocities[old, axis]
            velocities[new, axis] = before + weight * (moved / seconds - before)


@kernel
def _advance(
    view_starts: NDArray[np.int64],
    cameras: NDArray[np.int64],
    live: NDArray[np.int64],
    last_views: NDArray[np.int64],
    partners: NDArray[np.int64],
    waiting: NDArray[np.bool_],
    first: int,
    end: int,
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """`live` and `last_views` for the next frame: this frame's detections, then the unmatched tracklets that wait."""
    size, count = end - first + len(live), end - first
    next_live, next_views = np.empty(size, np.int64), np.empty((size, last_views.shape[1]), np.int64)
    next_views.fill(-1)
    for row in range(len(live)):
        if waiting[row] or partners[row] >= 0:
            place = count if waiting[row] else partners[row]
            next_live[place], count = live[row], count + waiting[row]
            for camera in range(last_views.shape[1]):
                next_views[place, camera] = last_views[row, camera]
    for new in range(first, end):
        next_live[new - first] = new
        for view in range(view_starts[new], view_starts[new + 1]):
            next_views[new - first, cameras[view]] = view
    return next_live[:count], next_views[:count]
