"""Adding video cameras to a solved rig: from its markers where those suffice, or else from its people."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from mmptrack.calibration.figures import CameraFigures, pitch_deg
from mmptrack.calibration.markers.sightings import MarkerSighting
from mmptrack.calibration.people.follow import clock_names
from mmptrack.calibration.solve import SolvedRig
from mmptrack.calibration.video.fit import MAX_UNCERTAINTY_M, IntrinsicsContradicted, VideoFit
from mmptrack.calibration.video.markers import fit_to_markers
from mmptrack.calibration.video.people import fit_to_people
from mmptrack.errors import MmptrackError
from mmptrack.session.camera import Camera
from mmptrack.session.timing import pace_of

_TIED_LAG_S = 5.0


def join_videos(outcome: SolvedRig, cameras: Mapping[str, Camera], sightings: Sequence[MarkerSighting]) -> SolvedRig:
    """With those of the `cameras` that it lacks, or with the fault of each that cannot join."""
    solved = [
        replace(camera, time_offset_s=outcome.time_offsets_s.get(name, camera.time_offset_s))
        for name, camera in cameras.items()
        if name in outcome.world_from_color
    ]
    clocks = clock_names(list(cameras.values()))
    for camera in [camera for name, camera in cameras.items() if name not in outcome.world_from_color]:
        is_tied = clocks[camera.name] == clocks[solved[0].name] and solved[0].name not in outcome.time_offsets_s
        try:
            fit = _fit(camera, solved, sightings, outcome, _TIED_LAG_S if is_tied else math.inf)
        except MmptrackError as error:
            outcome = replace(outcome, faults=[*outcome.faults, str(error)])
            continue
        outcome = _with_video(outcome, camera, fit, is_tied)
    return outcome


def contradicted_lenses(
    outcome: SolvedRig, cameras: Mapping[str, Camera], sightings: Sequence[MarkerSighting]
) -> list[str]:
    """A wrong focal length passes for another distance, unless a fit with a free lens tells them apart."""
    found = []
    for camera in cameras.values():
        with suppress(MmptrackError):  # too few markers to tell
            try:
                if camera.depth is None and camera.lens_known:
                    fit_to_markers(camera, sightings, outcome.rig)
            except IntrinsicsContradicted as error:
                found.append(str(error))
    return found


def _fit(
    camera: Camera, solved: Sequence[Camera], sightings: Sequence[MarkerSighting], outcome: SolvedRig, max_lag_s: float
) -> VideoFit:
    causes = []
    if outcome.rig.markers:
        try:
            return fit_to_markers(camera, sightings, outcome.rig)
        except MmptrackError as error:
            causes.append(str(error))
    world_from_depth = {each.name: outcome.world_from_color[each.name] @ each.color_from_depth for each in solved}
    try:
        return fit_to_people(camera, solved, world_from_depth, (-max_lag_s, max_lag_s))
    except MmptrackError as error:
        raise MmptrackError("\n".join([*causes, str(error)])) from error


def _with_video(outcome: SolvedRig, camera: Camera, fit: VideoFit, is_tied: bool) -> SolvedRig:
    name, from_markers = camera.name, fit.source == "markers"
    figures = CameraFigures(
        height_m=float(fit.world_from_color[2, 3]),
        pitch_deg=pitch_deg(fit.world_from_color),
        markers=fit.count if from_markers else 0,
        reprojection_px=fit.error_px if from_markers else None,
        uncertainty_cm=100 * fit.uncertainty_m,
        focal_px=None if camera.lens_known else fit.lens.fx,
    )
    offset_s = round((camera.time_offset_s or 0.0) + fit.time_offset_s, 3)
    in_step = from_markers or (is_tied and abs(fit.time_offset_s) < 0.5 / pace_of(camera.leading).fps)
    return replace(
        outcome,
        world_from_color=outcome.world_from_color | {name: fit.world_from_color},
        figures=outcome.figures | {name: figures},
        limits=outcome.limits | {name: {"uncertainty_cm": 100 * MAX_UNCERTAINTY_M[fit.source]}},
        lenses=outcome.lenses | ({} if camera.lens_known else {name: fit.lens}),
        time_offsets_s=outcome.time_offsets_s | ({} if in_step else {name: offset_s}),
    )
