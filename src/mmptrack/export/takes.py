"""The annotated sessions that go into one export, and who is who among them."""

import logging
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from mmptrack.annotations.box_edits import ByHand
from mmptrack.annotations.spans import Span
from mmptrack.annotations.store import Annotations, find_annotated
from mmptrack.annotations.tables import read_tracks
from mmptrack.editing.correct import CorrectedPeople, correct, person_names
from mmptrack.errors import MmptrackError
from mmptrack.observations.people import People
from mmptrack.pipeline.update import open_corrected
from mmptrack.review.matches import Cast
from mmptrack.session.camera import Camera
from mmptrack.session.description import Description
from mmptrack.session.locate import is_marker_recording
from mmptrack.session.session import read_description

log = logging.getLogger(__name__)

_MAX_NAME_BYTES = 100


@dataclass(frozen=True, eq=False)
class Take:
    name: str  # unique in the export, and safe as a file name
    annotations: Annotations

    @cached_property
    def cameras(self) -> list[Camera]:
        return list(self.annotations.cameras.values())

    @cached_property
    def description(self) -> Description:
        return read_description(self.annotations.session_folder)

    @cached_property
    def environment(self) -> str:
        """As session.yaml names it now. Without a name, a session is an environment of its own."""
        return self.description.environment or self.name

    @cached_property
    def cast(self) -> Cast:
        return Cast(self.annotations)

    @cached_property
    def parts(self) -> list[list[Span]]:
        """Runs of spans with no gap and no change of calibration. Each is exported as sequences of its own."""
        parts: list[list[Span]] = []
        for span in self.annotations.spans:
            last = parts[-1][-1] if parts else None
            if (
                last
                and last.frames.stop == span.frames.start
                and last.calibration.agrees_with(span.calibration, self.cameras)
            ):
                parts[-1].append(span)
            else:
                parts.append([span])
        return parts

    @cached_property
    def tracks(self) -> pl.DataFrame:
        return read_tracks(self.annotations.folder, "height_m")

    @cached_property
    def _corrected(self) -> CorrectedPeople:
        return correct(self.annotations)

    @property
    def people(self) -> People:
        """The corrected rows, which refer to the stored shapes and to those `by_hand`."""
        return self._corrected.people

    @property
    def by_hand(self) -> ByHand:
        return self._corrected.by_hand


def open_takes(folders: Sequence[Path], workers: int | None = None) -> list[Take]:
    """Those of `find_takes`, with their corrections applied."""
    return [Take(name, open_corrected(path, workers)) for name, path in find_takes(folders).items()]


def find_takes(folders: Sequence[Path]) -> dict[str, Path]:
    """Every annotated session in or below the folders, once each, by its name in an export."""
    found = {path.resolve(): path for folder in folders for path in find_annotated(folder)}
    # A marker recording is a take only if it is all that was named, as when people walked for `calibrate`.
    named = len(folders) == 1 and list(found) == [folders[0].resolve()]
    paths = [path for path in found.values() if named or not is_marker_recording(path)]
    for path in (path for path in found.values() if path not in paths):
        log.info("%s is the recording to calibrate from, and is left out.", path)
    if not paths:
        raise MmptrackError("Only the recording to calibrate from is annotated. Run `mmptrack annotate` on a take.")
    return dict(zip(_unique_names(paths), paths, strict=True))


def session_name(folder: Path) -> str:
    """Its name in an export that holds no namesake of it."""
    return _unique_names([folder])[0]


def identities(takes: Sequence[Take]) -> dict[Take, dict[int, int]]:
    """The exported id of each person. A lone session keeps its ids; among several, only a name joins two people."""
    numbers: dict[object, int] = {}
    exported = {}
    for take in takes:
        ids = take.tracks["id"].unique().sort().to_list()
        if len(takes) == 1:
            return {take: dict(zip(ids, ids, strict=True))}
        names = person_names(take.annotations)
        keys = [names[person].casefold() if person in names else (take.name, person) for person in ids]
        exported[take] = dict(zip(ids, (numbers.setdefault(key, len(numbers) + 1) for key in keys), strict=True))
    return exported


def _unique_names(folders: Sequence[Path]) -> list[str]:
    """Each folder's name, after as many of its parents as tell it from its namesakes."""
    parts = [Path(os.path.normpath(folder.absolute())).parts for folder in folders]
    depths = [1] * len(folders)
    for _ in range(max(map(len, parts), default=0)):
        names = [_safe("_".join(path[-depth:])) for path, depth in zip(parts, depths, strict=True)]
        counts = Counter(name.casefold() for name in names)
        if len(counts) == len(names):
            return names
        depths = [depth + (counts[name.casefold()] > 1) for name, depth in zip(names, depths, strict=True)]
    alike = [str(folder) for folder, depth in zip(folders, depths, strict=True) if depth > 1]
    raise MmptrackError(f"The sessions {' and '.join(alike)} would get the same name in the export. Rename one.")


def safe_name(text: str) -> str:
    """Readers split names at commas and `=`, and spreadsheets run what starts with a sign."""
    return re.sub(r"[^\w .()+-]|^\W|[ .]$", "_", unicodedata.normalize("NFC", text))


def _safe(text: str) -> str:
    return safe_name(safe_name(text).encode()[:_MAX_NAME_BYTES].decode(errors="ignore"))
