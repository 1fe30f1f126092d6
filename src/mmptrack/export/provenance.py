"""How a session's labels were made and checked, for the data card."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from mmptrack.annotations.spans import Span
from mmptrack.annotations.store import Annotations
from mmptrack.editing.correct import person_names, review_counts
from mmptrack.editing.editor import Editor
from mmptrack.errors import MmptrackError
from mmptrack.review.doubts.queue import QueueBuilder
from mmptrack.session.calibration import Calibration, read_calibration
from mmptrack.session.locate import CALIBRATION


def provenance(annotations: Annotations) -> dict[str, Any]:
    """A session is reviewed once someone has answered its whole queue. Edits and names alone do not make it so."""
    counts, summary, still_open = review_counts(annotations), annotations.summary, None
    if counts.doubts_answered or counts.spot_checks:  # finding the doubts takes seconds for each hour
        editor = Editor(annotations)
        still_open = sum(doubt.kind != "spot" for doubt in QueueBuilder(editor).queue(editor.corrected).open)
    given = _given_calibration(annotations)
    return {
        "annotated_by": summary.made_by,
        "annotated_s": [_seconds(annotations, span.frames.start, span.frames.stop) for span in annotations.spans],
        "has_depth": any(camera.depth_lens for camera in summary.cameras.values()),
        "color": summary.color,
        "mended": [mend for span in annotations.spans for mend in _mends(annotations, span, given)],
        "reviewed": still_open == 0,
        **asdict(counts),
        "doubts_open": still_open,
        "tables_edited_by_hand": bool(annotations.edited_tables()),
        "named_people": len(person_names(annotations)),
    }


def _seconds(annotations: Annotations, *frames: int) -> list[float]:
    return [round(frame / annotations.summary.fps, 3) for frame in frames]


def _given_calibration(annotations: Annotations) -> Calibration:
    """The file that `annotate` started from, if it is still there and shares a pose. Otherwise the first span's."""
    first, folder = annotations.spans[0].calibration, annotations.session_folder.absolute()
    path = next((each / CALIBRATION for each in (folder, *folder.parents) if (each / CALIBRATION).is_file()), None)
    try:
        given = read_calibration(path) if path else first
    except MmptrackError:
        return first
    complete = first.poses.keys() <= given.poses.keys()
    return given if complete and any(first.agrees_with(given, [one]) for one in annotations.cameras.values()) else first


def _mends(annotations: Annotations, span: Span, given: Calibration) -> Iterator[dict[str, Any]]:
    start_s, end_s = _seconds(annotations, span.frames.start, span.frames.stop)
    for name, camera in annotations.cameras.items():
        about = {"camera": name, "start_s": start_s, "end_s": end_s}
        then, now = (calibration.world_from_depth(camera) for calibration in (given, span.calibration))
        if not np.allclose(then, now, rtol=0, atol=1e-5):
            turn = np.arccos(np.clip((np.trace(then[:3, :3].T @ now[:3, :3]) - 1) / 2, -1, 1))
            moved_m = np.linalg.norm(then[:3, 3] - now[:3, 3])
            yield about | {"what": f"pose moved by {moved_m:.2f} m and {np.degrees(turn):.1f} degrees"}
        if mend := span.mends.get(name):
            if lags := sorted({lag for _, lag in mend.late} - {0}):
                yield about | {"what": f"clock late by {' and '.join(map(str, lags))} frames"}
            usable = range(max(mend.usable[0], span.frames.start), min(mend.usable[1], span.frames.stop))
            if lost := len(span.frames) - len(usable):
                yield about | {"what": f"left out of {lost} frames"}
