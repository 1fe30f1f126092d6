"""How a session's labels were made and checked, for the data card."""

from dataclasses import asdict
from typing import Any

from mmptrack.annotations.mends import CameraMend, camera_mends
from mmptrack.annotations.store import Annotations
from mmptrack.editing.correct import person_names, review_counts
from mmptrack.editing.editor import Editor
from mmptrack.review.doubts.queue import QueueBuilder


def provenance(annotations: Annotations) -> dict[str, Any]:
    """A session is reviewed once someone has answered its whole queue. Edits and names alone do not make it so."""
    counts, summary, still_open = review_counts(annotations), annotations.summary, None
    if counts.doubts_answered or counts.spot_checks:  # finding the doubts takes seconds for each hour
        editor = Editor(annotations)
        still_open = sum(doubt.kind != "spot" for doubt in QueueBuilder(editor).queue(editor.corrected).open)
    return {
        "annotated_by": summary.made_by,
        "annotated_s": [_seconds(annotations, span.frames.start, span.frames.stop) for span in annotations.spans],
        "has_depth": any(camera.depth_lens for camera in summary.cameras.values()),
        "color": summary.color,
        "cameras_without_color_check": [
            name
            for name in summary.cameras
            if annotations.camera_number(name) not in annotations.witness.checked["camera"]
        ],
        "mended": [_described(annotations, mend) for mend in camera_mends(annotations)],
        "reviewed": still_open == 0,
        **asdict(counts),
        "doubts_open": still_open,
        "tables_edited_by_hand": bool(annotations.edited_tables()),
        "named_people": len(person_names(annotations)),
    }


def _described(annotations: Annotations, mend: CameraMend) -> dict[str, Any]:
    start_s, end_s = _seconds(annotations, mend.span.frames.start, mend.span.frames.stop)
    return {"camera": mend.camera, "start_s": start_s, "end_s": end_s, "what": mend.what}


def _seconds(annotations: Annotations, *frames: int) -> list[float]:
    return [round(frame / annotations.summary.fps, 3) for frame in frames]
