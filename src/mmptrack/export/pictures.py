"""A view's pictures as they are exported: copied where that will do, and otherwise redrawn on every core."""

import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.depth.shading import shade_depth
from mmptrack.export.dataset import NO_PICTURE, Clip, Dataset, Format, View
from mmptrack.export.grey import GREY, painted_pixels
from mmptrack.export.heads import HeadBlur
from mmptrack.export.undistortion import is_distorted, undistortion_maps
from mmptrack.export.writing import write_file
from mmptrack.parallel import ordered_map
from mmptrack.settings.export import ExportSettings

log = logging.getLogger(__name__)

Picture = NDArray[np.uint8]
T = TypeVar("T")

_RUN = 64


class Pictures:
    """Safe to use from several threads."""

    def __init__(self, clip: Clip, view: View, settings: ExportSettings) -> None:
        self._clip, self._view, self._settings = clip, view, settings
        recorded, size = view.camera.labelled.lens, (view.lens.width, view.lens.height)
        self._size = None if size == (recorded.width, recorded.height) else size
        undistorts = is_distorted(recorded) and not is_distorted(view.lens)
        self._maps = undistortion_maps(recorded.resized(*size), view.lens) if undistorts else None
        self._grey = painted_pixels(view)
        self._heads = HeadBlur(clip.take, view.camera) if settings.blur_heads else None
        self._unchanged = all(step is None for step in (self._size, self._maps, self._heads))

    def read(self, index: int) -> Picture | None:
        """None if the camera dropped that frame, or the picture is damaged."""
        view, picture = self._view, self._recorded(index)
        if picture is None:
            return None
        if self._size:
            shrinks = view.lens.width < picture.shape[1]
            picture = cv2.resize(picture, self._size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
        if self._maps:
            picture = cv2.remap(picture, *self._maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        if self._heads or self._grey:
            picture = picture.copy()  # the reader may hand the same array out again
            if self._heads:
                self._heads.apply(picture, self._clip.frames[index], view)
            if self._grey:
                cv2.copyTo(np.full_like(picture, GREY), self._grey.at(index).view(np.uint8), picture)
        return picture

    def encoded(self, index: int, suffix: str) -> bytes | None:
        color, recorded = self._view.camera.color, int(self._view.pictures[index])
        if (
            self._unchanged
            and (self._grey is None or self._grey.is_empty(index))
            and suffix == ".jpg"
            and color
            and recorded != NO_PICTURE
            and (stored := color.jpeg(recorded))
        ):
            return stored
        picture = self.read(index)
        return None if picture is None else self.encode(picture, suffix)

    def encode(self, picture: Picture, suffix: str) -> bytes:
        options = [cv2.IMWRITE_JPEG_QUALITY, self._settings.jpeg_quality] if suffix == ".jpg" else []
        return cv2.imencode(suffix, picture, options)[1].tobytes()

    def blank(self, suffix: str) -> bytes:
        return self.encode(np.zeros((self._view.lens.height, self._view.lens.width, 3), np.uint8), suffix)

    def _recorded(self, index: int) -> Picture | None:
        camera, recorded = self._view.camera, int(self._view.pictures[index])
        if recorded == NO_PICTURE:
            return None
        if camera.color is not None:
            return camera.color.read(
                recorded, camera.color.reduction_for(self._settings.scale * camera.color.lens.width)
            )
        assert camera.depth is not None
        depth = camera.depth.read(recorded)
        return None if depth is None else shade_depth(depth, camera.depth.unit_m)


def map_runs(work: Callable[[int], T], count: int, workers: int) -> Iterator[list[T]]:
    """Call `work` for each of that many frames. A thread takes a run of them, which suits video decoders."""
    frames, size = range(count), min(_RUN, math.ceil(count / workers))
    return ordered_map(list, [map(work, frames[start : start + size]) for start in frames[::size]], workers)


def map_pictures(dataset: Dataset, work: Callable[[Clip, View, Pictures, int], T]) -> dict[View, list[T]]:
    """Call `work` for each frame of each view."""
    results: dict[View, list[T]] = {}
    done, total = 0, sum(len(clip.frames) for clip, _ in dataset.views())
    for clip, view in dataset.views():
        each = partial(work, clip, view, Pictures(clip, view, dataset.settings))
        results[view] = []
        for run in map_runs(each, len(clip.frames), dataset.workers):
            results[view] += run
            done += len(run)
            dataset.progress("Pictures", done, total)
    return results


def write_pictures(dataset: Dataset, folder: Path, format: Format) -> Dataset:
    """Return the data set without the labels of pictures that turned out to be damaged."""
    if (picture_path := format.picture_path) is None:
        return dataset

    def write(clip: Clip, view: View, pictures: Pictures, index: int) -> bool:
        path = folder / picture_path(dataset, clip, view, index)
        content = pictures.encoded(index, path.suffix)
        if content or format.gapless:
            write_file(path, content or pictures.blank(path.suffix))
        return content is not None

    readable = map_pictures(dataset, write)
    clips = [
        replace(clip, views=tuple(only_readable(view, readable[view]) for view in clip.views)) for clip in dataset.clips
    ]
    return replace(dataset, clips=tuple(clips))


def only_readable(view: View, readable: list[bool]) -> View:
    pictures = np.where(readable, view.pictures, NO_PICTURE)
    if damaged := np.count_nonzero(pictures != view.pictures):
        log.warning("%s: %d of the pictures are damaged, and are exported like dropped ones.", view.name, damaged)
    boxes, ignored = (rows.filter(pictures[rows["index"].to_numpy()] >= 0) for rows in (view.boxes, view.ignored))
    return replace(view, pictures=pictures, boxes=boxes, ignored=ignored)
