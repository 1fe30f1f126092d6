"""What one depth camera would see of the empty room, and of someone who came into it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.depth.thumbnails import tile_flags
from mmptrack.geometry.lens import Lens, pixel_of
from mmptrack.geometry.poses import Pose, invert, move, transform
from mmptrack.jit import kernel

CELL_M = 0.1
_LEAST_RANGE_M = 4.0  # every sensor reaches this far, even if the room gave no reading to prove it
_NEAREST_M = 0.4
_SURELY_LIT = 0.9  # of the picture's half width and height: many sensors leave the corners dark
_HOLE = 0.08  # of the picture's width
_OPEN_M = np.float32(1000)
_USUAL_FOCAL_PX = 500.0


class Posture(NamedTuple):
    """Each part of the body that a camera sees is evidence, and the cameras' evidence adds up."""

    crown_m: float
    shoulders_m: float
    parts_m: tuple[float, float, float, float]  # heights, from the head down
    weights: tuple[float, float, float, float]
    needed: float  # for the person to be found
    clear_m: float  # beyond this, evidence fades as the fourth power: the readings are both fewer and noisier


STANDING = Posture(1.8, 1.5, (1.5, 1.25, 1.0, 0.75), (2.0, 1.0, 1.0, 1.0), needed=1.9, clear_m=6.5)
SEATED = Posture(1.4, 1.35, (1.15, 0.95, 0.75, 0.55), (2.0, 1.0, 1.0, 1.0), needed=2.9, clear_m=5.0)


@dataclass(frozen=True, eq=False)
class Sight:
    lens: Lens
    world_from_depth: Pose
    room_m: NDArray[np.float32]
    limit_m: float

    @cached_property
    def range_m(self) -> float:
        readings = self.room_m[::8, ::8][self.room_m[::8, ::8] > 0]
        return min(self.limit_m, max(_LEAST_RANGE_M, float(np.quantile(readings, 0.995)) if len(readings) else 0))

    @cached_property
    def _free_m(self) -> NDArray[np.float32]:
        """How far each pixel sees.

        A small hole in the readings is a dark thing, such as a monitor, about as far as what is round it. A large one
        is a far or dark background, where the sensor's light falls at all.
        """
        read, center = self.room_m > 0, np.array([self.lens.width, self.lens.height]) / 2
        lit = np.zeros(read.shape, np.uint8)
        if read.any():
            middle = cv2.ellipse2Poly(center.astype(int), (_SURELY_LIT * center).astype(int), 0, 0, 360, 10)
            points = np.concatenate([middle, 4 * np.argwhere(read[::4, ::4])[:, ::-1]]).astype(np.int32)
            cv2.fillConvexPoly(lit, cv2.convexHull(points), 1)
        square = np.ones((round(_HOLE * self.lens.width) | 1,) * 2, np.uint8)
        around_m = cv2.erode(np.where(read, self.room_m, _OPEN_M), square)
        small = cv2.erode((around_m < _OPEN_M).view(np.uint8), square) > 0
        return np.where(read, self.room_m, lit * np.where(small, around_m, _OPEN_M)).astype(np.float32)

    def surface_points(self) -> NDArray[np.float64]:
        """In the world. Resampled so that neighbours are less than a cell apart, or rays would slip through walls."""
        scale = 1.3 * self.range_m / CELL_M / self.lens.fx
        size = max(1, round(scale * self.lens.width)), max(1, round(scale * self.lens.height))
        z = cv2.resize(self.room_m, size, interpolation=cv2.INTER_NEAREST_EXACT)
        return transform(self.world_from_depth, (self.lens.resized(*size).rays * z[..., None])[z > 0])

    def evidence(self, places_m: NDArray[np.float64], posture: Posture, blind: int = 0) -> NDArray[np.float32]:
        """The evidence that it would have of someone at each floor point, with the `blind` tiles lost."""
        free_m = self._free_m * ~tile_flags(blind, self.room_m.shape) if blind else self._free_m
        clear_m = posture.clear_m * min(1.0, self.lens.fx / _USUAL_FOCAL_PX) ** 0.25
        depths_m = self._depths_m(places_m, posture.parts_m, free_m, CELL_M, self.range_m)
        return np.square(np.square(np.minimum(1, clear_m / depths_m))) @ np.array(posture.weights, np.float32)

    def sees_through(self, places_m: NDArray[np.float64], heights_m: NDArray[np.float64]) -> NDArray[np.bool_]:
        """(places, heights): whether the room is known to have nothing there, nor a cell to any side."""
        sides = (places_m + CELL_M * np.array(step) for step in ((1, 0), (-1, 0), (0, 1), (0, -1)))
        return np.isfinite(sum(self._depths_m(each, heights_m, self._free_m, 0.0, np.inf) for each in sides))

    def _depths_m(
        self,
        places_m: NDArray[np.float64],
        heights_m: NDArray[np.float64] | tuple[float, ...],
        free_m: NDArray[np.float32],
        slack_m: float,
        range_m: float,
    ) -> NDArray[np.float32]:
        pose = invert(self.world_from_depth)
        return _look(places_m, np.array(heights_m), pose, self.lens.parameters, free_m, slack_m, float(range_m))


@kernel
def _look(
    places_m: NDArray[np.float64],
    heights_m: NDArray[np.float64],
    depth_from_world: Pose,
    lens: NDArray[np.float64],
    free_m: NDArray[np.float32],
    slack_m: float,
    range_m: float,
) -> NDArray[np.float32]:
    """The depth of each height over each place; infinite where the camera would not see it."""
    height, width = free_m.shape
    depths_m = np.full((len(places_m), len(heights_m)), np.inf, np.float32)
    for n in range(len(places_m)):
        for k in range(len(heights_m)):
            x, y, z = move(depth_from_world, places_m[n, 0], places_m[n, 1], heights_m[k])
            if _NEAREST_M < z < range_m:
                u, v = pixel_of(x, y, z, lens)
                if 0 <= u < width - 1 and 0 <= v < height - 1 and z < free_m[int(v + 0.5), int(u + 0.5)] + slack_m:
                    depths_m[n, k] = z
    return depths_m
