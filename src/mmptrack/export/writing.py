"""What the formats share: forms of a box, and writing many files."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.geometry.pairs import EDGES

WIDTH = (pl.col("right") - pl.col("left")).alias("width")
HEIGHT = (pl.col("bottom") - pl.col("top")).alias("height")
FROM_CORNER = (pl.col(EDGES) + 0.5).round(2)  # the origin moves from the first pixel's centre to its corner
WHOLE_PIXELS = pl.col(EDGES).round().cast(pl.Int32)


def frame_indices(frames: NDArray[np.integer]) -> pl.DataFrame:
    """`frame, index`: each of the session's frames, and its number in the export."""
    return pl.DataFrame({"frame": frames, "index": np.arange(len(frames))})


def resized_edges(old_size: tuple[int, int], new_size: tuple[int, int], first_pixel: int = 0) -> list[pl.Expr]:
    """The edges in a picture of another width and height. `first_pixel` is the number that pixels count from."""
    scales, corner = [new / old for old, new in zip(old_size, new_size, strict=True)] * 2, first_pixel - 0.5
    return [
        (pl.col(edge).cast(pl.Float64) - corner) * scale + corner for edge, scale in zip(EDGES, scales, strict=True)
    ]


def write_file(path: Path, content: bytes | str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def write_json(path: Path, value: Any) -> None:
    write_file(path, json.dumps(value, indent=2, allow_nan=False) + "\n")


def texts_by_frame(table: pl.DataFrame, text: pl.Expr, frames: int, separator: str = "") -> list[str]:
    """For each `index` up to `frames`, the texts of its rows, joined."""
    joined = table.select("index", text=text).group_by("index").agg(pl.col("text").str.join(separator))
    return pl.repeat("", frames, eager=True).scatter(joined["index"], joined["text"]).to_list()


def write_texts(folder: Path, texts: Mapping[str, str]) -> None:
    """Many small files, by name."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        with open(f"{folder}/{name}", "wb") as file:  # noqa: PTH123 (a Path for each would cost seconds)
            file.write(text.encode())


def floor_bounds_m(tracks: pl.DataFrame) -> NDArray[np.float64]:
    """The low and the high corner of a rectangle, in whole metres, that holds every position with room to spare."""
    points = tracks.select("x_m", "y_m").to_numpy() if len(tracks) else np.zeros((1, 2))
    return np.array([np.floor(points.min(axis=0) - 0.5), np.ceil(points.max(axis=0) + 0.5)])
