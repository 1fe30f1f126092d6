"""A room, a rig and a play, all decided by the settings and their seed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage

from mmptrack.errors import MmptrackError
from mmptrack.geometry.poses import Pose, invert
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.chance import one_of
from mmptrack.simulation.people.bank import load_bodies
from mmptrack.simulation.people.crowd import choreograph
from mmptrack.simulation.rooms import lookalikes
from mmptrack.simulation.rooms.building import WIDE_OPEN_RAD, Door
from mmptrack.simulation.rooms.catalogue import load_furniture
from mmptrack.simulation.rooms.furniture import Piece, office_chair
from mmptrack.simulation.rooms.kinds import KINDS, Interior, make_room
from mmptrack.simulation.rooms.layout import cell_centres, with_piece
from mmptrack.simulation.sensors.color import ColorSensor
from mmptrack.simulation.sensors.depth_noise import DepthSensor
from mmptrack.simulation.sensors.devices import MAKES, SensorModel, azure_kinect
from mmptrack.simulation.sensors.markers import Printout, place_markers
from mmptrack.simulation.sensors.render import Renderer, Triangles
from mmptrack.simulation.sensors.rigs import FAR_RANGE_M, USEFUL_RANGE_M, covering_rig, displaced, far_rig
from mmptrack.simulation.shapes import Span
from mmptrack.simulation.world import Floor, Mesh, Person, Play, WorldState

_FAR_ROOM_M = (7.0, 10.5)
_SLIDE_M = 0.6
_SLIDE_S = 1.5
_MOVABLE = (lookalikes.laden_chair, office_chair, lookalikes.coat_rack, lookalikes.boxes, lookalikes.floor_lamp)


@dataclass(frozen=True, eq=False)
class SimulatedCamera:
    name: str
    device: SensorModel
    depth: DepthSensor | None
    color: ColorSensor | None

    @property
    def labelled(self) -> Renderer:
        """The view that boxes are drawn in."""
        sensor = self.color or self.depth
        assert sensor is not None
        return sensor.view


def mount(
    name: str,
    device: SensorModel,
    world_from_depth: Pose,
    room: Triangles,
    rng: Generator,
    *,
    depth: bool = True,
    color: bool = True,
    misalignment_m: float = 0.0,
) -> SimulatedCamera:
    """Put a device in a room. Its colour camera is off by `misalignment_m`, 2 m ahead, from where the factory says."""
    world_from_color = displaced(world_from_depth @ invert(device.color_from_depth), misalignment_m, rng, lever_m=2)
    return SimulatedCamera(
        name,
        device,
        device.sensor(Renderer(device.depth_lens, world_from_depth, room), rng) if depth else None,
        ColorSensor(device.color_lens, world_from_color, room, rng) if color else None,
    )


@dataclass(frozen=True, eq=False)
class Scenario:
    room: Interior
    cameras: tuple[SimulatedCamera, ...]
    markers: tuple[Printout, ...]
    play: Play


def make_scenario(settings: SimulationSettings) -> Scenario:
    """Room, rig, markers and people each draw their own numbers, so that changing one leaves the earlier alone."""
    rng = np.random.default_rng([settings.seed, *settings.room.encode()])
    for_room, for_rig, for_markers, for_people = rng.spawn(4)
    if settings.take > 1:
        for_people = np.random.default_rng([settings.seed, *settings.room.encode(), 0, settings.take])
    catalogue = load_furniture(settings.furniture, settings.held_out) if settings.furniture else None
    bodies = load_bodies(settings.bodies, settings.held_out) if settings.bodies else None
    size_m = settings.size_m or (_FAR_ROOM_M if settings.far else None)
    room = make_room(settings.room, for_room, size_m, catalogue, doorways=settings.doors)
    cameras = _rig(room, settings, for_rig)
    floor, slides = _movables(room, settings, for_room)
    markers = _markers(replace(room, floor=floor), cameras, settings, for_markers)
    crowd = partial(choreograph, floor, for_people, settings.people, settings.duration_s, bodies, settings.alike)
    where = _watched(room, cameras, FAR_RANGE_M if settings.far else (0, USEFUL_RANGE_M))
    if settings.far and not where.any():
        raise MmptrackError(
            f"No floor of this room is {FAR_RANGE_M[0]:g} m from the cameras. --far needs a longer one."
        )
    people = crowd(
        still=settings.still, carts=settings.carts, hard=settings.hard, where=where, groups=settings.group_sizes
    )

    def play(time_s: float) -> WorldState:
        moment = people(time_s)
        doors = [_swung(door, moment.people) for door in room.doors]
        return replace(moment, props=(*moment.props, *doors, *(slide.at(time_s) for slide in slides)))

    return Scenario(room, cameras, tuple(markers), play)


def _rig(room: Interior, settings: SimulationSettings, rng: Generator) -> tuple[SimulatedCamera, ...]:
    count, scene = settings.cameras or KINDS[settings.room].cameras, Triangles.still(room.mesh)
    make = MAKES[settings.sensor]
    if settings.is_azure_kinect and settings.color != "OFF":
        make = partial(azure_kinect, depth_mode=settings.sensor, color_mode=settings.color)
    devices = [make(rng) for _ in range(count + settings.color_only_cameras)]
    poses = far_rig(room, len(devices)) if settings.far else covering_rig(room, devices[0], count, rng)
    if len(poses) < len(devices):
        poses += covering_rig(room, devices[0], settings.color_only_cameras, rng, beside=poses)
    color, off_m = settings.color != "OFF", settings.misalignment_m
    return tuple(
        mount(f"cam{n}", device, pose, scene, rng, depth=n < count, color=color, misalignment_m=off_m)
        for n, (device, pose) in enumerate(zip(devices, poses, strict=True))
    )


def _markers(
    room: Interior, cameras: Sequence[SimulatedCamera], settings: SimulationSettings, rng: Generator
) -> list[Printout]:
    sensors = [camera.color for camera in cameras if camera.color]
    if not sensors:
        return []
    views = [sensor.view for sensor in sensors]
    markers = place_markers(room, views, rng, settings.marker_size_m, settings.markers_per_view, settings.wall_markers)
    for sensor in sensors:
        sensor.add_markers(markers)
    return markers


def _watched(room: Interior, cameras: Sequence[SimulatedCamera], range_m: Span) -> NDArray[np.bool_]:
    """The floor on which some depth camera would see a person's chest within `range_m`, and none from nearer."""
    watched = room.floor.free & room.inside
    spots = cell_centres(room.floor, watched)
    chests = np.column_stack([spots, np.full(len(spots), 1.3)])
    too_near, seen = (np.any([c.depth.sees(chests, m) for c in cameras if c.depth], axis=0) for m in range_m)
    watched[watched.copy()] = seen & ~too_near
    return watched


