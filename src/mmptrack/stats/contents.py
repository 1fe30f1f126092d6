"""The statistics that a data set's paper gives: how much there is of it, how large people are, and how visible."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.annotations.stamp import boxes_name
from mmptrack.annotations.store import Annotations
from mmptrack.export.labels import chosen_cameras
from mmptrack.export.splits import SPLITS, Block
from mmptrack.export.takes import Take, identities
from mmptrack.export.writing import HEIGHT, WIDTH
from mmptrack.geometry.pairs import EDGES
from mmptrack.labelling.kinds import boxes_of_kind
from mmptrack.settings.export import MIN_VISIBILITY, ExportSettings

_BINS = 20


@dataclass(frozen=True)
class _Counted:
    block: Block
    seconds: float
    cameras: list[str]
    people: set[int]
    pictures: int
    boxes: pl.DataFrame  # width, height, visibility, hidden


def contents(blocks: Sequence[Block], takes: Sequence[Take], settings: ExportSettings) -> dict[str, Any]:
    """Of the frames, cameras and boxes that an export with those settings takes, in recorded pixels."""
    ids = identities(takes)
    counted = [each for take in takes for each in _count([b for b in blocks if b.take is take], ids[take], settings)]
    boxes = pl.concat(each.boxes for each in counted)
    shown = boxes.filter(~pl.col("hidden"))

    def by_environment(own: list[_Counted]) -> dict[str, Any]:
        names = dict.fromkeys(each.block.take.environment for each in own)
        return {name: _totals([each for each in own if each.block.take.environment == name]) for name in names}

    splits = {split: own for split in SPLITS if (own := [each for each in counted if each.block.split == split])}
    return {
        "totals": _totals(counted),
        "environments": by_environment(counted),
        "splits": {split: _totals(own) | {"environments": by_environment(own)} for split, own in splits.items()},
        "box_width_px": _distribution(shown["width"].to_numpy()),
        "box_height_px": _distribution(shown["height"].to_numpy()),
        "visibility": _distribution(boxes["visibility"].drop_nulls().to_numpy(), 1.0),
    }


def _count(blocks: list[Block], ids: dict[int, int], settings: ExportSettings) -> Iterator[_Counted]:
    """The blocks of one session."""
    if not blocks:
        return
    take, least = blocks[0].take, MIN_VISIBILITY if settings.min_visibility is None else settings.min_visibility
    annotations = take.annotations
    names = [camera.name for camera in chosen_cameras(take, settings)]
    boxes = pl.concat(
        _boxes(annotations, name, settings.boxes or annotations.box_kind)
        .filter(_among(annotations.pictures[name]["frame"]))
        .select("frame", WIDTH, HEIGHT, "visibility", hidden=pl.col("visibility").round(3).fill_null(1) < least)
        .filter(pl.col("width") > 1, pl.col("height") > 1)
        for name in names
    )
    for block in blocks:
        people = {ids[id] for id in take.tracks.filter(_among(block.frames))["id"].unique()}
        pictures = sum(np.count_nonzero(annotations.picture_indices[name][block.frames] >= 0) for name in names)
        yield _Counted(
            block,
            _seconds(block, settings),
            names,
            people,
            int(pictures),
            boxes.filter(_among(block.frames)).drop("frame"),
        )


def _boxes(annotations: Annotations, camera_name: str, kind: str) -> pl.DataFrame:
    """A table as mmptrack wrote it needs none of the checks that take most of the time."""
    path = annotations.folder / boxes_name(camera_name)
    if kind != annotations.box_kind or annotations.summary.migrated or path in annotations.edited_tables():
        return boxes_of_kind(annotations, camera_name, kind)
    types = {"frame": pl.Int64} | dict.fromkeys((*EDGES, "visibility"), pl.Float64)
    return pl.read_csv(path.read_bytes(), columns=list(types), schema_overrides=types)


def _among(frames: NDArray[np.integer]) -> pl.Expr:
    return pl.col("frame").is_in(pl.Series(frames.astype(np.int64)).implode())


def _totals(counted: Sequence[_Counted]) -> dict[str, Any]:
    hidden = sum(int(each.boxes["hidden"].sum()) for each in counted)
    return {
        "sessions": len({each.block.take for each in counted}),
        "cameras": max(len(each.cameras) for each in counted),
        "minutes": sum(each.seconds for each in counted) / 60,
        "frames": sum(len(each.block.frames) for each in counted),
        "pictures": sum(each.pictures for each in counted),
        "boxes": sum(len(each.boxes) for each in counted) - hidden,
        "hidden_boxes": hidden,
        "people": len({id for each in counted for id in each.people}),
    }


def _seconds(block: Block, settings: ExportSettings) -> float:
    """Each frame stands for the annotated ones up to the next."""
    annotations, last = block.take.annotations, block.frames[-1] + (settings.every or 1)
    annotated = annotations.frames_between(settings.start_s, settings.end_s)
    return np.count_nonzero((annotated >= block.frames[0]) & (annotated < last)) / annotations.summary.fps


def _distribution(values: NDArray[np.float64], most: float | None = None) -> dict[str, Any] | None:
    if not len(values):
        return None
    counts, edges = np.histogram(values, _BINS, (0, most or np.ceil(values.max() / _BINS) * _BINS))
    low, median, high = np.quantile(values, [0.05, 0.5, 0.95]).tolist()
    figures = {"mean": float(values.mean()), "p5": low, "median": median, "p95": high}
    return figures | {"edges": edges.round(3).tolist(), "counts": counts.tolist()}
