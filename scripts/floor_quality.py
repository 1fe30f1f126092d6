"""How often one simulated depth camera gets the right floor, is refused, or gets a wrong one.

python scripts/floor_quality.py [--seed 1000] [--count 100]
"""

import logging
from collections import Counter
from types import SimpleNamespace

import numpy as np
import typer

from mmptrack.calibration.poses.floor import floor_from_depth
from mmptrack.calibration.poses.graph import Rig
from mmptrack.calibration.room.scan import scan_camera
from mmptrack.errors import MmptrackError
from mmptrack.geometry.planes import GROUND, height, move_plane
from mmptrack.geometry.poses import invert
from mmptrack.session.camera import Camera
from mmptrack.simulation.people.crowd import choreograph
from mmptrack.simulation.rooms.kinds import KINDS, make_room
from mmptrack.simulation.rooms.layout import cell_centres
from mmptrack.simulation.sensors.devices import MAKES
from mmptrack.simulation.sensors.render import Renderer, Triangles
from mmptrack.simulation.sensors.rigs import aimed, sketch

SENSORS = ("NFOV_UNBINNED", "kinect-v2", "structured-light", "structured-light", "stereo")
MOUNTS = {  # the height in metres, and the pitch in degrees below the horizon
    "high": ((2.0, 3.3), (15, 55)),
    "low": ((0.7, 1.8), (0, 25)),
    "looking up": ((0.6, 1.6), (-15, 0)),
    "overhead": ((2.6, 4.0), (65, 95)),
}
PICTURES = 32
RIGHT_M, RIGHT_DEG = 0.1, 3.0


class HeldDepth(SimpleNamespace):
    def __len__(self):
        return len(self.pictures)

    def read(self, index):
        return self.pictures[index]


def random_pose(room, mount, rng):
    size = np.array([room.width_m, room.length_m])
    place, target = rng.uniform(0.2, size - 0.2), size * rng.uniform(0.25, 0.75, 2)
    if mount != "overhead":
        axis = rng.integers(2)
        place[axis] = rng.choice([0.2, size[axis] - 0.2])
    z_m, pitch_deg = (rng.uniform(*limits) for limits in MOUNTS[mount])
    roll_deg = rng.normal(0, 3) + (rng.choice([90, 180, -90, rng.normal(0, 20)]) if rng.random() < 0.15 else 0)
    eye = np.array([*place, min(z_m, room.height_m - 0.1)])
    return aimed(eye, np.arctan2(*(target - place)[::-1]), np.radians(pitch_deg), np.radians(roll_deg))


def film(seed):
    """A camera with its true floor. A fifth of the floors return no depth, and a sixth of the rooms are empty."""
    rng = np.random.default_rng(seed)
    mount, device = list(MOUNTS)[seed % len(MOUNTS)], MAKES[rng.choice(SENSORS)](rng).binned(2)
    while True:
        room = make_room(
            rng.choice([kind for kind in KINDS if kind not in ("hall", "warehouse")]), rng, clutter=rng.uniform(0, 0.5)
        )
        scene, pose = Triangles.still(room.mesh), random_pose(room, mount, rng)
        glimpse, watched = Renderer(sketch(device.depth_lens), pose, scene), room.floor.free & room.inside
        spots = cell_centres(room.floor, watched)
        watched[watched.copy()] = glimpse.sees(np.column_stack([spots, np.full(len(spots), 1.15)]), 7.0)
        if watched.sum() * room.floor.cell_m**2 > 2 and (glimpse.room.z_m < 0.6).mean() < 0.2:
            break
    view, floor = Renderer(device.depth_lens, pose, scene), move_plane(invert(pose), GROUND)
    people, duration_s = int(rng.choice([0, 1, 1, 2, 4, 7])), rng.uniform(8, 25)
    sensor, play = device.sensor(view, rng), choreograph(room.floor, rng, people, duration_s, where=watched)
    bare = height(floor, np.nan_to_num(view.lens.rays) * view.room.z_m[..., None]) < 0.01
    dark, pictures = rng.random() < 0.2, []
    for time_s in np.linspace(0, duration_s, PICTURES):
        canvas = view.render(Triangles.of(play(time_s)))[0]
        lost = dark & bare & (canvas.z_m == view.room.z_m)
        pictures.append(np.where(lost, 0, sensor.measure(canvas, rng)[0]))
    depth = HeldDepth(lens=view.lens, pictures=pictures, unit_m=0.001, times_s=np.linspace(0, duration_s, PICTURES))
    return SimpleNamespace(depth=depth, floor=floor, mount=mount, people=people, dark=dark)


def outcome(shot, stated_m=None, unit_m=0.001):
    depth = HeldDepth(**vars(shot.depth) | {"unit_m": unit_m})
    alone = {"cam0": np.eye(4)}
    try:
        scans = {"cam0": scan_camera(Camera("cam0", depth, None, np.eye(4)))}
        floor = floor_from_depth(alone, scans, {}, Rig(alone), stated_m)
    except MmptrackError as error:
        return "refused, naming the unit" if "depth_unit_m" in str(error) else "refused"
    tilt_deg = np.degrees(np.arccos(min(1, floor[:3] @ shot.floor[:3])))
    return "right" if abs(floor[3] - shot.floor[3]) < RIGHT_M and tilt_deg < RIGHT_DEG else "wrong"


def main(seed: int = 1000, count: int = 100):
    logging.disable(logging.WARNING)
    counts = {}
    for number in range(seed, seed + count):
        shot = film(number)
        stated_m = shot.floor[3] * np.random.default_rng(number).uniform(0.95, 1.05)
        row = f"{'People' if shot.people else 'Nobody'}, {'dark floor' if shot.dark else 'floor returns depth'}"
        counts.setdefault(row, Counter())[outcome(shot)] += 1
        counts.setdefault("~ All, height stated to 5 %", Counter())[outcome(shot, stated_m)] += 1
        counts.setdefault("~ All, depth in quarter millimetres", Counter())[outcome(shot, unit_m=0.004)] += 1
    for row, found in sorted(counts.items()):
        print(f"{row.removeprefix('~ '):36}", ", ".join(f"{n} {name}" for name, n in sorted(found.items())))


if __name__ == "__main__":
    typer.run(main)
