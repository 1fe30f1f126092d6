"""An `annotations/` folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock
from natsort import natsorted
from numpy.typing import NDArray

from mmptrack.annotations.raw import RawResult
from mmptrack.annotations.tables import read_frames
from mmptrack.documents import Document, read_json, read_yaml
from mmptrack.errors import MmptrackError
from mmptrack.session.calibration import Calibration, read_calibration
from mmptrack.settings import Settings
from mmptrack.settings.export import BoxKind

FORMAT_VERSION = 1
FOLDER = "annotations"
_SEARCH_DEPTH = 4


class Summary(Document):
    """`annotations.json`."""

    version: int = FORMAT_VERSION
    made_by: str
    run: str  # differs whenever the automatic result may differ
    fps: float
    first_frame: int
    end_frame: int  # one past the last annotated frame

    @property
    def frames(self) -> range:
        return range(self.first_frame, self.end_frame)

    def frames_between(self, start_s: float, end_s: float | None) -> range:
        """A frame at exactly the start is in, and one at exactly the end is out."""
        times_s = (np.arange(self.first_frame, self.end_frame) + 1e-3) / self.fps
        return self.frames[slice(*np.searchsorted(times_s, [start_s, np.inf if end_s is None else end_s]))]


@dataclass(frozen=True)
class Annotations:
    """The parts that only `annotate` writes. `tables` reads the CSV files, which follow the corrections."""

    folder: Path
    summary: Summary

    @cached_property
    def calibration(self) -> Calibration:
        return read_calibration(self.folder / "calibration.json")

    @cached_property
    def settings(self) -> Settings:
        return read_yaml(self.folder / "settings.yaml", Settings)

    @property
    def box_kind(self) -> BoxKind:
        return "cube" if self.settings.boxes.volume == "cube" else "full"

    @cached_property
    def raw(self) -> RawResult:
        with self._or_damaged():
            return RawResult.load(self.folder / "automatic")

    @cached_property
    def picture_indices(self) -> dict[str, NDArray[np.int32]]:
        """For each camera, which picture every frame's boxes belong to; -1 for none."""
        indices = {}
        with self._or_damaged():
            for (camera,), table in read_frames(self.folder).partition_by("camera", as_dict=True).items():
                indices[camera] = np.full(self.summary.end_frame, -1, np.int32)
                indices[camera][table["frame"].to_numpy()] = table["source_index"].to_numpy()
        return indices

    @contextmanager
    def _or_damaged(self) -> Iterator[None]:
        try:
            yield
        except (MmptrackError, OSError, ValueError, IndexError, EOFError, BadZipFile) as error:
            raise MmptrackError(f"{self.folder} is damaged. Run `mmptrack annotate` again. ({error})") from error


def is_annotated(session_folder: Path) -> bool:
    return (session_folder / FOLDER / "annotations.json").is_file()


def find_annotated(folder: Path) -> list[Path]:
    """The folder itself if it is annotated, or else every annotated session below it."""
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
    return [found for name in natsorted(names) for found in _annotated(folder / name, depth - 1)]


def open_annotations(session_folder: Path) -> Annotations:
    path = session_folder / FOLDER / "annotations.json"
    if not is_annotated(session_folder):
        raise MmptrackError(f"{session_folder} has no annotations. Run `mmptrack annotate` first.")
    return Annotations(path.parent, read_json(path, Summary))


def writing_lock(session_folder: Path) -> FileLock:
    """Held while `annotations/` is replaced, its CSV files are rewritten, or a correction is appended."""
    return FileLock(session_folder.resolve() / ".mmptrack.lock", is_singleton=True)
