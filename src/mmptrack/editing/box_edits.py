"""The edits of single pictures, spread over their frames under the ids that people have in the end."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from mmptrack.annotations.box_edits import BOX_EDIT, NO_BOX_EDITS, BoxEdits, ByHand, Effect
from mmptrack.editing.marks import marked_rows
from mmptrack.editing.placing import EASE_S
from mmptrack.editing.tracks import Edges, Tracks
from mmptrack.observations.people import People
from mmptrack.rows import from_columns

JOINED_S = 2.0  # between two drawn boxes this close, the offset runs from one to the other


def by_hand_of(tracks: Tracks, cameras: Sequence[str]) -> ByHand:
    return ByHand(_box_edits(tracks, cameras), tracks.placed_shapes)


def _box_edits(tracks: Tracks, cameras: Sequence[str]) -> BoxEdits:
    parts = [NO_BOX_EDITS]
    drawn: dict[tuple[int, int], dict[int, Edges]] = defaultdict(dict)
    for mark in tracks.marks:
        camera = cameras.index(mark.camera)
        if mark.subject is None:
            columns = {"frame": mark.frames, "camera": camera, "effect": Effect.IGNORE, "xyxy": mark.box}
            parts.append(from_columns(BOX_EDIT, len(mark.frames), **columns))
            continue
        for id, rows in marked_rows(tracks, mark.subject, mark.frames):
            boxes = drawn[camera, id]
            if mark.box is not None:
                boxes[int(rows["frame"][0])] = mark.box
                continue
            parts.append(_on(rows, id, camera=camera, effect=Effect.HIDE))
            for frame in np.intersect1d(list(boxes), rows["frame"]).tolist():  # the later edit stands
                del boxes[frame]
    for (camera, id), boxes in drawn.items():
        parts += _blends(tracks, camera, id, boxes)
    edits = np.concatenate(parts)
    return edits[np.argsort(edits["frame"], kind="stable")]


def _on(rows: People, id: int, **columns: object) -> BoxEdits:
    return from_columns(BOX_EDIT, len(rows), frame=rows["frame"], id=id, x_m=rows["x_m"], **columns)


def _blends(tracks: Tracks, camera: int, id: int, boxes: dict[int, Edges]) -> Iterator[BoxEdits]:
    """Each drawn box's share falls to nothing at the next one, or else within EASE_S."""
    frames = sorted(boxes)
    gaps = np.diff(frames, prepend=-np.inf, append=np.inf)
    reaches = np.where(gaps <= JOINED_S * tracks.fps, gaps, max(EASE_S * tracks.fps, 1))
    for frame, back, ahead in zip(frames, reaches, reaches[1:], strict=False):
        rows = tracks.trail(id, frame, back / tracks.fps, ahead / tracks.fps)
        shares = np.interp(rows["frame"] - frame, [-back, 0, ahead], [0, 1, 0])
        rows, shares, people = rows[shares > 0], shares[shares > 0], tracks.at(frame)
        own, others = people[people["id"] == id], people[people["id"] != id]
        yield _on(rows, id, camera=camera, effect=Effect.BLEND, xyxy=boxes[frame], drawn_on=own, share=shares)
        context = {"frame": rows["frame"].repeat(len(others)), "drawn_on": np.tile(others, len(rows))}
        yield from_columns(BOX_EDIT, len(rows) * len(others), camera=camera, effect=Effect.CONTEXT, **context)
