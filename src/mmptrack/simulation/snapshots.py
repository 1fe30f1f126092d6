"""Depth images to train on: any room, any rig, and people anywhere in it."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import Pose, make_pose
from mmptrack.simulation.chance import one_of, pick
from mmptrack.simulation.people.bodies import BodyBank
from mmptrack.simulation.people.scatter import scatter
from mmptrack.simulation.rooms.building import WIDE_OPEN_RAD
from mmptrack.simulation.rooms.catalogue import Catalogue, from_catalogue
from mmptrack.simulation.rooms.furniture import Piece
from mmptrack.simulation.rooms.kinds import KINDS, Interior, make_room
from mmptrack.simulation.rooms.layout import cell_centres, in_the_way, outline, with_piece
from mmptrack.simulation.rooms.lookalikes import LOOKALIKES
from mmptrack.simulation.rooms.mess import untidy
from mmptrack.simulation.sensors.depth_noise import DepthSensor
from mmptrack.simulation.sensors.devices import MAKES, SensorModel
from mmptrack.simulation.sensors.raster import FAR_M
from mmptrack.simulation.sensors.render import Renderer, Triangles
from mmptrack.simulation.sensors.rigs import aimed, displaced, sketch
from mmptrack.simulation.world import Floor, Mesh, Play, WorldState

_KIND_SHARES = {"classroom": 0.15, "home": 0.16, "office": 0.13, "shop": 0.11, "cafe": 0.09, "workshop": 0.09}
_KIND_SHARES |= {"lobby": 0.09, "corridor": 0.09, "hall": 0.06, "bare": 0.03}
_MAKE_SHARES = {"NFOV_UNBINNED": 0.33, "NFOV_2X2BINNED": 0.07, "WFOV_2X2BINNED": 0.1, "WFOV_UNBINNED": 0.02}
_MAKE_SHARES |= {"kinect-v2": 0.1, "structured-light": 0.28, "stereo": 0.1}
_CAMERA_SHARES = {1: 0.4, 2: 0.15, 3: 0.1, 4: 0.2, 5: 0.05, 6: 0.06, 8: 0.04}
_FARTHEST_M = 9.0


@dataclass(frozen=True, eq=False)
class StageCamera:
    view: Renderer
    sensor: DepthSensor
    believed_world_from_depth: Pose
    make: str

    @property
    def lens(self) -> Lens:
        return self.view.lens

    @property
    def world_from_depth(self) -> Pose:
        return self.view.world_from_camera


@dataclass(frozen=True, eq=False)
class Stage:
    room: Interior
    cameras: tuple[StageCamera, ...]
    in_view: NDArray[np.bool_]  # like `room.floor.free`: where some camera would see a person's chest
    background_removed: bool
    furniture: Catalogue | None = None
    bodies: BodyBank | None = None

    def cast(self, rng: Generator, count: int | None = None) -> Play:
        """People, mostly in view, among things that are not part of the empty room."""
        floor, props = self._props(rng)
        if count is None:
            area_m2 = (self.in_view & floor.free).sum() * floor.cell_m**2
            count = int(np.clip(area_m2 * rng.uniform(0.15, 0.6), 2, 14))
        play = scatter(floor, rng, count, self.bodies, self.in_view & floor.free)

        def furnished(time_s: float) -> WorldState:
            moment = play(time_s)
            return replace(moment, props=(*moment.props, *props))

        return furnished

    def shoot(self, moment: WorldState, rng: Generator) -> list[tuple[NDArray[np.uint16], NDArray[np.int32]]]:
        """For each camera: depth in mm, and the id of the person that each reading came from, or 0."""
        scene, ids = Triangles.of(moment), np.zeros(256, np.int32)
        ids[1 : len(moment.people) + 1] = [person.id for person in moment.people]
        shots = []
        for camera in self.cameras:
            canvas, _ = camera.view.render(scene)
            if self.background_removed:
                canvas.z_m[canvas.z_m == camera.view.room.z_m] = FAR_M
            depth_mm, owners = camera.sensor.measure(canvas, rng)
            shots.append((depth_mm, cv2.LUT(owners, ids)))
        return shots

    def _props(self, rng: Generator) -> tuple[Floor, list[Mesh]]:
        floor, props = self.room.floor, []
        for door in self.room.doors:
            if rng.random() < 0.6:
                props.append(door.opened(rng.uniform(0, WIDE_OPEN_RAD)))
                floor = with_piece(floor, Piece((props[-1],)))
        makers = [*LOOKALIKES, *from_catalogue(self.furniture) * 6]
        spots = cell_centres(floor, self.in_view & floor.free)
        for _ in range(rng.integers(2 + min(6, len(spots) // 1200))):
            made = one_of(rng, makers)(rng)
            for x, y in spots[rng.integers(len(spots), size=6)]:
                piece = made.placed(x, y, rng.uniform(0, 7))
                if floor.free[outline(floor, in_the_way(piece.mesh))].all():
                    floor = with_piece(floor, piece)
                    props.append(piece.mesh)
                    break
        return floor, props


def random_stage(rng: Generator, furniture: Catalogue | None = None, bodies: BodyBank | None = None) -> Stage:
    while True:
        kind, count, make = pick(rng, _KIND_SHARES), pick(rng, _CAMERA_SHARES), pick(rng, _MAKE_SHARES)
        size_m = rng.uniform(*KINDS[kind].width_m), rng.uniform(*KINDS[kind].length_m)
        if kind not in ("corridor", "hall"):
            size_m = size_m[0] * rng.uniform(0.8, 1.25), size_m[1] * rng.uniform(0.8, 1.25)
        height_m = rng.uniform(2.25, 2.7) if rng.random() < 0.3 else rng.uniform(2.7, 4.3)
        clutter = 0 if rng.random() < 0.15 else rng.uniform(0.1, 1)
        room = make_room(kind, rng, size_m, furniture, height_m=height_m, clutter=clutter, glossy=rng.random() < 0.2)
        room = untidy(room, rng, furniture) if rng.random() < 0.7 else room
        cameras, in_view = _random_rig(room, make, count, rng)
        if cameras:
            return Stage(room, cameras, in_view, rng.random() < (0.2 if count > 5 else 0.03), furniture, bodies)


def _random_rig(
    room: Interior, make: str, count: int, rng: Generator
) -> tuple[tuple[StageCamera, ...], NDArray[np.bool_]]:
    scene, free = Triangles.still(room.mesh), room.floor.free
    spots = cell_centres(room.floor, free)
    chests = np.column_stack([spots, np.full(len(spots), 1.15)])
    style = pick(rng, {"high": 0.55, "low": 0.17, "overhead": 0.13, "mixed": 0.15})
    error_m = rng.uniform(0.03, 0.12) if rng.random() < 0.15 else rng.uniform(0, 0.03)
    tilt = Rotation.from_rotvec([*rng.normal(0, np.radians(rng.choice([0.1, 0.1, 0.6])), 2), 0]).as_matrix()
    middle = np.array([room.width_m / 2, room.length_m / 2, 0])
    believed_from_world = make_pose(tilt, middle - tilt @ middle)
    binning = 2 if make in ("structured-light", "stereo") and rng.random() < 0.2 else 1
    cameras, in_view = [], np.zeros_like(free)
    for _ in range(count):
        device = _harsher(MAKES[make](rng), rng).binned(binning)
        reach_m = min(_FARTHEST_M, device.response.max_m, 0.7 * device.response.reach_m)
        small = sketch(device.depth_lens)
        for _ in range(12):
            pose = _random_pose(room, rng.choice(["high", "low", "overhead"]) if style == "mixed" else style, rng)
            glimpse = Renderer(small, pose, scene)
            seen = glimpse.sees(chests, reach_m) & (np.linalg.norm(chests - pose[:3, 3], axis=1) > 0.8)
            if seen.sum() * room.floor.cell_m**2 > 2 and (glimpse.room.z_m < 0.6).mean() < 0.2:
                view = Renderer(device.depth_lens, pose, scene)
                believed = believed_from_world @ displaced(pose, error_m * rng.uniform(0.5, 1), rng)
                cameras.append(StageCamera(view, device.sensor(view, rng), believed, make))
                in_view[free] |= seen
                break
    return tuple(cameras), in_view


def _harsher(device: SensorModel, rng: Generator) -> SensorModel:
    """Sunlight, dust and other cameras shorten the reach of real units by more than their data sheets say."""
    response = device.response
    reach_m, noise_m = response.reach_m * rng.uniform(0.6, 1.15), response.noise_m * rng.uniform(0.6, 1.7)
    disparity_noise_px = response.disparity_noise_px * np.exp(rng.uniform(-0.3, 0.9))
    response = response._replace(reach_m=reach_m, noise_m=noise_m, disparity_noise_px=disparity_noise_px)
    return replace(device, response=response)


def _random_pose(room: Interior, style: str, rng: Generator) -> Pose:
    size = np.array([room.width_m, room.length_m])
    place, target = rng.uniform(0.15, size - 0.15), size * rng.uniform(0.25, 0.75, 2)
    if style != "overhead" and rng.random() < 0.8:
        for axis in rng.permutation(2)[: rng.integers(1, 3)]:
            place[axis] = rng.choice([0.2, size[axis] - 0.2])
    heading, roll = np.arctan2(*(target - place)[::-1]), rng.normal(0, 0.04)
    if rng.random() < 0.15:
        roll += rng.choice([np.pi / 2, np.pi, -np.pi / 2, rng.normal(0, 0.3)])
    top_m = room.height_m - 0.1
    if style == "overhead":
        return aimed(np.array([*place, top_m * rng.uniform(0.9, 1)]), heading, np.radians(rng.uniform(70, 95)), roll)
    z_m = rng.uniform(0.8, 1.9) if style == "low" else rng.uniform(2.0, min(top_m, 3.5))
    down = np.arctan2(z_m - 0.9, rng.uniform(1.8, 5)) + rng.normal(0, 0.05)
    return aimed(np.array([*place, z_m]), heading, down, roll)
