"""OpenCV's marker dictionaries, and reading markers in one picture."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.errors import MmptrackError

NAMES = {name.upper(): getattr(cv2.aruco, name) for name in dir(cv2.aruco) if name.startswith("DICT_")}
_PLAUSIBLE_M = (0.003, 2.5)
_SIZES = (50, 100, 250, 1000)
# A dictionary such as DICT_6X6_250 is the start of the largest of its family.
FAMILIES = tuple(name for name in NAMES if not name.endswith(tuple(f"_{size}" for size in _SIZES[:-1])))


def check_size(size_m: float) -> None:
    if not _PLAUSIBLE_M[0] <= size_m <= _PLAUSIBLE_M[1]:
        guess = f": for {size_m:g} millimetres, write {size_m / 1000:g}" if size_m > 1 else ""
        raise MmptrackError(f"A marker cannot be {size_m:g} m wide. Sizes are in metres{guess}.")


@dataclass(frozen=True, eq=False)
class FoundMarker:
    id: int
    corners_px: NDArray[np.float64]  # (4, 2), clockwise from the marker's top left


class Dictionary:
    def __init__(self, name: str) -> None:
        self.name = "DICT_" + name.strip().upper().removeprefix("DICT_")
        if self.name not in NAMES:
            raise MmptrackError(f"There is no marker dictionary {name!r}. Choose from {', '.join(NAMES)}.")
        self._codes = cv2.aruco.getPredefinedDictionary(NAMES[self.name])
        self.cells: int = self._codes.markerSize + 2  # along a side, with the border

    def __len__(self) -> int:
        return len(self._codes.bytesList)

    @property
    def family(self) -> str:
        start, _, size = self.name.rpartition("_")
        return f"{start}_{_SIZES[-1]}" if size.isdigit() else self.name

    def black_cells(self, marker_id: int) -> NDArray[np.bool_]:
        return self._codes.generateImageMarker(marker_id, self.cells) == 0

    def smallest_name(self, highest_id: int) -> str:
        """Of the family's dictionaries that hold this id."""
        if not self.name.endswith("_1000"):
            return self.name
        return self.name.removesuffix("1000") + str(next(size for size in _SIZES if size > highest_id))

    def detect(self, gray: NDArray[np.uint8], zoom: int = 1) -> list[FoundMarker]:
        """With corners good to a pixel or two. Enlarging by `zoom` reads smaller and more slanted markers."""
        parameters = cv2.aruco.DetectorParameters()
        parameters.detectInvertedMarker = True
        parameters.minMarkerPerimeterRate = 32 / max(gray.shape)
        parameters.perspectiveRemovePixelPerCell = 6
        parameters.perspectiveRemoveIgnoredMarginPerCell = 0.25
        if zoom > 1:
            gray = cv2.resize(gray, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
            parameters.adaptiveThreshWinSizeMin, parameters.adaptiveThreshWinSizeMax = 3 * zoom + 1, 13 * zoom + 1
            parameters.adaptiveThreshWinSizeStep = 5 * zoom
            parameters.polygonalApproxAccuracyRate = 0.05
        corners, ids, unread = cv2.aruco.ArucoDetector(self._codes, parameters).detectMarkers(gray)
        found = list(zip(() if ids is None else ids.ravel(), corners, strict=True))
        if zoom > 1:
            found += filter(None, (self._read_blurred(gray, quad.reshape(4, 2)) for quad in unread))
        return [FoundMarker(int(key), (quad.reshape(4, 2).astype(float) + 0.5) / zoom - 0.5) for key, quad in found]

    @cached_property
    def _patterns(self) -> NDArray[np.float32]:
        """Each code in each of its four turns, as a unit vector."""
        codes = np.array([~self.black_cells(marker_id)[1:-1, 1:-1] for marker_id in range(len(self))], np.float32)
        turns = np.stack([np.rot90(codes, turn, axes=(1, 2)) for turn in range(4)], axis=1)
        return _unit(turns.reshape(4 * len(codes), -1))

    def _read_blurred(self, gray: NDArray[np.uint8], quad: NDArray[np.float32]) -> tuple[int, NDArray] | None:
        """Where cells are a pixel high no threshold reads them, but one code may still resemble them far the most."""
        side = 3 * self.cells
        square = np.array([[0, 0], [side, 0], [side, side], [0, side]], np.float32) - np.float32(0.5)
        flat = cv2.warpPerspective(gray, cv2.getPerspectiveTransform(quad, square), (side, side))
        likeness = np.abs(self._patterns @ _unit(flat[4:-3:3, 4:-3:3].astype(np.float32).ravel()))
        second, best = np.argsort(likeness)[-2:]
        if likeness[best] < 0.7 or likeness[best] - likeness[second] < 0.12:
            return None
        return best // 4, np.roll(quad, best % 4, axis=0)


def _unit(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    centered = vectors - vectors.mean(axis=-1, keepdims=True)
    return centered / (np.linalg.norm(centered, axis=-1, keepdims=True) + 1e-6)
