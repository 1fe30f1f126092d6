"""Which plane is the floor.

The candidates are the planes in the depth, and those that feet or a stated height imply. The room and the people in it
rank them, and the best is refused unless something confirms it.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.poses.depth_unit import check_range, check_stature
from mmptrack.calibration.poses.floor_fit import Clues, KnownHeight, fit_floor, planes_under_feet
from mmptrack.calibration.poses.floor_room import RoomPlanes
from mmptrack.calibration.poses.graph import Rig
from mmptrack.calibration.poses.walkers import Votes, Walkers
from mmptrack.calibration.room.scan import Scan
from mmptrack.errors import MmptrackError
from mmptrack.geometry.planes import Plane, Points, find_planes, height
from mmptrack.geometry.poses import Pose

_MOUNT_HEIGHT_M = (0.25, 9.0)
_MAX_BENEATH = 0.1  # reflections in a polished floor, and stairs going down
_MAX_ODDNESS = 2.5
_PEOPLE_WEIGHT = 5  # outweighs any mounting
_BROAD_M = 0.25  # the standard deviation across a piece of floor that shows its own tilt
_SURFACE_SIGMA_M = 0.02
_MAX_TILT_SIGMA_DEG = 2.0
_MIN_FEET = 5
_FAIR_SHARE = 0.02  # of the room's points; smaller planes are often noise
_DOMINANT_SHARE = 0.1  # larger ones show their tilt better than people do

log = logging.getLogger(__name__)


class _Source(Enum):
    DEPTH = "depth"
    FEET = "feet"
    STATED = "stated"


_PENALTY = {_Source.FEET: 0.25, _Source.STATED: 1.2}  # in the units of `RoomPlanes.oddness`


@dataclass(frozen=True, eq=False)
class _Candidate:
    plane: Plane
    source: _Source
    share: float  # of the room's points, that lie on it
    votes: Votes


@dataclass(frozen=True, eq=False)
class _Stated:
    """`--camera-height`, which is only rough."""

    eye: Points
    height_m: float

    def allows(self, plane: Plane) -> bool:
        return bool(abs(height(plane, self.eye) - self.height_m) < 0.15 + 0.1 * self.height_m)

    @property
    def anchor(self) -> KnownHeight:
        return KnownHeight(self.eye[None], self.height_m, 0.02 + 0.02 * self.height_m)


def floor_from_depth(
    rig_from_depth: Mapping[str, Pose],
    scans: Mapping[str, Scan],
    ups: Mapping[str, NDArray[np.float64]],
    rig: Rig,
    camera_height_m: float | None,
    quiet: bool = False,
) -> Plane:
    """In the rig's frame. `ups` has gravity's opposite in the depth frames of the cameras that measured it."""
    room = RoomPlanes.of(rig_from_depth, scans, ups, rig.markers)
    walkers = Walkers.of([(rig_from_depth[name], blob) for name, scan in scans.items() for blob in scan.blobs])
    stated = _Stated(next(iter(rig.world_from_color.values()))[:3, 3], camera_height_m) if camera_height_m else None
    names = ", ".join(scans)
    clues = Clues(walkers.bodies, room.large_normals(), room.up, [stated.anchor] if stated else [])
    candidates = [*_seen(room, clues), *_under_feet(clues)]

    floor = _best(candidates, room)
    if not (floor and floor.votes.confirm):
        check_stature(scans, walkers, [plane for plane, _ in room.planes])
    if stated:
        floor = _best_at_height(names, floor, [*candidates, *_at_height(stated, room, clues)], room, stated)
    if floor is None or not _is_confirmed(floor, room, stated):
        if not rig.markers:
            check_range(scans, walkers, None)
        raise MmptrackError(_refusal(names, floor, room, stated))
    # People, markers, or a stated height that the depth bears out show the scale.
    if not (floor.votes.confirm or rig.markers or (stated and floor.source is _Source.DEPTH)):
        check_range(scans, walkers, None if stated else room.camera_heights(floor.plane).max())
    if floor.source is _Source.FEET and not quiet:
        log.warning("%s sees no floor, so it was placed under people's feet, to within about 10 cm.", names)
    elif floor.source is _Source.STATED:
        log.warning("%s sees no floor, so it was placed by --camera-height, and is only as exact as that.", names)
    return floor.plane


def _seen(room: RoomPlanes, clues: Clues) -> Iterator[_Candidate]:
    for plane, count in room.planes:
        floor = _checked_by_people(plane, room, clues) if _is_possible(plane, room) else None
        if floor is not None:
            yield _Candidate(floor, _Source.DEPTH, count / len(room.points), clues.walkers.votes(floor))


def _checked_by_people(plane: Plane, room: RoomPlanes, clues: Clues) -> Plane | None:
    """Refit a strip of floor with the people on it, and drop a small plane that is tilted against them.

    People who keep to one path stand on any plane through it, so their own vertical has to agree as well.
    """
    if not clues.walkers.votes(plane).confirm:
        return plane
    on, others = room.points_on(plane), room.large_normals(besides=plane)
    if len(on) > 3 and np.linalg.eigvalsh(np.cov(on.T))[1] < _BROAD_M**2:
        plane = fit_floor(plane, replace(clues, anchors=[*clues.anchors, KnownHeight(on, 0, _SURFACE_SIGMA_M)])).plane
        if len(room.points_on(plane)) < len(on) / 2:
            return None
    if len(on) > _DOMINANT_SHARE * len(room.points):
        return plane
    free = fit_floor(plane, replace(clues, normals=others, anchors=[]))
    return plane if free.plane[:3] @ plane[:3] > np.cos(np.radians(3 + 3 * free.tilt_sigma_deg)) else None


def _under_feet(clues: Clues) -> Iterator[_Candidate]:
    fits = [fit_floor(start, clues) for start in planes_under_feet(clues.walkers)]
    counts = [clues.walkers.votes(fit.plane) for fit in fits]
    for fit, votes in zip(fits, counts, strict=True):
        # Heads lie in a plane too, on which people stand less well.
        best = votes.confirm and votes.lead > 0.75 * max(other.lead for other in counts)
        if best and fit.feet >= _MIN_FEET and fit.tilt_sigma_deg < _MAX_TILT_SIGMA_DEG:
            yield _Candidate(fit.plane, _Source.FEET, 0, votes)


def _at_height(stated: _Stated, room: RoomPlanes, clues: Clues) -> Iterator[_Candidate]:
    """Level with gravity, a ceiling or a table, or square to two walls or to people's bodies."""
    normals = room.large_normals()[:4]
    axes = [*normals, *(np.cross(a, b) for a, b in combinations(normals, 2) if abs(a @ b) < 0.7)]
    axes += [plane[:3] for plane in planes_under_feet(clues.walkers)]
    for axis in axes if room.up is None else [room.up]:
        for up in (axis / np.linalg.norm(axis), -axis / np.linalg.norm(axis)):
            start = np.append(up, stated.height_m - up @ stated.eye)
            if room.beneath(start) > 2 * _MAX_BENEATH:
                continue
            fit = fit_floor(start, clues)
            votes = clues.walkers.votes(fit.plane)
            # A plane as far above the camera may be a ceiling, or the floor of a camera that hangs upside down.
            mirrored = any(plane[:3] @ up < -0.98 and stated.allows(plane) for plane, _ in room.planes)
            upright = room.is_upright(fit.plane) and (room.up is not None or votes.lead > 0 or not mirrored)
            if fit.tilt_sigma_deg < _MAX_TILT_SIGMA_DEG and (votes.confirm or upright):
                yield _Candidate(fit.plane, _Source.STATED, 0, votes)


