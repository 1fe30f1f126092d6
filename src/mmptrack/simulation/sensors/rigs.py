"""Where cameras go."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import Pose, look_at, make_pose
from mmptrack.simulation.rooms.building import WIDE_OPEN_RAD
from mmptrack.simulation.rooms.kinds import Interior
from mmptrack.simulation.rooms.layout import cell_centres
from mmptrack.simulation.sensors.devices import SensorModel
from mmptrack.simulation.sensors.render import Renderer, Triangles
from mmptrack.simulation.world import merge

USEFUL_RANGE_M = 7.0
FAR_RANGE_M = (5.0, 9.0)
_WORTH_OF_A_FURTHER_VIEW = 0.25


def aimed(eye_m: NDArray[np.float64], heading_rad: float, down_rad: float, roll_rad: float = 0.0) -> Pose:
    """`world_from_camera`, looking that far below the horizon."""
    level = look_at(eye_m, eye_m + np.array([np.cos(heading_rad), np.sin(heading_rad), 0]))
    return level @ make_pose(Rotation.from_euler("XZ", [-down_rad, roll_rad]).as_matrix(), np.zeros(3))


def displaced(world_from_camera: Pose, error_m: float, rng: Generator, lever_m: float = 3.0) -> Pose:
    """The pose as a flawed calibration has it: a point `lever_m` ahead is moved by exactly `error_m`."""
    shift, turn = rng.normal(size=3), rng.normal(size=3) / lever_m
    turn *= np.sign(shift @ np.cross(turn, (0, 0, 1)))  # or the two could cancel there, and be large elsewhere
    scale = error_m / np.linalg.norm(shift + np.cross(turn, (0, 0, lever_m)))
    return world_from_camera @ make_pose(Rotation.from_rotvec(turn * scale).as_matrix(), shift * scale)


def sketch(lens: Lens) -> Lens:
    """The lens with just enough pixels to tell what it would see."""
    return lens.resized(64, round(64 * lens.height / lens.width))


def covering_rig(
    room: Interior, device: SensorModel, count: int, rng: Generator, beside: Sequence[Pose] = ()
) -> list[Pose]:
    """Poses under the ceiling, chosen so that heads and hips are seen everywhere, and from several sides."""
    spots = cell_centres(room.floor, room.floor.free & room.inside)
    spots = spots[rng.choice(len(spots), 1500)]
    points = np.column_stack([spots, np.resize([0.8, 1.3, 1.8], len(spots))])
    doors = [door.opened(angle) for door in room.doors for angle in (0.5, WIDE_OPEN_RAD)]
    scene, small = Triangles.still(merge([room.mesh, *doors])), sketch(device.depth_lens)
    lit = device.lit(small.rays[..., 0], small.rays[..., 1]) > 0
    poses = [*beside, *_mounts(room, count + len(beside), rng)]
    seen = np.array([Renderer(small, pose, scene).sees(points, USEFUL_RANGE_M, within=lit) for pose in poses])
    eyes = np.array(poses)[:, :3, 3]
    # Each point counts twice, and once more as a face turned some way, which puts cameras on opposite sides.
    facing = rng.normal(size=spots.shape)
    seen = np.hstack([seen, seen, seen & (eyes[:, :2] @ facing.T > (spots * facing).sum(1))])
    apart_m = min(2.0, 0.5 * np.sqrt(room.width_m * room.length_m / count))

    def best_beside(others: list[int]) -> int:
        others = [*range(len(beside)), *others]
        gain = seen @ _WORTH_OF_A_FURTHER_VIEW ** seen[others].sum(0)
        crowding = (np.linalg.norm(eyes[:, None] - eyes[others], axis=2) < apart_m).sum(1)
        return int(np.argmax(np.where(crowding == crowding.min(), gain, -1)))

    chosen: list[int] = []
    for _ in range(count):
        chosen.append(best_beside(chosen))
    for _ in range(2 * count):
        chosen = [*chosen[1:], best_beside(chosen[1:])]
    middle = room.width_m / 2, room.length_m / 2
    return [poses[n] for n in sorted(chosen, key=lambda n: np.arctan2(*(eyes[n, :2] - middle)))]


def far_rig(room: Interior, count: int) -> list[Pose]:
    """Poses along the wall at y = 0, all aimed at a chest in the middle of `FAR_RANGE_M`."""
    chest = room.width_m / 2, sum(FAR_RANGE_M) / 2, 1.0
    xs = (np.arange(count) + 0.5) * room.width_m / count
    return [look_at((x, 0.5, min(2.6, room.height_m - 0.2)), chest) for x in xs]


def _mounts(room: Interior, count: int, rng: Generator) -> Iterator[Pose]:
    """Along the walls, and in a large room on a grid as well, each turned several ways."""
    spacing_m = max(1.5, (room.width_m + room.length_m) / max(9, count))
    xs, ys = (np.linspace(0.2, size - 0.2, int(size / spacing_m) + 2) for size in (room.width_m, room.length_m))
    for x in xs:
        for y in ys:
            on_wall = x in xs[[0, -1]] or y in ys[[0, -1]]
            if on_wall or min(room.width_m, room.length_m) > 9:
                eye = np.array([x, y, min(room.height_m - 0.2, rng.uniform(2.7, 3.1))])
                inward = np.arctan2(room.length_m / 2 - y, room.width_m / 2 - x)
                for turn in (-0.45, 0, 0.45) if on_wall else (0, 2.1, 4.2):
                    down = np.radians(rng.uniform(32, 46))
                    yield aimed(eye, inward + turn + rng.normal(0, 0.06), down, rng.normal(0, 0.015))
