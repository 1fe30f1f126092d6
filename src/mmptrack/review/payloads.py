"""What the page is sent, as plain JSON values."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mmptrack.annotations.store import Annotations
from mmptrack.editing.editor import history, lapsed
from mmptrack.editing.edits import Place
from mmptrack.geometry.pairs import EDGES
from mmptrack.observations.people import People
from mmptrack.review.colors import color_of
from mmptrack.review.doubts.doubt import Doubt, Panel
from mmptrack.review.frames import edges_of
from mmptrack.review.picture import HIDDEN, TRAIL_S
from mmptrack.review.state import Revision
from mmptrack.review.takes import Participant, Takes, revision_of
from mmptrack.rows import floor_m

GALLERY_CROPS, PANEL_CROPS = 12, 2
HISTORY_LINES = 300

Json = dict[str, Any]


def spots(rows: People) -> list[Json]:
    """Each is what the page needs to ask for a crop."""
    return [
        {"frame": frame, "x_m": round(x_m, 3), "y_m": round(y_m, 3), "height_m": round(height_m, 2)}
        for frame, x_m, y_m, height_m in rows[["frame", "x_m", "y_m", "height_m"]].tolist()
    ]


def next_step(folder: Path) -> str:
    return f"mmptrack export {shlex.quote(str(folder))} --format mot"


def _color_check(annotations: Annotations) -> str | None:
    """The command that has colour check the result; None if it has, or cannot."""
    has_color = any(each.color_lens and each.has_pictures for each in annotations.summary.cameras.values())
    command = f"mmptrack annotate {shlex.quote(str(annotations.session_folder))} --color check"
    return command if has_color and annotations.summary.color == "off" else None


def room(view: Revision) -> Json:
    frame_source = view.run.frame_source
    summary, plan = frame_source.annotations.summary, frame_source.plan
    cameras = []
    for camera in frame_source.cameras.values():
        lens = camera.labelled.lens
        cameras.append(
            {
                "name": camera.name,
                "width": lens.width,
                "height": lens.height,
                "cone": frame_source.cone_m(camera).tolist(),
            }
        )
    height_m, width_m = (cells * plan.cell_m for cells in plan.image.shape[:2])
    return {
        "name": frame_source.annotations.session_folder.resolve().name,
        "next": next_step(frame_source.annotations.session_folder),
        "check": _color_check(frame_source.annotations),
        "run": summary.run,
        "fps": summary.fps,
        "first": summary.first_frame,
        "last": summary.end_frame - 1,
        "cameras": cameras,
        "plan": {"left_m": plan.left_m, "top_m": plan.top_m, "width_m": width_m, "height_m": height_m},
        "zones": [zone.tolist() for zone in frame_source.annotations.zones],
    }


def portrait(id: int | None, rows: People) -> Json:
    """What the page needs to ask for the clearest picture of those rows."""
    return {"id": id, "first": int(rows["frame"][0]), "last": int(rows["frame"][-1])}


def state(view: Revision) -> Json:
    tracks, log = view.corrected.tracks, view.log
    people = [
        {
            "id": id,
            "color": color_of(id),
            "name": tracks.names.get(id, ""),
            "visits": track.visits.tolist(),
            "frames": len(track.rows),
            "portrait": portrait(id, track.rows[: tracks.count(30)]),
        }
        for id, track in sorted(tracks.by_id.items())
    ]
    outcomes = zip(history(view.corrected), view.corrected.outcomes, strict=True)
    lines = [{**line, "key": each.entry.key, "answers": each.entry.verdict is not None} for line, each in outcomes]
    return {
        "revision": view.revision,
        "run": view.run.frame_source.annotations.summary.run,
        "people": people,
        "history": lines[-HISTORY_LINES:],
        "lapsed": lapsed(view.corrected.outcomes, log),
    }


def overlay(view: Revision, frame: int) -> Json:
    """Everything that is drawn over one frame's pictures and on the map."""
    tracks, frame_source = view.corrected.tracks, view.run.frame_source
    rows = tracks.at(frame)
    people = [
        {
            "id": id,
            "color": color_of(id),
            "at": at,
            "height_m": height_m,
            "trail": floor_m(tracks.trail(id, frame, TRAIL_S, 0)).round(2).tolist(),
            "ahead": floor_m(tracks.trail(id, frame, 0, TRAIL_S / 2)).round(2).tolist(),
        }
        for (id, height_m), at in zip(rows[["id", "height_m"]].tolist(), floor_m(rows).round(3).tolist(), strict=True)
    ]
    by_camera = frame_source.boxes(rows, tracks)
    boxes = [
        [
            {
                "id": int(box["id"]),
                "edges": np.round(edges_of(box), 1).tolist(),
                "hidden": bool(box["visibility"] < HIDDEN),
            }
            for box in np.sort(by_camera[name], order="visibility")
        ]
        for name in frame_source.cameras
    ]
    ignored = [frame_source.ignored(tracks, name, frame).tolist() for name in frame_source.cameras]
    return {"frame": frame, "revision": view.revision, "people": people, "boxes": boxes, "ignored": ignored}


