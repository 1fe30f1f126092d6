"""The annotated sessions as small pictures with their labels, all in memory."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.appearance.changes import ColorBackground, read_small
from mmptrack.detection.color.fusion import Eye
from mmptrack.detection.ground import layout
from mmptrack.export.dataset import Clip, View
from mmptrack.export.unlabelled import IgnoredPixels
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.pairs import EDGES
from mmptrack.rows import spread_indices
from mmptrack.session.camera import ColorStream
from mmptrack.settings.export import BARELY_VISIBLE

_BACKGROUND_SAMPLES = 15
_MARGIN_PX = 2
_PLACE_M, _FEW_VISITS = 0.6, 3


class LabelledPicture(NamedTuple):
    """One camera's picture of one frame. People are in the order of `LabelledFrame.bodies`."""

    eye: Eye
    picture: NDArray[np.uint8]
    owners: NDArray[np.uint8]  # of each pixel that differs from the empty room, counted from 1; 0 for nobody
    counted: NDArray[np.bool_]  # the cells of the heat maps that lie in no ignore region
    boxes: NDArray[np.float64]  # visible ones; NaN for someone who does not show
    room: NDArray[np.uint8]  # the picture with nobody in it


@dataclass(frozen=True)
class LabelledFrame:
    bodies: NDArray[np.float64]  # (people, 3): x, y and height
    shots: list[LabelledPicture]
    rarity: NDArray[np.float64]  # of each body's place. Training draws by it, so that a seat does not outweigh a door.


def color_views(clip: Clip) -> list[View]:
    return [view for view in clip.views if view.camera.color is not None and view.camera.color.has_pictures]


def read_view(clip: Clip, indices: NDArray[np.intp], picture_px: int, view: View) -> dict[int, LabelledPicture]:
    """By index in the clip. Damaged and missing pictures are left out."""
    stream, lens = view.camera.color, layout.small_lens(view.lens, picture_px)
    assert isinstance(stream, ColorStream)
    read = {index: read_small(stream, int(view.pictures[index]), lens) for index in indices.tolist()}
    pictures = {index: picture for index, picture in read.items() if picture is not None}
    if not pictures:
        return {}
    scale = lens.width / view.lens.width
    table = clip.tracks.join(
        view.boxes.filter(pl.col("visibility") >= BARELY_VISIBLE), ["index", "id"], "left", maintain_order="left"
    )
    boxes = _by_index(table, (table.select(EDGES).to_numpy() + 0.5) * scale - 0.5, list(pictures))
    samples = np.array(list(pictures))[spread_indices(len(pictures), _BACKGROUND_SAMPLES)].tolist()
    background = ColorBackground.learn(
        np.array([pictures[index] for index in samples]),
        np.array([_painted(boxes[index], lens) > 0 for index in samples]),
    )
    small = replace(view, lens=lens, ignored=view.ignored.with_columns(pl.col(EDGES) * scale))
    ignored, eye, shots = IgnoredPixels(small, small.ignored), Eye(lens, view.world_from_camera), {}
    for index, picture in pictures.items():
        painted = _painted(boxes[index], lens)
        owners = painted * cv2.medianBlur(background.changed(picture).astype(np.uint8), 3)
        counted = (~ignored.at(index) | (painted > 0))[2 :: layout.MAP_STRIDE, 2 :: layout.MAP_STRIDE].copy()
        shots[index] = LabelledPicture(eye, picture, owners, counted, boxes[index], background.picture)
    return shots


def frames_of(clip: Clip, views: Sequence[dict[int, LabelledPicture]]) -> list[LabelledFrame]:
    indices = sorted({index for shots in views for index in shots})
    bodies = _by_index(clip.tracks, clip.tracks.select("x_m", "y_m", "height_m").to_numpy(), indices)
    cells = {index: list(map(tuple, (own[:, :2] // _PLACE_M).tolist())) for index, own in bodies.items()}
    visits = Counter(cell for own in cells.values() for cell in own)
    return [
        LabelledFrame(
            bodies[index],
            [shots[index] for shots in views if index in shots],
            np.array([(visits[cell] + _FEW_VISITS) ** -0.75 for cell in cells[index]]),
        )
        for index in indices
    ]


def weighted(weights: NDArray[np.floating], rng: np.random.Generator) -> int:
    """An index, drawn with a chance in proportion to its weight."""
    totals = np.cumsum(weights + 1e-9)
    return int(totals.searchsorted(rng.random() * totals[-1]))


def _by_index(
    table: pl.DataFrame, values: NDArray[np.float64], indices: Sequence[int]
) -> dict[int, NDArray[np.float64]]:
    column = table["index"].to_numpy()
    return {index: values[slice(*column.searchsorted([index, index + 1]))].astype(np.float64) for index in indices}


def _painted(boxes: NDArray[np.float64], lens: Lens) -> NDArray[np.uint8]:
    """Each box in its number from 1, the taller and so the nearer ones last."""
    painted = np.zeros((lens.height, lens.width), np.uint8)
    for number in np.argsort(boxes[:, 3] - boxes[:, 1])[: np.isfinite(boxes[:, 0]).sum()].tolist():
        left, top, right, bottom = (boxes[number] + _MARGIN_PX * np.array([-1, -1, 1, 1])).round().clip(0).astype(int)
        painted[top : bottom + 1, left : right + 1] = 1 + number % 255
    return painted
