"""What an action did to the tracks, to be told to whoever made it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mmptrack.editing.tracks import Track, Tracks


class TrackChange(NamedTuple):
    id: int
    first: int
    last: int
    said: str


def changes(before: Tracks, after: Tracks) -> Iterator[TrackChange]:
    """One for each person whose rows or name differ."""
    for id in sorted({*before.by_id, *after.by_id}):
        old, new = before.by_id.get(id), after.by_id.get(id)
        if old is None or new is None:
            verb, frames = ("is gone", before[id].frames) if new is None else ("is new", new.frames)
        elif old is not new and len((found := _differences(old, new))[1]):
            verb, frames = found
        elif before.names.get(id) != after.names.get(id):
            verb, frames = "is renamed", new.frames
        else:
            continue
        first, last = int(frames.min()), int(frames.max())
        span = f"at {after.time(first)}" if first == last else f"from {after.time(first)} to {after.time(last)}"
        yield TrackChange(id, first, last, f"{id} {verb} {span}")


def _differences(old: Track, new: Track) -> tuple[str, np.ndarray]:
    shared, in_old, in_new = np.intersect1d(old.frames, new.frames, assume_unique=True, return_indices=True)
    columns = ["x_m", "y_m", "height_m"]
    found = {
        "is changed": shared[old.rows[columns][in_old] != new.rows[columns][in_new]],
        "is added": np.delete(new.frames, in_new),
        "is removed": np.delete(old.frames, in_old),
    }
    verbs = [verb for verb, frames in found.items() if len(frames)]
    return verbs[0] if len(verbs) == 1 else "is changed", np.concatenate(list(found.values()))
