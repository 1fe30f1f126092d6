import numpy as np
import pytest

from mmptrack.geometry.polygons import inside_any
from mmptrack.observations.observations import DETECTION
from mmptrack.rows import floor_m, from_columns
from mmptrack.tracking.reflections import find_mirrors

TIMES = np.linspace(0, 1, 60)
STROLL = np.column_stack([1 + 3 * TIMES, 2 + np.sin(6 * TIMES)])
IMAGE = STROLL * (1, -1)
WALL = np.column_stack([np.linspace(-1, 6, 700), np.zeros(700)])


def mirrors(*paths, wall=WALL, heights_m=(1.7, 1.7, 1.7), turn_rad=0.0):
    """The wall is the line Y = 0, and the camera is at (3, 5), before everything is turned."""
    rotation = np.array([[np.cos(turn_rad), np.sin(turn_rad)], [-np.sin(turn_rad), np.cos(turn_rad)]])
    xy_m = np.stack(paths, axis=1).reshape(-1, 2) @ rotation
    x_m, y_m = (xy_m + np.random.default_rng(0).normal(0, 0.03, xy_m.shape)).T
    frames, heights_m = np.repeat(np.arange(60), len(paths)), np.tile(heights_m[: len(paths)], 60)
    detections = from_columns(DETECTION, len(frames), frame=frames, x_m=x_m, y_m=y_m, height_m=heights_m, score=0.9)
    eyes = np.tile(np.array([3, 5]) @ rotation, (len(frames), 1))
    found = find_mirrors(detections, eyes, lambda: (wall @ rotation, np.full(len(wall), 0.01)))
    return found, floor_m(detections), eyes


@pytest.mark.parametrize("turn_rad", [0, 0.7, np.pi / 2, -np.pi / 2])
def test_a_twin_behind_a_wall_is_a_reflection_and_its_zone_holds_nobody_else(turn_rad):
    (mirror,), points, eyes = mirrors(STROLL, IMAGE, np.add(STROLL[::-1], (0, 1.5)), turn_rad=turn_rad)
    images = np.arange(len(points)) % 3 == 1
    assert (mirror.shows(points, eyes) == images).all()
    assert (inside_any(points, [mirror.zone(points[images])]) == images).all()


def test_two_who_move_alike_with_no_wall_between_them_are_two():
    assert not mirrors(STROLL, IMAGE, wall=np.add(WALL, (0, -4)))[0]


@pytest.mark.parametrize(
    ("paths", "heights_m"),
    [
        ((STROLL, IMAGE[::-1]), (1.7, 1.7)),
        ((STROLL, IMAGE), (1.8, 1.3)),
        ((STROLL[[0] * 60], IMAGE[[0] * 60]), (1.7, 1.7)),
    ],
    ids=["other path", "other height", "both at rest"],
)
def test_someone_seen_through_a_window_is_no_reflection(paths, heights_m):
    assert not mirrors(*paths, heights_m=heights_m)[0]


def test_a_line_that_people_cross_or_that_only_ends_at_walls_is_no_mirror():
    crossing = np.column_stack([np.full(60, 2.5), np.linspace(1, -1, 60)])
    assert not mirrors(STROLL, IMAGE, crossing)[0]
    assert not mirrors(STROLL, IMAGE, wall=WALL[np.abs(WALL[:, 0] - 2.5) > 2.2])[0]
