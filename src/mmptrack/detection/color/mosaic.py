"""Asking the detector about parts of several pictures at once, as the tiles of one small picture."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.detection.color.detector import SCORE, XYXY, PersonDetector, ScoredBoxes
from mmptrack.detection.color.overlaps import areas
from mmptrack.session.camera import ColorStream

_TILE_PX, _GUTTER_PX, _ACROSS, _GREY = 224, 8, 3, 114
TILES = 2 * _ACROSS  # in one mosaic
TILE_MEGAPIXELS = (_TILE_PX + _GUTTER_PX) ** 2 / 1e6
_CONTEXT = 1.5  # a crop's side, over its subject's longer one
_LEAST_SIDE = 0.16  # of the picture's longer side, since a small subject may be a part of someone
_IN_TILE = 0.7  # of a box; one with less spans two tiles


class Crop(NamedTuple):
    stream: ColorStream
    picture: int
    xyxy: NDArray[np.int64]  # the right and bottom are one past the last pixel


def crop_round(stream: ColorStream, picture: int, subject: NDArray[np.floating]) -> Crop:
    """A square about that box, as far as the picture has room."""
    size = np.array([stream.lens.width, stream.lens.height])
    sides = np.minimum(size, max(_CONTEXT * (subject[2:] - subject[:2]).max(), _LEAST_SIDE * size.max(), 1))
    corner = ((subject[:2] + subject[2:] - sides) / 2).clip(0, size - sides)
    return Crop(stream, picture, np.concatenate([corner, corner + sides]).round().astype(np.int64))


def detect_in_crops(detector: PersonDetector, crops: Sequence[Crop]) -> Iterator[ScoredBoxes | None]:
    """The people in each of at most `TILES` crops, in the pixels of its whole picture; None if that is damaged."""
    step, tiles = _TILE_PX + _GUTTER_PX, [_tile(crop) for crop in crops]
    mosaic = np.full((step * -(-len(crops) // _ACROSS), step * _ACROSS, 3), _GREY, np.uint8)
    corners = [step * np.array(divmod(number, _ACROSS)[::-1]) for number in range(len(crops))]
    for (left, top), tile in zip(corners, tiles, strict=True):
        if tile is not None:
            mosaic[top:, left:][: tile.shape[0], : tile.shape[1]] = tile
    found = detector.detect(mosaic)
    for corner, tile, crop in zip(corners, tiles, crops, strict=True):
        if tile is None:
            yield None
            continue
        size = np.tile(tile.shape[1::-1], 2)
        inside = (found[:, XYXY] - np.tile(corner, 2)).clip(0, size - 1)
        boxes = np.tile(crop.xyxy[:2], 2) + (inside + 0.5) / size * np.tile(crop.xyxy[2:] - crop.xyxy[:2], 2) - 0.5
        own = areas(inside) > _IN_TILE * areas(found[:, XYXY])
        yield np.column_stack([boxes, found[:, SCORE]])[own].astype(np.float32)


def _tile(crop: Crop) -> NDArray[np.uint8] | None:
    sides = crop.xyxy[2:] - crop.xyxy[:2]
    scale = _TILE_PX / sides.max()
    reduction = crop.stream.reduction_for(scale * crop.stream.lens.width)
    if (picture := crop.stream.read(crop.picture, reduction)) is None:
        return None
    left, top, right, bottom = crop.xyxy // reduction
    size = (scale * sides).round().clip(1).astype(int)
    shrinks = scale * reduction < 1
    return cv2.resize(
        picture[top:bottom, left:right], size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    )
