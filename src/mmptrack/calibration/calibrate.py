"""`calibrate`: from a recording to a checked calibration.json and its report."""

import logging
import shutil
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from mmptrack.calibration.checks import odd_intrinsics
from mmptrack.calibration.figures import CameraFigures, weakest
from mmptrack.calibration.poses.sizes import StatedSizes
from mmptrack.calibration.report import write_report
from mmptrack.calibration.room.drift import find_move
from mmptrack.calibration.room.fingerprint import encode
from mmptrack.calibration.room.stances import stretches
from mmptrack.calibration.solve import SolvedRig, solve
from mmptrack.calibration.survey import Survey, survey_session
from mmptrack.calibration.video.join import contradicted_lenses, join_videos
from mmptrack.errors import MmptrackError
from mmptrack.files import replacing, require_writable
from mmptrack.geometry.poses import invert
from mmptrack.progress import Progress, silent
from mmptrack.session.calibration import Calibration, write_calibration
from mmptrack.session.camera import Camera
from mmptrack.session.locate import CALIBRATION, find_marker_session
from mmptrack.session.session import Session, open_session
from mmptrack.settings.calibrate import CalibrationSettings

REPORT = "calibration.html"
FAILED_REPORT = "calibration-failed.html"
_MISSTATED_CM = 0.7
_STRAY_IDS = 2  # so few markers that fail may be patterns in the room

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Calibrated:
    calibration: Calibration
    path: Path
    report: Path
    backup: Path | None  # of the calibration that this one replaced
    dictionary: str | None
    marker_sizes_m: dict[int, float]  # by id, as solved
    scale_error: float | None  # of the sizes that depth measures against those stated
    cameras: dict[str, CameraFigures]
    weakest: str | None  # a sentence

    def figures(self) -> dict[str, Any]:
        return {
            "calibration": self.path,
            "report": self.report,
            "backup": self.backup,
            "dictionary": self.dictionary,
            "marker_sizes_m": self.marker_sizes_m,
            "scale_error": self.scale_error,
            "cameras": {name: asdict(figures) for name, figures in self.cameras.items()},
        }


def calibrate(folder: Path, settings: CalibrationSettings | None = None, progress: Progress = silent) -> Calibrated:
    """Calibrate from the recording in `folder`, or in its `calibration/` or `data/calibration/`, and write in `folder`.

    A calibration that fails its checks raises, and replaces nothing.
    """
    folder, settings = Path(folder), settings or CalibrationSettings()
    session = open_session(find_marker_session(folder))
    require_writable(folder, "Make it writable, or run `mmptrack calibrate` in one that links to it as calibration/.")
    cameras = session.cameras
    if unseen := [name for name, camera in cameras.items() if camera.color and not camera.color.has_pictures]:
        raise MmptrackError(
            f"{', '.join(unseen)} of {session.folder} has detections but no pictures to calibrate from. Calibrate from "
            "a recording with pictures, or write calibration.json yourself."
        )
    suspicions = [text for camera in cameras.values() for text in odd_intrinsics(camera)]
    with threadpool_limits(1):  # the matrices are small, and the cameras are read in parallel
        survey = survey_session(session, settings, progress)
        outcome = _solve_all(session, survey, settings)
        if outcome.faults and settings.target is None and survey.scans and 0 < len(survey.ids) <= _STRAY_IDS:
            with suppress(MmptrackError):
                of_people = survey_session(session, settings.model_copy(update={"target": "people"}), progress)
                if not (by_people := _solve_all(session, of_people, settings)).faults:
                    survey, outcome = of_people, by_people
    for camera in cameras.values():
        _check_still(camera, survey, outcome)

    if outcome.faults:
        write_report(folder / FAILED_REPORT, session, survey, outcome)
        causes = "\n".join([*suspicions, *filter(None, [survey.no_markers]), *outcome.faults, *outcome.notes])
        raise MmptrackError(f"The calibration failed, and replaces nothing.\n{causes}\nSee {folder / FAILED_REPORT}")
    for note in (*suspicions, *outcome.notes):
        log.warning("%s", note)

    calibration = _calibration(cameras, survey, outcome)
    backup = _back_up(folder / CALIBRATION)
    write_report(folder / REPORT, session, survey, outcome)
    write_calibration(folder / CALIBRATION, calibration)
    (folder / FAILED_REPORT).unlink(missing_ok=True)
    sizes_m = {marker.id: marker.size_m for marker in outcome.rig.markers}
    return Calibrated(
        calibration,
        folder / CALIBRATION,
        folder / REPORT,
        backup,
        survey.dictionary,
        sizes_m,
        outcome.scale_error,
        outcome.figures,
        weakest(outcome.figures, outcome.limits),
    )


