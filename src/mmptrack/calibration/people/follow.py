"""Following the people in one camera whose pose is unknown."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.people.agreement import PeopleView
from mmptrack.calibration.people.heads import HeadFinder
from mmptrack.calibration.poses.floor import floor_from_depth
from mmptrack.calibration.poses.graph import Rig
from mmptrack.calibration.room.scan import Scan
from mmptrack.calibration.room.surfaces import Surface
from mmptrack.depth.background import learn_background, sample_depth
from mmptrack.geometry.planes import world_on_floor
from mmptrack.geometry.poses import Pose
from mmptrack.rows import indices_at_rate, spread_indices
from mmptrack.session.camera import Camera, DepthStream
from mmptrack.session.clocks import rig_times_s, untied_groups
from mmptrack.session.timing import pace_of

_RATE = 6.0  # pictures a second, at most
_BACKGROUND_SAMPLES = 16


def own_level(camera: Camera, scan: Scan, height_m: float | None = None, quiet: bool = False) -> Pose:
    """`level_from_depth`: a world on the floor that this camera finds by itself, with its origin under the camera."""
    alone = {camera.name: np.eye(4)}
    ups = {} if camera.up_in_depth is None else {camera.name: camera.up_in_depth}
    return world_on_floor(floor_from_depth(alone, {camera.name: scan}, ups, Rig(alone), height_m, quiet))


def follow_people(
    stream: DepthStream, times_s: NDArray[np.float64], room: Surface, level_from_depth: Pose
) -> PeopleView:
    """In the first pictures of the stream, which are taken to have those times."""
    indices = indices_at_rate(times_s, _RATE)
    samples = sample_depth(stream, indices[spread_indices(len(indices), _BACKGROUND_SAMPLES)])
    heads = HeadFinder(stream, learn_background(samples, stream.unit_m), level_from_depth).follow(
        indices, times_s[indices]
    )
    return PeopleView.of(heads, times_s[indices], room, level_from_depth)


def follow_alone(camera: Camera, scan: Scan, until_s: float, height_m: float | None = None) -> PeopleView:
    """On its own floor, and up to that time on its own clock."""
    assert camera.depth is not None
    times_s = rig_times_s(camera, camera.depth)
    return follow_people(camera.depth, times_s[times_s <= until_s], scan.surface, own_level(camera, scan, height_m))


def clock_names(cameras: Sequence[Camera]) -> dict[str, str]:
    """Equal for cameras whose times are said to compare."""
    untied = untied_groups(cameras)
    clocks = {camera.name: clock for clock, group in untied.items() for camera in group}
    return {camera.name: clocks.get(camera.name, next(iter(untied), "")) for camera in cameras}


def time_offsets_s(cameras: Sequence[Camera], added_s: Mapping[str, float]) -> dict[str, float]:
    """The `time_offset_s` of each camera that needs one, given what would bring all their times together.

    The largest set of cameras that agree keeps its times, so that one late camera puts no other out of step.
    """
    clocks, tied = clock_names(cameras), [camera for camera in cameras if camera.name in added_s]
    half_frame_s = 0.5 / max(pace_of(camera.leading).fps for camera in tied)

    def agree(a: Camera, b: Camera) -> bool:
        return clocks[a.name] == clocks[b.name] and abs(added_s[a.name] - added_s[b.name]) < half_frame_s

    reference = max(tied, key=lambda camera: sum(agree(camera, other) for other in tied))
    return {
        camera.name: round((camera.time_offset_s or 0.0) + added_s[camera.name] - added_s[reference.name], 3)
        for camera in tied
        if not agree(camera, reference)
    }
