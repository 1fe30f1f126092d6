"""Long sessions for timing: a simulated clip, played forward and backward in turn so that its tracks go on unbroken."""

import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import av
import numpy as np

from mmptrack.annotations.raw import load_background
from mmptrack.annotations.result import write_result
from mmptrack.annotations.store import open_annotations
from mmptrack.session.readers.matroska import index_matroska
from mmptrack.session.session import open_session
from mmptrack.simulation.matroska import TrackEntry, writing_matroska

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from bags import copy_as_bags

LOOPS_PER_CROWD = 12  # then everyone gets a new id


def _sources(length: int, loops: int) -> list[int]:
    return np.resize(np.r_[:length, length - 1 : -1 : -1], loops * length).tolist()


def _described(clip: Path, folder: Path) -> None:
    folder.mkdir()
    for name in ("session.yaml", "calibration.json"):
        shutil.copy(clip / name, folder)


def loop_folders(clip: Path, folder: Path, loops: int) -> None:
    """Of a clip of picture folders. Links take no room."""
    _described(clip, folder)
    session = open_session(clip)
    sources = _sources(len(session.timeline), loops)
    for camera in session.cameras.values():
        for files in (camera.depth.files, camera.color.files):
            (target := folder / files[0].parent.relative_to(clip)).mkdir(parents=True)
            for frame, source in enumerate(sources):
                os.link(files[source], f"{target}/{frame:06d}{files[0].suffix}")
    for times in clip.glob("cam*/*.txt"):
        np.savetxt(folder / times.relative_to(clip), np.arange(len(sources)) / session.timeline.fps, "%.6f")


def loop_kinects(clip: Path, folder: Path, loops: int) -> None:
    """Of a clip of Kinect files."""
    _described(clip, folder)
    fps = open_session(clip).timeline.fps
    for path in clip.glob("*.mkv"):
        with av.open(path) as container:
            tags, calibration = container.metadata, container.streams.attachments[0].data.decode()
            color, depth = ((stream.width, stream.height) for stream in container.streams.video)
        tracks = [TrackEntry("COLOR", "MJPG", *color), TrackEntry("DEPTH", "b16g", *depth)]
        blocks = dict(zip((track.name for track in tracks), index_matroska(path).tracks, strict=True))
        with writing_matroska(folder / path.name, tracks, fps, tags, calibration) as writer:
            for frame, source in enumerate(_sources(len(blocks["DEPTH"].ticks), loops)):
                writer.write(round(1e6 * frame / fps), {name: own.read(source) for name, own in blocks.items()})


def loop_bags(clip: Path, folder: Path, loops: int) -> None:
    """Of any clip: an uncompressed MCAP file for each camera."""
    copy_as_bags(clip, folder, "mcap", frames=loops * len(open_session(clip).timeline))


def loop_result(clip: Path, folder: Path) -> None:
    """Give a loop of an annotated clip the same result, looped. Its tables are not yet written."""
    annotations, session = open_annotations(clip), open_session(folder)
    length, frames = len(annotations.summary.frames), range(len(session.timeline))
    loops = len(frames) // length

    def repeated(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows of all loops in order, and the clip's row that each one repeats."""
        parts = [rows.copy() for _ in range(loops)]
        for loop, part in enumerate(parts):
            for name in {"frame", "previous_frame"}.intersection(rows.dtype.names):
                shifted = loop * length + (length - 1 - rows[name] if loop % 2 else rows[name])
                part[name] = np.where(rows[name] < 0, -1, shifted)
            for name in {"id", "rival_id"}.intersection(rows.dtype.names):
                part[name] += (rows[name] > 0) * (loop // LOOPS_PER_CROWD) * raw.people["id"].max()
        order = np.argsort(np.concatenate(parts)["frame"], kind="stable")
        return np.concatenate(parts)[order], order % max(len(rows), 1)

    raw, [span] = annotations.raw, annotations.spans
    arrays = {name: repeated(getattr(raw, name))[0] for name in ("people", "views", "joins", "rejected")}
    tracks = replace(raw, **arrays, descriptors=raw.descriptors[repeated(raw.views)[1]])
    rooms = [{name: load_background(annotations.raw_folder, 0, name) for name in annotations.cameras}]
    (folder / "annotations").mkdir()
    stored = tracks, np.array(frames), [replace(span, frames=frames)], rooms, span.calibration, annotations.settings
    write_result(folder / "annotations", session, *stored)
