"""A coarse record of where, in one camera's picture, people are at each moment."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import Pose, transform
from mmptrack.session.camera import Camera
from mmptrack.session.clocks import rig_times_s

_COLUMNS, _ROWS = 16, 12  # of cells
_CELL_PX = 4  # in the thumbnails
_SIZE = (_COLUMNS * _CELL_PX, _ROWS * _CELL_PX)
_BACKGROUND_SAMPLES = 40
_COLOR_CHANGE = 25
_BODY_THICKNESS_M = 0.3


@dataclass(frozen=True, eq=False)
class Motion:
    camera: Camera
    times_s: NDArray[np.float64]
    foreground: NDArray[np.bool_]  # thumbnails, (times, height, width)
    depth_m: NDArray[np.float32] | None  # of each foreground pixel

    @property
    def lens(self) -> Lens:
        return self.camera.leading.lens.resized(*_SIZE)

    def cells(self) -> NDArray[np.float32]:
        """The share of each cell that differs from the empty room, (times, cells)."""
        blocks = self.foreground.reshape(-1, _ROWS, _CELL_PX, _COLUMNS, _CELL_PX)
        return blocks.mean(axis=(2, 4), dtype=np.float32).reshape(len(blocks), -1)

    def cells_seen_by(self, other: "Motion", other_from_self: Pose) -> NDArray[np.float32]:
        """What the other camera's `cells` would be, were it to see this depth camera's people."""
        assert self.depth_m is not None
        moment, row, column = np.tile(np.nonzero(self.foreground), 2)
        depth_m = np.concatenate([self.depth_m, self.depth_m + _BODY_THICKNESS_M])  # the unseen back as well
        points = transform(other_from_self, self.lens.rays[row, column] * depth_m[:, None])
        pixels = other.lens.project(points)
        seen = other.lens.contains(pixels)
        column, row = ((pixels[seen] + 0.5) // _CELL_PX).astype(int).T
        areas_px = 0.5 * (depth_m[seen] / points[seen, 2] * other.lens.fx / self.lens.fx) ** 2
        cells = (moment[seen] * _ROWS + row) * _COLUMNS + column
        shares = np.bincount(cells, areas_px / _CELL_PX**2, len(self.times_s) * _ROWS * _COLUMNS)
        return shares.clip(0, 1).astype(np.float32).reshape(len(self.times_s), -1)


def read_motion(camera: Camera, until_s: float, rate: float) -> Motion | None:
    """From its start until that time of the rig, at about `rate` pictures a second. None if there are too few."""
    times_s = rig_times_s(camera, camera.leading)
    _, indices = np.unique(np.floor((times_s[times_s <= until_s] - times_s[0]) * rate + 0.25), return_index=True)
    thumbnails = {index: small for index in indices.tolist() if (small := _thumbnail(camera, index)) is not None}
    if len(thumbnails) < 10:
        return None
    pictures = np.array(list(thumbnails.values()))
    samples = pictures[:: max(1, len(pictures) // _BACKGROUND_SAMPLES)]
    if camera.depth is None:
        room = np.median(samples, axis=0).astype(np.uint8)
        foreground = np.array([cv2.absdiff(picture, room).max(axis=-1) > _COLOR_CHANGE for picture in pictures])
        return Motion(camera, times_s[list(thumbnails)], foreground, None)
    # People only ever hide the room. No reading counts as far away.
    unit_m = camera.depth.unit_m
    room = np.quantile(np.where(samples > 0, samples, np.iinfo(np.uint16).max), 0.6, axis=0, method="lower")
    flickers = (samples > 0).mean(axis=0) > 0.25
    room = np.where(flickers, np.minimum(room, samples.max(axis=0)), room)
    foreground = (pictures > 0) & (pictures < 0.96 * room - 0.1 / unit_m)
    return Motion(camera, times_s[list(thumbnails)], foreground, pictures[foreground] * np.float32(unit_m))


def _thumbnail(camera: Camera, index: int) -> NDArray | None:
    if camera.depth is not None:
        depth = camera.depth.read(index)
        return None if depth is None else cv2.resize(depth, _SIZE, interpolation=cv2.INTER_NEAREST_EXACT)
    assert camera.color is not None
    reduction = max(factor for factor in (1, 2, 4, 8) if factor == 1 or camera.color.lens.width >= factor * _SIZE[0])
    color = camera.color.read(index, reduction)
    return None if color is None else cv2.resize(color, _SIZE, interpolation=cv2.INTER_AREA)
