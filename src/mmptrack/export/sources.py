"""The annotated sessions that go into one export, and who is who among them."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.annotations.store import Annotations, find_annotated, open_annotations
from mmptrack.annotations.tables import read_tracks
from mmptrack.editing.editor import Editor
from mmptrack.editing.publish import person_names, publish
from mmptrack.errors import MmptrackError
from mmptrack.session.camera import Camera
from mmptrack.session.session import Session, open_session

_MAX_NAME_BYTES = 100


@dataclass(frozen=True, eq=False)
class Source:
    name: str  # unique in the export, and safe as a file name
    session: Session
    annotations: Annotations

    @cached_property
    def cameras(self) -> list[Camera]:
        """Those that were annotated."""
        names = [name for name in self.session.cameras if name in self.annotations.calibration.poses]
        return [self.session.cameras[name] for name in names]

    @cached_property
    def tracks(self) -> pl.DataFrame:
        return read_tracks(self.annotations.folder)

    @cached_property
    def people(self) -> NDArray[np.void]:
        """The corrected PERSON rows, which refer to the stored shapes."""
        return Editor(self.session, self.annotations).tracks.people()


def open_sources(folders: Sequence[Path], workers: int | None = None) -> list[Source]:
    """Every annotated session in or below the folders, once each, with its corrections applied."""
    found = {path.resolve(): path for folder in folders for path in find_annotated(folder)}
    paths = list(found.values())
    sources = [
        Source(name, open_session(path), open_annotations(path))
        for name, path in zip(_unique_names(paths), paths, strict=True)
    ]
    for source in sources:
        publish(source.session, source.annotations, workers)
    return sources


def identities(sources: Sequence[Source]) -> dict[Source, dict[int, int]]:
    """The exported id of each person. A lone session keeps its ids; among several, only a name joins two people."""
    numbers: dict[object, int] = {}
    exported = {}
    for source in sources:
        ids = source.tracks["id"].unique().sort().to_list()
        if len(sources) == 1:
            return {source: dict(zip(ids, ids, strict=True))}
        names = person_names(source.session, source.annotations)
        keys = [names[person].casefold() if person in names else (source.name, person) for person in ids]
        exported[source] = dict(zip(ids, (numbers.setdefault(key, len(numbers) + 1) for key in keys), strict=True))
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
