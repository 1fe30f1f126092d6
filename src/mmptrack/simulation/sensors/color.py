"""Colour pictures: shaded triangles, a patterned room, and each camera's own idea of white."""

from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import Pose, move
from mmptrack.jit import kernel
from mmptrack.simulation.sensors.markers import Printout, draw_marker
from mmptrack.simulation.sensors.render import Renderer, Triangles, height_above

_GRAIN_SLACK_PX = 64
_GRAIN_LEVELS = 8
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 88, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_422)


class ColorSensor:
    def __init__(self, lens: Lens, world_from_color: Pose, room: Triangles, rng: np.random.Generator):
        warmth, tint = rng.uniform(-0.1, 0.1), rng.uniform(-0.03, 0.03)
        self._gain = rng.uniform(0.85, 1.15) * np.array([1 - warmth, 1 + tint, 1 + warmth])
        self.view = Renderer(lens, world_from_color, room, partial(_shaded, self._gain))
        _pattern(self._backdrop, lens.rays, self.view.room.z_m, world_from_color)
        shape = lens.height + _GRAIN_SLACK_PX, lens.width + _GRAIN_SLACK_PX
        self._grain = cv2.cvtColor(rng.integers(_GRAIN_LEVELS, size=shape, dtype=np.uint8), cv2.COLOR_GRAY2BGR)

    @property
    def _backdrop(self) -> NDArray[np.uint8]:
        return _channels(self.view.room.paint)

    def add_markers(self, markers: Sequence[Printout]) -> None:
        for marker in markers:
            draw_marker(self._backdrop[..., :3], self.view, marker, 22 * self._gain, 190 * self._gain)

    def photograph(self, moving: Triangles, rng: np.random.Generator) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
        """A BGR picture, and each person's extents as `Renderer.render` gives them."""
        canvas, extents = self.view.render(moving)
        picture = cv2.cvtColor(_channels(canvas.paint), cv2.COLOR_BGRA2BGR)
        (top, left), (height, width) = rng.integers(_GRAIN_SLACK_PX, size=2), canvas.paint.shape
        return cv2.add(picture, self._grain[top : top + height, left : left + width], dst=picture), extents


def encode_jpeg(picture: NDArray[np.uint8]) -> bytes:
    return cv2.imencode(".jpg", picture, _JPEG)[1].tobytes()


def _channels(paint: NDArray[np.uint32]) -> NDArray[np.uint8]:
    return paint.view(np.uint8).reshape(*paint.shape, 4)


def _shaded(gain: NDArray[np.float64], scene: Triangles, eye_m: NDArray[np.float64]) -> NDArray[np.uint32]:
    return _shade(scene.planes, scene.mesh.colors, eye_m, gain)


@kernel
def _shade(
    planes: NDArray[np.float32], colors: NDArray[np.uint8], eye: NDArray[np.float64], gain: NDArray[np.float64]
) -> NDArray[np.uint32]:
    """Lit from all round, and more from above and one side, on whichever face is turned to the eye."""
    paint = np.zeros(len(planes), np.uint32)
    for t in range(len(planes)):
        facing = 0.42 * planes[t, 0] + 0.24 * planes[t, 1] + 0.87 * planes[t, 2]
        light = 0.8 + 0.24 * facing * np.sign(height_above(planes, t, eye))
        for channel in range(3):
            paint[t] |= min(255, int(colors[t, channel] * light * gain[channel])) << 8 * channel
    return paint


@kernel
def _pattern(picture: NDArray[np.uint8], rays: NDArray[np.float32], z_m: NDArray[np.float32], pose: Pose) -> None:
    """Tiles on the floor and pools of light everywhere, fixed to the world so that all cameras agree on them."""
    for v, u in np.ndindex(picture.shape[:2]):
        depth_m = float(z_m[v, u])
        x, y, z = move(pose, rays[v, u, 0] * depth_m, rays[v, u, 1] * depth_m, depth_m)
        light = 0.93 + 0.07 * np.sin(1.1 * x + z) * np.sin(0.9 * y + 1)
        if z < 0.002:
            light *= 1 - 0.02 * ((np.floor(x / 0.6) * 7 + np.floor(y / 0.6) ** 2 * 3) % 5)
        for channel in range(3):
            picture[v, u, channel] = picture[v, u, channel] * light if light > 0 else 0
