"""The layout of the MMPTRACK release."""

import logging
from pathlib import Path
from typing import Any

import polars as pl

from mmptrack.export.dataset import Clip, Dataset, Format, View
from mmptrack.export.writing import WHOLE_PIXELS, floor_bounds_m, texts_by_frame, write_json, write_texts

log = logging.getLogger(__name__)

_SPLITS = {"train": "train", "val": "validation", "test": "test"}
_VOXEL_MM = 20


def _clip_folder(clip: Clip, kind: str) -> str:
    """Each session is its own environment, since its rig may be."""
    return f"{_SPLITS[clip.split]}/{kind}/{clip.scene}/{clip.scene}_0"


def _picture_path(dataset: Dataset, clip: Clip, view: View, index: int) -> str:
    return f"{_clip_folder(clip, 'images')}/rgb_{index:05d}_{view.number}.jpg"


def _write(dataset: Dataset, folder: Path) -> None:
    for clip in dataset.clips:
        (min_u, min_v), (max_u, max_v) = bounds_mm = (1000 * floor_bounds_m(clip.take.tracks)).astype(int).tolist()
        space = {"MinU": min_u, "MaxU": max_u, "MinV": min_v, "MaxV": max_v, "MinW": 0, "MaxW": 2560}
        write_json(
            folder / _SPLITS[clip.split] / "calibrations" / clip.scene / "calibrations.json",
            {"Cameras": [_camera(view) for view in clip.views], "Space": {**space, "VoxelSizeInMM": _VOXEL_MM}},
        )
        if not clip.withheld:
            _write_labels(clip, folder, bounds_mm)


def _write_labels(clip: Clip, folder: Path, bounds_mm: list[list[int]]) -> None:
    column, row = map(_cell, ("x_m", "y_m"), *bounds_mm)
    line = pl.format("{},{},{},{}\n", "id", row, column, (1000 * pl.col("height_m")).round().cast(pl.Int32))
    texts = texts_by_frame(clip.tracks, line, len(clip.frames))
    files = {f"topdown_{index:05d}.csv": text for index, text in enumerate(texts)}
    write_texts(folder / _clip_folder(clip, "topdown_labels"), files)

    for view in clip.views:
        if view.shown.is_empty():
            log.warning("%s has no box, which the official evaluator cannot take. See --cameras.", view.name)
        entry = pl.format('"{}": [{}, {}, {}, {}]', "id", "left", "top", "right", "bottom")
        texts = texts_by_frame(view.shown.with_columns(WHOLE_PIXELS), entry, len(clip.frames), ", ")
        files = {f"rgb_{index:05d}_{view.number}.json": f"{{{text}}}" for index, text in enumerate(texts)}
        write_texts(folder / _clip_folder(clip, "labels"), files)


def _cell(axis: str, low_mm: int, high_mm: int) -> pl.Expr:
    """The official grid has its first cell on the minimum and its last on the maximum."""
    step_mm = (high_mm - low_mm) / ((high_mm - low_mm) // _VOXEL_MM - 1)
    return ((1000 * pl.col(axis) - low_mm) / step_mm).round().cast(pl.Int32)


def _camera(view: View) -> dict[str, Any]:
    lens, pose = view.lens, view.world_from_camera
    return {
        "CameraId": view.number,
        "IntrinsicParameters": {"Fx": lens.fx, "Fy": lens.fy, "Cx": lens.cx, "Cy": lens.cy},
        "ExtrinsicParameters": {
            "Rotation": pose[:3, :3].ravel().tolist(),
            "Translation": (1000 * pose[:3, 3]).tolist(),
        },
    }


FORMAT = Format(
    _write,
    _picture_path,
    "Frames count from 0 and cameras from 1. Extrinsics are camera to world, in millimetres. A top-down row is id, "
    "grid row (along Y), grid column (along X) and body height in millimetres. Hidden people have a top-down row "
    "but no box. The challenge's top-down script passes 525 as its threshold, which is 0.46 m under motmetrics 1.2 and "
    "10.5 m under 1.4, where 25 gives the stated 0.5 m.",
    undistorted=True,
    ignores=False,
)
