"""Retrieval of people and of groups, on a `reid` export or a folder of crops with the names of Market-1501."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from mmptrack.appearance.market import (
    DISTRACTOR,
    GALLERY,
    QUERY,
    anonymous_name,
    crops_in,
    find_part,
    labels_of,
    read_crop,
)
from mmptrack.appearance.network import ReidNetwork
from mmptrack.appearance.ranking import Retrieval, distance_matrix, distance_rows, retrieval
from mmptrack.errors import MmptrackError
from mmptrack.evaluation.benchmark import is_export, read_card
from mmptrack.export.groups import GROUP_CROPS
from mmptrack.files import read_text
from mmptrack.parallel import ordered_map
from mmptrack.settings import Settings
from mmptrack.tables import MAX_TABLE_BYTES, parse_table

_CROPS_AT_ONCE = 64


class _Side(NamedTuple):
    """The queries or the gallery."""

    crops: Sequence[Path]
    features: NDArray[np.floating]


def holds_crops(folder: Path) -> bool:
    if is_export(folder):
        return read_card(folder).settings.format == "reid"
    return bool(find_part(folder, QUERY) or crops_in(folder))


def evaluate_retrieval(
    folder: Path, results: Path, settings: Settings | None = None, workers: int | None = None
) -> dict[str, Retrieval]:
    """Of features, or of weights. People are under `reid`, and any groups under `groups`.

    In a plain folder of crops, each is a query against the others.
    """
    distance = (settings or Settings()).evaluation.reid_distance
    parts = [crops_in(find_part(folder, part) or folder) for part in (QUERY, GALLERY)]
    if parts[0] and is_export(folder) and (labels_of(parts[0])[:, 0] == DISTRACTOR).all():
        raise MmptrackError(
            f"The test labels are withheld from {folder}. Score against the folder that `export --withhold` wrote."
        )
    parts[0] = [crop for crop, (person, _) in zip(parts[0], labels_of(parts[0]), strict=True) if person != DISTRACTOR]
    rows = {crop: row for row, crop in enumerate(dict.fromkeys(parts[0] + parts[1]))}
    is_weights = results.suffix.lower() == ".onnx"
    features = _embedded(list(rows), results, workers) if is_weights else _looked_up(list(rows), results)
    queries, gallery = (_Side(crops, features[[rows[crop] for crop in crops]]) for crops in parts)
    distances = distance_rows(queries.features, gallery.features, distance)
    if not (people := retrieval(distances, labels_of(queries.crops), labels_of(gallery.crops), distance)):
        raise MmptrackError(f"No query of {folder} has its person in the gallery from another camera.")
    groups = _retrieve_groups(folder / GROUP_CROPS, queries, gallery, distance)
    return {"reid": people} | ({"groups": groups} if groups else {})


def _retrieve_groups(path: Path, queries: _Side, gallery: _Side, distance: str) -> Retrieval | None:
    """Two pictures of groups are as near as the mean of their members' minimum-distance matching."""
    if not path.is_file():
        return None
    table = parse_table(path, read_text(path, MAX_TABLE_BYTES), ("group", "picture"), (), needed=("name",))
    (asked, query_labels), (offered, gallery_labels) = (_group_pictures(table, side) for side in (queries, gallery))

    def distances() -> Iterator[NDArray[np.float64]]:
        for members in asked:
            matrix = distance_matrix(queries.features[members], gallery.features, distance)
            costs = (matrix[:, others] for others in offered)
            yield np.array([each[linear_sum_assignment(each)].mean() for each in costs])

    return retrieval(distances(), query_labels, gallery_labels, distance)


def _group_pictures(table: pl.DataFrame, side: _Side) -> tuple[list[list[int]], NDArray[np.int64]]:
    """For each picture of two or more members: their rows, and its group and camera."""
    names = pl.Series([crop.name for crop in side.crops], dtype=pl.String)
    crops = pl.DataFrame({"name": names, "camera": labels_of(side.crops)[:, 1]}).with_row_index("row")
    pictures = crops.join(table, on="name").group_by("group", "camera", "picture").agg("row")
    pictures = pictures.filter(pl.col("row").list.len() > 1)
    return pictures["row"].to_list(), pictures.select("group", "camera").to_numpy().astype(np.int64)


def _embedded(crops: Sequence[Path], weights: Path, workers: int | None) -> NDArray[np.floating]:
    network = ReidNetwork(weights)
    batches = [crops[start : start + _CROPS_AT_ONCE] for start in range(0, len(crops) + 1, _CROPS_AT_ONCE)]
    return np.concatenate(list(ordered_map(lambda batch: network.embed(map(read_crop, batch)), batches, workers)))


def _looked_up(crops: Sequence[Path], path: Path) -> NDArray[np.floating]:
    names, features = read_features(path)
    rows = {_key(name): row for row, name in enumerate(names)}
    if len(rows) < len(names):
        raise MmptrackError(f"{path} has several rows for one crop. Give each one row.")
    keys = [own if (own := _key(crop.name)) in rows else _key(anonymous_name(crop)) for crop in crops]
    if lacking := [crop for crop, key in zip(crops, keys, strict=True) if key not in rows]:
        raise MmptrackError(
            f"{path} has no features for {len(lacking)} crops, such as {lacking[0].name} in {lacking[0].parent.name}/."
        )
    return features[[rows[key] for key in keys]]


def _key(name: str) -> str:
    """A crop may be named with its folder, as any system writes that, and without its suffix."""
    return re.sub(r"(\.jpe?g|\.png)+$", "", PureWindowsPath(name).name.casefold())


def read_features(path: Path) -> tuple[list[str], NDArray[np.floating]]:
    """The crops' file names, and a row for each."""
    if not path.is_file():
        raise MmptrackError(f"{path} is not a file. For crops, name a .csv or .npz file of features, or .onnx weights.")
    names, features = _from_arrays(path) if path.suffix.lower() == ".npz" else _from_table(path)
    if features.ndim != 2 or len(features) != len(names) or not features.size or not np.isfinite(features).all():
        raise MmptrackError(f"{path} needs one row of finite numbers for each of its {len(names)} file names.")
    return names, features


def _from_arrays(path: Path) -> tuple[list[str], NDArray[np.floating]]:
    try:
        with np.load(path) as arrays:
            if sum(member.file_size for member in arrays.zip.infolist()) > MAX_TABLE_BYTES:
                raise MmptrackError(f"{path} unpacks to more than the limit of {MAX_TABLE_BYTES / 2**20:g} MiB.")
            return arrays["names"].astype(str).ravel().tolist(), arrays["features"].astype(float)
    except (KeyError, ValueError, EOFError, BadZipFile, TypeError) as error:
        raise MmptrackError(
            f"{path} needs the arrays `names`, of text, and `features`, of numbers. ({error})"
        ) from error


def _from_table(path: Path) -> tuple[list[str], NDArray[np.floating]]:
    table = parse_table(path, read_text(path, MAX_TABLE_BYTES), ("feature_0",), (r"feature_\d+",), needed=("name",))
    return table["name"].fill_null("").to_list(), table.select(pl.col(r"^feature_\d+$")).to_numpy()
