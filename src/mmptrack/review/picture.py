"""One picture of a frame: every camera with its boxes, and the top-down view."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from mmptrack.annotations.store import Annotations
from mmptrack.annotations.writing import Box
from mmptrack.editing.editor import Editor
from mmptrack.editing.tracks import Tracks
from mmptrack.observations.people import People
from mmptrack.parallel import map_ahead
from mmptrack.review.colors import bgr_of
from mmptrack.review.frames import FrameSource, Image, edges_of
from mmptrack.rows import floor_m
from mmptrack.session.camera import Camera

WIDTH = 1600
TRAIL_S = 4.0
HIDDEN = 0.15  # a box less visible than this is drawn thin
_GAP = 4
_PLAN_SHARE = 0.32
_BACKGROUND, _INK, _PALE = (22, 18, 16), (16, 14, 12), (225, 220, 215)
_SHIFT = 4  # bits of the fixed-point coordinates that keep slow movement smooth


class Painter:
    """Cameras in a grid on the left, the top-down view on the right. Both sides of the picture are even."""

    def __init__(self, frame_source: FrameSource, tracks: Tracks, width: int = WIDTH) -> None:
        self._frame_source, self._tracks = frame_source, tracks
        cameras = list(frame_source.cameras.values())
        columns = math.ceil(math.sqrt(len(cameras))) if len(cameras) != 6 else 2
        tile_width = int(width * (1 - _PLAN_SHARE)) // columns
        aspect = float(np.median([camera.labelled.lens.height / camera.labelled.lens.width for camera in cameras]))
        tile_height = 2 * round(tile_width * aspect / 2)
        self.size = (width // 2 * 2, tile_height * math.ceil(len(cameras) / columns))
        self._tiles = {
            camera: _fit(
                (camera.labelled.lens.width, camera.labelled.lens.height),
                (n % columns * tile_width, n // columns * tile_height, tile_width, tile_height),
            )
            for n, camera in enumerate(cameras)
        }
        left = columns * tile_width
        self._plan_tile = _fit(frame_source.plan.image.shape[1::-1], (left, 0, self.size[0] - left, self.size[1]))
        self._empty = np.full((*self.size[::-1], 3), _BACKGROUND, np.uint8)
        self._clock_at = (left + 8, 8)
        self._draw_room(self._empty[self._plan_tile])

    def draw(self, frames: Sequence[int]) -> Iterator[Image]:
        """Decoding is most of the work, so each camera has a thread that reads ahead."""
        pictures = [map_ahead(partial(self._fitted, camera), frames) for camera in self._tiles]
        for frame, *own in zip(frames, *pictures, strict=True):
            image, people = self._empty.copy(), self._tracks.at(frame)
            boxes = self._frame_source.boxes(people, self._tracks)
            for (camera, tile), picture in zip(self._tiles.items(), own, strict=True):
                self._draw_camera(image[tile], camera, frame, picture, boxes[camera.name])
            self._draw_people(image[self._plan_tile], frame, people)
            _label(image, f"{self._tracks.time(frame)}   frame {frame}", self._clock_at, _BACKGROUND, _PALE)
            yield image

    def _fitted(self, camera: Camera, frame: int) -> Image | None:
        height, width, _ = self._empty[self._tiles[camera]].shape
        picture = self._frame_source.picture(camera, frame, width)
        return None if picture is None else cv2.resize(picture, (width, height), interpolation=cv2.INTER_LINEAR)

    def _draw_camera(self, tile: Image, camera: Camera, frame: int, picture: Image | None, boxes: NDArray[Box]) -> None:
        if picture is not None:
            tile[:] = picture
            for edges in self._frame_source.ignored(self._tracks, camera.name, frame):
                corners = (edges.reshape(2, 2) + 0.5) * tile.shape[1] / camera.labelled.lens.width
                (left, top), (right, bottom) = corners.astype(int).tolist()
                cv2.rectangle(tile, (left, top), (right, bottom), _PALE, 1)
                _label(tile, "ignored", (left, top), _BACKGROUND, _PALE)
            for box in np.sort(boxes, order="visibility"):
                corners = (np.reshape(edges_of(box), (2, 2)) + 0.5) * tile.shape[1] / camera.labelled.lens.width
                (left, top), (right, bottom) = corners.astype(int).tolist()
                color = bgr_of(int(box["id"]))
                cv2.rectangle(tile, (left, top), (right, bottom), color, 1 if box["visibility"] < HIDDEN else 2)
                _label(tile, str(box["id"]), (left - 1, max(top - 17, 0)), color, _INK)
        caption = camera.name if picture is not None else f"{camera.name}: no picture"
        _label(tile, caption, (0, tile.shape[0] - 17), _BACKGROUND, _PALE)

    def _on_plan(self, tile: Image, points_m: ArrayLike) -> NDArray[np.int32]:
        plan = self._frame_source.plan
        return (plan.cells(points_m) * tile.shape[1] / plan.image.shape[1] * 2**_SHIFT).astype(np.int32)

    def _draw_room(self, tile: Image) -> None:
        tile[:] = cv2.resize(self._frame_source.plan.image, tile.shape[1::-1], interpolation=cv2.INTER_LINEAR)
        for zone in self._frame_source.annotations.zones:
            cv2.polylines(tile, [self._on_plan(tile, zone)], True, (90, 90, 200), 1, cv2.LINE_AA, _SHIFT)
        for camera in self._tiles:
            corners = self._on_plan(tile, self._frame_source.cone_m(camera))
            cv2.fillPoly(tile, [corners], (170, 160, 150), cv2.LINE_AA, _SHIFT)
            x, y = (corners[0] >> _SHIFT).tolist()
            _label(
                tile,
                camera.name,
                (
                    min(x - 16, tile.shape[1] - 8 * len(camera.name) - 8),
                    y - 20 if corners[1:, 1].mean() > corners[0, 1] else y + 4,
                ),
                None,
                _PALE,
            )

    def _draw_people(self, tile: Image, frame: int, people: People) -> None:
        for id in people["id"].tolist():
            trail = self._on_plan(tile, floor_m(self._tracks.trail(id, frame, TRAIL_S, 0)))
            cv2.polylines(tile, [trail], False, bgr_of(id), 2, cv2.LINE_AA, _SHIFT)
        for id, (x, y) in zip(people["id"].tolist(), self._on_plan(tile, floor_m(people)).tolist(), strict=True):
            cv2.circle(tile, (x, y), 11 << _SHIFT, bgr_of(id), -1, cv2.LINE_AA, _SHIFT)
            _label(tile, str(id), ((x >> _SHIFT) - _label_width(str(id)) // 2, (y >> _SHIFT) - 8), None, _INK)


def _fit(size: tuple[int, ...], cell: tuple[int, int, int, int]) -> tuple[slice, slice]:
    """The rows and columns of the largest picture of that shape in the middle of a cell."""
    left, top, width, height = cell
    scale = min((width - _GAP) / size[0], (height - _GAP) / size[1])
    fitted_width, fitted_height = max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)
    left, top = left + (width - fitted_width) // 2, top + (height - fitted_height) // 2
    return slice(top, top + fitted_height), slice(left, left + fitted_width)


def _label_width(text: str) -> int:
    return cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.48, 1)[0][0] + 8


def _label(
    image: Image, text: str, corner: tuple[int, int], ground: tuple[int, ...] | None, ink: tuple[int, ...]
) -> None:
    x, y = corner
    if ground is not None:
        cv2.rectangle(image, (x, y), (x + _label_width(text), y + 16), ground, -1)
    cv2.putText(image, text, (x + 4, y + 13), cv2.FONT_HERSHEY_SIMPLEX, 0.48, ink, 1, cv2.LINE_AA)


def draw_frame(annotations: Annotations, frame: int, width: int = WIDTH) -> Image:
    """The corrected result at one frame, as a BGR picture."""
    [image] = Painter(FrameSource(annotations), Editor(annotations).tracks, width).draw([frame])
    return image
