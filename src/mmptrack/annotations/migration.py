"""Version 1 of `annotations/` to version 2.

Version 1 kept no lenses, no times of the cameras' own and nothing that identifies a picture. Those come from the
recordings, once. The CSV files stay as they are. A session that has changed since is refused.
"""

import atexit
import logging
import math
import shutil
import tempfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.annotations.evidence import changed_cameras, changed_lenses, newer_cameras, shows_the_walkers
from mmptrack.annotations.pictures import PICTURE, UNKNOWN, PictureRow, note_depth
from mmptrack.annotations.raw import FRAME_TIME, RAW, RawResult, load_array
from mmptrack.annotations.result import SETTINGS, summarise, write_summary
from mmptrack.annotations.spans import Span
from mmptrack.annotations.stamp import FRAMES, Stamp, checksum, table_names, write_stamp
from mmptrack.annotations.store import FOLDER, Annotations, or_damaged, writing_lock
from mmptrack.annotations.summary import FORMAT_VERSION, SUMMARY, Header, Summary
from mmptrack.annotations.tables import read_frames
from mmptrack.documents import Document, read_json, read_yaml
from mmptrack.errors import MmptrackError
from mmptrack.files import require_writable, sync
from mmptrack.observations.observations import unmeasured
from mmptrack.observations.people import BLINDNESS, PERSON, PERSON_VIEW, Origin, TrackingResult
from mmptrack.rows import converted, from_columns
from mmptrack.session.calibration import Calibration, read_calibration
from mmptrack.session.locate import CALIBRATION
from mmptrack.session.session import Session, open_session
from mmptrack.settings import Settings

log = logging.getLogger(__name__)

_AUTOMATIC, VERSION_1_STAMP, _SHOWN = "automatic", "published.json", "published.npy"
VERSION_1_PARTS = (_AUTOMATIC, VERSION_1_STAMP, _SHOWN)

_SAME_RATE = 0.005


class SessionChanged(MmptrackError):
    """It is not the one that a result of version 1 was made from, so that result stays as it is."""


class _Published(Document):
    version: int = 1
    source: str
    checksum: int
    lapsed: tuple[str, ...] = ()


class _Converted(NamedTuple):
    raw: RawResult
    summary: Summary
    session: Session
    same_times: bool  # whether the cameras' own times still mean the moments that they did

    def save(self, raw_folder: Path) -> None:
        self.raw.save(raw_folder)
        write_stamp(raw_folder, version_1_stamp(self.session.folder / FOLDER, list(self.session.cameras)))

    def opened_aside(self) -> Annotations:
        """In a temporary folder that lasts as long as the process."""
        temporary = Path(tempfile.mkdtemp(prefix="mmptrack-"))
        atexit.register(shutil.rmtree, temporary, ignore_errors=True)
        self.save(temporary / RAW)
        return Annotations(self.session.folder, self.session.folder / FOLDER, temporary / RAW, self.summary)


def migrate(session_folder: Path) -> Annotations:
    """In place, or aside for a folder that cannot be written. Nothing is written if the session has changed."""
    folder = session_folder / FOLDER
    try:
        for each in (session_folder, folder):
            require_writable(each)
    except MmptrackError:
        return _checked(_convert(session_folder)).opened_aside()
    with writing_lock(session_folder):
        if read_json(folder / SUMMARY, Header).version < FORMAT_VERSION:
            result = _checked(_convert(session_folder))
            shutil.rmtree(folder / RAW, ignore_errors=True)  # of a migration that was cut short
            result.save(folder / RAW)
            for path in filter(Path.is_file, (folder / RAW).rglob("*")):
                sync(path)
            write_summary(folder, result.summary)  # until here, the folder is a whole one of version 1
            for name in (VERSION_1_STAMP, _SHOWN):
                (folder / name).unlink(missing_ok=True)
            for name in (_AUTOMATIC, "detections"):
                shutil.rmtree(folder / name, ignore_errors=True)
    return Annotations.at(session_folder, folder)


def open_for_corrections(session_folder: Path) -> Annotations | None:
    """After `SessionChanged`: a result only for replaying the log. None if the log's times are no longer valid."""
    result = _convert(session_folder)
    if any(changed_cameras(result.session, result.raw.pictures)):
        result.raw.pictures["fingerprint"] = UNKNOWN  # so that the log is tied to none of them
    return result.opened_aside() if result.same_times else None


def _convert(session_folder: Path) -> _Converted:
    folder = session_folder / FOLDER
    header = read_json(folder / SUMMARY, Header)
    with or_damaged(folder):
        calibration, settings = read_calibration(folder / CALIBRATION), read_yaml(folder / SETTINGS, Settings)
        tracks, listed = _tracks(folder / _AUTOMATIC), read_frames(folder)
        with np.load(folder / _AUTOMATIC / "room.npz") as stored:
            names, *depths_m = stored.values()
    rooms_m = dict(zip(names.tolist(), depths_m, strict=True))
    session = _open(session_folder, set(listed["camera"]), rooms_m, calibration)
    tracks = replace(tracks, sightings=unmeasured(len(tracks.shapes), len(session.cameras)))
    backgrounds = {
        name: np.rint(rooms_m[name] / np.float32(camera.depth.unit_m)).astype(np.uint16)
        for name, camera in session.cameras.items()
        if camera.depth is not None
    }
    same_rate = math.isclose(session.timeline.fps, header.fps, rel_tol=_SAME_RATE)
    same_times = same_rate and shows_the_walkers(session, calibration, listed, tracks.people, header.fps)
    frames = listed.unique("frame", maintain_order=True).sort("frame")
    times = from_columns(FRAME_TIME, len(frames), frame=frames["frame"], time_s=frames["time_s"])
    spans = [Span(header.frames, header.frames, calibration, settings.detection)]
    raw = RawResult(tracks, times, _pictures(session, listed, same_times), spans, [backgrounds])
    summary = summarise(session, spans, header.fps, header.made_by, header.run)
    return _Converted(raw, summary.model_copy(update={"migrated": True}), session, same_times)


