"""A small rendered room in which a test lays out markers, people and furniture moment by moment."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from mmptrack.calibration.poses.sizes import StatedSizes
from mmptrack.calibration.solve import solve
from mmptrack.calibration.survey import survey_session
from mmptrack.geometry.poses import angle_between_deg, invert, look_at, make_pose
from mmptrack.pipeline.rig_check import check_rig
from mmptrack.pipeline.spans import asked_span
from mmptrack.progress import silent
from mmptrack.session.camera import Camera, ColorStream, DepthStream
from mmptrack.session.session import Session
from mmptrack.settings.annotate import DetectionSettings
from mmptrack.settings.calibrate import CalibrationSettings
from mmptrack.simulation.scenario import mount
from mmptrack.simulation.sensors.devices import azure_kinect
from mmptrack.simulation.sensors.markers import Printout, draw_marker
from mmptrack.simulation.sensors.render import Renderer, Triangles
from mmptrack.simulation.shapes import Finish, box
from mmptrack.simulation.world import WorldState, merge

GREY = Finish((120, 130, 140), 0.8)
FLOOR = box((-0.1, 6.1), (-0.1, 5.1), (-0.1, 0), GREY)
WALLS = [
    box(xs, ys, (0, 3), GREY)
    for xs, ys in [((-0.1, 0), (0, 5)), ((6, 6.1), (0, 5)), ((0, 6), (-0.1, 0)), ((0, 6), (5, 5.1))]
]
ROOM = Triangles.still(
    merge([FLOOR, *WALLS, box((3, 4), (4.5, 5), (0, 1.9), GREY), box((0, 0.6), (2, 3), (0, 0.8), GREY)])
)
POSES = {
    "left": look_at((0.3, 0.3, 2.6), (2.8, 2.3, 0.3)),
    "right": look_at((5.7, 0.4, 2.5), (3.2, 2.4, 0.3)),
    "back": look_at((1.6, 4.7, 2.7), (3.0, 2.0, 0.3)),
}


def turn(x_deg=0, y_deg=0, z_deg=0, shift_m=(0, 0, 0)):
    return make_pose(cv2.Rodrigues(np.radians([x_deg, y_deg, z_deg], dtype=float))[0], shift_m)


def lying(marker_id, x, y, size_m=0.3, **look):
    return Printout(marker_id, size_m, turn(z_deg=37 * marker_id, shift_m=(x, y, 0)), **look)


def spread(size_m=0.3, **look):
    places = [(2.1, 1.7), (3.0, 1.4), (3.9, 1.9), (2.2, 2.8), (3.1, 2.4), (3.8, 3.0)]
    return [lying(marker_id, x, y, size_m, **look) for marker_id, (x, y) in enumerate(places)]


def figure(x, y):
    """Of a person's size."""
    return box((x - 0.22, x + 0.22), (y - 0.14, y + 0.14), (0, 1.75), GREY)


class Held:
    """Pictures in memory."""

    files, unit_m = (), 0.001

    def __init__(self, lens, pictures):
        self.lens, self.pictures, self.times_s = lens, pictures, np.arange(len(pictures), dtype=float)

    def read(self, index, reduction=1):
        return self.pictures[index]


class HeldDepth(Held, DepthStream):
    pass


class HeldColor(Held, ColorStream):
    pass


@cache
def device():
    return azure_kinect(np.random.default_rng(1))


@cache
def mounted(name, misalignment_m=0.0):
    rng = np.random.default_rng(list(name.encode()))
    return mount(name, device(), POSES[name], ROOM, rng, misalignment_m=misalignment_m)


def film(markers, props=None, names=tuple(POSES), misalignment_m=0.0, color_only=(), hidden=None):
    """`markers` and `props` have a list for each moment. `hidden` has, by camera, the markers that it does not see."""
    rng, cameras = np.random.default_rng(0), {}
    scenes = [Triangles.of(WorldState((), tuple(things))) for things in props or [()] * len(markers)]
    for name in names:
        camera = mounted(name, misalignment_m)
        pictures = []
        for shown, scene in zip(markers, scenes, strict=True):
            picture = camera.color.photograph(scene, rng)[0]
            covered = camera.color.view.render(scene)[0].z_m < camera.color.view.room.z_m
            behind = picture[covered]
            for marker in shown:
                if marker not in (hidden or {}).get(name, ()):
                    draw_marker(picture, camera.color.view, marker, np.full(3, 25), np.full(3, 215))
            picture[covered] = behind
            pictures.append(picture)
        color = HeldColor(device().color_lens, pictures)
        if name in color_only:
            cameras[name] = Camera(name, None, color, np.eye(4))
        else:
            depths = [camera.depth.measure(camera.depth.view.render(scene)[0], rng)[0] for scene in scenes]
            cameras[name] = Camera(name, HeldDepth(device().depth_lens, depths), color, device().color_from_depth)
    return Session(Path("stage"), cameras)


def depth_camera(poses, props=None, room=ROOM, name="only"):
    """A coarse depth camera without colour, which is at `poses[i]` in picture i."""
    small, rng, sensors, pictures = device().binned(2), np.random.default_rng(0), {}, []
    for pose, things in zip(poses, props or [()] * len(poses), strict=True):
        if pose.tobytes() not in sensors:
            sensors[pose.tobytes()] = small.sensor(Renderer(small.depth_lens, pose, room), rng)
        sensor = sensors[pose.tobytes()]
        pictures.append(sensor.measure(sensor.view.render(Triangles.of(WorldState((), tuple(things))))[0], rng)[0])
    return Camera(name, HeldDepth(small.depth_lens, pictures), None, np.eye(4))


def with_lens(session, name, stream, **changes):
    camera = session.cameras[name]
    old = getattr(camera, stream)
    changed = replace(camera, **{stream: type(old)(replace(old.lens, **changes), old.pictures)})
    return Session(session.folder, session.cameras | {name: changed})


def outcome_of(session, survey=None, **options):
    settings = CalibrationSettings(**{"dictionary": "DICT_6X6_250", "marker_size_m": 0.3} | options)
    survey = survey or survey_session(session, settings, silent)
    return solve(session.cameras, survey, StatedSizes(settings.marker_size_m, settings.marker_sizes_m), settings)


def errors(outcome):
    """The worst camera's in mm and degrees, in a world that has the floor in common and the first camera's place."""
    found = {name: pose @ device().color_from_depth for name, pose in outcome.world_from_color.items()}
    first = next(iter(found))
    drift = POSES[first] @ invert(found[first])
    true_from_found = turn(z_deg=np.degrees(np.arctan2(drift[1, 0], drift[0, 0])))
    true_from_found[:2, 3] = (POSES[first] - true_from_found @ found[first])[:2, 3]
    pairs = [(true_from_found @ pose, POSES[name]) for name, pose in found.items()]
    return (
        1000 * max(np.linalg.norm(pose[:3, 3] - true[:3, 3]) for pose, true in pairs),
        max(angle_between_deg(*pair) for pair in pairs),
    )


def assert_accurate(outcome, mm=10, deg=0.15):
    assert outcome.faults == []
    error_mm, error_deg = errors(outcome)
    assert error_mm < mm
    assert error_deg < deg


def checked(calibration, *cameras):
    """The spans that `annotate` would work with."""
    session = Session(Path("stage"), {camera.name: camera for camera in cameras})
    asked = asked_span(session, calibration, DetectionSettings(), None, None)
    return [each.span for each in check_rig(session, [asked], asked)]
