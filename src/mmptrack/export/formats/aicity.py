"""The multi-camera people tracking text of the AI City Challenge 2024."""

from pathlib import Path

import polars as pl

from mmptrack.export.dataset import Clip, Dataset, Format, View
from mmptrack.export.writing import HEIGHT, WHOLE_PIXELS, WIDTH, write_json
from mmptrack.geometry.poses import invert


def _scene(dataset: Dataset, clip: Clip) -> str:
    return f"scene_{dataset.clips.index(clip) + 1:03d}"


def _camera_id(dataset: Dataset, clip: Clip, view: View) -> int:
    """The evaluator tells scenes apart by camera number alone."""
    return view.number + sum(len(earlier.views) for earlier in dataset.clips[: dataset.clips.index(clip)])


def _camera_folder(dataset: Dataset, clip: Clip, view: View) -> str:
    return f"{clip.split}/{_scene(dataset, clip)}/camera_{_camera_id(dataset, clip, view):04d}"


def _picture_path(dataset: Dataset, clip: Clip, view: View, index: int) -> str:
    return f"{_camera_folder(dataset, clip, view)}/{index:06d}.jpg"


def _write(dataset: Dataset, folder: Path) -> None:
    scenes = []
    for clip in dataset.clips:
        numbers = [_camera_id(dataset, clip, view) for view in clip.views]
        scenes.append({"scene_name": _scene(dataset, clip), "camera_ids": numbers})
        for view in clip.views:
            camera_from_world = invert(view.world_from_camera)[:3]
            projection = view.lens.matrix @ camera_from_world
            write_json(
                folder / _camera_folder(dataset, clip, view) / "calibration.json",
                {
                    "camera projection matrix": projection.tolist(),
                    "homography matrix": projection[:, [0, 1, 3]].tolist(),
                    "intrinsic matrix": view.lens.matrix.tolist(),
                    "extrinsic matrix": camera_from_world.tolist(),
                    "sequence": view.name,
                },
            )
        if clip.withheld:
            continue
        boxes = pl.concat(
            view.shown.with_columns(WHOLE_PIXELS, camera=n) for view, n in zip(clip.views, numbers, strict=True)
        )
        rows = boxes.join(clip.tracks, on=["index", "id"]).select(
            "camera", "id", "index", "left", "top", WIDTH, HEIGHT, "x_m", "y_m"
        )
        path = folder / clip.split / _scene(dataset, clip) / "ground_truth.txt"
        rows.sort("camera", "index", "id").write_csv(path, include_header=False, separator=" ", float_precision=3)
    write_json(folder / "scene_name_2_cam_id.json", scenes)


FORMAT = Format(
    _write,
    _picture_path,
    "Frames and pixels count from 0, and cameras from 1 across all scenes. Positions are in metres. Each camera's "
    "calibration.json takes world points to pixels. Hidden people are left out.",
    undistorted=True,
    ignores=False,
)
