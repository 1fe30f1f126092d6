"""A simulated room with coarse depth cameras, and video cameras of any lens and pose, all in memory."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import cv2
import numpy as np
from recordings import Held

from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import invert, look_at, transform
from mmptrack.session.camera import Camera, placeholder_lens
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.scenario import Scenario, make_scenario
from mmptrack.simulation.sensors.color import ColorSensor
from mmptrack.simulation.sensors.render import Renderer, Triangles

ORDINARY = Lens(320, 180, 230, 230, 162, 88, (-0.08, 0.02, 0, 0))
FISHEYE = Lens(320, 180, 150, 150, 158, 91, (4 / 15, 0, 0, 0, 0, 0.6, 0, 0))
NARROW = Lens(240, 180, 290, 290, 119, 90)


@dataclass(frozen=True, eq=False)
class Take:
    scenario: Scenario
    seconds: float

    @cached_property
    def room(self):
        return Triangles.still(self.scenario.room.mesh)

    @cached_property
    def world_from_depth(self):
        return {camera.name: camera.depth.view.world_from_camera for camera in self.scenario.cameras}

    @cached_property
    def depth_cameras(self):
        times_s, rng, cameras = np.arange(0, self.seconds, 0.2), np.random.default_rng(0), []
        scenes = [Triangles.of(self.scenario.play(time_s)) for time_s in times_s]
        for camera in self.scenario.cameras:
            small = camera.device.binned(2)
            sensor = small.sensor(Renderer(small.depth_lens, self.world_from_depth[camera.name], self.room), rng)
            pictures = [sensor.measure(sensor.view.render(scene)[0], rng)[0] for scene in scenes]
            cameras.append(Camera(camera.name, Held(times_s, pictures, small.depth_lens), None, np.eye(4)))
        return cameras

    def pose(self, x, y, height_m):
        """Looking at the middle of the room from those shares of its sides."""
        width_m, length_m = self.scenario.room.width_m, self.scenario.room.length_m
        return look_at((x * width_m, y * length_m, height_m), (width_m / 2, length_m / 2, 0.7))

    def film(self, lens, pose, late_s=0.0, fps=8):
        """A video without intrinsics, out of step with the depth, with shadows, changing exposure and compression."""
        rng, times_s = np.random.default_rng(1), np.arange(0.03, self.seconds, 1 / fps)
        sensor, pictures = ColorSensor(lens, pose, self.room, rng), []
        for time_s in times_s:
            moment = self.scenario.play(time_s)
            scene = Triangles.of(moment)
            shade = np.zeros((lens.height, lens.width), np.float32)
            for person in moment.people:
                _cast_shadow(shade, lens, pose, person)
            shade[sensor.view.render(scene)[0].z_m < sensor.view.room.z_m] = 0
            light = (1 + 0.15 * np.sin(time_s)) * (1 - 0.4 * shade)
            picture = np.clip(sensor.photograph(scene, rng)[0] * light[..., None], 0, 255).astype(np.uint8)
            pictures.append(cv2.imdecode(cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 60])[1], 1))
        color = Held(times_s - late_s, pictures, placeholder_lens(lens.width, lens.height))
        return Camera("cctv", None, color, np.eye(4), lens_known=False)

    def error_m(self, fit, lens, pose):
        """The root mean square by which the fit misplaces the heads and feet in view, at their own distance."""
        people = [person for time_s in np.arange(self.seconds) for person in self.scenario.play(time_s).people]
        points = np.array([(*_place(person), z_m) for person in people for z_m in (0, 1.7)])
        return misplacement_m(fit, lens, pose, points)


def misplacement_m(fit, lens, pose, points):
    seen = transform(invert(pose), points)
    apart_px = fit.lens.project(transform(invert(fit.world_from_color), points)) - lens.project(seen)
    apart_m = np.linalg.norm(apart_px, axis=1) * seen[:, 2] / lens.fx
    return np.sqrt(np.mean(apart_m[lens.contains(lens.project(seen))] ** 2))


def _place(person):
    return np.array([person.x_m, person.y_m])


def _cast_shadow(shade, lens, pose, person):
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    outline = _place(person) + np.column_stack([0.45 + 0.6 * np.cos(angles), 0.22 * np.sin(angles)])
    pixels = lens.project(transform(invert(pose), np.pad(outline, ((0, 0), (0, 1)))))
    if (np.abs(pixels) < 4 * lens.width).all():
        cv2.fillPoly(shade, [pixels.round().astype(np.int32)], 1.0, cv2.LINE_AA)


@cache
def take(seed=0, room="lobby", people=5, seconds=16, cameras=3):
    options = {"sensor": "NFOV_2X2BINNED", "color": "OFF", "duration_s": seconds}
    return Take(
        make_scenario(SimulationSettings(seed=seed, room=room, people=people, cameras=cameras, **options)), seconds
    )


def stating(camera, lens, focal_times=1.0):
    return camera.with_color_lens(replace(lens, fx=focal_times * lens.fx, fy=focal_times * lens.fy))
