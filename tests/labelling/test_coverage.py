from types import SimpleNamespace

import numpy as np
import pytest
from export import rig

from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import invert, look_at, transform
from mmptrack.labelling.coverage import Coverage
from mmptrack.session.calibration import Calibration
from mmptrack.session.camera import Camera

DEPTH, COLOR = Lens(**rig.DEPTH), Lens(**rig.COLOR)
HALL = np.array([[-4, -3, 0], [12, 3, 3.0]])
ALONG = look_at([-3.8, 0, 2.3], [1, 0, 1])
BACK = look_at([3.8, 0, 2.3], [-1, 0, 1])


def make_rig(poses, room=rig.ROOM, obstacles=(), reach_m=100, watcher=ALONG):
    """Depth cameras at `poses`, and the colour-only `watcher`."""
    cameras = {str(n): Camera(str(n), SimpleNamespace(lens=DEPTH), None, np.eye(4)) for n in range(len(poses))}
    depths = [rig.room_depth(pose, room, obstacles) for pose in poses]
    room_m = {name: depth * (depth < reach_m) for name, depth in zip(cameras, depths, strict=True)}
    cameras["watcher"] = Camera("watcher", None, SimpleNamespace(lens=COLOR), np.eye(4))
    return cameras, Calibration(dict(zip(cameras, [*poses, watcher], strict=True))), room_m


def is_masked(coverage, pose, point):
    u, v = COLOR.project(transform(invert(pose), point)).round().astype(int)
    return coverage.in_view(COLOR, pose, across=COLOR.width)[v, u]


def test_in_a_room_that_depth_sees_to_its_walls_only_the_rim_of_the_view_is_in_it():
    mask = Coverage.of(*make_rig([ALONG])).in_view(COLOR, ALONG)
    assert mask.mean() < 0.07 and not mask[:150, 20:-20].any()


def test_people_beyond_the_reach_of_depth_are_in_it_from_head_to_foot():
    coverage = Coverage.of(*make_rig([ALONG], HALL, reach_m=6))
    assert is_masked(coverage, ALONG, [6, 1, 0.05]) and is_masked(coverage, ALONG, [4, -2, 1.75])
    assert not is_masked(coverage, ALONG, [0.5, 0, 0]) and not is_masked(coverage, ALONG, [6, 0, 2.9])


def test_the_range_of_detection_limits_a_sensor_that_reads_farther():
    arguments = make_rig([ALONG], HALL)
    assert not is_masked(Coverage.of(*arguments, range_m=20), ALONG, [9, 0, 1])
    assert is_masked(Coverage.of(*arguments, range_m=8), ALONG, [9, 0, 1])


def test_a_second_depth_camera_covers_what_the_first_cannot_reach():
    beside = look_at([6, -2.9, 2.3], [6, 0, 0.5])
    assert is_masked(Coverage.of(*make_rig([ALONG], HALL, reach_m=8)), beside, [6, 0, 0])
    assert not is_masked(Coverage.of(*make_rig([ALONG, beside], HALL, reach_m=8)), beside, [6, 0, 0])


def test_the_shadow_of_a_screen_counts_only_for_a_camera_that_sees_behind_it():
    coverage = Coverage.of(*make_rig([ALONG], obstacles=[np.array([[0, -1, 0], [0.1, 1, 2.6]])]))
    assert not is_masked(coverage, ALONG, [1.5, 0, 1])
    assert is_masked(coverage, BACK, [1.5, 0, 1])


def test_an_excluded_zone_is_in_it():
    coverage = Coverage.of(*make_rig([ALONG]), zones=[np.array([[1, 1], [2, 1], [2, 2], [1, 2]])])
    assert is_masked(coverage, ALONG, [1.5, 1.5, 1.7]) and not is_masked(coverage, ALONG, [1.5, -1, 1])


@pytest.mark.parametrize(("target", "least", "most"), [([1, 0, 1], 0, 0.01), ([-8, 0, 1], 0.5, 1)])
def test_a_colour_camera_is_blind_where_it_looks_away_from_what_depth_sees(target, least, most):
    watcher = look_at([-3.5, 0, 2.3], target)
    assert least <= Coverage.of(*make_rig([ALONG], watcher=watcher)).in_view(COLOR, watcher).mean() <= most
