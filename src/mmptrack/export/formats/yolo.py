"""Ultralytics YOLO: one label file for each picture, with no ids and no way to ignore anything."""

import logging
from pathlib import Path

import polars as pl

from mmptrack.export.dataset import NO_PICTURE, Clip, Dataset, Format, View
from mmptrack.export.mask_codes import decode, polygon
from mmptrack.export.writing import FROM_CORNER, HEIGHT, WIDTH, texts_by_frame, write_file, write_texts

log = logging.getLogger(__name__)

_INTO_PIXEL = 0.4  # from its corner: some readers round a point, and some cut it short


def _stem(view: View, index: int) -> str:
    return f"{view.name}_{index:06d}"


def _picture_path(dataset: Dataset, clip: Clip, view: View, index: int) -> str:
    return f"images/{clip.split}/{_stem(view, index)}.jpg"


def _labels(view: View) -> dict[str, str]:
    across, down = view.lens.width, view.lens.height
    center = (pl.col("left") + WIDTH / 2) / across, (pl.col("top") + HEIGHT / 2) / down
    numbers = (share.cast(pl.Decimal(7, 6)) for share in (*center, WIDTH / across, HEIGHT / down))
    line = pl.format("0 {} {} {} {}\n", *numbers)
    texts = texts_by_frame(view.shown.with_columns(FROM_CORNER), line, len(view.pictures))
    return {f"{_stem(view, i)}.txt": texts[i] for i in (view.pictures != NO_PICTURE).nonzero()[0].tolist()}


def _write_polygons(view: View, folder: Path) -> None:
    """A picture at a time, since polygons are long."""
    lens, shown = view.lens, view.shown
    for index in (view.pictures != NO_PICTURE).nonzero()[0].tolist():
        masks = shown.filter(index=index)["mask"]
        points = ((polygon(decode(mask, lens)) + _INTO_PIXEL) / (lens.width, lens.height) for mask in masks)
        lines = (("0" + " %.6f" * each.size + "\n") % tuple(each.ravel().tolist()) for each in points)
        write_texts(folder, {f"{_stem(view, index)}.txt": "".join(lines)})


def _write(dataset: Dataset, folder: Path) -> None:
    for clip, view in dataset.labelled.views():
        if dataset.settings.masks:
            _write_polygons(view, folder / "labels" / clip.split)
        else:
            write_texts(folder / "labels" / clip.split, _labels(view))
    for split in dataset.splits:
        (folder / "images" / split).mkdir(parents=True, exist_ok=True)
    train, val = dataset.splits[0], "val" if "val" in dataset.splits else dataset.splits[0]
    if train == val:
        log.warning("There is no separate validation split, so data.yaml names %s for training and validation.", train)
    test = "test: images/test\n" * ("test" in dataset.splits)
    # Without `path`, Ultralytics starts from this file's folder, so the export can be moved.
    write_file(folder / "data.yaml", f"train: images/{train}\nval: images/{val}\n{test}names:\n  0: person\n")


FORMAT = Format(
    _write,
    _picture_path,
    "One class, and no ids. Hidden people and dropped frames are left out.",
    defaults={"val_share": 0.2},
    gapless=False,
    ignores=False,
    holds_masks=True,
)
