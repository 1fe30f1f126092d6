"""Signs that depth is not in the unit that the session states, for when nobody of ordinary size stands on a floor."""

from collections.abc import Mapping, Sequence

import numpy as np

from mmptrack.calibration.poses.floor_fit import planes_under_feet
from mmptrack.calibration.poses.walkers import Walkers
from mmptrack.calibration.room.scan import Scan
from mmptrack.errors import MmptrackError
from mmptrack.geometry.planes import Plane, height

_FACTORS = (1 / 4, 1 / 5, 1 / 8, 1 / 10)  # an L515 needs 1/4, the TUM format 1/5
_USUAL_DEPTH_M = (0.6, 7.5)  # the median of a picture
_USUAL_HEIGHT_M = 4.5
_MANY_BODIES = 12


def check_stature(scans: Mapping[str, Scan], walkers: Walkers, planes: Sequence[Plane]) -> None:
    """Refuse depth in which people stand on some plane once they are shrunk by the factor of a common unit."""
    found = []
    for factor in _FACTORS:
        bodies = walkers.scaled(factor).bodies
        for plane in [*(plane * (1, 1, 1, factor) for plane in planes), *planes_under_feet(bodies)]:
            if (votes := bodies.votes(plane)).confirm:
                tops_m = height(plane, bodies.ends(plane[:3]).heads)[bodies.each_vote(plane) > 0]
                found.append((votes.lead, factor, float(np.median(tops_m)) / factor))
    if found:
        _, factor, stature_m = max(found)
        raise MmptrackError(
            f"People in {', '.join(scans)} measure about {stature_m:.1f} m, so the depth is probably in another unit. "
            f"Set depth_unit_m in session.yaml: about {0.001 * factor:g} if it is now the default of 0.001."
        )


def check_range(scans: Mapping[str, Scan], walkers: Walkers, camera_height_m: float | None) -> None:
    """Refuse a room of an unusual size, unless it is full of things with a person's size and shape."""
    if walkers.bodies.axes.any(axis=1).sum() >= _MANY_BODIES:
        return
    depth_m = float(np.median(np.concatenate([scan.room_m[scan.room_m > 0] for scan in scans.values()])))
    if not _USUAL_DEPTH_M[0] < depth_m < _USUAL_DEPTH_M[1]:
        sign = f"reads {depth_m:.2f} m at the median"
    elif camera_height_m and camera_height_m > _USUAL_HEIGHT_M:
        sign = f"puts a camera {camera_height_m:.2f} m above the floor"
    else:
        return
    raise MmptrackError(
        f"The depth of {', '.join(scans)} {sign}, and nobody in it shows the scale. Check depth_unit_m in "
        "session.yaml: 0.001 is for millimetres, 0.00025 for an L515. If it is right, record someone walking through, "
        "or give --camera-height with the floor in view."
    )