def _is_possible(plane: Plane, room: RoomPlanes) -> bool:
    heights = room.camera_heights(plane)
    return (
        _MOUNT_HEIGHT_M[0] < heights.min() and heights.max() < _MOUNT_HEIGHT_M[1] and room.beneath(plane) < _MAX_BENEATH
    )


def _best(candidates: Sequence[_Candidate], room: RoomPlanes) -> _Candidate | None:
    floors = [floor for floor in candidates if _is_possible(floor.plane, room)]
    floors = [floor for floor in floors if not any(_is_superseded(floor, other, room) for other in floors)]
    most = max((floor.votes.standing + floor.votes.against for floor in floors), default=0)

    def cost(floor: _Candidate) -> float:
        # Stray small planes are many, so one of them will suit any mounting by chance.
        penalty = 0.5 / np.sqrt(100 * floor.share) if floor.source is _Source.DEPTH else _PENALTY[floor.source]
        return room.oddness(floor.plane) + penalty - _PEOPLE_WEIGHT * floor.votes.lead / (most + 4)

    return min(floors, key=cost, default=None)


def _best_at_height(
    names: str, unaided: _Candidate | None, candidates: Sequence[_Candidate], room: RoomPlanes, stated: _Stated
) -> _Candidate | None:
    """A stated height overrules an inferred floor, but not one that is seen and walked on."""
    floor = _best([candidate for candidate in candidates if stated.allows(candidate.plane)], room)
    if unaided is None or not unaided.votes.confirm or stated.allows(unaided.plane):
        return floor
    if unaided.share > _FAIR_SHARE or not (floor and floor.votes.confirm):
        raise MmptrackError(
            f"People in {names} stand on a floor {height(unaided.plane, stated.eye):.2f} m below the first camera, "
            f"not {stated.height_m:g} m. Correct --camera-height or leave it out, or check depth_unit_m."
        )
    return floor


