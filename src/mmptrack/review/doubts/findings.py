"""What `annotate` decided or left open beside the tracks: disputes with colour, mirrors and mended cameras."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.mends import camera_mends
from mmptrack.annotations.store import Annotations
from mmptrack.editing.placing import USUAL_HEIGHT_M
from mmptrack.editing.tracks import NO_TRACKER_ID, Tracks
from mmptrack.geometry.polygons import inside_any
from mmptrack.geometry.poses import invert, transform
from mmptrack.labelling.label import Labeller
from mmptrack.observations.people import PERSON, People
from mmptrack.review.doubts.doubt import Doubt, Pointer, clip_around, doubt_at
from mmptrack.review.frames import edges_of, view_quality
from mmptrack.rows import floor_m, from_columns, spread_indices

UNSETTLED = 0.45  # too little for a deletion to be proposed
MENDED, MIRROR = 0.25, 0.2
LASTING_S = 5.0  # someone who is seen for less is less likely to belong to the scene
GROUP_S = 60.0  # all whom one camera sees in this time are one question, since they are ignored already
_LOOKS = 40  # frames that are tried for a clear picture
_NECK = 0.85  # of a height


def disputes(tracks: Tracks, annotations: Annotations) -> Iterator[Doubt]:
    names = list(annotations.cameras)
    groups: dict[tuple[str, int], list[Doubt]] = defaultdict(list)
    for dispute in annotations.witness.disputes:
        id, frames = int(dispute["id"]), range(dispute["frame"], dispute["end_frame"])
        pointer = Pointer(names[dispute["camera"]], int(dispute["shown_frame"]), tuple(dispute["xyxy"].tolist()))
        if id in tracks.by_id:
            row = tracks[id].since(tracks[id].visit_at(pointer.frame)[0])[0]
            yield replace(doubt_at(tracks, "unconfirmed", UNSETTLED, row, id), pointer=pointer)
        elif not id and pointer.frame in tracks.frames:
            score = UNSETTLED * dispute["score"] * min(len(frames) / tracks.fps / LASTING_S, 1)
            doubt = _of_a_picture(tracks, "unlabelled", score, pointer, _place_m(annotations, pointer), frames)
            groups[pointer.camera, pointer.frame // tracks.count(GROUP_S)].append(doubt)
    for group in groups.values():
        lead, *others = sorted(group, key=lambda doubt: -doubt.score)
        frames = range(min(each.frames.start for each in group), max(each.frames.stop for each in group))
        yield replace(lead, frames=frames, others=tuple(each.pointer for each in others if each.pointer))


def mirrors(tracks: Tracks, annotations: Annotations) -> Iterator[Doubt]:
    """Reflections are not stored, so the one that is shown is worked out from the people in front."""
    people = annotations.raw.people
    for zone in map(np.array, annotations.summary.mirrors):
        for id, track in tracks.by_id.items():
            for rows in (track.during(*visit) for visit in track.visits.tolist()):
                if inside_any(floor_m(rows), [zone]).mean() > 0.5:
                    yield doubt_at(tracks, "reflection", UNSETTLED, rows[0], id)
        images = people[~inside_any(floor_m(people), [zone])]
        if not len(images):
            continue
        images["x_m"], images["y_m"] = _reflected(floor_m(images), zone).T
        images = images[inside_any(floor_m(images), [zone])]
        images["shape"] = -1
        if pointer := _clearest(annotations, images[spread_indices(len(images), _LOOKS)], annotations.cameras):
            yield _of_a_picture(tracks, "mirror", MIRROR, pointer, _place_m(annotations, pointer), range(0))


def mended_cameras(tracks: Tracks, annotations: Annotations) -> Iterator[Doubt]:
    """One for each stretch with the same mends. It shows someone who walks, or a wrong clock would not show."""
    causes: dict[tuple[str, range], list[str]] = defaultdict(list)
    for mend in (each for each in camera_mends(annotations) if each.moves_boxes):
        causes[mend.camera, mend.span.frames].append(mend.what)
    stretches: dict[tuple[str, str], range] = {}
    for (camera, frames), whats in causes.items():
        key = camera, ", ".join(whats)
        stretches[key] = range(stretches.get(key, frames).start, frames.stop)
    for (camera, cause), frames in stretches.items():
        parts = [track.during(frames[0], frames[-1]) for track in tracks.by_id.values()]
        speeds = [np.linalg.norm(np.diff(floor_m(rows), axis=0, prepend=floor_m(rows[:1])), axis=1) for rows in parts]
        rows = np.concatenate([np.empty(0, PERSON), *parts])[np.argsort(np.concatenate([[], *speeds]))]
        rows = rows[len(rows) // 2 :]
        if pointer := _clearest(annotations, rows[spread_indices(len(rows), _LOOKS)], [camera]):
            at_m = annotations.span_at(frames[0]).calibration.poses[camera][:2, 3]
            yield replace(_of_a_picture(tracks, "mended", MENDED, pointer, at_m, frames), cause=cause)


def still_unlabelled(doubt: Doubt, tracks: Tracks, annotations: Annotations) -> Doubt | None:
    """Without the boxes into which an edit has put someone. It plays the first of the rest."""
    left = [each for each in (doubt.pointer, *doubt.others) if each and not _is_labelled(each, tracks, annotations)]
    if not left:
        return None
    return replace(doubt, pointer=left[0], others=tuple(left[1:]), span=clip_around(tracks, left[0].frame))


def _is_labelled(pointer: Pointer, tracks: Tracks, annotations: Annotations) -> bool:
    (name, frame, box), rows = pointer, tracks.at(pointer.frame)
    rows = rows[[tracks[id].since(frame)["id"][0] == NO_TRACKER_ID for id in rows["id"]]]
    camera = annotations.cameras[name]
    pose = annotations.span_at(frame).calibration.world_from_labelled(camera)
    pixels = camera.labelled.lens.project(transform(invert(pose), np.c_[floor_m(rows), _NECK * rows["height_m"]]))
    return bool(((box[:2] <= pixels) & (pixels <= box[2:])).all(axis=1).any())


def _of_a_picture(
    tracks: Tracks, kind: str, score: float, pointer: Pointer, at_m: NDArray[np.float64], frames: range
) -> Doubt:
    (row,) = from_columns(PERSON, 1, frame=pointer.frame, x_m=at_m[0], y_m=at_m[1], height_m=USUAL_HEIGHT_M)
    return replace(doubt_at(tracks, kind, score, row), pointer=pointer, frames=frames)


def _place_m(annotations: Annotations, pointer: Pointer) -> NDArray[np.float64]:
    """Roughly, by the box's height: its feet may be out of sight."""
    camera, (left, top, right, bottom) = annotations.cameras[pointer.camera], pointer.box
    lens, pose = camera.labelled.lens, annotations.span_at(pointer.frame).calibration.world_from_labelled(camera)
    ray = np.array([((left + right) / 2 - lens.cx) / lens.fx, ((top + bottom) / 2 - lens.cy) / lens.fy, 1])
    return transform(pose, ray * lens.fy * USUAL_HEIGHT_M / max(bottom - top, 1))[:2]


def _reflected(points_m: NDArray[np.float64], zone: NDArray[np.float64]) -> NDArray[np.float64]:
    """In the side of the zone that the points stand farthest in front of."""
    normals = (np.roll(zone, -1, axis=0) - zone) @ [[0, 1], [-1, 0]]
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-9)
    normals *= np.sign(((zone - zone.mean(axis=0)) * normals).sum(axis=1, keepdims=True))
    ahead_m = points_m @ normals.T - (zone * normals).sum(axis=1)
    side = (ahead_m > 0).sum(axis=0).argmax()
    return points_m - 2 * ahead_m[:, side, None] * normals[side]


def _clearest(annotations: Annotations, rows: People, cameras: Iterable[str]) -> Pointer | None:
    rows = rows[np.unique(rows["frame"], return_index=True)[1]]
    boxes = Labeller(annotations).boxes(rows)
    views = [
        (annotations.cameras[name], box)
        for name in cameras
        for box in boxes[name]
        if annotations.picture_indices[name][box["frame"]] >= 0
    ]
    if not views:
        return None
    camera, box = max(views, key=lambda view: view_quality(*view))
    return Pointer(camera.name, int(box["frame"]), edges_of(box))
