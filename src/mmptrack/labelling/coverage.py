"""Where a camera could show a person who gets no label, because depth does not reach there or a zone excludes it.

Space that no depth camera sees is taken to be free, so the answer errs on the large side.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.spans import Span
from mmptrack.annotations.store import Annotations
from mmptrack.geometry.lens import Lens, pixel_of
from mmptrack.geometry.poses import Pose, invert, move, transform
from mmptrack.jit import kernel
from mmptrack.session.calibration import Calibration
from mmptrack.session.camera import Camera
from mmptrack.settings.annotate import DetectionSettings

CELL_M = 0.1
_LEVELS = 32  # of a column, one bit each
_CROWN_M, _SHOULDERS_M = 1.8, 1.5
_BODY = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))  # its footprint, in cells
_IN_THE_WAY = np.uint32(0b1111_1111_1111_1000)  # nobody stands where the room has something from 0.3 to 1.6 m
_PROBES_M = (1.5, 1.25, 1.0, 0.75)  # a person is found if depth sees the first of these heights, or any two
_LEAST_RANGE_M = 4.0  # every sensor reaches this far, even if the room gave no reading to prove it
_NEAREST_M = 0.4
_ON_THE_LENS_M = 0.7  # someone nearer than this fills the picture, wherever depth reaches
_FARTHEST_M = 60.0


@dataclass(frozen=True)
class Coverage:
    """Floor cells, indexed [y, x]. Beyond them lies unknown space."""

    corner_m: NDArray[np.float64]
    columns: NDArray[np.uint32]  # the empty room's voxels
    tops_m: NDArray[np.float32]  # how high the body of someone without a label could reach; 0 for not at all

    @staticmethod
    def of(
        cameras: Mapping[str, Camera],
        calibration: Calibration,
        room_m: Mapping[str, NDArray[np.float32]],
        zones: Sequence[NDArray[np.float64]] = (),
        range_m: float = DetectionSettings.model_fields["range_m"].default,
    ) -> "Coverage":
        sensors = [
            (camera.depth.lens, calibration.world_from_depth(camera), room_m[camera.name])
            for camera in cameras.values()
            if camera.depth is not None and camera.name in room_m
        ]
        ranges_m = [min(range_m, _sensed_range_m(depth_m)) for _, _, depth_m in sensors]
        places = np.array([pose[:2, 3] for _, pose, _ in sensors] or [np.zeros(2)])
        margin_m = 1.5 * max(ranges_m, default=1.0)
        corner_m = places.min(axis=0) - margin_m
        width, height = np.ceil((places.max(axis=0) + margin_m - corner_m) / CELL_M).astype(int)
        columns, seen = np.zeros((height, width), np.uint32), np.zeros((height, width), np.uint8)
        for (lens, world_from_depth, depth_m), sensed_m in zip(sensors, ranges_m, strict=True):
            points = transform(world_from_depth, _surface_points(lens, depth_m, sensed_m))
            _fill(columns, (points - [*corner_m, 0]) / CELL_M)
            _look(seen, corner_m, invert(world_from_depth), lens.parameters, np.array(depth_m, np.float32), sensed_m)

        missed = ((seen & 1 == 0) & (np.bitwise_count(seen) < 2)).astype(np.uint8)
        blocked = cv2.dilate((columns & _IN_THE_WAY != 0).astype(np.uint8), _BODY)
        standing = cv2.erode(missed, np.ones((3, 3), np.uint8)) & (1 - blocked)
        for zone in zones:
            cv2.fillPoly(standing, [np.floor((zone - corner_m) / CELL_M).astype(np.int32)], 1)
        tops_m = np.maximum(_CROWN_M * standing, _SHOULDERS_M * cv2.dilate(standing, _BODY))
        return Coverage(corner_m, columns, tops_m.astype(np.float32))

    @staticmethod
    def of_span(annotations: Annotations, span: Span) -> "Coverage":
        room_m = annotations.backgrounds_m(span)
        return Coverage.of(annotations.cameras, span.calibration, room_m, annotations.zones, span.detection.range_m)

    def in_view(self, lens: Lens, world_from_camera: Pose, across: int = 240) -> NDArray[np.bool_]:
        """The pixels in which such a body could show, at a resolution of `across` along the longer side."""
        shrink = min(1.0, across / max(lens.width, lens.height))
        coarse = lens.resized(max(1, round(lens.width * shrink)), max(1, round(lens.height * shrink)))
        rays = coarse.rays @ world_from_camera[:3, :3].T
        rays /= np.linalg.norm(rays, axis=2, keepdims=True)
        eye = world_from_camera[:3, 3] - [*self.corner_m, 0]
        # Stray readings at outlines stop single rays, and would leave specks.
        return cv2.medianBlur(_march(eye, rays, self.columns, self.tops_m), 3) > 0


def _sensed_range_m(depth_m: NDArray[np.float32]) -> float:
    readings = depth_m[::8, ::8][depth_m[::8, ::8] > 0]
    return max(_LEAST_RANGE_M, float(np.quantile(readings, 0.995)) if len(readings) else 0)


def _surface_points(lens: Lens, depth_m: NDArray[np.float32], sensed_m: float) -> NDArray[np.float32]:
    """Resampled so that neighbours are less than a cell apart, or rays would slip through far walls."""
    scale = 1.3 * sensed_m / CELL_M / lens.fx
    size = max(1, round(scale * lens.width)), max(1, round(scale * lens.height))
    z = cv2.resize(depth_m, size, interpolation=cv2.INTER_NEAREST_EXACT)
    return (lens.resized(*size).rays * z[..., None])[z > 0]


@kernel
def _fill(columns: NDArray[np.uint32], cells: NDArray[np.float64]) -> None:
    for i in range(len(cells)):
        x, y, z = cells[i, 0], cells[i, 1], cells[i, 2]
        if 0 <= x < columns.shape[1] and 0 <= y < columns.shape[0] and 1 <= z < _LEVELS:
            columns[int(y), int(x)] |= 1 << int(z)


@kernel
def _look(
    seen: NDArray[np.uint8],
    corner_m: NDArray[np.float64],
    depth_from_world: Pose,
    lens: NDArray[np.float64],
    depth_m: NDArray[np.float32],
    sensed_m: float,
) -> None:
    """Set a bit for each probe over each cell that this camera would see."""
    height, width = depth_m.shape
    for row in range(seen.shape[0]):
        for column in range(seen.shape[1]):
            wx, wy = corner_m[0] + (column + 0.5) * CELL_M, corner_m[1] + (row + 0.5) * CELL_M
            for bit, wz in enumerate(_PROBES_M):
                x, y, z = move(depth_from_world, wx, wy, wz)
                if not _NEAREST_M < z < sensed_m:
                    continue
                u, v = pixel_of(x, y, z, lens)
                if not (0 <= u < width - 1 and 0 <= v < height - 1):
                    continue
                room = depth_m[int(v + 0.5), int(u + 0.5)]
                # No reading means a far or dark background, except in the corners, which many sensors never light.
                lit = (2 * u / width - 1) ** 2 + (2 * v / height - 1) ** 2 < 1.2
                if z < room + CELL_M or (room == 0 and lit):
                    seen[row, column] |= 1 << bit


@kernel
def _march(
    eye: NDArray[np.float64], rays: NDArray[np.float64], columns: NDArray[np.uint32], tops_m: NDArray[np.float32]
) -> NDArray[np.uint8]:
    """1 for each ray that could meet an unlabelled body before it meets the room."""
    mask = np.zeros(rays.shape[:2], np.uint8)
    for v in range(rays.shape[0]):
        for u in range(rays.shape[1]):
            dx, dy, dz = rays[v, u, 0], rays[v, u, 1], rays[v, u, 2]
            distance = _ON_THE_LENS_M
            while distance < _FARTHEST_M:
                x, y, z = (eye[0] + distance * dx) / CELL_M, (eye[1] + distance * dy) / CELL_M, eye[2] + distance * dz
                if not z >= 0 or (z > _CROWN_M and dz >= 0):
                    break
                known = 0 <= x < columns.shape[1] and 0 <= y < columns.shape[0]
                if known and z < _LEVELS * CELL_M and columns[int(y), int(x)] >> int(z / CELL_M) & 1:
                    break
                if z < (tops_m[int(y), int(x)] if known else _CROWN_M):
                    mask[v, u] = 1
                    break
                distance += CELL_M / 3
    return mask
