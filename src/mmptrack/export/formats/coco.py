"""COCO with track ids, in a form that MMTracking, ByteTrack and Datumaro all read."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from mmptrack import __version__
from mmptrack.export.dataset import NO_PICTURE, Clip, Dataset, Format, View
from mmptrack.export.mask_codes import encode
from mmptrack.export.unlabelled import cover
from mmptrack.export.writing import FROM_CORNER, HEIGHT, WIDTH
from mmptrack.geometry.pairs import EDGES
from mmptrack.labelling.mask_pixels import Mask

_NOBODY = -1  # the id of an ignore region
_ROWS_AT_ONCE = 100_000
_PERSON = {"id": 1, "name": "person", "supercategory": "person"}
_IGNORE = {"id": 2, "name": "ignore", "supercategory": "ignore"}


def _file_name(view: View, index: int) -> str:
    return f"{view.name}/{index:06d}.jpg"


def _picture_path(dataset: Dataset, clip: Clip, view: View, index: int) -> str:
    return f"images/{clip.split}/{_file_name(view, index)}"


def _write(dataset: Dataset, folder: Path) -> None:
    """COCO's scorer honours a crowd only in the people's own category. Readers that know no crowds need another."""
    for split in dataset.splits:
        (folder / "images" / split).mkdir(parents=True, exist_ok=True)
        _write_split(dataset, split, folder / "annotations" / f"instances_{split}.json", [_PERSON])
        if dataset.settings.images:
            _write_split(dataset, split, folder / "two_classes" / f"{split}.json", [_PERSON, _IGNORE])


def _write_split(dataset: Dataset, split: str, path: Path, categories: list[dict[str, Any]]) -> None:
    """Crowds are of the last category."""
    views = [view for _, view in dataset.views(split)]
    head = {
        "info": {"description": f"Made by mmptrack {__version__}"},
        "licenses": [{"id": 1, "name": licence, "url": ""}] if (licence := dataset.settings.licence) else [],
        "categories": categories,
        "videos": [{"id": n, "name": view.name, "file_name": view.name} for n, view in enumerate(views, 1)],
    }
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        file.write(json.dumps(head).removesuffix("}").encode())
        _write_list(file, "images", _images(views, dataset.settings.coco_first_frame))
        _write_list(file, "annotations", _annotations(views, bool(dataset.settings.masks), categories[-1]["id"]))
        file.write(b"}\n")


def _write_list(file: BinaryIO, key: str, tables: Iterable[pl.DataFrame]) -> None:
    """An hour has millions of rows: too many to hold as Python objects."""
    file.write(f',\n"{key}": ['.encode())
    parts = (part for table in tables for part in table.iter_slices(_ROWS_AT_ONCE))
    for number, part in enumerate(parts):
        file.write((b",\n" if number else b"") + part.write_json()[1:-1].encode())
    file.write(b"]")


def _images(views: list[View], first_frame: int) -> Iterator[pl.DataFrame]:
    first_id, index = 1, pl.int_range(pl.len())
    for video_id, view in enumerate(views, 1):
        image_id = index + first_id
        yield pl.DataFrame({"file_name": [_file_name(view, i) for i in range(len(view.pictures))]}).with_columns(
            id=image_id,
            width=view.lens.width,
            height=view.lens.height,
            video_id=video_id,
            frame_id=index + first_frame,
            prev_image_id=image_id.shift(1, fill_value=-1),
            next_image_id=image_id.shift(-1, fill_value=-1),
        )
        first_id += len(view.pictures)


def _filled(view: View, edges: Sequence[float]) -> str:
    left, top, right, bottom = map(round, edges)
    return encode(Mask(left, top, np.ones((bottom - top, right - left), bool)), view.lens)


def _regions(view: View, masks: bool) -> pl.DataFrame:
    """`index` and the edges of each ignore region, from the picture's corner."""
    covers = [(n, *edges) for n, mask in enumerate(view.unlabelled.masks) for edges in cover(mask, view.lens)]
    rectangles = pl.DataFrame(covers, {"number": pl.Int64} | dict.fromkeys(EDGES, pl.Float64), orient="row")
    shown = (view.pictures != NO_PICTURE).nonzero()[0]
    frames = pl.DataFrame({"index": shown, "number": view.unlabelled.numbers[shown]})
    of_masks = frames.join(rectangles, on="number", maintain_order="left_right").drop("number")
    regions = pl.concat([of_masks, view.ignored.with_columns(FROM_CORNER)], how="diagonal")
    if not masks:
        return regions
    distinct = regions.select(EDGES).unique()
    codes = pl.Series([_filled(view, edges) for edges in distinct.iter_rows()], dtype=pl.String)
    return regions.join(distinct.with_columns(mask=codes), on=EDGES, maintain_order="left")


def _annotations(views: list[View], masks: bool, crowd_category: int) -> Iterator[pl.DataFrame]:
    first_id, first_image_id, instances = 1, 1, 0
    for video_id, view in enumerate(views, 1):
        people = view.boxes.with_columns(FROM_CORNER, instance_id=pl.col("id").rank("dense").cast(pl.Int64) + instances)
        area, segmentation = (WIDTH * HEIGHT).round(1), pl.lit([], pl.List(pl.Int8))
        if masks:
            area = pl.coalesce("mask_px", area)
            segmentation = pl.struct(size=pl.lit([view.lens.height, view.lens.width]), counts="mask")
        ignored = _regions(view, masks).with_columns(id=_NOBODY, instance_id=_NOBODY, hidden=True, visibility=0.0)
        rows = pl.concat([people, ignored], how="diagonal_relaxed").sort("index", maintain_order=True)
        yield rows.select(
            id=pl.int_range(pl.len()) + first_id,
            image_id=pl.col("index") + first_image_id,
            category_id=pl.when("hidden").then(crowd_category).otherwise(1),
            bbox=pl.concat_list(pl.col("left", "top").round(2), WIDTH.round(2), HEIGHT.round(2)),
            area=area,
            iscrowd=pl.col("hidden").cast(pl.Int8),
            segmentation=segmentation,
            video_id=video_id,
            instance_id="instance_id",
            track_id="id",
            attributes=pl.struct(track_id="id", visibility="visibility"),
        )
        first_id, first_image_id = first_id + len(rows), first_image_id + len(view.pictures)
        instances += people["id"].n_unique()


FORMAT = Format(
    _write,
    _picture_path,
    "Each camera is a video. track_id is the person in all of them; instance_id differs between videos. Boxes are "
    "measured from the picture's corner. Hidden people have iscrowd 1, and so have the ignore regions, whose track_id "
    "is -1. For readers that take a crowd for a person, such as supervision, two_classes/ has them as a class.",
    holds_masks=True,
)
