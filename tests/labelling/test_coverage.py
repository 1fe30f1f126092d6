from itertools import product
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from export import rig

from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import invert, look_at, transform
from mmptrack.labelling.coverage import CELL_M, Coverage
from mmptrack.session.calibration import Calibration
from mmptrack.session.camera import Camera

DEPTH, COLOR = Lens(**rig.DEPTH).resized(960, 720), Lens(**rig.COLOR)
HALL = np.array([[-4, -3, 0], [12, 3, 3.0]])
ALONG = look_at([-3.8, 0, 2.3], [1, 0, 1])
BACK = look_at([3.8, 0, 2.3], [-1, 0, 1])


def sharpened(depth):
    """At a real sensor's resolution. Inverse depth is linear over a plane."""
    smooth = 1 / cv2.resize(1 / depth, (DEPTH.width, DEPTH.height))
    blocky = cv2.resize(depth, (DEPTH.width, DEPTH.height), interpolation=cv2.INTER_NEAREST_EXACT)
    return np.where(abs(smooth - blocky) < 0.02 * blocky, smooth, blocky)


def make_rig(poses, room=rig.ROOM, obstacles=(), reach_m=100, watcher=ALONG):
    """Depth cameras at `poses`, and the colour-only `watcher`."""
    cameras = {str(n): Camera(str(n), SimpleNamespace(lens=DEPTH), None, np.eye(4)) for n in range(len(poses))}
    depths = [sharpened(rig.room_depth(pose, room, obstacles)) for pose in poses]
    room_m = {name: depth * (depth < reach_m) for name, depth in zip(cameras, depths, strict=True)}
    cameras["watcher"] = Camera("watcher", None, SimpleNamespace(lens=COLOR), np.eye(4))
    return cameras, Calibration(dict(zip(cameras, [*poses, watcher], strict=True))), room_m


def is_masked(coverage, pose, point):
    u, v = COLOR.project(transform(invert(pose), point)).round().astype(int)
    return coverage.in_view(COLOR, pose, across=COLOR.width)[v, u]


def places_at(height_m):
    """Where each pixel's ray comes down to that height; NaN if it never does."""
    rays = COLOR.rays @ ALONG[:3, :3].T
    return ALONG[:2, 3] + rays[..., :2] * (height_m - ALONG[2, 3]) / np.where(rays[..., 2:] < 0, rays[..., 2:], np.nan)


def shows_someone_missed(corner_m, height_m):
    """The pixels that show that height over a cell where depth sees no chest, nor in any cell next to it."""
    cells, missed = np.floor((places_at(height_m) - corner_m) / CELL_M), np.ones((COLOR.height, COLOR.width), bool)
    for step in product((-1, 0, 1), repeat=2):
        chests = np.dstack([corner_m + (cells + step + 0.5) * CELL_M, np.full(missed.shape, 1.5)])
        x, y, z = np.moveaxis(transform(invert(ALONG), chests), 2, 0)
        missed &= (abs(x) * DEPTH.fx > z * DEPTH.cx) | (abs(y) * DEPTH.fy > z * DEPTH.cy)
    return missed


def test_in_a_room_that_depth_sees_to_its_walls_only_the_heads_under_the_camera_are_in_it():
    coverage = Coverage.of(*make_rig([ALONG]))
    mask = coverage.in_view(COLOR, ALONG, across=COLOR.width)
    step_m = 0.023  # rays are followed in steps that descend this far at most, so one that grazes something may pass
    surely, possibly = (shows_someone_missed(coverage.corner_m, height_m) for height_m in (1.8 - step_m, 1.8))
    assert surely.mean() > 0.01 and mask[surely].all()
    assert not mask[~possibly].any()


def test_people_beyond_the_reach_of_depth_are_in_it_from_head_to_foot():
    coverage = Coverage.of(*make_rig([ALONG], HALL, reach_m=6))
    assert is_masked(coverage, ALONG, [6, 1, 0.05]) and is_masked(coverage, ALONG, [4, -2, 1.75])
    assert not is_masked(coverage, ALONG, [0.5, 0, 0]) and not is_masked(coverage, ALONG, [6, 0, 2.9])


def test_the_range_of_detection_limits_a_sensor_that_reads_farther():
    arguments = make_rig([ALONG], HALL)
    assert not is_masked(Coverage.of(*arguments, range_m=20), ALONG, [2, 0, 0])
    assert is_masked(Coverage.of(*arguments, range_m=5), ALONG, [2, 0, 0])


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


def test_far_people_whom_depth_reads_with_few_pixels_are_in_it():
    coverage = Coverage.of(*make_rig([ALONG], HALL), range_m=20)
    assert is_masked(coverage, ALONG, [6, 0, 1]) and not is_masked(coverage, ALONG, [0.5, 0, 0])


def test_someone_could_sit_unseen_behind_a_counter_where_nobody_could_stand_unseen():
    counter = np.array([[0, -1, 0], [0.2, 1, 1.2]])
    coverage = Coverage.of(*make_rig([ALONG], obstacles=[counter]))
    assert is_masked(coverage, ALONG, [0.5, 0, 1.25]) and not is_masked(coverage, ALONG, [0.5, 0, 1.75])
    assert not is_masked(Coverage.of(*make_rig([ALONG, BACK], obstacles=[counter])), ALONG, [0.5, 0, 1.25])


def test_a_dark_screen_hides_someone_seated_as_a_pale_one_does():
    desk, screen = np.array([[-0.3, -1, 0.7], [0.2, 1, 0.8]]), np.array([[0, -0.25, 0.8], [0.1, 0.25, 1.25]])
    cameras, calibration, room_m = make_rig([ALONG], obstacles=[desk, screen])
    room_m["0"] *= room_m["0"] == make_rig([ALONG], obstacles=[desk])[2]["0"]
    assert is_masked(Coverage.of(cameras, calibration, room_m), ALONG, [0.4, 0, 1.3])


def test_a_wall_hides_what_is_behind_it_even_above_the_view_of_depth():
    down = look_at([-3.8, 0, 2.9], [-0.7, 0, 0.3])
    coverage = Coverage.of(*make_rig([down]))
    assert not is_masked(coverage, down, [4, 0, 1.9]) and not is_masked(coverage, ALONG, [4, 0, 2.1])


def test_lost_tiles_add_what_only_they_showed():
    left_half, left, right = 0x0F0F0F0F0F0F0F0F, [0, 1.5, 0.5], [0, -1.5, 0.5]
    alone, backed = (Coverage.of(*make_rig(poses)).without({"0": left_half}) for poses in ([ALONG], [ALONG, BACK]))
    assert is_masked(alone, ALONG, left) and not is_masked(alone, ALONG, right)
    assert not is_masked(backed, ALONG, left)


def test_a_camera_that_never_had_a_reading_covers_nothing():
    assert is_masked(Coverage.of(*make_rig([ALONG], reach_m=0)), ALONG, [-1, 0, 0])
