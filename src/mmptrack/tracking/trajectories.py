"""Each person's detections to one row a frame: short gaps filled, and the path smoothed without lag."""

import numpy as np
from numpy.typing import NDArray

from mmptrack.observations.observations import Detection
from mmptrack.observations.people import PERSON, Origin, People
from mmptrack.rows import floor_m
from mmptrack.tracking.motion import MOTION
from mmptrack.tracking.partition import Partition

_KNOWN_S = 0.4  # for this long before and after a detection, a walker is where a straight path has them


def person_rows(
    detections: NDArray[Detection], people: Partition, fps: float, max_gap_s: float, smoothing_s: float
) -> People:
    """In order of frame and id. A row's `shape` is the index of the nearest detection."""
    runs = [np.empty(0, PERSON)]
    for person, members in enumerate(people.groups):
        own = detections[members]
        for run in np.split(members, _breaks(own["frame"], floor_m(own), fps, max_gap_s)):
            runs.append(_filled(detections[run], run, fps, smoothing_s))
            runs[-1]["id"] = person + 1
    rows = np.concatenate(runs)
    del runs
    return rows[np.argsort(rows["frame"], kind="stable")]


def _breaks(frames: NDArray[np.int32], xy_m: NDArray[np.float64], fps: float, max_gap_s: float) -> NDArray[np.int64]:
    steps = np.diff(frames)
    after = np.flatnonzero((steps - 1) / fps > max_gap_s) + 1
    rest = max(2, round(MOTION.resting_s * fps))
    resting = [
        max_gap_s > 0
        and steps[n - 1] / fps <= MOTION.resting_gap_s
        and rest <= n <= len(frames) - rest
        and np.hypot(*(xy_m[n - rest : n + rest] - xy_m[n]).T).max() < MOTION.resting_m
        for n in after
    ]
    return after[~np.array(resting, bool)]


def _filled(found: NDArray[Detection], indices: NDArray[np.int64], fps: float, smoothing_s: float) -> People:
    frames = np.arange(found["frame"][0], found["frame"][-1] + 1)
    rows = np.zeros(len(frames), PERSON)
    rows["frame"], rows["score"], rows["origin"] = frames, np.nan, Origin.FILLED
    rows["origin"][found["frame"] - frames[0]] = np.where(found["interpolated"], Origin.INTERPOLATED, Origin.DETECTED)
    rows["score"][found["frame"] - frames[0]] = found["score"]
    nearest = np.rint(np.interp(frames, found["frame"], np.arange(len(found)))).astype(int)
    rows["shape"] = indices[nearest]
    for field in ("x_m", "y_m", "base_m", "height_m"):
        rows[field] = np.interp(frames, found["frame"], found[field])
    strayed = np.linalg.norm(floor_m(rows) - floor_m(found)[nearest], axis=1) > MOTION.resting_m
    rows["guessed"] = strayed & (np.abs(frames - found["frame"][nearest]) > _KNOWN_S * fps)
    for axis in "xy":
        # The body stays where it was measured; only the track is smoothed.
        smooth = _smoothed(rows[f"{axis}_m"], smoothing_s * fps)
        rows[f"shape_d{axis}_m"], rows[f"{axis}_m"] = rows[f"{axis}_m"] - smooth, smooth
    return rows


def _smoothed(values: NDArray[np.float32], sigma: float) -> NDArray[np.float64]:
    """A Gaussian filter with odd reflection at the ends, so that a steady walk stays as it is."""
    radius = int(3 * sigma)
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / max(sigma, 1e-9)) ** 2)
    return np.convolve(np.pad(values, radius, "reflect", reflect_type="odd"), weights / weights.sum(), "valid")
