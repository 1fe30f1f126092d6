"""The bipartite graph: cameras on one side, markers on the other, and an edge for each sighting."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.markers.sightings import MarkerSighting
from mmptrack.geometry.poses import Pose, invert, transform

# In the order of detection. The marker's z points out of its face.
UNIT_CORNERS = np.array([[-0.5, 0.5, 0], [0.5, 0.5, 0], [0.5, -0.5, 0], [-0.5, -0.5, 0]])

Placement = tuple[MarkerSighting, ...]
"""Sightings by different cameras of one marker in one place. A marker that is moved makes a new placement."""


@dataclass(frozen=True, eq=False)
class Marker:
    sightings: Placement
    size_m: float
    world_from_marker: Pose

    @property
    def id(self) -> int:
        return self.sightings[0].id

    @property
    def corners(self) -> NDArray[np.float64]:
        return transform(self.world_from_marker, UNIT_CORNERS * self.size_m)

    def residuals_px(self, sighting: MarkerSighting, world_from_color: Pose) -> NDArray[np.float64]:
        """From each detected corner to the predicted one, (4, 2), with the lens distortion taken out."""
        seen = transform(invert(world_from_color), self.corners)
        return (seen[:, :2] / np.maximum(seen[:, 2:], 1e-6) - sighting.rays[:, :2]) * sighting.focal_px

    def error_px(self, sighting: MarkerSighting, world_from_color: Pose) -> float:
        return float(np.sqrt(np.sum(self.residuals_px(sighting, world_from_color) ** 2) / 4))


@dataclass(frozen=True, eq=False)
class Rig:
    world_from_color: dict[str, Pose]
    markers: tuple[Marker, ...] = ()

    def errors_px(self) -> dict[MarkerSighting, float]:
        return {
            sighting: marker.error_px(sighting, self.world_from_color[sighting.camera])
            for marker in self.markers
            for sighting in marker.sightings
        }

    def moved(self, new_from_world: Pose) -> "Rig":
        return Rig(
            {name: new_from_world @ pose for name, pose in self.world_from_color.items()},
            tuple(Marker(m.sightings, m.size_m, new_from_world @ m.world_from_marker) for m in self.markers),
        )


def seen_twice(sightings: Iterable[MarkerSighting]) -> dict[int, str]:
    """The ids that some camera sees in two places at once, each with such a camera."""
    same = defaultdict(list)
    for sighting in sightings:
        same[sighting.id, sighting.camera].append(sighting.moments)
    return {
        marker_id: camera
        for (marker_id, camera), moments in sorted(same.items())
        if any(a & b for a, b in combinations(moments, 2))
    }


def find_placements(sightings: Sequence[MarkerSighting]) -> list[Placement]:
    """Cameras see the same placement only if they see the marker over a common stretch of time."""
    placements: list[Placement] = []
    for marker_id in sorted({sighting.id for sighting in sightings}):
        own = [sighting for sighting in sightings if sighting.id == marker_id]
        groups: list[dict[str, MarkerSighting]] = []
        for moment in sorted(frozenset().union(*(sighting.moments for sighting in own))):
            # A marker that is hidden for a while is taken to stay, unless the camera sees it elsewhere.
            now = {s.camera: s for s in own if min(s.moments) < moment < max(s.moments)}
            now |= {s.camera: s for s in own if moment in s.moments}
            for group in groups:
                if group.keys() & now.keys() and all(group.get(name, s) is s for name, s in now.items()):
                    group |= now
                    break
            else:
                groups.append(now)
        placements += [tuple(group.values()) for group in groups]
    return placements


def best_placements(cameras: Sequence[str], placements: Sequence[Placement], limit: int) -> list[Placement]:
    """Markers that lay still, if they suffice, and no more than `limit`, taken in turn from each set of cameras."""
    still = [placement for placement in placements if min(len(sighting.moments) for sighting in placement) > 1]
    shared = Counter(sighting.camera for placement in still if len(placement) > 1 for sighting in placement)
    fleeting = len(placements) - len(still)
    if fleeting > len(still) and len(camera_groups(cameras, still)) == 1 and min(shared[n] for n in cameras) >= 4:
        placements = still
    if len(placements) <= limit:
        return list(placements)
    by_cameras = defaultdict(list)
    for index in np.random.default_rng(0).permutation(len(placements)):
        by_cameras[frozenset(sighting.camera for sighting in placements[index])].append(placements[index])
    turns = [
        (turn if len(placement) > 1 else 4 * (turn + 1), placement)
        for same in by_cameras.values()
        for turn, placement in enumerate(sorted(same, key=lambda placement: -len(placement[0].moments)))
    ]
    return [placement for _, placement in sorted(turns, key=lambda entry: entry[0])[:limit]]


def camera_groups(cameras: Iterable[str], placements: Iterable[Placement]) -> list[list[str]]:
    """The graph's connected parts, largest first."""
    group_of = {name: index for index, name in enumerate(cameras)}
    for placement in placements:
        joined = {group_of[sighting.camera] for sighting in placement}
        group_of = {name: min(joined) if group in joined else group for name, group in group_of.items()}
    groups = [[name for name in group_of if group_of[name] == group] for group in sorted(set(group_of.values()))]
    return sorted(groups, key=len, reverse=True)
