"""An `annotations/` folder, opened for reading."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from filelock import BaseFileLock
from numpy.typing import NDArray

from mmptrack.annotations import raw
from mmptrack.annotations.pictures import PictureRow, Recordings, RecordingsMissing, annotated_camera
from mmptrack.annotations.result import SETTINGS
from mmptrack.annotations.spans import Span
from mmptrack.annotations.stamp import TablesEdited, edited_tables, read_stamp
from mmptrack.annotations.summary import FORMAT_VERSION, SUMMARY, Header, Summary
from mmptrack.documents import read_json, read_yaml
from mmptrack.errors import MmptrackError
from mmptrack.files import in_natural_order
from mmptrack.locks import file_lock
from mmptrack.observations.people import TrackingResult
from mmptrack.observations.witness import Witness
from mmptrack.session.camera import Camera
from mmptrack.session.session import Session
from mmptrack.settings import Settings
from mmptrack.settings.export import BoxKind

FOLDER = "annotations"
_SEARCH_DEPTH = 4


@dataclass(frozen=True, eq=False)
class Annotations:
    """The parts that only `annotate` writes. `tables` reads the CSV files, which follow the corrections."""

    session_folder: Path
    folder: Path
    raw_folder: Path
    summary: Summary

    @staticmethod
    def at(session_folder: Path, folder: Path) -> "Annotations":
        return Annotations(session_folder, folder, folder / raw.RAW, read_json(folder / SUMMARY, Summary))

    @cached_property
    def settings(self) -> Settings:
        return read_yaml(self.folder / SETTINGS, Settings)

    @property
    def box_kind(self) -> BoxKind:
        return "cube" if self.settings.boxes.volume == "cube" else "full"

    @property
    def zones(self) -> list[NDArray[np.float64]]:
        return [np.array(zone) for zone in self.summary.zones]

    @cached_property
    def raw(self) -> TrackingResult:
        with or_damaged(self.folder):
            return raw.load_tracks(self.raw_folder)

    @cached_property
    def witness(self) -> Witness:
        with or_damaged(self.folder):
            return raw.load_witness(self.raw_folder)

    def camera_number(self, name: str) -> int:
        return list(self.summary.cameras).index(name)

    @cached_property
    def spans(self) -> list[Span]:
        """In order of time."""
        with or_damaged(self.folder):
            return [
                Span(
                    range(*each.frames),
                    range(*each.sampled),
                    raw.load_span_calibration(self.raw_folder, n),
                    each.detection,
                    each.mends,
                    each.moves,
                )
                for n, each in enumerate(self.summary.spans)
            ]

    def span_numbers(self, frames: NDArray[np.integer] | int) -> NDArray[np.intp]:
        """The span that holds each frame, or else the one before it, or else the first."""
        return np.searchsorted([span.frames[0] for span in self.summary.spans[1:]], frames, "right")

    def span_at(self, frame: int) -> Span:
        return self.spans[int(self.span_numbers(frame))]

    def covers(self, frames: NDArray[np.integer]) -> NDArray[np.bool_]:
        """Whether each frame lies in a span."""
        return np.searchsorted(np.ravel([span.frames for span in self.summary.spans]), frames, "right") % 2 == 1

    def frames_between(self, start_s: float, end_s: float | None) -> NDArray[np.int64]:
        """Those of the spans. A frame at exactly the start is in, and one at exactly the end is out."""
        frames = np.concatenate([np.arange(*span.frames) for span in self.summary.spans])
        limits_s = [start_s, np.inf if end_s is None else end_s]
        return frames[slice(*np.searchsorted((frames + 1e-3) / self.summary.fps, limits_s))]

    def backgrounds_m(self, span: Span) -> dict[str, NDArray[np.float32]]:
        """Each depth camera's picture of the empty room; 0 for no reading."""
        with or_damaged(self.folder):
            return {
                name: raw.load_background(self.raw_folder, self.spans.index(span), name)
                * np.float32(camera.depth_unit_m)
                for name, camera in self.summary.cameras.items()
                if camera.depth_unit_m
            }

    def depth_picture(self, name: str, frame: int) -> NDArray[np.uint16] | None:
        """That camera's, as it was annotated; None if it has no sound one."""
        pictures, camera = self.pictures[name], self.cameras[name]
        row = pictures[slice(*np.searchsorted(pictures["frame"], [frame, frame + 1]))]
        index = int(row["index" if camera.color is None else "depth_index"].max(initial=-1))
        return None if camera.depth is None or index < 0 else camera.depth.read(index)

    @cached_property
    def _time_offsets_s(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        with or_damaged(self.folder):
            times = raw.load_array(self.raw_folder, "times")
        return times["frame"].astype(float), times["time_s"] - times["frame"] / self.summary.fps

    def times_s(self, frames: NDArray[np.integer]) -> NDArray[np.float64]:
        """From the start of the recording, to the microsecond."""
        return (frames / self.summary.fps + np.interp(frames, *self._time_offsets_s)).round(6)

    @cached_property
    def pictures(self) -> dict[str, NDArray[PictureRow]]:
        """For each camera, the picture of each frame that has one."""
        with or_damaged(self.folder):
            pictures = raw.load_array(self.raw_folder, "pictures")
        return {name: pictures[pictures["camera"] == number] for number, name in enumerate(self.summary.cameras)}

    @cached_property
    def picture_indices(self) -> dict[str, NDArray[np.int64]]:
        """For each camera, the index in its recording of every frame's picture; -1 for none."""
        indices = {name: np.full(self.summary.end_frame, -1) for name in self.pictures}
        for name, pictures in self.pictures.items():
            indices[name][pictures["frame"]] = pictures["index"]
        return indices

    @cached_property
    def recordings(self) -> Recordings:
        return Recordings(self.session_folder)

    @cached_property
    def cameras(self) -> dict[str, Camera]:
        """With the lenses that the labels were made with. Only reading a picture opens the recordings."""
        cameras: dict[str, Camera] = {}
        for name, stored in self.summary.cameras.items():
            recordings = self.recordings if stored.has_pictures else _NeverRecorded(self.session_folder)
            cameras[name] = annotated_camera(recordings, name, stored, self.pictures[name])
        return cameras

    def edited_tables(self) -> list[Path]:
        return edited_tables(self.folder, read_stamp(self.raw_folder), self.summary.cameras)

    def require_unedited(self) -> None:
        """Call this before anything that leads to writing the tables."""
        if edited := self.edited_tables():
            raise TablesEdited(edited, read_stamp(self.raw_folder))

    def refuse_edits_to(self, names: Collection[str], obstacle: str) -> None:
        """Call this before anything that would ignore hand edits to these tables."""
        if edited := [path for path in self.edited_tables() if path.relative_to(self.folder).as_posix() in names]:
            raise TablesEdited(edited, read_stamp(self.raw_folder), obstacle)


class _NeverRecorded(Recordings):
    """Those of a camera with detections and no pictures. Every command does what it does after archiving."""

    @property
    def session(self) -> Session:
        raise RecordingsMissing(
            f"{self.folder} has cameras with detections but no pictures. To use pictures, give them `color` in "
            "session.yaml and annotate again; `review`, `edit`, `evaluate` and `export --no-images` work without, "
            "but masks do not."
        )


@contextmanager
def or_damaged(folder: Path) -> Iterator[None]:
    try:
        yield
    except (MmptrackError, OSError, ValueError, IndexError, EOFError, BadZipFile) as error:
        raise MmptrackError(f"{folder} is damaged. Run `mmptrack annotate` again. ({error})") from error


def is_annotated(session_folder: Path) -> bool:
    return (session_folder / FOLDER / SUMMARY).is_file()


def find_annotated(folder: Path) -> list[Path]:
    """The folder itself if it is annotated, or else the annotated sessions below it, hidden folders aside."""
    found: dict[Path, Path] = {}
    for session_folder in _annotated(folder, _SEARCH_DEPTH):
        found.setdefault(session_folder.resolve(), session_folder)
    if not found:
        raise MmptrackError(f"Found no annotations in {folder.resolve()} or below it. Run `mmptrack annotate` first.")
    return list(found.values())


def _annotated(folder: Path, depth: int) -> list[Path]:
    try:
        if is_annotated(folder):
            return [folder]
        with os.scandir(folder) as entries:
            names = [entry.name for entry in entries if depth and entry.name[0] != "." and entry.is_dir()]
    except OSError:
        return []
    return [found for name in in_natural_order(names) for found in _annotated(folder / name, depth - 1)]


def open_annotations(session_folder: Path) -> Annotations:
    """A result of an earlier version is migrated first."""
    session_folder = session_folder if session_folder.name else session_folder.absolute()  # "." reads badly
    if not is_annotated(session_folder):
        raise MmptrackError(f"{session_folder} has no annotations. Run `mmptrack annotate` first.")
    if read_json(session_folder / FOLDER / SUMMARY, Header).version < FORMAT_VERSION:
        from mmptrack.annotations.migration import migrate  # it builds on this module

        return migrate(session_folder)
    return Annotations.at(session_folder, session_folder / FOLDER)


def writing_lock(session_folder: Path) -> BaseFileLock:
    """Held while `annotations/` is replaced or migrated, or its CSV files are rewritten."""
    return file_lock(session_folder / ".annotations.lease")