def _checked(result: _Converted) -> _Converted:
    """Refuses a session that has provably changed, and says what cannot be known."""
    session, tracks, folder = result.session, result.raw.tracks, result.session.folder / FOLDER
    with or_damaged(folder):
        shown = converted(np.load(folder / _SHOWN), PERSON) if (folder / _SHOWN).exists() else tracks.people
    changes = [
        *changed_cameras(session, result.raw.pictures),
        *changed_lenses(folder, session, result.raw.spans[0].calibration, shown, tracks.shapes),
    ]
    if changes:
        raise SessionChanged(
            f"{session.folder} has changed since it was annotated with mmptrack 0.1: {'; '.join(changes)}. Its result "
            "is left as it is. Restore the recordings and session.yaml, or run `mmptrack annotate` again; corrections "
            "are kept."
        )
    log.info(
        "%s is from mmptrack 0.1, which kept nothing that identifies a picture. The recordings as they are now are "
        "taken for the labelled ones: if you have replaced any pictures since, run `mmptrack annotate` again.",
        folder,
    )
    if newer := newer_cameras(session, folder / SUMMARY):
        log.warning(
            "The files of %s are newer than %s. Unless they were only copied, run `mmptrack annotate` again.",
            ", ".join(newer),
            folder,
        )
    return result


def _open(
    folder: Path, labelled: set[str], rooms_m: dict[str, NDArray[np.float32]], calibration: Calibration
) -> Session:
    """The session with the cameras that were annotated, and no others."""
    cause = f"{folder / FOLDER} is from an earlier mmptrack, which kept no lenses, so the recordings are needed once."
    try:
        session = open_session(folder, quiet=True)
    except MmptrackError as error:
        raise MmptrackError(f"{cause} Restore them. {error}") from error
    sizes = {
        name: (camera.depth.lens.height, camera.depth.lens.width)
        for name, camera in session.cameras.items()
        if camera.depth is not None
    }
    same_depth = sizes == {name: room_m.shape for name, room_m in rooms_m.items()}
    if not (same_depth and labelled <= set(session.cameras) <= set(calibration.poses)):
        raise MmptrackError(
            f"{cause} The session's cameras have changed since it was annotated: restore them and session.yaml, "
            "or run `mmptrack annotate` again."
        )
    return session


def _tracks(folder: Path) -> TrackingResult:
    people, looks = converted(load_array(folder, "people"), PERSON), load_array(folder, "looks")
    people["origin"] = np.where(np.isnan(people["score"]), Origin.FILLED, Origin.DETECTED)
    descriptors = looks["colors"].reshape(-1, np.prod(looks.dtype["colors"].shape))
    shapes, joins, rejected = (load_array(folder, name) for name in ("shapes", "joins", "rejected"))
    views, sightings = converted(looks, PERSON_VIEW), unmeasured(len(shapes), 0)
    return TrackingResult(people, shapes, sightings, views, descriptors, joins, rejected, np.empty(0, BLINDNESS))


def _pictures(session: Session, listed: pl.DataFrame, same_times: bool) -> NDArray[PictureRow]:
    """A camera's pictures are taken for the labelled ones only if the recording still puts each in its frame."""
    parts = []
    for number, (name, camera) in enumerate(session.cameras.items()):
        frames, indices = listed.filter(camera=name).sort("frame").select("frame", "source_index").to_numpy().T
        stream, now = camera.labelled, session.timeline.labelled[name]
        rows = from_columns(PICTURE, len(frames), frame=frames, camera=number, index=indices, depth_index=-1)
        # Past the end of a recording that was cut since, its clock goes on at the frame rate.
        beyond = (indices - len(stream) + 1).clip(0)
        rows["time_s"] = stream.times_s[indices - beyond] + beyond / session.timeline.fps
        if same_times and frames.max(initial=0) < len(now) and np.array_equal(now[frames], indices):
            rows["fingerprint"] = stream.fingerprints(indices)
            if camera.depth is not None:
                note_depth(rows, camera.depth, session.timeline.depth[name][frames])
        parts.append(rows)
    return np.concatenate(parts)


def version_1_stamp(folder: Path, cameras: list[str] | None = None) -> Stamp:
    """Version 1 had one checksum for all tables but `frames.csv`. If it fails, any of them may hold hand edits."""
    try:
        published, run = read_json(folder / VERSION_1_STAMP, _Published), read_json(folder / SUMMARY, Header).run
        cameras = cameras or _camera_order(read_frames(folder))
    except MmptrackError:
        return Stamp()
    names = [name for name in table_names(cameras) if (folder / name).is_file()]
    total = zlib.crc32(run.encode())
    for path in (*(folder / name for name in names if name != FRAMES), *folder.glob(_SHOWN)):
        total = zlib.crc32(path.read_bytes(), total)
    checksums = {name: (checksum(folder / name),) for name in names if total == published.checksum or name == FRAMES}
    corrected = (folder / _SHOWN).exists()
    unsure = total != published.checksum
    return Stamp(
        source=published.source, checksums=checksums, corrected=corrected, lapsed=published.lapsed, unsure=unsure
    )


def _camera_order(listed: pl.DataFrame) -> list[str]:
    """The session's order at the time, in which the checksum ran: that of the frame with the most cameras."""
    cameras = listed.sort(pl.len().over("frame"), descending=True, maintain_order=True)["camera"]
    return cameras.unique(maintain_order=True).to_list()
