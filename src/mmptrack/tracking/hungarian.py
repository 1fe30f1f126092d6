"""The paper's tracker: frame by frame, Hungarian matching on floor distance and colour histograms."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from mmptrack.jit import kernel
from mmptrack.settings.annotate import TrackingSettings
from mmptrack.tracking.appearance import histogram_distance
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
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float32]]:
    """For each detection its tracklet, its piece and its speed. A piece is a part of a tracklet with no doubtful link.

    Tracklets and pieces are named after their first detection.
    """
    count = len(detections)
    tracklets, pieces = np.arange(count), np.arange(count)
    velocities = np.full((count, 2), np.nan, np.float32)
    seen = np.searchsorted(sightings["detection"], np.arange(count + 1)), sightings["camera"].astype(np.int64), colors
    # For each live tracklet: its last detection, then its last sighting in each camera.
    live = np.empty((0, 2 + int(sightings["camera"].max(initial=0))), np.int64)
    lifetime = max(1, round(settings.lifetime_s * fps))
    bounds = np.flatnonzero(np.diff(detections["frame"], prepend=-1, append=-1)).tolist()
    for first, end in zip(bounds, bounds[1:], strict=False):  # noqa: RUF007
        live, gains = _gains(detections, velocities, *seen, live, first, end, lifetime, fps, settings.max_speed_m_s)
        rows, columns = linear_sum_assignment(gains, maximize=True)
        _link(detections, velocities, tracklets, pieces, live, first, gains, rows, columns, fps)
        live = _advance(*seen[:2], live, first, gains, rows, columns)
    return tracklets, pieces, np.hypot(*velocities.T)


@kernel
def _gains(
    detections: NDArray[np.void],
    velocities: NDArray[np.float32],
    sighting_starts: NDArray[np.int64],
    cameras: NDArray[np.int64],
    colors: NDArray[np.float32],
    live: NDArray[np.int64],
    first: int,
    end: int,
    lifetime: int,
    fps: float,
    max_speed_m_s: float,
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The tracklets that are still alive, and the log-odds of each link to this frame; 0 for none."""
    frame = detections[first]["frame"]
    live = live[np.array([frame - detections[last]["frame"] <= lifetime for last in live[:, 0]], np.bool_)]
    gains = np.zeros((len(live), end - first))
    for row in range(len(live)):
        a, (vx, vy) = detections[live[row, 0]], velocities[live[row, 0]]
        seconds = (frame - a["frame"]) / fps
        for new in range(first, end):
            b = detections[new]
            dx, dy = b["x_m"] - a["x_m"], b["y_m"] - a["y_m"]
            if not is_reachable(math.hypot(dx, dy), seconds, max_speed_m_s):
                continue
            gain = step_gain(dx, dy, b["height_m"] - a["height_m"], seconds, vx, vy, seconds - 1 / fps)
            total, compared = 0.0, 0
            for sighting in range(sighting_starts[new], sighting_starts[new + 1]):
                # Cameras disagree on colour, so each is compared with itself.
                if (before := live[row, 1 + cameras[sighting]]) >= 0:
                    distance = histogram_distance(colors[before], colors[sighting])
                    if not math.isnan(distance):
                        total, compared = total + distance, compared + 1
            if compared:
                gain += max(-3.0, 8 * (0.3 - total / compared))
            gains[row, new - first] = max(0.0, gain + math.log(a["score"] * b["score"]))
    return live, gains


@kernel
def _link(
    detections: NDArray[np.void],
    velocities: NDArray[np.float32],
    tracklets: NDArray[np.int64],
    pieces: NDArray[np.int64],
    live: NDArray[np.int64],
    first: int,
    gains: NDArray[np.float64],
    matched_rows: NDArray[np.int64],
    matched_columns: NDArray[np.int64],
    fps: float,
) -> None:
    partner = np.full(len(live), -1)
    partner[matched_rows] = matched_columns
    rows, columns = np.nonzero(gains)
    chosen = partner[rows] == columns
    margin, _ = margins(rows, columns, gains.ravel()[rows * gains.shape[1] + columns], chosen)

    # Where someone has just vanished or appeared, the neighbours' detections may have changed owner.
    lost, born = np.ones(len(live), np.bool_), np.ones(gains.shape[1], np.bool_)
    lost[rows[chosen]] = born[columns[chosen]] = False
    frame = detections[first]["frame"]
    events = [last for last in live[lost, 0] if detections[last]["frame"] == frame - 1]
    events.extend([first + column for column in np.flatnonzero(born)])
    events.extend([last for last in live[~lost, 0] if detections[last]["frame"] < frame - 1])

    for link in np.flatnonzero(chosen):
        old, new = live[rows[link], 0], first + columns[link]
        a, b = detections[old], detections[new]
        frames = b["frame"] - a["frame"]
        sure = margin[link] > _SURE_MARGIN and (frames - 1) / fps < _SURE_GAP_S
        for event in events:
            other = detections[event]
            if event != old and math.hypot(other["x_m"] - b["x_m"], other["y_m"] - b["y_m"]) < _CROWDED_M:
                sure = False
        tracklets[new], pieces[new] = tracklets[old], pieces[old] if sure else new
        weight = 1 - math.exp(-frames / fps / _VELOCITY_S)
        for axis, moved in enumerate((b["x_m"] - a["x_m"], b["y_m"] - a["y_m"])):
            before = 0.0 if math.isnan(velocities[old, axis]) else velocities[old, axis]
            velocities[new, axis] = before + weight * (moved * fps / frames - before)


@kernel
def _advance(
    sighting_starts: NDArray[np.int64],
    cameras: NDArray[np.int64],
    live: NDArray[np.int64],
    first: int,
    gains: NDArray[np.float64],
    rows: NDArray[np.int64],
    columns: NDArray[np.int64],
) -> NDArray[np.int64]:
    """Matched tracklets move on, and each unmatched detection starts a candidate."""
    row_of = len(live) + np.arange(gains.shape[1])
    for row, column in zip(rows, columns):  # noqa: B905
        if gains[row, column] > 0:
            row_of[column] = row
    live = np.concatenate((live, np.full((gains.shape[1], live.shape[1]), -1)))
    for column, row in enumerate(row_of):
        live[row, 0] = first + column
        for sighting in range(sighting_starts[first + column], sighting_starts[first + column + 1]):
            live[row, 1 + cameras[sighting]] = sighting
    return live[live[:, 0] >= 0]
