"""From what the cameras saw to where they stand."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mmptrack.calibration.checks import cloud_distances_m, floor_fit, reprojection_px
from mmptrack.calibration.figures import CameraFigures, Limits, faults, limits_of, pitch_deg
from mmptrack.calibration.markers.sightings import MarkerSighting
from mmptrack.calibration.people.agreement import agreements, pooled
from mmptrack.calibration.people.follow import time_offsets_s
from mmptrack.calibration.people.network import CameraNetwork, explain_network, solve_network, tie_cameras
from mmptrack.calibration.poses.bundle import solve_markers
from mmptrack.calibration.poses.floor import floor_from_depth, floor_from_markers
from mmptrack.calibration.poses.graph import Placement, Rig, best_placements, camera_groups, find_placements, seen_twice
from mmptrack.calibration.poses.groups import explain_groups
from mmptrack.calibration.poses.joint import Solution, solve_jointly
from mmptrack.calibration.poses.sizes import StatedSizes, starting_sizes
from mmptrack.calibration.poses.start import planar_poses, start_rig
from mmptrack.calibration.room.overlap import StaticView, contradictions
from mmptrack.calibration.survey import Survey
from mmptrack.errors import MmptrackError
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.planes import GROUND, Plane, move_plane, world_on_floor
from mmptrack.geometry.poses import Pose, invert
from mmptrack.session.camera import Camera
from mmptrack.settings.calibrate import CalibrationSettings

_MAX_PLACEMENTS = 160  # the solve with depth takes time by their cube
_FAIR_SCALE_ERROR = 0.006
_MAX_LEFT_OUT = 0.35


@dataclass(frozen=True, eq=False)
class SolvedRig:
    rig: Rig  # as the markers show it
    world_from_color: dict[str, Pose]  # to be written: with the stated `color_from_depth` it places the depth right
    figures: dict[str, CameraFigures]
    limits: dict[str, Limits]
    scale_error: float | None = None
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    time_offsets_s: dict[str, float] = field(default_factory=dict)  # for session.yaml, of the cameras that need one
    lenses: dict[str, Lens] = field(default_factory=dict)  # that were estimated

    @classmethod
    def failed(cls, cause: str) -> "SolvedRig":
        return cls(Rig({}), {}, {}, {}, faults=[cause])


def solve(
    cameras: Mapping[str, Camera], survey: Survey, sizes: StatedSizes, settings: CalibrationSettings
) -> SolvedRig:
    """A start from markers or people, the solve with depth, the checks. Raises where there is no answer to check."""
    surfaces = {name: scan.surface for name, scan in survey.scans.items()}
    network, notes, offsets_s = None, list[str](), dict[str, float]()
    if survey.people:
        network = tie_cameras(survey.people)
        if len(network.groups) > 1:
            raise MmptrackError(explain_network(network))
        solution, network = solve_network(network, cameras)
        offsets_s = time_offsets_s(list(cameras.values()), network.offsets_s)
    else:
        if not survey.scans and not survey.sightings:
            raise MmptrackError(
                f"No camera with color_intrinsics ({', '.join(cameras)}) sees a marker. Give the intrinsics of one "
                "that does, or lay markers in its view."
            )
        is_alone = len(cameras) == 1 and not survey.sightings
        rig, notes = (_alone(cameras), []) if is_alone else _from_markers(list(cameras), survey, sizes)
        rig = rig.moved(_standing_on(_find_floor(rig, cameras, survey, settings), rig.world_from_color))
        solution = Solution(rig, {}, {})
        if rig.markers:
            solution = solve_jointly(rig, cameras, surfaces if settings.use_depth else {}, survey.readings)
    scale_error = sizes.scale_error(m for m in solution.rig.markers if any(s in survey.readings for s in m.sightings))
    if scale_error:
        # Sensors and printers both err by a few parts in a thousand. A larger difference is the stated size's fault.
        solution = solution.scaled(1 - scale_error / 2 / (1 + (scale_error / _FAIR_SCALE_ERROR) ** 4))
    poses = solution.rig.world_from_color | {
        name: pose @ invert(cameras[name].color_from_depth) for name, pose in solution.world_from_depth.items()
    }
    new_from_world = _standing_on(GROUND, poses)
    rig, poses = solution.rig.moved(new_from_world), {name: new_from_world @ pose for name, pose in poses.items()}

    world_from_depth = {name: poses[name] @ cameras[name].color_from_depth for name in surfaces}
    figures = _measure(rig, poses, world_from_depth, survey, solution.uncertainty_m)
    if network:
        figures = _with_people(figures, network)
    views = {
        name: StaticView.of(survey.scans[name].cells, camera.depth, world_from_depth[name])
        for name, camera in cameras.items()
        if camera.depth is not None
    }
    roughness = max((view.room.roughness for view in views.values()), default=1.0)
    limits = {name: limits_of(camera, settings, roughness) for name, camera in cameras.items()}
    found = [fault for name in cameras for fault in faults(name, figures[name], limits[name])]
    found += _gross_faults(rig, views)
    apart_cm = max(camera.cloud_distance_cm or 0 for camera in figures.values())
    if not found and apart_cm > 100 * settings.max_cloud_distance_m:
        notes.append(f"The clouds lie up to {apart_cm:.1f} cm apart, which passes only because the depth is so coarse.")
    if scale_error is not None and abs(scale_error) > 0.02:
        text = sizes.explain(scale_error)
        (found if abs(scale_error) > settings.max_scale_error else notes).insert(0, text)
    return SolvedRig(rig, poses, figures, limits, scale_error, found, notes, offsets_s)


def _with_people(figures: Mapping[str, CameraFigures], network: CameraNetwork) -> dict[str, CameraFigures]:
    pairs, measured = agreements(network.views, walkers_only=True), {}
    for name, own in figures.items():
        apart_m = pooled(pairs, name).apart_m
        distance_cm = 100 * float(np.median(apart_m)) if len(apart_m) else None
        measured[name] = replace(own, walked_m=network.walked_m[name], head_distance_cm=distance_cm)
    return measured


def _alone(cameras: Mapping[str, Camera]) -> Rig:
    return Rig({name: np.eye(4) for name in cameras})


def _from_markers(names: Sequence[str], survey: Survey, sizes: StatedSizes) -> tuple[Rig, list[str]]:
    twice = seen_twice(survey.sightings)
    notes = [
        f"Marker id {marker_id} is seen twice at once by {camera}, so it was left out. Print each id only once."
        for marker_id, camera in twice.items()
    ]
    sightings = [sighting for sighting in survey.sightings if sighting.id not in twice]
    placements = find_placements(sightings)
    _require_one_group(names, placements, sightings, notes)
    placements = best_placements(names, placements, _MAX_PLACEMENTS)
    sightings = list(dict.fromkeys(sighting for placement in placements for sighting in placement))
    poses = planar_poses(sightings, survey.readings)
    readings = {sighting: survey.readings[sighting] for sighting in sightings if sighting in survey.readings}
    start = start_rig(names, placements, poses, starting_sizes(sizes, poses, readings))
    rig = solve_markers(start, poses, measured={sighting.id for sighting in readings})
    notes += _rejections(sightings, rig)
    _require_most_fit(names, placements, rig, notes)
    _require_one_group(names, [marker.sightings for marker in rig.markers], sightings, notes)
    return rig, notes + _lone_ties(names, rig)


def _require_one_group(
    names: Sequence[str], placements: Iterable[Placement], sightings: Sequence[MarkerSighting], notes: Sequence[str]
) -> None:
    if len(groups := camera_groups(names, placements)) > 1 or not sightings:
        raise MmptrackError("\n".join([explain_groups(groups, sightings), *notes]))


def _require_most_fit(names: Sequence[str], placements: Sequence[Placement], rig: Rig, notes: Sequence[str]) -> None:
    """A camera with wrong intrinsics fits a few of its markers, and would pass if the rest counted as false."""
    shared, used = [s for placement in placements if len(placement) > 1 for s in placement], rig.errors_px()
    lines = []
    for name in names:
        fits = [sighting in used for sighting in shared if sighting.camera == name]
        if fits.count(False) >= max(3, _MAX_LEFT_OUT * len(fits)):
            lines.append(f"{name}: {fits.count(False)} of its {len(fits)} shared sightings fit no pose.")
    if lines:
        remedy = "Check color_intrinsics, and that the cameras are synchronised if markers move."
        raise MmptrackError("\n".join([*lines, remedy, *notes]))


def _rejections(sightings: Sequence[MarkerSighting], rig: Rig) -> list[str]:
    used = {sighting for marker in rig.markers for sighting in marker.sightings}
    cameras: dict[int, dict[str, None]] = {}
    for sighting in sightings:
        if sighting not in used:
            cameras.setdefault(sighting.id, {})[sighting.camera] = None
    if not cameras:
        return []
    listed = "; ".join(f"id {marker_id} in {', '.join(names)}" for marker_id, names in sorted(cameras.items())[:8])
    listed += f"; and {len(cameras) - 8} more ids" if len(cameras) > 8 else ""
    return [f"Left out sightings that contradict the rest ({listed}). Is an id printed twice, or a marker bent?"]


def _lone_ties(names: Sequence[str], rig: Rig) -> list[str]:
    shared = [marker.sightings for marker in rig.markers if len(marker.sightings) > 1]
    return [
        f"Only marker {tie[0].id} ties {', '.join(groups[-1])} to the rest, so no other confirms it. Add one nearby."
        for tie in shared
        if len(groups := camera_groups(names, (other for other in shared if other is not tie))) > 1
    ]


def _find_floor(rig: Rig, cameras: Mapping[str, Camera], survey: Survey, settings: CalibrationSettings) -> Plane:
    if not survey.scans:
        return floor_from_markers(rig)
    return floor_from_depth(
        {name: rig.world_from_color[name] @ cameras[name].color_from_depth for name in survey.scans},
        survey.scans,
        {name: camera.up_in_depth for name, camera in cameras.items() if camera.up_in_depth is not None},
        rig,
        settings.camera_height_m,
    )


def _standing_on(floor: Plane, poses: Mapping[str, Pose]) -> Pose:
    """From the frame of `floor` and `poses` to the world, whose origin is under the first camera."""
    first_from_old = invert(next(iter(poses.values())))
    return world_on_floor(move_plane(first_from_old, floor)) @ first_from_old


def _measure(
    rig: Rig,
    poses: Mapping[str, Pose],
    world_from_depth: Mapping[str, Pose],
    survey: Survey,
    uncertainty_m: Mapping[str, float],
) -> dict[str, CameraFigures]:
    surfaces = {name: scan.surface for name, scan in survey.scans.items()}
    errors_px, distances_m = reprojection_px(rig), cloud_distances_m(world_from_depth, surfaces)
    figures = {}
    for name, pose in poses.items():
        seen = [(marker, s) for marker in rig.markers for s in marker.sightings if s.camera == name]
        color_from_world = invert(rig.world_from_color[name])
        apart = pose - rig.world_from_color[name]
        ratios = [
            survey.readings[sighting].range_m / (color_from_world @ marker.world_from_marker)[2, 3]
            for marker, sighting in seen
            if sighting in survey.readings
        ]
        figures[name] = CameraFigures(
            height_m=float(pose[2, 3]),
            pitch_deg=pitch_deg(pose),
            markers=len(seen),
            reprojection_px=errors_px.get(name),
            scale_error=float(np.median(ratios)) - 1 if ratios else None,
            cloud_distance_cm=100 * distances_m[name] if name in distances_m else None,
            color_offset_cm=100 * float(np.linalg.norm(apart @ (0, 0, 2, 1))) if name in surfaces and seen else None,
            uncertainty_cm=100 * uncertainty_m[name] if name in uncertainty_m else None,
        )
        if (
            len(poses) + len(rig.markers) > 1
            and name in surfaces
            and (floor := floor_fit(world_from_depth[name], surfaces[name]))
        ):
            figures[name] = replace(figures[name], floor_offset_cm=100 * floor[0], floor_tilt_deg=floor[1])
    return figures


def _gross_faults(rig: Rig, views: Mapping[str, StaticView]) -> list[str]:
    found = []
    for a, b in contradictions(views):
        ids = sorted({marker.id for marker in rig.markers if {a, b} <= {s.camera for s in marker.sightings}})
        cause = f"They share id {', '.join(map(str, ids))}: is one printed twice?" if ids else "They share no marker."
        cause = cause if rig.markers else "Walk for longer where both see you, or lay markers."
        found.append(f"{a} and {b} disagree about the room: one sees through what the other sees as solid. {cause}")
    return found