def _swung(door: Door, people: Sequence[Person]) -> Mesh:
    """A door opens as someone comes near."""
    x, y = door.middle_m
    nearest_m = min((np.hypot(person.x_m - x, person.y_m - y) for person in people), default=np.inf)
    return door.opened(WIDE_OPEN_RAD * np.clip((2.0 - nearest_m) / 0.6, 0, 1))


@dataclass(frozen=True)
class _Slide:
    mesh: Mesh
    start: NDArray[np.float64]  # x, y, heading
    end: NDArray[np.float64]
    time_s: float

    def at(self, time_s: float) -> Mesh:
        return self.mesh.placed(
            *self.start + (self.end - self.start) * np.clip((time_s - self.time_s) / _SLIDE_S, 0, 1)
        )


def _movables(room: Interior, settings: SimulationSettings, rng: Generator) -> tuple[Floor, list[_Slide]]:
    """Furniture that is moved, and the floor that it and the open doors leave free."""
    floor, slides = with_piece(room.floor, Piece(tuple(door.opened(WIDE_OPEN_RAD) for door in room.doors))), []
    for _ in range(settings.moved_furniture):
        clearance_m = ndimage.distance_transform_edt(floor.free & room.inside) * floor.cell_m
        spots = cell_centres(floor, (clearance_m > 1.1) & (clearance_m < 1.3))
        for door in room.doors:
            spots = spots[np.linalg.norm(spots - door.middle_m, axis=1) > 2]
        if len(spots):
            middle, bearing = np.append(rng.choice(spots), rng.uniform(0, 7)), rng.uniform(0, 7)
            half = np.array([np.cos(bearing), np.sin(bearing), rng.normal()]) * _SLIDE_M / 2
            mesh = one_of(rng, _MOVABLE)(rng).mesh
            slides.append(_Slide(mesh, middle - half, middle + half, rng.uniform(0.2, 0.8) * settings.duration_s))
            floor = with_piece(floor, Piece((mesh.placed(*middle - half), mesh.placed(*middle + half))))
    return floor, slides
