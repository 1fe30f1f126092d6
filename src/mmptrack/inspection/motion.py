"""A coarse record of where one camera sees people at each moment."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.depth.background import learn_background
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import Pose, transform
from mmptrack.rows import indices_at_rate
from mmptrack.session.camera import Camera
from mmptrack.session.clocks import rig_times_s

_COLUMNS, _ROWS = 16, 12  # of cells in a picture
_CELL_PX = 6
_SIZE = (_COLUMNS * _CELL_PX, _ROWS * _CELL_PX)  # of the thumbnails
_BACKGROUND_SAMPLES = 40
_MIN_PICTURES = 10
_COLOR_CHANGE = 25
_BODY_THICKNESS_M = 0.3


@dataclass(frozen=True, eq=False)
class Motion:
    camera: Camera
    times_s: NDArray[np.float64]
    foreground: NDArray[np.bool_]  # thumbnails, (times, height, width)
    depth_m: NDArray[np.float32] | None  # of each foreground pixel

    @cached_property
    def lens(self) -> Lens:
        return self.camera.leading.lens.resized(*_SIZE)

    @cached_property
    def cells(self) -> NDArray[np.float32]:
        """The share of each cell of the picture that differs from the empty room, (times, cells)."""
        blocks = self.foreground.reshape(-1, _ROWS, _CELL_PX, _COLUMNS, _CELL_PX)
        return blocks.mean(axis=(2, 4), dtype=np.float32).reshape(len(blocks), -1)

    def cells_seen_by(self, other: "Motion", other_from_self: Pose) -> NDArray[np.float32]:
        """What the other camera's `cells` would be, were it to see this depth camera's people."""
        counts = np.zeros(len(self.times_s) * _ROWS * _COLUMNS)
        for behind_m in (0, _BODY_THICKNESS_M):  # the unseen back as well
            moments, own_points, areas_m2 = self._points(behind_m)
            points = transform(other_from_self, own_points)
            pixels = other.lens.project(points)
            seen = other.lens.contains(pixels)
            column, row = ((pixels[seen] + 0.5) // _CELL_PX).astype(int).T
            areas_px = areas_m2[seen] * other.lens.fx * other.lens.fy / points[seen, 2] ** 2
            counts += np.bincount((moments[seen] * _ROWS + row) * _COLUMNS + column, areas_px, len(counts))
        return (counts / (2 * _CELL_PX**2)).clip(0, 1).astype(np.float32).reshape(len(self.times_s), -1)

    def _points(self, behind_m: float) -> tuple[NDArray[np.intp], NDArray[np.float32], NDArray[np.float32]]:
        """For each foreground pixel: its moment, the point that far behind it, and the area that it covers."""
        assert self.depth_m is not None
        moments, rows, columns = np.nonzero(self.foreground)
        points = self.lens.rays[rows, columns] * (self.depth_m + np.float32(behind_m))[:, None]
        return moments, points, self.depth_m**2 / np.float32(self.lens.fx * self.lens.fy)


def read_motion(camera: Camera, until_s: float, rate: float) -> Motion | None:
    """From its start until that time of the rig, at about `rate` pictures a second. None if there are too few."""
    times_s = rig_times_s(camera, camera.leading)
    indices = indices_at_rate(times_s[times_s <= until_s], rate)
    thumbnails = {index: small for index in indices.tolist() if (small := _thumbnail(camera, index)) is not None}
    if len(thumbnails) < _MIN_PICTURES:
        return None
    times_s, pictures = times_s[list(thumbnails)], np.array(list(thumbnails.values()))
    samples = np.ascontiguousarray(pictures[:: max(1, len(pictures) // _BACKGROUND_SAMPLES)])
    if camera.depth is None:
        room = np.median(samples, axis=0).astype(np.uint8)
        changed = (cv2.absdiff(picture, room).max(axis=-1) > _COLOR_CHANGE for picture in pictures)
        return Motion(camera, times_s, np.array([_without_specks(mask) for mask in changed]), None)
    nearest = learn_background(samples, camera.depth.unit_m).near
    ahead = (pictures > 0) & (pictures < nearest) & ~np.isnan(camera.depth.lens.resized(*_SIZE).rays[..., 0])
    foreground = ahead & np.array([_without_specks(mask) for mask in ahead])
    return Motion(camera, times_s, foreground, pictures[foreground] * np.float32(camera.depth.unit_m))


def _without_specks(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return cv2.medianBlur(mask.view(np.uint8), 3).view(bool)


def _thumbnail(camera: Camera, index: int) -> NDArray | None:
    if camera.depth is not None:
        depth = camera.depth.read(index)
        return None if depth is None else cv2.resize(depth, _SIZE, interpolation=cv2.INTER_NEAREST_EXACT)
    assert camera.color is not None
    color = camera.color.read(index, camera.color.reduction_for(_SIZE[0]))
    return None if color is None else cv2.resize(color, _SIZE, interpolation=cv2.INTER_AREA)
