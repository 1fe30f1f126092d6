"""Where a camera could show a person who gets no label: depth sees too little of them, or a zone excludes them.

Space that no depth camera sees is taken to be free, so the answer errs on the large side.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.spans import Span
from mmptrack.annotations.store import Annotations
from mmptrack.depth.thumbnails import BLIND
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import Pose, invert, transform
from mmptrack.jit import kernel
from mmptrack.labelling.sight import CELL_M, SEATED, STANDING, Posture, Sight
from mmptrack.session.calibration import Calibration
from mmptrack.session.camera import Camera, ColorStream
from mmptrack.settings.annotate import DetectionSettings

_LEVELS = 32  # of a column, one bit each
_TALLEST_M = STANDING.crown_m
_BODY = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))  # its footprint, in cells
_SEAT_REACH = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9))
_ON_THE_LENS_M = 0.7  # someone nearer than this fills the picture, wherever depth reaches
_MOUNT_M = 0.2  # what is nearer is the camera itself, as the others see it
_FARTHEST_M = 60.0
_ACROSS = 240  # of a mask, in pixels


def _levels(low_m: float, high_m: float) -> np.uint32:
    return np.uint32((1 << round(high_m / CELL_M)) - (1 << round(low_m / CELL_M)))


@dataclass(frozen=True, eq=False)
class Coverage:
    """Floor cells, indexed [y, x]. Beyond them lies unknown space."""

    corner_m: NDArray[np.float64]
    columns: NDArray[np.uint32]  # the empty room's voxels
    sights: Mapping[str, Sight]
    zones: Sequence[NDArray[np.float64]]
    eyes: Sequence[tuple[Lens, Pose]] = ()  # the cameras in whose colour people were looked for
    blind: Mapping[str, int] = field(default_factory=dict)  # the tiles that cameras have lost

    @staticmethod
    def of(
        cameras: Mapping[str, Camera],
        calibration: Calibration,
        room_m: Mapping[str, NDArray[np.float32]],
        zones: Sequence[NDArray[np.float64]] = (),
        range_m: float = DetectionSettings.model_fields["range_m"].default,
        eyes: Sequence[tuple[Lens, Pose]] = (),
    ) -> "Coverage":
        sights = {
            name: Sight(camera.depth.lens, calibration.world_from_depth(camera), room_m[name], range_m)
            for name, camera in cameras.items()
            if camera.depth is not None and name in room_m
        }
        poses = [*(sight.world_from_depth for sight in sights.values()), *(pose for _, pose in eyes)]
        places = np.array([pose[:2, 3] for pose in poses] or [np.zeros(2)])
        margin_m = _FARTHEST_M if eyes else 1.5 * max((sight.range_m for sight in sights.values()), default=1.0)
        corner_m = places.min(axis=0) - margin_m
        width, height = np.ceil((places.max(axis=0) + margin_m - corner_m) / CELL_M).astype(int)
        columns = np.zeros((height, width), np.uint32)
        for sight in sights.values():
            _fill(columns, (sight.surface_points() - [*corner_m, 0]) / CELL_M)
        _complete_walls(columns, corner_m, list(sights.values()))
        return Coverage(corner_m, columns, sights, zones, eyes)

    @staticmethod
    def of_span(annotations: Annotations, span: Span) -> "Coverage":
        room_m = annotations.backgrounds_m(span)
        cameras, settings = annotations.cameras, span.detection

        def finds_people(name: str, stream: ColorStream) -> bool:
            """Beside depth, pictures count only if they were checked: a table that misses people shrinks no mask."""
            checked = annotations.witness.has_checked(annotations.camera_number(name), np.array(span.frames)).all()
            return bool(checked or not room_m or not stream.has_pictures)

        eyes = [
            (camera.color.lens, span.calibration.world_from_color(camera))
            for name, camera in cameras.items()
            if settings.color == "label" and camera.color is not None and finds_people(name, camera.color)
        ]
        zones = [*annotations.zones, *map(np.array, annotations.summary.mirrors)]
        return Coverage.of(cameras, span.calibration, room_m, zones, settings.range_m, eyes)

    def without(self, blind: Mapping[str, int]) -> "Coverage":
        """While those cameras have lost those tiles."""
        return replace(self, blind=blind)

    @cached_property
    def tops_m(self) -> NDArray[np.float32]:
        """How high the body of someone without a label could reach; 0 for not at all."""
        standing = self._missed(STANDING) & ~_near(self._filled(0.3, 1.6), _BODY)
        for zone in self.zones:
            cv2.fillPoly(standing.view(np.uint8), [np.floor((zone - self.corner_m) / CELL_M).astype(np.int32)], 1)
        # People sit on furniture or at it. Those who never move are part of the room, so only taller things bar them.
        roomy = ~_near(self._filled(1.5, 1.9), _BODY)
        seats = roomy & _near(roomy & self._filled(0.3, 0.9), _SEAT_REACH)
        bodies = (STANDING, standing), (SEATED, self._missed(SEATED) & seats)
        tops_m = [
            np.maximum(posture.crown_m * places, posture.shoulders_m * _near(places, _BODY))
            for posture, places in bodies
        ]
        return np.max(tops_m, axis=0).astype(np.float32)

    def _filled(self, low_m: float, high_m: float) -> NDArray[np.bool_]:
        return self.columns & _levels(low_m, high_m) != 0

    def _missed(self, posture: Posture) -> NDArray[np.bool_]:
        """Where a whole body, which is wider than a cell, gives too little evidence."""
        places_m = _centers_m(np.argwhere(np.ones(self.columns.shape, bool)), self.corner_m)
        evidence = np.zeros(len(places_m), np.float32)
        for lens, pose in self.eyes:
            chests = transform(invert(pose), np.insert(places_m, 2, posture.shoulders_m - 0.3, axis=1))
            evidence[lens.contains(lens.project(chests))] = posture.needed
        for name, sight in self.sights.items():
            if (blind := self.blind.get(name, 0)) != BLIND:
                doubtful = np.flatnonzero(evidence < posture.needed)
                evidence[doubtful] += sight.evidence(places_m[doubtful], posture, blind)
        return cv2.dilate(evidence.reshape(self.columns.shape), np.ones((3, 3), np.uint8)) < posture.needed

    def in_view(self, lens: Lens, world_from_camera: Pose, across: int = _ACROSS) -> NDArray[np.bool_]:
        """The pixels in which such a body could show, at a resolution of `across` along the longer side."""
        rays = coarse_lens(lens, across).rays @ world_from_camera[:3, :3].T
        rays /= np.linalg.norm(rays, axis=2, keepdims=True)
        eye = world_from_camera[:3, 3] - [*self.corner_m, 0]
        # Stray readings at outlines stop single rays, and would leave specks.
        return cv2.medianBlur(_march(eye, rays, self.columns, self.tops_m), 3) > 0


def coarse_lens(lens: Lens, across: int = _ACROSS) -> Lens:
    """With at most that many pixels along its longer side."""
    shrink = min(1.0, across / max(lens.width, lens.height))
    return lens.resized(max(1, round(lens.width * shrink)), max(1, round(lens.height * shrink)))


def _near(cells: NDArray[np.bool_], reach: NDArray[np.uint8]) -> NDArray[np.bool_]:
    return cv2.dilate(cells.view(np.uint8), reach) > 0


def _centers_m(cells: NDArray[np.intp], corner_m: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.ascontiguousarray(corner_m + (cells[:, ::-1] + 0.5) * CELL_M)


def _complete_walls(columns: NDArray[np.uint32], corner_m: NDArray[np.float64], sights: Sequence[Sight]) -> None:
    """An upright surface goes on, up and down, until some camera sees through it."""
    upright = columns & columns << 1 & columns << 2 & columns << 3 & _levels(0.9, 2.2)
    cells = np.argwhere(upright)
    solid, unknown = upright[*cells.T], np.full(len(cells), _levels(0, _LEVELS * CELL_M))
    for sight in sights:
        free = sight.sees_through(_centers_m(cells, corner_m), (np.arange(_LEVELS) + 0.5) * CELL_M)
        unknown &= ~np.packbits(free, axis=1, bitorder="little").view("<u4")[:, 0]
    for _ in range(_LEVELS):
        solid |= (solid << 1 | solid >> 1) & (unknown | columns[*cells.T])
    columns[*cells.T] |= solid
    columns |= columns >> 1 & 1  # the lowest voxels were left out as floor


@kernel
def _fill(columns: NDArray[np.uint32], cells: NDArray[np.float64]) -> None:
    for i in range(len(cells)):
        x, y, z = cells[i, 0], cells[i, 1], cells[i, 2]
        if 0 <= x < columns.shape[1] and 0 <= y < columns.shape[0] and 1 <= z < _LEVELS:
            columns[int(y), int(x)] |= 1 << int(z)


@kernel
def _march(
    eye: NDArray[np.float64], rays: NDArray[np.float64], columns: NDArray[np.uint32], tops_m: NDArray[np.float32]
) -> NDArray[np.uint8]:
    """1 for each ray that could meet an unlabelled body before it meets the room."""
    mask = np.zeros(rays.shape[:2], np.uint8)
    for v in range(rays.shape[0]):
        for u in range(rays.shape[1]):
            dx, dy, dz = rays[v, u, 0], rays[v, u, 1], rays[v, u, 2]
            distance = _MOUNT_M
            while distance < _FARTHEST_M:
                x, y, z = (eye[0] + distance * dx) / CELL_M, (eye[1] + distance * dy) / CELL_M, eye[2] + distance * dz
                if not z >= 0 or (z > _TALLEST_M and dz >= 0):
                    break
                known = 0 <= x < columns.shape[1] and 0 <= y < columns.shape[0]
                if known and z < _LEVELS * CELL_M and columns[int(y), int(x)] >> int(z / CELL_M) & 1:
                    break
                if distance > _ON_THE_LENS_M and z < (tops_m[int(y), int(x)] if known else _TALLEST_M):
                    mask[v, u] = 1
                    break
                distance += CELL_M / 3
    return mask
