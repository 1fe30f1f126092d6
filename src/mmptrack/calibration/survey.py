"""Reading a calibration recording: the markers in its colour, and the room and the people in its depth."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.markers.aruco import Dictionary
from mmptrack.calibration.markers.readings import Reading, read_markers
from mmptrack.calibration.markers.sightings import (
    MarkerSighting,
    choose_moments,
    count_by_family,
    find_sightings,
    read_grey,
)
from mmptrack.calibration.people.agreement import PeopleView
from mmptrack.calibration.people.follow import follow_alone
from mmptrack.calibration.people.paths import LONGEST_STEP_S
from mmptrack.calibration.poses.graph import seen_twice
from mmptrack.calibration.room.scan import Scan, scan_camera
from mmptrack.errors import MmptrackError
from mmptrack.parallel import core_count, ordered_map
from mmptrack.progress import Progress
from mmptrack.session.camera import Camera
from mmptrack.session.clocks import rig_times_s
from mmptrack.session.session import Session
from mmptrack.session.timing import pace_of
from mmptrack.settings.calibrate import CalibrationSettings

T = TypeVar("T")
_MAX_THREADS = 6  # each holds one camera's pictures
_FOLLOWED_S = 240.0
_FEWEST_UNSHARED = 4
_CLEAR_LEAD = 24  # three or four markers

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Survey:
    scans: dict[str, Scan]
    dictionary: str | None = None
    sightings: Sequence[MarkerSighting] = ()
    readings: dict[MarkerSighting, Reading] = field(default_factory=dict)
    moments: dict[str, NDArray[np.intp]] = field(default_factory=dict)  # each camera's colour picture at each
    people: dict[str, PeopleView] = field(default_factory=dict)  # in place of markers, each on its own floor
    no_markers: str | None = None  # why those were not used

    @property
    def ids(self) -> set[int]:
        return {sighting.id for sighting in self.sightings}


class NoMarkers(MmptrackError):
    """The recording has none to calibrate from."""


def survey_session(session: Session, settings: CalibrationSettings, progress: Progress) -> Survey:
    """Markers, unless there are none or people are asked for. A lone depth camera needs neither."""
    cameras = list(session.cameras.values())
    with_depth = [camera for camera in cameras if camera.depth is not None]
    scans = _each("Reading depth", scan_camera, with_depth, progress)
    if len(cameras) == 1 and scans:
        return Survey(scans)
    no_markers = None
    if settings.target != "people":
        try:
            return _survey_markers(session, scans, settings, progress)
        except NoMarkers as error:
            if settings.target or settings.dictionary or settings.marker_size_m or not with_depth:
                raise
            no_markers = str(error) if any(camera.color is not None for camera in cameras) else None
    if not with_depth:
        raise MmptrackError(f"People are followed in depth, and no camera of {session.folder} has it. Use markers.")
    if len(with_depth) == 1:
        return Survey(scans, no_markers=no_markers)
    if slow := [camera for camera in with_depth if pace_of(camera.leading).fps < 1 / LONGEST_STEP_S]:
        cause = (
            f"People cannot be followed in {slow[0].name}, which has {pace_of(slow[0].leading).fps:.1f} pictures a "
            "second. Calibrating from them takes 2 or more."
        )
        raise MmptrackError("\n".join(filter(None, [no_markers, cause])))

    def follow(camera: Camera) -> PeopleView:
        height_m = settings.camera_height_m if camera is with_depth[0] else None
        return follow_alone(camera, scans[camera.name], rig_times_s(camera, camera.leading)[0] + _FOLLOWED_S, height_m)

    log.info("Calibrating from the people who walk through the recording.")
    return Survey(scans, people=_each("Following people", follow, with_depth, progress), no_markers=no_markers)


def _survey_markers(
    session: Session, scans: dict[str, Scan], settings: CalibrationSettings, progress: Progress
) -> Survey:
    cameras = list(session.cameras.values())
    name = settings.dictionary or session.markers.dictionary
    dictionary = Dictionary(name) if name else None
    if blind := [camera.name for camera in cameras if camera.color is None]:
        raise NoMarkers(
            f"{', '.join(blind)} recorded no colour, and so cannot see markers. Record them with colour on, or give "
            "the infrared pictures as `color` with `registered: true`."
        )
    moments = choose_moments(session, settings.max_moments)

    def look(camera: Camera) -> tuple[list[MarkerSighting], dict[MarkerSighting, Reading]]:
        assert dictionary is not None
        found = find_sightings(read_grey(camera, moments[camera.name]), dictionary)
        return found, read_markers(camera, moments[camera.name], found)

    dictionary = dictionary or _likeliest_family(cameras, moments)
    results = _each("Finding markers", look, cameras, progress).values() if dictionary else ()
    sightings = [sighting for found, _ in results for sighting in found]
    counts = Counter(sighting.camera for sighting in sightings)
    with_few = [camera.name for camera in cameras if counts[camera.name] < _FEWEST_UNSHARED]
    if mirrored := [name for name in with_few if _is_mirrored(session.cameras[name], moments[name])]:
        raise MmptrackError(
            f"The pictures of {', '.join(mirrored)} are mirrored, as a Kinect v2 gives them: their markers "
            "can be read only when flipped. Flip colour and depth left to right, and set each "
            "cx to width - 1 - cx."
        )
    other = _likeliest_family(cameras, moments) if name and len(sightings) < len(cameras) else None
    if dictionary and other and (other.family != dictionary.family or not sightings):
        raise NoMarkers(
            f"The markers are not from {dictionary.name}, but from {other.name} or a smaller dictionary of that "
            f"family. Give --dictionary {other.name}, or name none and let it be found."
        )
    if dictionary is None or not _are_markers(sightings, len(cameras)):
        raise NoMarkers(
            f"Found no ArUco markers in {session.folder}. Print some with `mmptrack markers`, lay them flat where two "
            "cameras or more see each, at least 25 pixels wide and with their white margin, and record again."
        )
    readings = {sighting: reading for _, read in results for sighting, reading in read.items()}
    found_name = dictionary.smallest_name(max(sighting.id for sighting in sightings))
    if not name:
        log.info("The markers are from %s.", found_name)
    return Survey(scans, dictionary.name if name else found_name, sightings, readings, moments)


def _are_markers(sightings: Sequence[MarkerSighting], cameras: int) -> bool:
    """Patterns in a room pass for a marker now and then, but seldom for the same one in two cameras, or for many."""
    ids = {sighting.id for sighting in sightings} - set(seen_twice(sightings))
    shared = any(len({sighting.camera for sighting in sightings if sighting.id == id}) > 1 for id in ids)
    return shared or len(ids) >= (_FEWEST_UNSHARED if cameras > 1 else 1)


def _some(indices: NDArray[np.intp], most: int) -> NDArray[np.intp]:
    """Of those that are pictures: a camera may have run for only a part of the time."""
    pictures = indices[indices >= 0]
    return pictures[:: 1 + len(pictures) // most]


def _is_mirrored(camera: Camera, indices: NDArray[np.intp]) -> bool:
    grey = read_grey(camera, _some(indices, 3))
    lead = max(count_by_family(grey.mirrored()).values(), default=0) - _CLEAR_LEAD / 2
    return lead >= 0 and lead >= max(count_by_family(grey).values(), default=0)


def _likeliest_family(cameras: Sequence[Camera], moments: Mapping[str, NDArray[np.intp]]) -> Dictionary | None:
    counts: Counter[str] = Counter()
    for camera in cameras:
        counts += count_by_family(read_grey(camera, _some(moments[camera.name], 10)))
        best, second, *_ = *sorted(counts.values(), reverse=True), 0, 0
        if best >= second + _CLEAR_LEAD:
            break
    return Dictionary(counts.most_common(1)[0][0]) if counts else None


def _each(stage: str, work: Callable[[Camera], T], cameras: Sequence[Camera], progress: Progress) -> dict[str, T]:
    results: dict[str, T] = {}
    for camera, result in zip(cameras, ordered_map(work, cameras, min(_MAX_THREADS, core_count())), strict=True):
        results[camera.name] = result
        progress(stage, len(results), len(cameras))
    return results
