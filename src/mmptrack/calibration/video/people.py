"""A video camera's pose, lens and clock from the people whom the depth cameras see."""

from collections.abc import Mapping, Sequence

import numpy as np

from mmptrack.calibration.video.estimate import POSE_AND_CLOCK, UNKNOWNS, starting_lenses
from mmptrack.calibration.video.fit import (
    MAX_FOCAL_UNCERTAINTY,
    MAX_UNCERTAINTY_M,
    MIN_AGREEMENT,
    VideoFit,
    tested_against,
)
from mmptrack.calibration.video.matcher import Matcher
from mmptrack.calibration.video.search import search
from mmptrack.calibration.video.silhouettes import Silhouettes, busiest_span, read_silhouettes
from mmptrack.calibration.video.walkers import WalkerClouds, read_walkers
from mmptrack.errors import MmptrackError
from mmptrack.geometry.poses import Pose
from mmptrack.session.camera import Camera
from mmptrack.session.clocks import rig_times_s

Span = tuple[float, float]

_WINDOW_S = 45.0
_LEAST_PICTURES, _LEAST_SIGHTINGS, _LONGEST_STEP_S = 20, 150, 0.55
_HYPOTHESES = 80
_WALK = "Record half a minute in which a few people walk all over its view, or calibrate from markers."


def fit_to_people(
    camera: Camera,
    depth_cameras: Sequence[Camera],
    world_from_depth: Mapping[str, Pose],
    offsets_s: Span = (-5.0, 5.0),
) -> VideoFit:
    """Raises unless the walkers fix the camera, and `IntrinsicsContradicted` if they refute its stated lens.

    `offsets_s` bounds what may have to be added to the camera's times, and may be infinite.
    """
    silhouettes, walkers, offsets_s = _observe(camera, depth_cameras, world_from_depth, offsets_s)
    matcher, lens = Matcher(silhouettes, walkers), camera.labelled.lens
    lenses = [lens] * camera.lens_known + starting_lenses(lens.width, lens.height)

    found = matcher.best(search(silhouettes, walkers, matcher.ballot, lenses, offsets_s, _HYPOTHESES))
    fit = matcher.figures(found, UNKNOWNS) if found else None
    if found is None or fit is None or (fit.agreement or 0) < MIN_AGREEMENT:
        raise MmptrackError(
            f"{camera.name}: what moves in its pictures does not match the walkers that depth sees, with its clock "
            f"moved by {offsets_s[0]:+.1f} to {offsets_s[1]:+.1f} s. Check that it filmed the same room at the same "
            f"time, at its stated rate, fixed, upright and not mirrored, and that nobody stands in "
            f"front of it; or give a rough time_offset_s. {_WALK}"
        )
    if camera.lens_known and not _fault(fit):
        stated = matcher.refine(found.with_lens(lens), POSE_AND_CLOCK)
        fit = tested_against(camera, matcher.figures(stated, POSE_AND_CLOCK), fit)
    if fault := _fault(fit):
        raise MmptrackError(f"{camera.name}: {fault}. {_WALK}")
    return fit


def _fault(fit: VideoFit) -> str | None:
    if (fit.agreement or 0) < MIN_AGREEMENT:
        return f"the walkers agree with its pictures to only {fit.agreement:.0%} (limit {MIN_AGREEMENT:.0%})"
    if fit.count < _LEAST_SIGHTINGS:
        return f"it and a depth camera see a walker together only {fit.count} times, and {_LEAST_SIGHTINGS} are needed"
    if not fit.uncertainty_m <= (limit_m := MAX_UNCERTAINTY_M["people"]):
        return (
            f"the walkers are too few, too close together or too unclear to fix it, so boxes could be "
            f"{100 * fit.uncertainty_m:.1f} cm out (limit {100 * limit_m:.0f})"
        )
    if not fit.focal_uncertainty <= MAX_FOCAL_UNCERTAINTY:
        return (
            f"the walkers show its focal length only to {fit.focal_uncertainty:.1%} (limit "
            f"{MAX_FOCAL_UNCERTAINTY:.0%}), which takes people both near to it and far"
        )
    return None


def _observe(
    camera: Camera, depth_cameras: Sequence[Camera], world_from_depth: Mapping[str, Pose], offsets_s: Span
) -> tuple[Silhouettes, WalkerClouds, Span]:
    """A window of the one recording and all of the other that may coincide with it, and the offsets that remain."""
    depth_cameras = [each for each in depth_cameras if each.depth is not None]
    if camera.color is None or not depth_cameras:
        raise MmptrackError(f"{camera.name} can be placed from people only by its colour, and beside a depth camera.")
    times_s = rig_times_s(camera, camera.color)
    depth_times_s = np.concatenate([rig_times_s(each, each.leading) for each in depth_cameras])
    first_s, last_s = float(depth_times_s.min()), float(depth_times_s.max())
    low_s, high_s = max(offsets_s[0], first_s - times_s[-1]), min(offsets_s[1], last_s - times_s[0])
    if low_s > high_s:
        raise MmptrackError(
            f"{camera.name} ran from {times_s[0]:.1f} to {times_s[-1]:.1f} s, and the depth cameras from {first_s:.1f} "
            f"to {last_s:.1f} s. Give it a time_offset_s that is right to a few seconds."
        )
    video_s = max(times_s[0], first_s - high_s), min(times_s[-1], last_s - low_s)
    if video_s[1] - video_s[0] < 1.5 * (last_s - first_s):
        video_s = busiest_span(camera.color, times_s, video_s, _WINDOW_S)
        depth_s = video_s[0] + low_s, video_s[1] + high_s
    else:  # the video's busiest part may have no depth beside it
        depth_s = (first_s + last_s - _WINDOW_S) / 2, (first_s + last_s + _WINDOW_S) / 2
        video_s = depth_s[0] - high_s, depth_s[1] - low_s

    silhouettes = read_silhouettes(camera.color, times_s, video_s)
    if len(silhouettes.times_s) < _LEAST_PICTURES or silhouettes.step_s > _LONGEST_STEP_S:
        raise MmptrackError(
            f"{camera.name} has too few pictures to follow walkers: {_LEAST_PICTURES} are needed, at two a second or "
            f"more. {_WALK}"
        )
    if not silhouettes.usual.any():
        raise MmptrackError(f"{camera.name}: nothing moves in its pictures. {_WALK}")
    walkers = read_walkers(depth_cameras, world_from_depth, depth_s)
    if len(walkers.heads.times_s) < _LEAST_SIGHTINGS:
        raise MmptrackError(f"{camera.name}: the depth cameras see hardly anyone walk while it records. {_WALK}")
    return silhouettes, walkers, (low_s, high_s)
