"""Each person's visible pixels, from the corrected people and the pictures of their frame.

Depth and the body volumes give a prior on a grid of cells (`mask_prior`). The colour picture moves its edges and closes
its holes (`mask_colors`). Each pixel then goes to the likeliest person (`mask_pixels`).
"""

import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.spans import Span
from mmptrack.annotations.store import Annotations
from mmptrack.caching import cached_method
from mmptrack.depth.background import Background
from mmptrack.depth.occluders import occluder_depth, room_points
from mmptrack.depth.thumbnails import BLIND
from mmptrack.depth.view import DepthView
from mmptrack.geometry.poses import invert
from mmptrack.geometry.shapes import Bodies
from mmptrack.labelling.empty_picture import EmptyPicture, Picture, chance_of_change, empty_picture
from mmptrack.labelling.mask_colors import refined
from mmptrack.labelling.mask_pixels import Mask, PixelClaim, Size, share_out
from mmptrack.labelling.mask_prior import MaskGrid, Outline, Prior, occupied_cells, outlines
from mmptrack.labelling.projector import volumes_of
from mmptrack.labelling.readings import owned_points, stored_room, without_still_people
from mmptrack.observations.people import People
from mmptrack.rows import in_frame, spread_indices
from mmptrack.session.camera import Camera

_CELL_FOCAL_PX = 300  # cells are about as fine as depth
_MOST_FOCAL_PX = 950  # a finer colour picture is read smaller
_SAMPLES = 24  # of each camera's pictures, to learn the empty room from


@dataclass(frozen=True)
class _View:
    """One camera's labelled picture during one span."""

    camera: Camera
    grid: MaskGrid
    reduction: int  # of the picture as it is read
    cell_px: int  # in that picture


class Masker:
    """Safe to use from several threads. It reads the recordings, and refuses any but the annotated pictures."""

    def __init__(self, annotations: Annotations, people: People, placed_shapes: NDArray[np.int8]) -> None:
        self._annotations, self._people, self._placed = annotations, people, placed_shapes
        self._lock = threading.Lock()
        self._room = cached_method(self._learn_room, 2)
        self._empty_picture = cached_method(self._learn_empty_picture, 2 * len(annotations.cameras))

    def people_at(self, frame: int) -> People:
        return in_frame(self._people, frame)

    def masks(self, frame: int, sizes: Mapping[str, Size]) -> dict[str, dict[int, Mask]]:
        """By camera and id, for pictures of those sizes. A camera without a sound picture of the frame is left out."""
        span, ids, volumes = self._annotations.span_at(frame), self.people_at(frame)["id"], self._volumes(frame)
        if not sizes or not len(ids):
            return {name: {} for name in sizes}
        with self._lock:
            depth_views, views = self._room(span)
        clouds = {
            name: owned_points(*view, depth, *volumes)
            for name, view in depth_views.items()
            if (depth := self._depth(name, frame)) is not None
        }
        changed, found = {name: points.only(points.changed) for name, points in clouds.items()}, {}
        for name, size in sizes.items():
            view = views[name]
            picture, lens = self._color(view, frame), view.camera.labelled.lens
            if picture is None and (view.camera.color is not None or name not in clouds):
                continue
            shown = outlines(view.grid, *volumes)
            prior = Prior(view.grid, clouds.get(name), [points for other, points in changed.items() if other != name])
            claims = self._claims(span, view, prior, shown, picture) if shown else []
            scale = np.divide(size, (lens.width, lens.height)) * view.reduction
            claims = [claim.resized(scale, size) for claim in claims]
            found[name] = {int(ids[one.person]): mask for one, mask in zip(shown, share_out(claims, size), strict=True)}
        return found

    def _claims(
        self, span: Span, view: _View, prior: Prior, shown: list[Outline], picture: Picture | None
    ) -> list[PixelClaim]:
        if picture is None:
            return [claim.enlarged(view.cell_px) for claim in prior.claims(shown, np.zeros_like(view.grid.room_m))]
        with self._lock:
            empty = self._empty_picture(span, view.camera.name)
        changes = empty.changes(picture, occupied_cells(view.grid, shown))
        claims = prior.claims(shown, chance_of_change(changes[:: view.cell_px, :: view.cell_px]))
        return refined([claim.enlarged(view.cell_px) for claim in claims], picture, changes)

    def _volumes(self, frame: int) -> tuple[Bodies, NDArray[np.int8]]:
        return volumes_of(self.people_at(frame), self._annotations.raw.shapes, self._placed)

    def _depth(self, name: str, frame: int) -> NDArray[np.uint16] | None:
        """A picture that is no evidence, such as a frozen one, has no readings."""
        depth, blind = self._annotations.depth_picture(name, frame), self._annotations.raw.blind
        blind = blind[blind["camera"] == self._annotations.camera_number(name)]
        blind = blind[(blind["frame"] <= frame) & (frame < blind["end_frame"])]
        return np.zeros_like(depth) if depth is not None and BLIND in blind["tiles"] else depth

    def _color(self, view: _View, frame: int) -> Picture | None:
        """Padded to whole cells."""
        stream, index = view.camera.color, int(self._annotations.picture_indices[view.camera.name][frame])
        if stream is None or index < 0 or (picture := stream.read(index, view.reduction)) is None:
            return None
        below, beside = (np.multiply(view.grid.room_m.shape, view.cell_px) - picture.shape[:2]).tolist()
        return cv2.copyMakeBorder(picture, 0, below, 0, beside, cv2.BORDER_REPLICATE) if below or beside else picture

    def _sampled(self, span: Span, name: str) -> list[int]:
        frames = self._annotations.pictures[name]["frame"]
        frames = frames[(span.frames.start <= frames) & (frames < span.frames.stop)]
        return frames[spread_indices(len(frames), _SAMPLES)].tolist()

    def _learn_room(self, span: Span) -> tuple[dict[str, tuple[DepthView, Background]], dict[str, _View]]:
        depth_views, points, views = {}, {}, {}
        for name, room_m in self._annotations.backgrounds_m(span).items():
            view, background = stored_room(self._annotations.cameras[name], span.calibration, room_m)
            pictures = ((self._depth(name, frame), frame) for frame in self._sampled(span, name))
            samples = ((depth, *self._volumes(frame)) for depth, frame in pictures if depth is not None)
            depth_views[name] = view, without_still_people(view, background, samples)
            points[name] = room_points(view, room_m)
        for name, camera in self._annotations.cameras.items():
            lens, pose = camera.labelled.lens, span.calibration.world_from_labelled(camera)
            reduction = 1 if camera.color is None else next((n for n in (1, 2, 4) if lens.fx <= n * _MOST_FOCAL_PX), 8)
            cell_px = max(1, round(lens.fx / reduction / _CELL_FOCAL_PX))
            cells = lens.reduced(reduction * cell_px)
            grid = MaskGrid(cells, invert(pose), occluder_depth(name, cells, pose, points))
            views[name] = _View(camera, grid, reduction, cell_px)
        return depth_views, views

    def _learn_empty_picture(self, span: Span, name: str) -> EmptyPicture:
        view = self._room(span)[1][name]

        def samples() -> Iterator[tuple[Picture, NDArray[np.bool_]]]:
            for frame in self._sampled(span, name):
                if (picture := self._color(view, frame)) is not None:
                    yield picture, occupied_cells(view.grid, outlines(view.grid, *self._volumes(frame)))

        return empty_picture(samples(), view.grid.room_m.shape, view.cell_px)
