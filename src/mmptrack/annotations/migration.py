"""Version 1 of `annotations/` to version 2.

Version 1 kept no lenses, no times of the cameras' own and nothing that identifies a picture. Those come from the
recordings, once. The CSV files stay as they are.
"""

import atexit
import logging
import shutil
import tempfile
import zlib
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.annotations.pictures import PICTURE, UNKNOWN, PictureRow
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
from mmptrack.geometry.poses import invert, transform
from mmptrack.observations.people import PERSON, PERSON_VIEW, Origin, People, TrackingResult
from mmptrack.rows import converted, floor_m, from_columns, spread_indices
from mmptrack.session.calibration import Calibration, read_calibration
from mmptrack.session.locate import CALIBRATION
from mmptrack.session.session import Session, open_session
from mmptrack.settings import Settings

log = logging.getLogger(__name__)

_AUTOMATIC, VERSION_1_STAMP, _SHOWN = "automatic", "published.json", "published.npy"
VERSION_1_PARTS = (_AUTOMATIC, VERSION_1_STAMP, _SHOWN)

_PROBES, _FEWEST_PROBES = 24, 6
_WALKED_M = 0.5  # within a second
_CHEST, _ON_THE_BODY_M = 0.7, 0.3


class _Published(Document):
    version: int = 1
    source: str
    checksum: int
    lapsed: tuple[str, ...] = ()


def migrate(session_folder: Path) -> Annotations:
    """In place; or, for a folder that cannot be written, into a temporary one that lasts as long as the process."""
    folder = session_folder / FOLDER
    try:
        for each in (session_folder, folder):
            require_writable(each)
    except MmptrackError:
        temporary = Path(tempfile.mkdtemp(prefix="mmptrack-"))
        atexit.register(shutil.rmtree, temporary, ignore_errors=True)
        return Annotations(session_folder, folder, temporary / RAW, _convert(session_folder, temporary / RAW))
    with writing_lock(session_folder):
        if read_json(folder / SUMMARY, Header).version < FORMAT_VERSION:
            shutil.rmtree(folder / RAW, ignore_errors=True)  # of a migration that was cut short
            summary = _convert(session_folder, folder / RAW)
            for path in filter(Path.is_file, (folder / RAW).rglob("*")):
                sync(path)
            write_summary(folder, summary)  # until here, the folder is a whole one of version 1
            for name in (VERSION_1_STAMP, _SHOWN):
                (folder / name).unlink(missing_ok=True)
            for name in (_AUTOMATIC, "detections"):
                shutil.rmtree(folder / name, ignore_errors=True)
    return Annotations.at(session_folder, folder)


def _convert(session_folder: Path, raw_folder: Path) -> Summary:
    folder = session_folder / FOLDER
    header = read_json(folder / SUMMARY, Header)
    with or_damaged(folder):
        calibration, settings = read_calibration(folder / CALIBRATION), read_yaml(folder / SETTINGS, Settings)
        tracks, listed = _tracks(folder / _AUTOMATIC), read_frames(folder)
        with np.load(folder / _AUTOMATIC / "room.npz") as stored:
            names, *depths_m = stored.values()
    rooms_m = dict(zip(names.tolist(), depths_m, strict=True))
    session = _open(session_folder, set(listed["camera"]), rooms_m, calibration)
    backgrounds = {
        name: np.rint(rooms_m[name] / np.float32(camera.depth.unit_m)).astype(np.uint16)
        for name, camera in session.cameras.items()
        if camera.depth is not None
    }
    pictures = _pictures(session, listed, _shows(session, calibration, tracks.people, header.fps))
    if (pictures["fingerprint"] == UNKNOWN).any():
        log.warning(
            "%s has changed since it was annotated. For its pictures, run `mmptrack annotate` again.", session_folder
        )
    frames = listed.unique("frame", maintain_order=True).sort("frame")
    times = from_columns(FRAME_TIME, len(frames), frame=frames["frame"], time_s=frames["time_s"])
    spans = [Span(header.frames, header.frames, calibration, settings.detection)]
    RawResult(tracks, times, pictures, spans, [backgrounds]).save(raw_folder)
    write_stamp(raw_folder, version_1_stamp(folder, list(session.cameras)))
    return summarise(session, spans, header.fps, header.made_by, header.run)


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
    return TrackingResult(people, shapes, converted(looks, PERSON_VIEW), descriptors, joins, rejected)


def _pictures(session: Session, listed: pl.DataFrame, shows_the_people: bool) -> NDArray[PictureRow]:
    """A camera's pictures are taken for the labelled ones only if the recording still puts each in its frame."""
    parts = []
    for number, (name, camera) in enumerate(session.cameras.items()):
        frames, indices = listed.filter(camera=name).sort("frame").select("frame", "source_index").to_numpy().T
        stream, now = camera.labelled, session.timeline.labelled[name]
        rows = from_columns(PICTURE, len(frames), frame=frames, camera=number, index=indices)
        # Past the end of a recording that was cut since, its clock goes on at the frame rate.
        beyond = (indices - len(stream) + 1).clip(0)
        rows["time_s"] = stream.times_s[indices - beyond] + beyond / session.timeline.fps
        if shows_the_people and frames.max(initial=0) < len(now) and np.array_equal(now[frames], indices):
            rows["fingerprint"] = stream.fingerprints(indices)
        parts.append(rows)
    return np.concatenate(parts)


def _shows(session: Session, calibration: Calibration, people: People, fps: float) -> bool:
    """Whether depth still has the walkers where the tracks have them. Numbers alone miss pictures that all shifted."""
    rows, step = people[np.argsort(people["id"], kind="stable")], max(1, round(fps))
    walked = np.linalg.norm(floor_m(rows[step:]) - floor_m(rows[:-step]), axis=1) > _WALKED_M
    rows = rows[:-step][walked & (rows["id"][step:] == rows["id"][:-step])]
    rows = rows[(rows["origin"] == Origin.DETECTED) & (rows["frame"] < len(session.timeline))]
    rows = rows[spread_indices(len(rows), _PROBES)]
    found = np.zeros(len(rows), bool)
    for name, camera in session.cameras.items():
        if (stream := camera.depth) is None:
            continue
        chests = np.column_stack([floor_m(rows), _CHEST * rows["height_m"]])
        chests = transform(invert(calibration.world_from_depth(camera)), chests)
        pixels, indices = stream.lens.project(chests), session.timeline.depth[name][rows["frame"]]
        for n in np.flatnonzero(stream.lens.contains(pixels) & (indices >= 0) & ~found):
            if (depth := stream.read(int(indices[n]))) is not None:
                u, v = np.floor(pixels[n] + 0.5).astype(int)
                found[n] = abs(depth[v, u] * stream.unit_m - chests[n, 2]) < _ON_THE_BODY_M
    return len(rows) < _FEWEST_PROBES or found.mean() > 0.5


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
    return Stamp(source=published.source, checksums=checksums, corrected=corrected, lapsed=published.lapsed)


def _camera_order(listed: pl.DataFrame) -> list[str]:
    """The session's order at the time, in which the checksum ran: that of the frame with the most cameras."""
    cameras = listed.sort(pl.len().over("frame"), descending=True, maintain_order=True)["camera"]
    return cameras.unique(maintain_order=True).to_list()
