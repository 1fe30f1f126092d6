"""The paper's tracker: frame by frame, Hungarian matching on floor distance and colour histograms."""

import itertools
import math

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from mmptrack.appearance.describe import histogram_distance
from mmptrack.jit import kernel
from mmptrack.settings.annotate import TrackingSettings
from mmptrack.tracking.motion import is_reachable, margins, step_gain

_SURE_MARGIN = 5.0
_SURE_GAP_S = 0.25
_CROWDED_M = 0.6
_VELOCITY_S = 0.2  # over which velocity is averaged


def follow(
    detections: NDArray[np.void],
    sightings: NDArray[np.void],
    colors: NDArray[np.float32],
    fps: float,
    settings: TrackingSettings,
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]:
    """For each detection its tracklet, its piece and its speed. A piece is a part of a tracklet with no doubtful link.

    Tracklets and pieces are named after their first detection.
    """
    count = len(detections)
    tracklets, pieces = np.arange(count), np.arange(count)
    velocities = np.full((count, 2), np.nan)
    seen = np.searchsorted(sightings["detection"], np.arange(count + 1)), sightings["camera"].astype(np.int64)
    # For each live tracklet: its last detection, then its last sighting in each camera.
    live = np.empty((0, 2 + int(sightings["camera"].max(initial=0))), np.int64)
    lifetime = max(1, round(settings.lifetime_s * fps))
    frames = np.ascontiguousarray(detections["frame"])
    for first, end in itertools.pairwise(np.flatnonzero(np.diff(frames, prepend=-1, append=-1)).tolist()):
        live = live[frames[live[:, 0]] >= frames[first] - lifetime]
        gains = _gains(detections, velocities, *seen, colors, live, first, end, fps, settings.max_speed_m_s)
        partners = np.full(len(live), -1)
        rows, columns = linear_sum_assignment(gains, maximize=True)
        partners[rows] = np.where(gains[rows, columns] > 0, columns, -1)
        rows, columns = np.divmod(np.flatnonzero(gains), end - first)
        chosen = partners[rows] == columns
        sure = margins(rows, columns, gains[rows, columns], chosen)[0][chosen] > _SURE_MARGIN
        _link(detections, velocities, tracklets, pieces, live, partners, sure, first, end, fps)
        live = _advance(*seen, live, partners, first, end)
    return tracklets, pieces, np.hypot(*velocities.T)


@kernel
def _gains(
    detections: NDArray[np.void],
    velocities: NDArray[np.float64],
    sighting_starts: NDArray[np.int64],
    cameras: NDArray[np.int64],
    colors: NDArray[np.float32],
    live: NDArray[np.int64],
    first: int,
    end: int,
    fps: float,
    max_speed_m_s: float,
) -> NDArray[np.float64]:
    """The log-odds of a link from each live tracklet to each detection of this frame; 0 for none."""
    gains = np.zeros((len(live), end - first))
    for row in range(len(live)):
        old = live[row, 0]
        for new in range(first, end):
            a, b = detections[old], detections[new]
            dx, dy, dh = b["x_m"] - a["x_m"], b["y_m"] - a["y_m"], b["height_m"] - a["height_m"]
            seconds = (b["frame"] - a["frame"]) / fps
            if not is_reachable(math.hypot(dx, dy), seconds, max_speed_m_s):
                continue
            gain = step_gain(dx, dy, dh, seconds, velocities[old, 0], velocities[old, 1], seconds - 1 / fps)
            total, compared = 0.0, 0
            for sighting in range(sighting_starts[new], sighting_starts[new + 1]):
                # Cameras disagree on colour, so each is compared with itself.
                before = live[row, 1 + cameras[sighting]]
                distance = histogram_distance(colors[before], colors[sighting]) if before >= 0 else math.nan
                if not math.isnan(distance):
                    total, compared = total + distance, compared + 1
            if compared:
                gain += max(-3.0, 8 * (0.3 - total / compared))
            gains[row, new - first] = max(0.0, gain + math.log(a["score"] * b["score"]))
    return gains


@kernel
def _link(
    detections: NDArray[np.void],
    velocities: NDArray[np.float64],
    tracklets: NDArray[np.int64],
    pieces: NDArray[np.int64],
    live: NDArray[np.int64],
    partners: NDArray[np.int64],
    sure: NDArray[np.bool_],
    first: int,
    end: int,
    fps: float,
) -> None:
    """`sure` has one entry for each row that has a partner."""
    # Where someone has just vanished or appeared, the neighbours' detections may have changed owner.
    events, count = np.empty(len(live) + end - first, np.int64), 0
    for new in range(first, end):
        events[new - first] = new
    for row in range(len(live)):
        just_seen = detections[live[row, 0]]["frame"] == detections[first]["frame"] - 1
        events[end - first + row] = live[row, 0] if just_seen and partners[row] < 0 else -1
        if just_seen and partners[row] >= 0:
            events[partners[row]] = -1

    for row in range(len(live)):
        if partners[row] < 0:
            continue
        old, new = live[row, 0], first + partners[row]
        a, b = detections[old], detections[new]
        seconds = (b["frame"] - a["frame"]) / fps
        unbroken = sure[count] and seconds - 1 / fps < _SURE_GAP_S
        count += 1
        for event in events:
            other = detections[event]
            if event >= 0 and event != new:
                unbroken &= math.hypot(other["x_m"] - b["x_m"], other["y_m"] - b["y_m"]) > _CROWDED_M
        tracklets[new], pieces[new] = tracklets[old], pieces[old] if unbroken else new
        weight = 1 - math.exp(-seconds / _VELOCITY_S)
        for axis, moved in enumerate((b["x_m"] - a["x_m"], b["y_m"] - a["y_m"])):
            before = 0.0 if math.isnan(velocities[old, axis]) else velocities[old, axis]
            velocities[new, axis] = before + weight * (moved / seconds - before)


@kernel
def _advance(
    sighting_starts: NDArray[np.int64],
    cameras: NDArray[np.int64],
    live: NDArray[np.int64],
    partners: NDArray[np.int64],
    first: int,
    end: int,
) -> NDArray[np.int64]:
    """Each detection continues its tracklet or starts a candidate. Unmatched tracklets wait."""
    after, count = np.empty((end - first + len(live), live.shape[1]), np.int64), end - first
    after.fill(-1)
    for row in range(len(live)):
        for field in range(live.shape[1]):
            after[count if partners[row] < 0 else partners[row], field] = live[row, field]
        count += partners[row] < 0
    for new in range(first, end):
        after[new - first, 0] = new
        for sighting in range(sighting_starts[new], sighting_starts[new + 1]):
            after[new - first, 1 + cameras[sighting]] = sighting
    return after[:count]
