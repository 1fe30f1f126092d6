"""Which plane is the floor.

Nothing lies beneath it, which rules out desks. Nothing lies behind a wall or above a ceiling either; those are told
apart by gravity where a device measured it, by the people and markers on the floor, and by how cameras are mounted.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.poses.graph import Marker, Rig
from mmptrack.calibration.room.scan import Scan
from mmptrack.calibration.room.surfaces import noise_m
from mmptrack.errors import MmptrackError
from mmptrack.geometry.planes import Plane, Points, find_planes, fit_plane, height
from mmptrack.geometry.poses import Pose, transform

_MOUNT_HEIGHT_M = (0.25, 9.0)
_PERSON_TOP_M = (1.0, 2.2)
_MAX_BENEATH = 0.1  # reflections in a polished floor, and stairs going down
_GRAVITY_COSINE = np.cos(np.radians(12))
_MAX_ODDNESS = 2.5

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Evidence:
    """In the rig's frame."""

    cameras: Sequence[Pose]
    points: Points
    tolerance: NDArray[np.float64]
    movers: Sequence[Points] = ()
    up: NDArray[np.float64] | None = None
    markers: Sequence[Marker] = ()

    def beneath(self, plane: Plane) -> float:
        return float(np.mean(height(plane, self.points) < -3 * self.tolerance))

    def camera_heights(self, plane: Plane) -> NDArray[np.float64]:
        return height(plane, np.array([pose[:3, 3] for pose in self.cameras]))

    def standing(self, plane: Plane) -> float:
        """From -1 to 1: whether the things that move are upright people on this plane."""
        votes = 0
        for mover in self.movers:
            heights = height(plane, mover)
            slim = np.sum(mover.var(axis=0)) - heights.var() < 0.3**2
            votes += 2 if slim and _PERSON_TOP_M[0] < np.quantile(heights, 0.98) < _PERSON_TOP_M[1] else -1
        return min(1.0, votes / (len(self.movers) + 4))

    def oddness(self, plane: Plane) -> float:
        """How unlikely this plane is as the floor: 0 for upright cameras, 1 for one that looks straight down."""
        if self.up is not None:
            mounting = 0.0 if plane[:3] @ self.up > _GRAVITY_COSINE else np.inf
        else:
            x, y, z = np.array([plane[:3] @ pose[:3, :3] for pose in self.cameras]).T
            rolled, past_vertical = np.minimum((x / 0.3) ** 2, 2), np.minimum((np.maximum(y, 0) / 0.3) ** 2, 2)
            looking_up = np.minimum((np.maximum(z, 0) / 0.35) ** 2, 6)
            mounting = float(np.mean(np.minimum(1 + y, 1) + rolled + past_vertical + looking_up))
            if self.markers:  # cameras may be mounted any way up, if that is where the markers lie
                lying = np.mean([np.abs(height(plane, marker.corners)).max() < 0.1 for marker in self.markers])
                mounting = min(mounting, 0.35 + 3 * (1 - float(lying)))
        return mounting + 10 * self.beneath(plane) - 3 * self.standing(plane)


