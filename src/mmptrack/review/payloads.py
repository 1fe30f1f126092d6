"""What the page is sent, as plain JSON values."""

from typing import Any

import numpy as np

from mmptrack.editing.editor import history, lapsed
from mmptrack.editing.tracks import Track
from mmptrack.observations.people import People
from mmptrack.review.colors import color_of
from mmptrack.review.doubts.doubt import Doubt
from mmptrack.review.frames import edges_of
from mmptrack.review.picture import HIDDEN, TRAIL_S
from mmptrack.review.state import Revision
from mmptrack.rows import floor_m

GALLERY_CROPS = 24
HISTORY_LINES = 300

Json = dict[str, Any]


def spots(rows: People) -> list[Json]:
    """Each is what the page needs to ask for a crop."""
    return [
        {"frame": frame, "x_m": round(x_m, 3), "y_m": round(y_m, 3), "height_m": round(height_m, 2)}
        for frame, x_m, y_m, height_m in rows[["frame", "x_m", "y_m", "height_m"]].tolist()
    ]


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
        "run": summary.run,
        "fps": summary.fps,
        "first": summary.first_frame,
        "last": summary.end_frame - 1,
        "cameras": cameras,
        "plan": {"left_m": plan.left_m, "top_m": plan.top_m, "width_m": width_m, "height_m": height_m},
        "zones": [zone.tolist() for zone in frame_source.annotations.zones],
    }


def _portrait(track: Track, count: int) -> Json:
    """From early in the track, so that it seldom changes with an edit."""
    return spots(track.rows[min(count, len(track.rows) // 2) :][:1])[0]


def state(view: Revision) -> Json:
    tracks, log = view.corrected.tracks, view.log
    people = [
        {
            "id": id,
            "color": color_of(id),
            "name": tracks.names.get(id, ""),
            "visits": track.visits.tolist(),
            "frames": len(track.rows),
            "portrait": _portrait(track, tracks.count(3)),
        }
        for id, track in sorted(tracks.by_id.items())
    ]
    return {
        "revision": view.revision,
        "run": view.run.frame_source.annotations.summary.run,
        "people": people,
        "history": history(view.corrected)[-HISTORY_LINES:],
        "lapsed": lapsed(view.corrected.outcomes, log),
        "undo": log.done[-1].said if log.done else None,
        "redo": log.undone[-1].said if log.undone else None,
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
            "trail": floor_m(tracks.trail(id, frame, TRAIL_S, 0)).round(2).tolist(),
            "ahead": floor_m(tracks.trail(id, frame, 0, TRAIL_S / 2)).round(2).tolist(),
        }
        for id, at in zip(rows["id"].tolist(), floor_m(rows).round(3).tolist(), strict=True)
    ]
    by_camera = frame_source.boxes(rows)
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
    return {"frame": frame, "revision": view.revision, "people": people, "boxes": boxes}


def gallery(view: Revision, id: int) -> list[Json]:
    tracks = view.corrected.tracks
    rows = tracks[id].rows
    count = min(GALLERY_CROPS, len(rows), 4 * (1 + len(rows) // tracks.count(4)))
    return spots(rows[((np.arange(count) + 0.5) * len(rows) / count).astype(int)])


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
    return {"revision": view.revision, "answered": view.queue.answered, "open": list(map(_heading, view.queue.open))}


def case(view: Revision, key: str) -> Json:
    shown = view.queue.case(key)
    return {
        **_heading(shown.doubt),
        "revision": view.revision,
        "question": shown.question,
        "dismissal": shown.dismissal,
        "strips": [
            {"id": strip.id, "before": spots(strip.before), "after": spots(strip.after)} for strip in shown.strips
        ],
        "fixes": [{"label": fix.label, "id": fix.id, "likeness": spots(fix.likeness)} for fix in shown.fixes],
    }
