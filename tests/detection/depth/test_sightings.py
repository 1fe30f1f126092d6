"""A short take of flat figures and boards, drawn for one level camera with depth and one without."""

import cv2
import numpy as np
import pytest
import yaml

from mmptrack.depth.rig import DepthRig
from mmptrack.depth.viewpoint import viewpoints
from mmptrack.detection.depth.background_model import BackgroundModel
from mmptrack.detection.depth.detector import Detector, FrameBodies
from mmptrack.detection.depth.doubles import find_doubles
from mmptrack.detection.depth.network import Network
from mmptrack.detection.depth.sightings import SightingMeter, summarise
from mmptrack.detection.depth.sightlines import sample_pictures
from mmptrack.fusion.room import Room
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import look_at
from mmptrack.geometry.shapes import DIRECTIONS, SLICES
from mmptrack.session.calibration import Calibration
from mmptrack.session.session import open_session

LENS = Lens(320, 240, 250, 250, 159.5, 119.5)
EYES_M = {"depth": 0.0, "plain": 1.5}  # X of each; both are 1 m up at Y = 0, and look along Y
FRAMES, LAST = 16, 15
COLUMN = np.full((1, SLICES, DIRECTIONS), 0.2, np.float32)


def board(y_m, left_m, right_m, bottom_m=0.0, top_m=1.8, grey=60, reads=True, only=None):
    return y_m, left_m, right_m, bottom_m, top_m, grey, reads, only


def figure(x_m, y_m=3.85, **looks):
    return board(y_m, x_m - 0.19, x_m + 0.19, grey=220, **looks)


def drawn(camera, boards, frame):
    depth, picture = np.full((240, 320), 6000, np.uint16), np.full((240, 320, 3), 128, np.uint8)
    for y_m, left_m, right_m, bottom_m, top_m, grey, reads, only in sorted(boards, key=lambda each: -each[0]):
        x_m, z_m = EYES_M[camera] + y_m * LENS.rays[..., 0], 1 - y_m * LENS.rays[..., 1]
        inside = (left_m < x_m) & (x_m < right_m) & (bottom_m < z_m) & (z_m < top_m) & (only in (None, camera))
        depth[inside], picture[inside] = 1000 * y_m * reads, grey
    return depth + np.random.default_rng(frame).integers(0, 9, depth.shape, np.uint16) * (depth > 0), picture


@pytest.fixture(scope="module")
def network():
    return Network()


@pytest.fixture
def take(tmp_path, network):
    def make(last, always=()):
        """Someone crosses the room. The last frame shows those boards instead."""
        lens = {"width": 320, "height": 240, "fx": 250, "fy": 250, "cx": 159.5, "cy": 119.5}
        cameras = {name: {"color": f"{name}/color", "color_intrinsics": lens, "time_offset_s": 0} for name in EYES_M}
        cameras["depth"] |= {"depth": "depth/depth", "depth_intrinsics": lens, "color_from_depth": np.eye(4).tolist()}
        (tmp_path / "session.yaml").write_text(yaml.safe_dump({"fps": 15, "cameras": cameras}))
        for frame in range(FRAMES):
            boards = [*always, *(last if frame == LAST else [figure(-1 + frame / 5)])]
            for name in EYES_M:
                for stream, image in zip(("depth", "color"), drawn(name, boards, frame), strict=True):
                    (tmp_path / name / stream).mkdir(parents=True, exist_ok=True)
                    cv2.imwrite(str(tmp_path / name / stream / f"{frame:02d}.png"), image)
        poses = {name: look_at((x_m, 0, 1), (x_m, 5, 1)) for name, x_m in EYES_M.items()}
        rig = DepthRig(open_session(tmp_path), Calibration(poses))
        background = rig.background("depth", range(FRAMES), FRAMES).background
        model = BackgroundModel.of(Room.build([rig.views["depth"]], [background], 10), network, 1)
        views = viewpoints(rig.session.cameras, rig.calibration, rig.room_m({"depth": background}))
        meter = SightingMeter(rig, model.room, views, sample_pictures(rig, range(FRAMES), 1), 1)
        model.scene.fuse(rig.read(LAST))
        return model, meter

    return make


def sighted(model, meter):
    body = FrameBodies(np.ones(1, np.float32), np.array([[0, 4, 0, 1.8]]), COLUMN, np.ones(1), np.zeros(1, bool))
    found = summarise(body, meter.measure(LAST, model.scene, body))
    return dict(zip(EYES_M, found.sightings[0, :, 0], strict=True)), found


RACK = [board(2.5, x_m, x_m + 0.06, top_m=2.4, only="depth") for x_m in np.arange(-1, 1, 0.1)]


@pytest.mark.parametrize(
    ("last", "always", "in_depth", "in_plain"),
    [
        ([], [], 1, 1),
        ([board(3, -0.3, 0.7, top_m=2)], [], 0, 0),
        ([board(3, -0.3, 0.7, top_m=0.92)], [], 0.56, 0.56),
        ([], RACK, 0.42, None),
        ([], [board(1, 0.9, 1.4, top_m=2, only="plain")], 1, 0),
        ([], [board(2, -0.3, 0.3, top_m=0.95, reads=False, only="depth")], 0.56, 1),
    ],
    ids=["clear view", "door", "cart", "open rack", "shelf that no depth camera faces", "shelf that returns no depth"],
)
def test_visibility_follows_what_the_frame_shows(take, last, always, in_depth, in_plain):
    visibility, _ = sighted(*take([figure(0), *last], always))
    assert visibility["depth"] == pytest.approx(in_depth, abs=0.08)
    assert in_plain is None or visibility["plain"] == pytest.approx(in_plain, abs=0.08)


def test_a_body_that_is_not_there_owns_nothing_and_is_hollow(take):
    _, there = sighted(*take([figure(0)]))
    visibility, gone = sighted(*take([]))
    assert there.own_m2[0] == pytest.approx(0.68, abs=0.08) and there.hollow[0] < 0.15
    assert (visibility["depth"], gone.own_m2[0] < 0.01, gone.hollow[0] > 0.9) == (0, True, True)


def test_a_second_body_on_the_same_readings_is_a_double_and_a_neighbour_is_not(take):
    model, _ = take([figure(0), figure(0.42)])
    bodies = np.array([[0, 4, 0, 1.8], [0.04, 3.75, 0, 1.8], [0.42, 4, 0, 1.8]])
    doubles = find_doubles(model.scene, bodies, np.repeat(COLUMN, 3, axis=0), np.array([0.99, 0.7, 0.9], np.float32))
    assert doubles.tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("top", "found"),
    [(board(3, -0.08, 0.08, 1.5, 1.72), True), (board(3, -0.4, 0.4, 1.5, 1.72), False)],
    ids=["head", "sign"],
)
def test_a_head_over_a_hole_is_someone_in_dark_clothes(take, network, top, found):
    model, _ = take([top, board(3, -0.22, 0.22, top_m=1.5, reads=False)])
    people = Detector(network, model.still).detect(model.scene, 0)
    assert people.bodies[people.dark].tolist() == [pytest.approx([0, 3, 0, 1.72], abs=0.13)] * found
