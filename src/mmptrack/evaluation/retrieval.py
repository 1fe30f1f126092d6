"""Re-identification on a `reid` export, by Market-1501's protocol as torchreid has it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.errors import MmptrackError
from mmptrack.export.formats.reid import GALLERY, QUERY, ROOT
from mmptrack.files import read_text
from mmptrack.session.locate import files_in
from mmptrack.settings import Settings
from mmptrack.tables import MAX_TABLE_BYTES, parse_table

RANKS = 1, 5, 10, 20
_QUERIES_AT_ONCE = 256
_CROP = re.compile(r"(\d+)_c(\d)")


@dataclass(frozen=True)
class Retrieval:
    """Shares are in percent."""

    map: float
    ranks: dict[int, float]  # of the queries whose person is among the first so many
    queries: int  # that have their person in the gallery from another camera
    skipped_queries: int
    gallery: int
    distance: str


def evaluate_features(export: Path, path: Path, settings: Settings | None = None) -> Retrieval:
    distance, (names, features) = (settings or Settings()).evaluation.reid_distance, read_features(Path(path))
    rows = {re.split(r"[/\\]", name)[-1].casefold().removesuffix(".jpg"): row for row, name in enumerate(names)}
    if len(rows) < len(names):
        raise MmptrackError(f"{path} has several rows for one crop. Give each one row.")
    sides = []
    for part in (QUERY, GALLERY):
        crops = [name for name in files_in(Path(export) / ROOT / part, {".jpg"}) if _CROP.match(name)]
        if lacking := [name for name in crops if name[:-4].casefold() not in rows]:
            raise MmptrackError(f"{path} has no features for {len(lacking)} crops in {part}/, such as {lacking[0]}.")
        labels = np.array([_CROP.findall(name)[0] for name in crops], int).reshape(-1, 2)
        sides += [features[[rows[name[:-4].casefold()] for name in crops]].astype(float), labels]
    queries, query_labels, gallery, gallery_labels = sides
    precisions, firsts = (
        np.array(list(_rankings(queries, query_labels, gallery, gallery_labels, distance))).reshape(-1, 2).T
    )
    if not len(firsts):
        raise MmptrackError(f"No query of {export} has its person in the gallery from another camera.")
    ranks = {rank: 100 * float(np.mean(firsts <= rank)) for rank in RANKS}
    return Retrieval(
        100 * float(precisions.mean()), ranks, len(firsts), len(queries) - len(firsts), len(gallery), distance
    )


def _rankings(
    queries: NDArray[np.float64],
    query_labels: NDArray[np.int64],
    gallery: NDArray[np.float64],
    gallery_labels: NDArray[np.int64],
    distance: str,
) -> Iterator[tuple[float, int]]:
    """Each query's average precision and the rank of its first hit. Labels are person and camera."""
    if distance == "cosine":
        queries, gallery = (
            each / np.linalg.norm(each, axis=1, keepdims=True).clip(1e-12) for each in (queries, gallery)
        )
    offsets = np.square(gallery).sum(axis=1) / 2 if distance == "euclidean" else 0
    for start in range(0, len(queries), _QUERIES_AT_ONCE):
        block = slice(start, start + _QUERIES_AT_ONCE)
        for farness, labels in zip(offsets - queries[block] @ gallery.T, query_labels[block], strict=True):
            same_person, same_camera = (gallery_labels == labels).T
            hits, others = np.sort(farness[same_person & ~same_camera]), np.sort(farness[~same_person])
            # Ties go against the query, or equal features would score by the order of the files.
            found = np.arange(1, len(hits) + 1)
            if len(places := found + others.searchsorted(hits, "right")):
                yield float(np.mean(found / places)), int(places[0])


def read_features(path: Path) -> tuple[list[str], NDArray[np.floating]]:
    """The crops' file names, and a row for each."""
    if not path.is_file():
        raise MmptrackError(f"{path} is not a file. For a reid export, name a .csv or .npz file of features.")
    names, features = _from_arrays(path) if path.suffix.lower() == ".npz" else _from_table(path)
    if features.ndim != 2 or len(features) != len(names) or not features.size or not np.isfinite(features).all():
        raise MmptrackError(f"{path} needs one row of finite numbers for each of its {len(names)} file names.")
    return names, features


def _from_arrays(path: Path) -> tuple[list[str], NDArray[np.floating]]:
    try:
        with np.load(path) as arrays:
            return arrays["names"].astype(str).ravel().tolist(), arrays["features"].astype(float)
    except (KeyError, ValueError, EOFError, BadZipFile, TypeError) as error:
        raise MmptrackError(
            f"{path} needs the arrays `names`, of text, and `features`, of numbers. ({error})"
        ) from error


def _from_table(path: Path) -> tuple[list[str], NDArray[np.floating]]:
    table = parse_table(path, read_text(path, MAX_TABLE_BYTES), ("feature_0",), (r"feature_\d+",), needed=("name",))
    return table["name"].fill_null("").to_list(), table.select(pl.col(r"^feature_\d+$")).to_numpy()
