"""`track` looks at a few frames a second. The tracker takes those as a slower recording, and the rest is filled in."""

from dataclasses import replace

import numpy as np

from mmptrack.observations.observations import Observations
from mmptrack.observations.people import Origin, People

_ID_SPAN = 2**31


def only_key_frames(observations: Observations, keys: range) -> Observations:
    """With the key frames numbered from 0."""
    detections, rows = observations.detections.copy(), slice(None, None, keys.step)
    detections["frame"] = (detections["frame"] - keys.start) // keys.step
    observed, blind = observations.observed[rows], observations.blind[rows]
    return replace(observations, frames=range(len(keys)), detections=detections, observed=observed, blind=blind)


def at_every_frame(people: People, keys: range, frames: range, online: bool) -> People:
    """Each row of a key frame stands for the frames round it, on the line to the same person in the next key frame
    on that side. `online`, it stands for the frames after it, on the line from the key frame before."""
    offsets = range(0 if online else -(keys.step // 2), keys.step)  # the last key frame stands for all that follow it
    codes = people["frame"].astype(np.int64) * _ID_SPAN + people["id"]
    parts = []
    for offset in offsets:
        side = -1 if online or offset < 0 else 1
        found = codes.searchsorted(codes + side * _ID_SPAN).clip(max=len(codes) - 1)
        others = people[np.where(codes[found] == codes + side * _ID_SPAN, found, np.arange(len(codes)))]
        rows = people.copy()
        for field in ("x_m", "y_m"):
            rows[field] += side * offset / keys.step * (others[field] - people[field])
        rows["frame"] = keys.start + keys.step * people["frame"] + offset
        rows["origin"] = np.maximum(rows["origin"], Origin.INTERPOLATED if offset else Origin.DETECTED)
        own = online or offset < keys.step - keys.step // 2
        kept = (own | (people["frame"] == len(keys) - 1)) & (frames.start <= rows["frame"])
        parts.append(rows[kept & (rows["frame"] < frames.stop)])
    rows = np.concatenate(parts)
    return rows[np.lexsort((rows["id"], rows["frame"]))]
