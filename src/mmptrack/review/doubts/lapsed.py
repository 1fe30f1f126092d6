"""Corrections that no longer apply. Whoever they may have meant is put to the reviewer again."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mmptrack.editing.anchored import Anchored, Deleted, Identified, Parted, Placed, Swapped
from mmptrack.editing.anchors import anchors_in
from mmptrack.editing.editor import Corrected, Editor
from mmptrack.editing.resolver import AnchorResolver
from mmptrack.editing.tracks import Tracks
from mmptrack.observations.people import PERSON
from mmptrack.review.doubts.doubt import Doubt, doubt_at
from mmptrack.rows import from_columns

LAPSED_SCORE = 0.95  # someone has seen a fault here before


def lapsed_corrections(editor: Editor, corrected: Corrected) -> Iterator[Doubt]:
    for outcome in (each for each in corrected.outcomes if each.status == "lapsed"):
        doubts = (_doubt(edit, corrected.tracks, editor.resolver(outcome.entry)) for edit in outcome.entry.edits)
        if doubt := next(filter(None, doubts), None):
            yield replace(doubt, correction=outcome.entry.said)


def _doubt(edit: Anchored, tracks: Tracks, resolver: AnchorResolver) -> Doubt | None:
    """None if the edit touches nobody now, like the deletion of a false positive that is gone."""
    if isinstance(edit, Placed) and not edit.who:
        return _unplaced(edit, tracks, resolver)
    anchors = edit.path if isinstance(edit, Deleted) else list(anchors_in(edit))
    if (suspect := resolver.suspect(tracks, anchors)) is None:
        return None
    id, frame = suspect
    if isinstance(edit, Deleted):
        return doubt_at(tracks, "undeleted", LAPSED_SCORE, tracks[id].since(tracks[id].visit_at(frame)[0])[0], id)
    if isinstance(edit, Parted | Swapped | Identified) and resolver.has(edit.at):
        frame = min(resolver.frame(edit.at), tracks[id].last)
    return doubt_at(tracks, "lapsed", LAPSED_SCORE, tracks[id].since(frame)[0], id)


def _unplaced(edit: Placed, tracks: Tracks, resolver: AnchorResolver) -> Doubt | None:
    """Someone who was added by hand, where the camera of each anchor has them."""
    versions = [resolver.versions(anchor) for anchor in edit.path if resolver.has(anchor)]
    places = {each.frames[0]: each.points_m[0] for each in versions if each.frames[0] in tracks.frames}
    if not places:
        return None
    x_m, y_m, height_m = np.array([places[frame] for frame in sorted(places)]).T
    path = from_columns(PERSON, len(places), frame=sorted(places), x_m=x_m, y_m=y_m, height_m=height_m)
    return doubt_at(tracks, "untracked", LAPSED_SCORE, path[len(path) // 2], path=path)
