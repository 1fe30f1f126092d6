"""COCO with track ids, in a form that MMTracking, ByteTrack and Datumaro all read."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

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


def _file_name(view: View, index: int) -> str:
    return f"{view.name}/{index:06d}.jpg"


def _picture_path(dataset: Dataset, clip: Clip, view: View, index: int) -> str:
    return f"images/{clip.split}/{_file_name(view, index)}"


def _write(dataset: Dataset, folder: Path) -> None:
    (folder / "annotations").mkdir()
    for split in dataset.splits:
        (folder / "images" / split).mkdir(parents=True, exist_ok=True)
        views = [view for _, view in dataset.views(split)]
        head = {
            "info": {"description": f"Made by mmptrack {__version__}"},
            "licenses": [],
            "categories": [{"id": 1, "name": "person", "supercategory": "person"}],
            "videos": [{"id": n, "name": view.name, "file_name": view.name} for n, view in enumerate(views, 1)],
        }
        with (folder / "annotations" / f"instances_{split}.json").open("wb") as file:
            file.write(json.dumps(head).removesuffix("}").encode())
            _write_list(file, "images", _images(views, dataset.settings.coco_first_frame))
            _write_list(file, "annotations", _annotations(views, bool(dataset.settings.masks)))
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


def _annotations(views: list[View], masks: bool) -> Iterator[pl.DataFrame]:
    first_id, first_image_id, instances = 1, 1, 0
    for video_id, view in enumerate(views, 1):
        people = view.boxes.with_columns(FROM_CORNER, instance_id=pl.col("id").rank("dense").cast(pl.Int64) + instances)
        covers = [(n, *edges) for n, mask in enumerate(view.unlabelled.masks) for edges in cover(mask, view.lens)]
        regions = pl.DataFrame(covers, {"number": pl.Int64} | dict.fromkeys(EDGES, pl.Float64), orient="row")
        area, segmentation = (WIDTH * HEIGHT).round(1), pl.lit([], pl.List(pl.Int8))
        if masks:
            regions = regions.with_columns(mask=pl.Series([_filled(view, row[1:]) for row in covers], dtype=pl.String))
            area = pl.coalesce("mask_px", area)
            segmentation = pl.struct(size=pl.lit([view.lens.height, view.lens.width]), counts="mask")
        shown = (view.pictures != NO_PICTURE).nonzero()[0]
        frames = pl.DataFrame({"index": shown, "number": view.unlabelled.numbers[shown]})
        ignored = frames.join(regions, on="number", maintain_order="left_right").with_columns(
            id=_NOBODY, instance_id=_NOBODY, hidden=True, visibility=0.0
        )
        rows = pl.concat([people, ignored], how="diagonal_relaxed").sort("index", maintain_order=True)
        yield rows.select(
            id=pl.int_range(pl.len()) + first_id,
            image_id=pl.col("index") + first_image_id,
            category_id=1,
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
    "measured from the picture's corner. Hidden people have iscrowd 1, and so have the regions in which a person could "
    "be unlabelled, whose track_id is -1.",
    holds_masks=True,
)
