"""What the static room says about a plane.

Nothing lies beneath the floor, which rules out desks. Nothing lies behind a wall or above a ceiling either; those are
told apart by gravity where a device measured it, by the markers on the floor, and by how cameras are mounted.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.poses.graph import Marker
from mmptrack.calibration.room.scan import Scan
from mmptrack.calibration.room.surfaces import noise_m
from mmptrack.geometry.planes import Plane, Points, find_planes, height, on_plane
from mmptrack.geometry.poses import Pose, transform

_GRAVITY_COSINE = np.cos(np.radians(12))
_MAX_ROLL = np.sin(np.radians(12))
_LARGE_SHARE = 0.04
_TABLE_M = (0.6, 1.15)
_OVERHEAD_M = 2.2
_LOWEST_M = 0.55  # nearer beneath a camera is more often the desk that it stands on


@dataclass(frozen=True, eq=False)
class RoomPlanes:
    """In the rig's frame."""

    cameras: Sequence[Pose]
    points: Points
    normals: Points
    tolerance: NDArray[np.float64]
    up: NDArray[np.float64] | None = None  # against gravity
    markers: Sequence[Marker] = ()

    @classmethod
    def of(
        cls,
        rig_from_depth: Mapping[str, Pose],
        scans: Mapping[str, Scan],
        ups: Mapping[str, NDArray[np.float64]],
        markers: Sequence[Marker],
    ) -> "RoomPlanes":
        few = np.s_[:: len(scans)]
        views = [(rig_from_depth[name], scan.averaged, scan.scatter) for name, scan in scans.items()]
        tolerance = np.concatenate([2.5 * scatter * noise_m(surface.points[few, 2]) for _, surface, scatter in views])
        up = sum(rig_from_depth[name][:3, :3] @ up for name, up in ups.items())
        return cls(
            list(rig_from_depth.values()),
            np.concatenate([transform(pose, surface.points[few]) for pose, surface, _ in views]),
            np.concatenate([surface.normals[few] @ pose[:3, :3].T for pose, surface, _ in views]),
            tolerance + (0.03 if len(scans) > 1 else 0),  # markers alone leave the clouds a little apart
            up / np.linalg.norm(up) if ups else None,
            markers,
        )

    @cached_property
    def planes(self) -> list[tuple[Plane, int]]:
        """Each with the number of points on it."""
        return find_planes(self.points, self.normals, self.tolerance, min_points=max(25, len(self.points) // 400))

    def large_normals(self, besides: Plane | None = None) -> Points:
        least = max(150, _LARGE_SHARE * len(self.points))
        return np.reshape(
            [plane[:3] for plane, count in self.planes if count > least and plane is not besides], (-1, 3)
        )

    def points_on(self, plane: Plane) -> Points:
        return self.points[on_plane(plane, self.points, self.normals, self.tolerance)]

    def beneath(self, plane: Plane) -> float:
        """The share of the room's points that lie beneath the plane."""
        return float(np.sum(height(plane, self.points) < -3 * self.tolerance) / max(1, len(self.points)))

    def camera_heights(self, plane: Plane) -> NDArray[np.float64]:
        return height(plane, np.array([pose[:3, 3] for pose in self.cameras]))

    def oddness(self, plane: Plane) -> float:
        """How unlikely this plane is as the floor: 0 for upright cameras, 1 for one that looks straight down."""
        if self.up is not None:
            mounting = 0.0 if plane[:3] @ self.up > _GRAVITY_COSINE else np.inf
        else:
            x, y, z = self._up_in_cameras(plane)
            rolled, past_vertical = np.minimum((x / 0.3) ** 2, 2), np.minimum((np.maximum(y, 0) / 0.3) ** 2, 2)
            looking_up = np.minimum((np.maximum(z, 0) / 0.35) ** 2, 6)
            mounting = float(np.mean(np.minimum(1 + y, 1) + rolled + past_vertical + looking_up))
            if self.markers:  # cameras may be mounted any way up, if that is where the markers lie
                mounting = min(mounting, 0.35 + 3 * (1 - self._markers_on(plane)))
        return mounting + 10 * self.beneath(plane)

    def is_upright(self, plane: Plane) -> bool:
        """Whether the cameras are unrolled, and look between 20 degrees up and 60 down."""
        x, y, z = self._up_in_cameras(plane)
        return bool(np.all((np.abs(x) < _MAX_ROLL) & (y < -0.5) & (z < 0.35)))

    def is_looked_down_on(self, plane: Plane) -> bool:
        """By 20 degrees or more, as a ceiling hardly ever is."""
        return bool(np.all(self._up_in_cameras(plane)[2] < -0.35))

    def is_overhead(self, plane: Plane) -> bool:
        """Whether the cameras hang above people's heads, and look down by 55 degrees or more."""
        return bool(np.all((self._up_in_cameras(plane)[2] < -0.82) & (self.camera_heights(plane) > _OVERHEAD_M)))

    def confirms(self, plane: Plane) -> bool:
        """Whether the room alone shows that this plane of the depth is its floor."""
        if self._markers_on(plane) > 0:
            return True
        heights, cosines = height(plane, self.points), self.normals @ plane[:3]
        if len(self.points_on(plane)) < 0.02 * len(self.points) or self.beneath(plane) > 0.03:
            return False
        if self.camera_heights(plane).max() < _LOWEST_M:
            return False
        if self.up is not None or len(self.cameras) > 1 or self.is_upright(plane):
            walls = float(np.mean(np.abs(cosines) < 0.25))
            return self.up is not None or walls > 0.03
        # From above it could be a wall, unless tables stand on it.
        tables = np.mean((cosines > 0.95) & (heights > _TABLE_M[0]) & (heights < _TABLE_M[1]))
        return bool(self.is_overhead(plane) and tables > 0.05)

    def _up_in_cameras(self, plane: Plane) -> NDArray[np.float64]:
        """(3, cameras)."""
        return np.array([plane[:3] @ pose[:3, :3] for pose in self.cameras]).T

    def _markers_on(self, plane: Plane) -> float:
        """The share of the markers that lie on the plane."""
        lying = [np.abs(height(plane, marker.corners)).max() < 0.1 for marker in self.markers]
        return sum(lying) / max(1, len(lying))
