"""What an action did to the tracks, to be told to whoever made it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mmptrack.editing.marks import marked_rows
from mmptrack.editing.tracks import Mark, RowKey, Track, Tracks


class TrackChange(NamedTuple):
    id: int | None  # None for a region
    first: int
    last: int
    said: str


def changes(before: Tracks, after: Tracks) -> Iterator[TrackChange]:
    """One for each person whose rows or name differ, and for each mark that came or went."""
    for id, verb, frames in (*_of_people(before, after), *_of_marks(before, after)):
        first, last = int(frames.min()), int(frames.max())
        span = f"at {after.time(first)}" if first == last else f"from {after.time(first)} to {after.time(last)}"
        yield TrackChange(id, first, last, f"{id or 'A region'} {verb} {span}")


def _of_marks(before: Tracks, after: Tracks) -> Iterator[tuple[int | None, str, np.ndarray]]:
    def key(mark: Mark) -> object:
        return mark._replace(subject=None), mark.subject and RowKey.of(mark.subject.track.since(mark.frames[0])[0])

    for tracks, others, made in ((before, after, False), (after, before, True)):
        known = set(map(key, others.marks))
        for mark in (each for each in tracks.marks if key(each) not in known):
            state = "ignored" if mark.subject is None else "hidden" if mark.box is None else "boxed by hand"
            verb = f"is {state if made else f'no longer {state}'} in {mark.camera}"
            if mark.subject is None:
                yield None, verb, np.array(mark.frames)
            else:
                yield from ((id, verb, rows["frame"]) for id, rows in marked_rows(tracks, mark.subject, mark.frames))


def _of_people(before: Tracks, after: Tracks) -> Iterator[tuple[int, str, np.ndarray]]:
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
        yield id, verb, frames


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
