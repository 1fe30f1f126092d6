"""Rigs without depth, and the boxes that a detector would give of people in them."""

import numpy as np
import polars as pl
import yaml

from mmptrack.detection.color.fusion import Eye
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.pairs import EDGES
from mmptrack.geometry.poses import invert, look_at, transform
from mmptrack.geometry.shapes import FIGURE, rings_of
from mmptrack.session.calibration import Calibration, write_calibration

INTRINSICS = {"width": 1280, "height": 720, "fx": 700.0, "fy": 700.0, "cx": 639.5, "cy": 359.5}
LENS = Lens(**INTRINSICS)
EYES = [Eye(LENS, look_at((x, y, 2.6), (0, 0, 0.8))) for x, y in ((-4, -3), (4, -3), (4, 3), (-4, 3))]


def box_of(eye, x_m, y_m, height_m=1.7):
    """Round an average figure, and cut by the picture's border."""
    pixels = eye.lens.project(
        transform(invert(eye.world_from_camera), rings_of(FIGURE, x_m, y_m, 0.0, height_m).reshape(3, -1).T)
    )
    return np.r_[np.nanmin(pixels, 0), np.nanmax(pixels, 0)].clip(0, [eye.lens.width - 1, eye.lens.height - 1] * 2)


def write_detections(path, eye, rows, features=None):
    """`rows` are frame, x, y and height. `features` has a row for each."""
    table = pl.DataFrame(
        [(row[0], *box_of(eye, *row[1:]), 0.9) for row in rows], ["frame", *EDGES, "score"], orient="row"
    )
    if features is not None:
        table = table.hstack(pl.DataFrame(features, [f"feature_{n}" for n in range(features.shape[1])], orient="row"))
    table.filter(pl.col("right") > pl.col("left")).write_csv(path)


def write_session(folder, rows, eyes=EYES, fps=5, features=None):
    folder.mkdir(exist_ok=True)
    names = [f"cam{n}" for n in range(len(eyes))]
    for name, eye in zip(names, eyes, strict=True):
        write_detections(folder / f"{name}.csv", eye, rows, features)
    cameras = {name: {"detections": f"{name}.csv", "color_intrinsics": dict(INTRINSICS)} for name in names}
    (folder / "session.yaml").write_text(yaml.safe_dump({"fps": fps, "cameras": cameras}))
    poses = {name: eye.world_from_camera for name, eye in zip(names, eyes, strict=True)}
    write_calibration(folder / "calibration.json", Calibration(poses))
    return folder


def two_walkers(frames=30):
    return [(n, side * (0.1 * n - 1.5), side * 0.6, 1.7 + side * 0.1) for n in range(frames) for side in (-1, 1)]


def strollers(frames):
    """Three on winding paths, at 5 frames a second."""
    return [
        (n, 2 * np.sin(n * (0.08 + 0.017 * k) + 2 * k), 1.2 * k - 1.2 + 0.3 * np.sin(0.05 * n), 1.6 + 0.1 * k)
        for n in range(frames)
        for k in range(3)
    ]
