"""How large each marker is: as stated, unless depth shows otherwise."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from mmptrack.calibration.markers.aruco import check_size
from mmptrack.calibration.markers.readings import Reading
from mmptrack.calibration.markers.sightings import MarkerSighting
from mmptrack.calibration.poses.graph import Marker
from mmptrack.calibration.poses.start import PlanarPoses
from mmptrack.errors import MmptrackError

_ROUGH = 0.06  # how well one camera's depth measures a marker


@dataclass(frozen=True)
class StatedSizes:
    usual_m: float | None
    by_id_m: Mapping[int, float]

    def __post_init__(self) -> None:
        for size in (self.usual_m, *self.by_id_m.values()):
            if size is not None:
                check_size(size)

    def of(self, marker_id: int) -> float | None:
        return self.by_id_m.get(marker_id, self.usual_m)

    def scale_error(self, markers: Iterable[Marker]) -> float | None:
        """By what share depth finds the markers larger than stated. Those of other sizes than stated do not count."""
        errors = np.array([marker.size_m / size - 1 for marker in markers if (size := self.of(marker.id))])
        if not len(errors):
            return None
        near = errors[np.abs(errors) < _ROUGH]
        return float(np.median(near if 5 * len(near) >= len(errors) else errors))

    def explain(self, scale_error: float) -> str:
        if self.usual_m is None:
            return f"Depth measures the markers {scale_error:+.1%} against marker_sizes_m. Measure their black squares."
        measured_m = self.usual_m * (1 + scale_error)
        return (
            f"Depth measures the markers at {measured_m:.3f} m, but their size is given as {self.usual_m:g} m. "
            "Was the print scaled, or its margin measured? Give the side of the black square with --marker-size, or "
            "give no size."
        )


def starting_sizes(
    stated: StatedSizes, poses: Mapping[MarkerSighting, PlanarPoses], readings: Mapping[MarkerSighting, Reading]
) -> dict[int, float]:
    """By id. Where stated sizes are all wrong, those from depth are used, so that the checks can say by how much."""
    by_id = defaultdict(list)
    for sighting, reading in readings.items():
        by_id[sighting.id].append(reading.range_m / poses[sighting].unit[0, 2, 3])
    measured = {marker_id: float(np.median(sizes)) for marker_id, sizes in by_id.items()}
    every = np.array(list(measured.values()))
    groups = {marker_id: every[np.abs(every / size - 1) < _ROUGH] for marker_id, size in measured.items()}
    sizes = {marker_id: float(np.median(group)) for marker_id, group in groups.items()}
    usual_m = float(np.median(max(groups.values(), key=len))) if groups else stated.usual_m
    for marker_id in sorted({sighting.id for sighting in poses}):
        if marker_id in sizes:
            given = stated.of(marker_id)
            sizes[marker_id] = given if given and abs(sizes[marker_id] / given - 1) < _ROUGH / 2 else sizes[marker_id]
        elif size := stated.by_id_m.get(marker_id, usual_m):
            sizes[marker_id] = size
        else:
            raise MmptrackError(
                "No depth shows how large the markers are. Measure the side of a marker's black square, and give it "
                "in metres with --marker-size, or as markers.size_m in session.yaml."
            )
    return sizes
