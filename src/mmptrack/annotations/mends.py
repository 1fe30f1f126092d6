"""What `annotate` did to the cameras' poses and clocks, in words."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mmptrack.annotations.spans import Span
from mmptrack.annotations.store import Annotations
from mmptrack.errors import MmptrackError
from mmptrack.rows import common
from mmptrack.session.calibration import Calibration, read_calibration
from mmptrack.session.locate import CALIBRATION


class CameraMend(NamedTuple):
    camera: str
    span: Span
    what: str
    moves_boxes: bool = True


def camera_mends(annotations: Annotations) -> Iterator[CameraMend]:
    """In order of time."""
    given = _given_calibration(annotations)
    for span in annotations.spans:
        for name, camera in annotations.cameras.items():
            then, now = (calibration.world_from_depth(camera) for calibration in (given, span.calibration))
            if not np.allclose(then, now, rtol=0, atol=1e-5):
                turn = np.arccos(np.clip((np.trace(then[:3, :3].T @ now[:3, :3]) - 1) / 2, -1, 1))
                moved_m = np.linalg.norm(then[:3, 3] - now[:3, 3])
                yield CameraMend(name, span, f"pose moved by {moved_m:.2f} m and {np.degrees(turn):.1f} degrees")
            if mend := span.mends.get(name):
                if lags := sorted({lag for _, lag in mend.late} - {0}):
                    yield CameraMend(name, span, f"clock late by {' and '.join(map(str, lags))} frames")
                if lost := len(span.frames) - len(common(span.frames, range(*mend.usable))):
                    yield CameraMend(name, span, f"left out of {lost} frames", moves_boxes=False)
                if lost := sum(len(common(span.frames, range(*ends))) for ends in mend.lost_color):
                    yield CameraMend(name, span, f"colour frozen or out of step in {lost} frames", moves_boxes=False)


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