def preview(view: Revision, place: Place) -> Json:
    """By frame, where the edit would put its person: on the floor, and in each camera that would have a box."""
    tracks, frames = view.corrected.tracks, [position.frame for position in place.positions]
    id = tracks.next_id if place.id is None else place.id
    rows = (placed := place.apply(tracks))[id].during(min(frames), max(frames))
    places_m = floor_m(rows).round(3).tolist()
    figures = {frame: {"at": at, "boxes": {}} for frame, at in zip(rows["frame"].tolist(), places_m, strict=True)}
    for name, boxes in view.run.frame_source.whole_boxes(rows, placed).items():
        for box in boxes:
            figures[int(box["frame"])]["boxes"][name] = np.round(edges_of(box), 1).tolist()
    return {"positions": [position.model_dump() for position in place.positions], "figures": figures}


def gallery(view: Revision, id: int) -> list[Json]:
    tracks = view.corrected.tracks
    return spots(view.run.frame_source.clearest(tracks, tracks[id].rows, GALLERY_CROPS, looks=3))


def _heading(doubt: Doubt) -> Json:
    first, last = doubt.span
    return {
        "key": doubt.key,
        "kind": doubt.kind,
        "title": doubt.title,
        "score": round(doubt.score, 3),
        "frame": doubt.frame,
        "first": first,
        "last": last,
        "at": doubt.at_m,
        "ids": doubt.ids,
    }


def queue(view: Revision) -> Json:
    counts = {"answered": view.queue.answered, "mended": view.queue.mended, "checked": view.queue.checked}
    return {"revision": view.revision, **counts, "open": list(map(_heading, view.queue.open))}


def _outlines(view: Revision, doubt: Doubt) -> Json:
    """By frame of its clip and by camera, the box of whatever the doubt asks about that has no track."""
    frames = np.arange(doubt.span[0], doubt.span[1] + 1)
    if doubt.pointer and not doubt.ids:
        return {str(frame): {doubt.pointer.camera: doubt.pointer.box} for frame in frames}
    outlines: Json = {}
    if len(path := doubt.path):
        frames = frames[(frames >= path["frame"][0]) & (frames <= path["frame"][-1])]
        rows = path[path["frame"].searchsorted(frames)]
        rows["frame"], rows["shape"] = frames, -1
        for name, boxes in view.run.frame_source.whole_boxes(rows, view.corrected.tracks).items():
            for box in boxes:
                outlines.setdefault(str(box["frame"]), {})[name] = np.round(edges_of(box), 1).tolist()
    return outlines


def case(view: Revision, key: str, cut: int | None) -> Json:
    shown, tracks = view.queue.case(key, cut), view.corrected.tracks

    def panel(each: Panel) -> Json:
        if pointer := each.pointer:
            shot = {"camera": pointer.camera, "frame": pointer.frame, **dict(zip(EDGES, pointer.box, strict=True))}
            return {"id": each.id, "caption": each.caption, "shots": [shot]}
        rows = view.run.frame_source.clearest(tracks, each.rows, PANEL_CROPS)
        return {"id": each.id, "caption": each.caption, "shots": spots(rows)}

    return {
        **_heading(shown.doubt),
        "revision": view.revision,
        "cut": cut,
        "canCut": shown.doubt.can_be_cut,
        "pointer": shown.doubt.pointer and shown.doubt.pointer._asdict(),
        "outlines": _outlines(view, shown.doubt),
        "question": shown.question,
        "dismissal": shown.dismissal,
        "panels": list(map(panel, shown.panels)),
        "fixes": [
            {"label": fix.label, "portrait": fix.panel and portrait(fix.panel.id, fix.panel.rows)}
            for fix in shown.fixes
        ],
        "shown": shown.shown,
        "proposed": shown.proposed,
    }


def progress(view: Revision) -> Json:
    tracks = view.corrected.tracks
    return {
        "length": tracks.time(len(tracks.frames)).partition(".")[0],
        "people": len(tracks.by_id),
        "named": len(tracks.names),
        "answered": view.queue.answered,
        "open": len(view.queue.open),
    }


def proposal(takes: Takes, views: Sequence[Revision]) -> Json | None:
    def person(each: Participant) -> Json:
        parts = np.array_split(views[each.take].corrected.tracks[each.id].rows, 3)
        portraits = [portrait(each.id, rows) for rows in parts if len(rows)]
        return {"take": each.take, "title": takes.title(each), "name": each.name, "portraits": portraits}

    if (found := takes.propose(views)) is None:
        return None
    return {
        "revision": revision_of(views),
        "left": found.left,
        "person": person(found.person),
        "candidates": list(map(person, found.candidates)),
        "proposed": 0 if found.log_odds[0] > 0 else None,
    }
