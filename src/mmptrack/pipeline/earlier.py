"""What a run takes over from the result that it adds to."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.pictures import RecordingChanged, list_pictures
from mmptrack.annotations.spans import Span
from mmptrack.annotations.store import Annotations
from mmptrack.geometry.poses import invert, transform
from mmptrack.session.calibration import Calibration
from mmptrack.session.session import Session


def take_over(
    session: Session, earlier: Annotations | None, asked: Span, given: Calibration
) -> Sequence[NDArray[np.float64]]:
    """Refuses if frames cannot be kept. Returns the zones in the world of `asked`, to which `given` was moved."""
    if earlier is None or all(earlier.summary.frames[end] in asked.frames for end in (0, -1)):
        return session.zones
    _check_kept_pictures(session, earlier, asked.frames)
    return _zones_in_world(session, earlier, given, asked.calibration)


def _check_kept_pictures(session: Session, earlier: Annotations, asked: range) -> None:
    """Frames outside the asked ones are labelled again too, so each must still have the pictures that it had."""
    kept = {name: own[~np.isin(own["frame"], asked)] for name, own in earlier.pictures.items()}
    listed = list_pictures(
        session, earlier.spans, np.unique(np.concatenate(list(kept.values()))["frame"]).astype(np.int64)
    )
    now = {name: listed[listed["camera"] == number] for number, name in enumerate(session.cameras)}
    for name, then in kept.items():
        identity = ["frame", "fingerprint"]
        if lost := set(then[identity].tolist()) - set(now.get(name, listed[:0])[identity].tolist()):
            raise RecordingChanged(
                f"Frame {min(lost)[0]} of {session.folder} no longer has the picture of {name} that it was annotated "
                "with, so the frames annotated earlier cannot be kept. Restore the recording and session.yaml, or "
                "annotate all of it again, without --start and --end."
            )


def _zones_in_world(
    session: Session, earlier: Annotations, given: Calibration, moved: Calibration
) -> Sequence[NDArray[np.float64]]:
    """A zone that the earlier result had stays where it was. Any other is in the axes of the `given` calibration."""
    placed = dict(zip(earlier.summary.written_zones, earlier.zones, strict=False))
    name = next(iter(session.cameras))
    world_from_given = moved.poses[name] @ invert(given.poses[name])
    zones = []
    for zone in session.zones:
        corners_m = transform(world_from_given, np.column_stack([zone, np.zeros(len(zone))]))[:, :2].round(6)
        zones.append(placed.get(tuple(map(tuple, zone.tolist())), corners_m))
    return zones