def floor_from_depth(
    rig_from_depth: Mapping[str, Pose],
    scans: Mapping[str, Scan],
    ups: Mapping[str, NDArray[np.float64]],
    rig: Rig,
    camera_height_m: float | None,
) -> Plane:
    """In the rig's frame. `ups` has gravity's opposite in the depth frames of the cameras that measured it."""
    step = len(scans)
    views = [(rig_from_depth[name], scan.surface) for name, scan in scans.items()]
    points = np.concatenate([transform(pose, surface.points[::step]) for pose, surface in views])
    normals = np.concatenate([surface.normals[::step] @ pose[:3, :3].T for pose, surface in views])
    tolerance = 2.5 * noise_m(np.concatenate([surface.points[::step, 2] for _, surface in views]))
    if len(scans) > 1:
        tolerance += 0.03  # markers alone leave the clouds a little apart
    up = sum(rig_from_depth[name][:3, :3] @ up for name, up in ups.items())
    evidence = _Evidence(
        list(rig_from_depth.values()),
        points,
        tolerance,
        [transform(rig_from_depth[name], mover) for name, scan in scans.items() for mover in scan.movers],
        up / np.linalg.norm(up) if ups else None,
        rig.markers,
    )
    planes = find_planes(points, normals, tolerance, min_points=max(25, len(points) // 400))

    first_camera = next(iter(rig.world_from_color.values()))

    def possible(plane: Plane) -> bool:
        heights = evidence.camera_heights(plane)
        if camera_height_m:
            return bool(abs(height(plane, first_camera[:3, 3]) - camera_height_m) < 0.1 + 0.05 * camera_height_m)
        mounted = _MOUNT_HEIGHT_M[0] < heights.min() and heights.max() < _MOUNT_HEIGHT_M[1]
        return mounted and evidence.beneath(plane) < _MAX_BENEATH

    floors = [(plane, count) for plane, count in planes if possible(plane)]
    floors = [floor for floor in floors if not any(_is_shelf(floor, other, evidence) for other in floors)]
    # Stray small planes are many, so one of them will suit any mounting by chance.
    scored = [(evidence.oddness(plane), 0.5 / np.sqrt(100 * count / len(points)), plane) for plane, count in floors]
    oddness, _, floor = min(scored, key=lambda entry: entry[0] + entry[1], default=(np.inf, 0, None))
    feet = _plane_of_feet(evidence, [plane for plane, _ in planes])
    if feet is not None and possible(feet) and evidence.oddness(feet) < min(0, oddness - 1.5):
        log.warning("No floor shows in the depth, so it was placed under people's feet, to within about 10 cm.")
        return feet
    if floor is None or (oddness > _MAX_ODDNESS and not camera_height_m):
        near = f" about {camera_height_m:g} m below the first camera" if camera_height_m else ""
        raise MmptrackError(
            f"Found no floor{near} in the depth of {', '.join(scans)}. Tilt a camera down until it sees a few square "
            "metres of bare, matt floor, and record someone walking over it. If the floor is in view, say roughly "
            "how high the first camera is with --camera-height."
        )
    return floor


def _is_shelf(upper: tuple[Plane, int], lower: tuple[Plane, int], evidence: _Evidence) -> bool:
    """Whether a level surface lies lower. Seen from above, desks can hide all but a little of the floor."""
    drop_m = float(np.mean(evidence.camera_heights(lower[0]) - evidence.camera_heights(upper[0])))
    if upper[0][:3] @ lower[0][:3] < 0.985 or not 0.15 < drop_m < 1.3:
        return False
    # A stairwell is lower too, but then people are too tall for it.
    return evidence.standing(lower[0]) > evidence.standing(upper[0]) - 0.3 and (drop_m > 0.4 or 5 * lower[1] > upper[1])


def _plane_of_feet(evidence: _Evidence, planes: Sequence[Plane]) -> Plane | None:
    """For a level camera over a floor that returns no depth."""
    axes, walkers = [], []
    top = evidence.up if evidence.up is not None else -evidence.cameras[0][:3, 1]
    for mover in evidence.movers:
        variances, directions = np.linalg.eigh(np.cov(mover.T))
        if 0.35**2 < variances[2] < 0.6**2 and variances[1] < 0.25**2:
            axes.append(directions[:, 2] * np.sign(directions[:, 2] @ top))
            walkers.append(mover)
    if len(walkers) < 8:
        return None
    up = np.median(axes, axis=0)
    up /= np.linalg.norm(up)
    level = [plane[:3] * np.sign(plane[:3] @ up) for plane in planes if abs(plane[:3] @ up) > 0.98]
    up = level[0] if level else up
    feet = np.array([mover[np.argmin(mover @ up)] for mover in walkers])
    # These keep the plane level in any direction that the feet do not span.
    across = np.linalg.svd(up[None])[2][1:]
    plane = np.append(up, -np.quantile(feet @ up, 0.3))
    for reach_m in (0.3, 0.2, 0.1, 0.1):
        on = feet[np.abs(height(plane, feet)) < reach_m]
        if len(on) < 5:
            return None
        plane = fit_plane(np.vstack([on, on.mean(axis=0) + across, on.mean(axis=0) - across]), up)
    return plane


def floor_from_markers(rig: Rig) -> Plane:
    """Without depth: the plane of many markers that has the other markers and every camera above it."""
    corners = np.array([marker.corners for marker in rig.markers])
    faces = np.array([marker.world_from_marker[:3, 2] for marker in rig.markers])
    cameras = list(rig.world_from_color.values())
    tolerance = 0.02 * float(np.median(np.linalg.norm(corners[:, 0] - cameras[0][:3, 3], axis=1)))
    points = corners.reshape(-1, 3)
    evidence = _Evidence(cameras, points, np.full(len(points), tolerance))
    planes = find_planes(points, np.repeat(faces, 4, axis=0), evidence.tolerance, min_points=4)

    def oddness(found: tuple[Plane, int]) -> float:
        below = float(np.mean(evidence.camera_heights(found[0]) < 0))
        return evidence.oddness(found[0]) + 20 * below - 2 * found[1] / len(points)

    if not planes:
        raise MmptrackError("No camera has depth, and no markers lie in one plane. Lay some flat on the floor.")
    return min(planes, key=oddness)[0]