def _is_superseded(floor: _Candidate, other: _Candidate, room: RoomPlanes) -> bool:
    """A plane in the depth supersedes the same one inferred, and a lower level surface supersedes a shelf."""
    if other.source is not _Source.DEPTH or floor.plane[:3] @ other.plane[:3] < 0.985:
        return False
    drop_m = float(np.mean(room.camera_heights(other.plane) - room.camera_heights(floor.plane)))
    # A stairwell is lower too, but then people are too tall for it.
    as_good = other.votes.lead > floor.votes.lead - 0.3 * abs(floor.votes.lead) - 1
    if floor.source is not _Source.DEPTH:
        return as_good and abs(drop_m) < 0.4 and other.share > _FAIR_SHARE
    # Seen from above, desks can hide all but a little of the floor.
    return as_good and 0.15 < drop_m < 1.3 and (drop_m > 0.4 or 5 * other.share > floor.share)


def _is_confirmed(floor: _Candidate, room: RoomPlanes, stated: _Stated | None) -> bool:
    if room.oddness(floor.plane) == np.inf or floor.votes.refute:
        return False
    if floor.votes.confirm:
        return True
    glimpsed = floor.votes.standing > 0.5 and not floor.votes.against
    if glimpsed and floor.share > _FAIR_SHARE and room.is_overhead(floor.plane):
        return True  # the view is small, and walkers cross it in a moment
    if stated:
        return room.up is not None or room.is_upright(floor.plane) or room.is_looked_down_on(floor.plane)
    return room.oddness(floor.plane) < _MAX_ODDNESS and room.confirms(floor.plane)


def _refusal(names: str, floor: _Candidate | None, room: RoomPlanes, stated: _Stated | None) -> str:
    near = f" about {stated.height_m:g} m below the first camera" if stated else ""
    found = f"Found no floor{near} in the depth of {names}."
    if floor:
        why = "people do not stand on it" if floor.votes.refute else "nothing confirms it"
        found += f" The likeliest plane is {room.camera_heights(floor.plane)[0]:.2f} m away, but {why}."
    other = "Check --camera-height." if stated else "Or say how high the first camera is with --camera-height."
    return (
        f"{found} Record someone walking about, in view from head to foot, and if need be tilt a camera down until it "
        f"sees a few square metres of bare, matt floor. {other}"
    )


def floor_from_markers(rig: Rig) -> Plane:
    """Without depth: the plane of many markers that has the other markers and every camera above it."""
    corners = np.array([marker.corners for marker in rig.markers])
    faces = np.array([marker.world_from_marker[:3, 2] for marker in rig.markers])
    cameras = list(rig.world_from_color.values())
    tolerance = 0.02 * float(np.median(np.linalg.norm(corners[:, 0] - cameras[0][:3, 3], axis=1)))
    points = corners.reshape(-1, 3)
    room = RoomPlanes(cameras, points, np.repeat(faces, 4, axis=0), np.full(len(points), tolerance))
    planes = find_planes(points, room.normals, room.tolerance, min_points=4)

    def oddness(found: tuple[Plane, int]) -> float:
        below = float(np.mean(room.camera_heights(found[0]) < 0))
        return room.oddness(found[0]) + 20 * below - 2 * found[1] / len(points)

    if not planes:
        raise MmptrackError("No camera has depth, and no markers lie in one plane. Lay some flat on the floor.")
    return min(planes, key=oddness)[0]
