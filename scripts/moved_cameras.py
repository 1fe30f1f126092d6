"""How often `annotate` refuses a camera that was moved after calibration, in crowded simulated rooms.

python scripts/moved_cameras.py [--seed 0] [--sensor NFOV_UNBINNED]
"""

import logging
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import typer
from scipy.spatial.transform import Rotation

from mmptrack.calibration.room.drift import check_camera, check_views
from mmptrack.calibration.room.fingerprint import encode
from mmptrack.depth.background import learn_background
from mmptrack.errors import MmptrackError
from mmptrack.geometry.poses import make_pose
from mmptrack.session.calibration import Calibration
from mmptrack.session.camera import Camera
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.scenario import make_scenario
from mmptrack.simulation.sensors.render import Renderer, Triangles

ROOMS = ("shop", "lobby", "workshop", "cafe", "office", "classroom", "home")
TIMES_S = np.linspace(0, 30, 24)
MOTIONS = {  # pitch and pan in degrees, and a slide to the right in metres
    "Not moved": (0, 0, 0),
    "Pitched 2°": (2, 0, 0),
    "Pitched 5°": (5, 0, 0),
    "Panned 2°": (0, 2, 0),
    "Panned 3°": (0, 3, 0),
    "Panned 6°": (0, 6, 0),
    "Panned 40°": (0, 40, 0),
    "Slid 15 cm": (0, 0, 0.15),
}


def moved(pose, pitch_deg, pan_deg, slide_m):
    pitch, pan = (Rotation.from_euler(*turn, degrees=True).as_matrix() for turn in (("x", pitch_deg), ("z", pan_deg)))
    return make_pose(pan @ pose[:3, :3] @ pitch, pose[:3, 3] + slide_m * pose[:3, 0])


def film(device, pose, room, scenes, rng):
    sensor = device.sensor(Renderer(device.depth_lens, pose, room), rng)
    return np.array([sensor.measure(sensor.view.render(scene)[0], rng)[0] for scene in scenes])


def refusals(settings):
    """For each camera in turn, the motions that are refused while the others stand still."""
    scenario, rng = make_scenario(settings), np.random.default_rng(settings.seed)
    room, crowds = Triangles.still(scenario.room.mesh), [Triangles.of(scenario.play(time_s)) for time_s in TIMES_S]
    empty = [Triangles.of(replace(scenario.play(0), people=()))] * 8
    devices = {camera.name: camera.device for camera in scenario.cameras}
    poses = {camera.name: camera.depth.view.world_from_camera for camera in scenario.cameras}
    extras = {}
    for name, device in devices.items():
        room_m = learn_background(film(device, poses[name], room, empty, rng), 0.001).depth * np.float32(0.001)
        extras[name] = {"room": encode(room_m, device.depth_lens)}
    calibration = Calibration(poses, frozenset(poses), extras)

    def check(name, pose):
        camera = Camera(name, SimpleNamespace(lens=devices[name].depth_lens, unit_m=0.001), None, np.eye(4))
        return check_camera(camera, calibration, TIMES_S, film(devices[name], pose, room, crowds, rng))

    unmoved = {name: check(name, pose) for name, pose in poses.items()}
    for name, pose in poses.items():
        for motion, amounts in MOTIONS.items():
            try:
                check_views(unmoved | {name: check(name, moved(pose, *amounts))})
            except MmptrackError:
                yield motion


def main(seed: int = 0, sensor: str = "NFOV_UNBINNED") -> None:
    logging.disable(logging.WARNING)
    common = {"seed": seed, "sensor": sensor, "cameras": 4, "color": "OFF", "duration_s": 30, "moved_furniture": 3}
    counts = Counter(motion for room in ROOMS for motion in refusals(SimulationSettings(room=room, **common)))
    print(f"| Motion | Refused, of {4 * len(ROOMS)} cameras |\n|---|---|")
    for motion in MOTIONS:
        print(f"| {motion} | {counts[motion]} |")


if __name__ == "__main__":
    typer.run(main)