def _solve_all(session: Session, survey: Survey, settings: CalibrationSettings) -> SolvedRig:
    """A camera with only colour joins afterwards, unless markers and a stated lens let it take part in the solve."""
    cameras = session.cameras
    sizes = StatedSizes(settings.marker_size_m or session.markers.size_m, settings.marker_sizes_m)

    def solved(names: Collection[str]) -> SolvedRig:
        if not names:
            return SolvedRig.failed("No camera has depth or color_intrinsics. Give the intrinsics of at least one.")
        own = replace(survey, sightings=[sighting for sighting in survey.sightings if sighting.camera in names])
        try:
            return solve({name: cameras[name] for name in names}, own, sizes, settings)
        except MmptrackError as error:
            return SolvedRig.failed(str(error))

    names = [name for name, each in cameras.items() if each.depth is not None or (each.lens_known and survey.sightings)]
    outcome = solved(names)
    if survey.scans and len(survey.scans) < len(names):
        causes = contradicted_lenses(solved(survey.scans), cameras, survey.sightings)
        outcome = replace(outcome, faults=causes or outcome.faults)
    if not outcome.faults:
        outcome = join_videos(outcome, cameras, survey.sightings)
    if needed := ", ".join(f"{name} needs time_offset_s {value}" for name, value in outcome.time_offsets_s.items()):
        note = f"The clocks of this recording differ: {needed}. Set that in its session.yaml."
        outcome = replace(outcome, notes=[*outcome.notes, note])
    return outcome


def _check_still(camera: Camera, survey: Survey, outcome: SolvedRig) -> None:
    if camera.depth is not None:
        scan = survey.scans[camera.name]
        pose = outcome.world_from_color.get(camera.name, np.eye(4)) @ camera.color_from_depth
        if move := find_move(camera.depth, scan.cells, pose):
            after, times_s = stretches(move.changed)[1].start, scan.times_s - scan.times_s[0]
            raise MmptrackError(
                f"Camera {camera.name} was {move.words} during the recording, between {times_s[after - 1]:.1f} s and "
                f"{times_s[after]:.1f} s. Fix it firmly, and record again."
            )


def _calibration(cameras: Mapping[str, Camera], survey: Survey, outcome: SolvedRig) -> Calibration:
    """Where a device misstates how its sensors stand to each other, the pose is the depth's, with what was measured."""
    poses, of_depth = dict(outcome.world_from_color), set()
    extras: dict[str, dict[str, Any]] = {name: {"serial": c.serial} if c.serial else {} for name, c in cameras.items()}
    for name, camera in cameras.items():
        if camera.depth is None:
            continue
        misstated = (outcome.figures[name].color_offset_cm or 0) > _MISSTATED_CM
        if misstated or camera.color is None:
            of_depth.add(name)
            poses[name] = poses[name] @ camera.color_from_depth
        if misstated:
            extras[name]["color_from_depth"] = (invert(outcome.rig.world_from_color[name]) @ poses[name]).tolist()
        extras[name]["room"] = encode(survey.scans[name].room_m, camera.depth.lens)
    return Calibration(poses, frozenset(of_depth), extras, outcome.lenses)


def _back_up(path: Path) -> Path | None:
    """Under a new number each time: older recordings may need any of the earlier calibrations."""
    if not path.is_file():
        return None
    number = 1
    while (backup := path.with_name(f"{path.stem}.backup-{number}.json")).exists():
        number += 1
    with replacing(backup) as scratch:
        shutil.copyfile(path, scratch)
    return backup
