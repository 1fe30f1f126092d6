"""The layout of the MMPTRACK release."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from mmptrack.export.dataset import Clip, Dataset, Format, View
from mmptrack.export.writing import WHOLE_PIXELS, floor_bounds_m, texts_by_frame, write_files, write_json

log = logging.getLogger(__name__)

_SPLITS = {"train": "train", "val": "validation"}
_VOXEL_MM = 20


def _clip_folder(clip: Clip, kind: str) -> str:
    """Each session is its own environment, since its rig may be."""
    return f"{_SPLITS[clip.split]}/{kind}/{clip.source.name}/{clip.source.name}_0"


def _picture_path(dataset: Dataset, clip: Clip, view: View, index: int) -> str:
    return f"{_clip_folder(clip, 'images')}/rgb_{index:05d}_{view.number}.jpg"


def _write(dataset: Dataset, folder: Path) -> None:
    for clip in dataset.clips:
        low_mm, high_mm = 1000 * floor_bounds_m(clip.source.tracks)
        space = {"MinU": low_mm[0], "MaxU": high_mm[0], "MinV": low_mm[1], "MaxV": high_mm[1], "MinW": 0, "MaxW": 2560}
        write_json(
            folder / _SPLITS[clip.split] / "calibrations" / clip.source.name / "calibrations.json",
            {
                "Cameras": [_camera(view) for view in clip.views],
                "Space": {**{key: int(value) for key, value in space.items()}, "VoxelSizeInMM": _VOXEL_MM},
            },
        )

        # The official grid has its first cell on the minimum and its last on the maximum.
        steps_mm = (high_mm - low_mm) / (np.floor((high_mm - low_mm) / _VOXEL_MM) - 1)
        column, row = (
            ((1000 * pl.col(axis) - low) / step).round().cast(pl.Int32)
            for axis, low, step in zip(("x_m", "y_m"), low_mm.tolist(), steps_mm.tolist(), strict=True)
        )
        line = pl.format("{},{},{},{}\n", "id", row, column, (1000 * pl.col("height_m")).round().cast(pl.Int32))
        texts = texts_by_frame(clip.tracks, line, len(clip.frames))
        files = {f"topdown_{index:05d}.csv": text for index, text in enumerate(texts)}
        write_files(dataset, folder / _clip_folder(clip, "topdown_labels"), files)

        for view in clip.views:
            if view.shown.is_empty():
                log.warning("%s has no box, which the official evaluator cannot take. See --cameras.", view.name)
            entry = pl.format('"{}": [{}, {}, {}, {}]', "id", "left", "top", "right", "bottom")
            texts = texts_by_frame(view.shown.with_columns(WHOLE_PIXELS), entry, len(clip.frames), ", ")
            files = {f"rgb_{index:05d}_{view.number}.json": f"{{{text}}}" for index, text in enumerate(texts)}
            write_files(dataset, folder / _clip_folder(clip, "labels"), files)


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
    "but no box.",
    undistorted=True,
)
