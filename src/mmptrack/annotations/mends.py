"""What `annotate` did to the cameras' poses and clocks, in words."""

from collections.abc import Iterator
from typing import NamedTuple

from mmptrack.annotations.spans import Span
from mmptrack.annotations.store import Annotations
from mmptrack.rows import common


class CameraMend(NamedTuple):
    camera: str
    span: Span
    what: str
    moves_boxes: bool = True


def camera_mends(annotations: Annotations) -> Iterator[CameraMend]:
    """In order of time."""
    for span in annotations.spans:
        for name in annotations.cameras:
            if move := span.moves.get(name):
                yield CameraMend(name, span, "pose moved by {:.2f} m and {:.1f} degrees".format(*move))
            if mend := span.mends.get(name):
                if lags := sorted({lag for _, lag in mend.late} - {0}):
                    yield CameraMend(name, span, f"clock late by {' and '.join(map(str, lags))} frames")
                if lost := len(span.frames) - len(common(span.frames, range(*mend.usable))):
                    yield CameraMend(name, span, f"left out of {lost} frames", moves_boxes=False)
                if lost := sum(len(common(span.frames, range(*ends))) for ends in mend.lost_color):
                    yield CameraMend(name, span, f"colour frozen or out of step in {lost} frames", moves_boxes=False)
