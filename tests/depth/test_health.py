from pathlib import Path

import cv2
import numpy as np
import pytest
from calibration.stage import HeldColor, HeldDepth

from mmptrack.depth.health import DepthMonitor
from mmptrack.depth.live import live_background
from mmptrack.depth.rig import DepthRig, Running
from mmptrack.depth.thumbnails import BLIND, tile_flags
from mmptrack.geometry.lens import Lens
from mmptrack.session.calibration import Calibration
from mmptrack.session.camera import Camera
from mmptrack.session.session import Session

LENS, FPS, COUNT = Lens(160, 128, 125, 125, 79.5, 63.5), 15, 120
WALL = np.tile(4000 + 4 * np.arange(160), (128, 1))
LEFT = np.tile(np.arange(160) < 80, (128, 1))
RANDOM = np.random.default_rng(0)


def scene(step=None, noise=6):
    """Someone is that many steps along the wall."""
    depth = WALL + RANDOM.normal(0, noise, WALL.shape)
    if step is not None:
        depth[30:110, step : step + 20] -= 2000
    return depth.round().astype(np.uint16)


def walk(noise=6):
    return [scene(step, noise) for step in range(COUNT)]


def camera_of(pictures, color=None):
    streams = HeldDepth(LENS, pictures), color and HeldColor(LENS, color)
    for stream in filter(None, streams):
        stream.times_s /= FPS
    return Camera("cam", *streams, np.eye(4))


def background_of(camera):
    return live_background(camera, np.arange(len(camera.depth)), 24).background


def judged(pictures, color=None):
    camera = camera_of(pictures, color)
    monitor = DepthMonitor(camera.depth, background_of(camera))
    return [monitor.health(index, picture) for index, picture in enumerate(pictures)]


def faults(pictures, color=None):
    return {index: health.fault for index, health in enumerate(judged(pictures, color)) if health.fault}


def garbage():
    return RANDOM.integers(0, 8000, WALL.shape).astype(np.uint16)


@pytest.mark.parametrize("noise", [0, 6])
@pytest.mark.parametrize("end", [80, COUNT])
@pytest.mark.parametrize("rounding", [0, 1])
def test_a_repeated_picture_is_frozen_after_a_moment(noise, end, rounding):
    pictures = walk(noise)
    pictures[40:end] = [pictures[40] + RANDOM.integers(0, rounding + 1, WALL.shape, np.uint16) for _ in range(40, end)]
    assert faults(pictures) == dict.fromkeys(range(43, end), "frozen")


def test_a_sensor_with_noise_is_frozen_even_in_an_empty_room():
    pictures = [scene() for _ in range(COUNT)]
    pictures[40:80] = [pictures[40]] * 40
    assert faults(pictures) == dict.fromkeys(range(43, 80), "frozen")


def test_without_noise_an_empty_room_and_someone_who_pauses_are_sound():
    steps = [*[None] * 40, *range(20), *[20] * 30, *range(20, 40), *[None] * 10]
    assert not faults([scene(step, noise=0) for step in steps])


def test_a_filter_that_holds_each_noisy_reading_until_something_moves_is_sound():
    grain = RANDOM.integers(0, 20, WALL.shape, np.uint16)
    assert not faults([scene(step, noise=0) + grain for step in [*[None] * 60, *range(60)]])


def test_pictures_that_were_doubled_to_raise_the_rate_are_sound():
    assert not faults([picture for picture in walk()[:60] for _ in range(2)])


@pytest.mark.parametrize(("pace", "frozen"), [(0, 0), (1, COUNT)])
def test_a_stream_of_one_picture_is_frozen_only_if_the_colour_shows_motion(pace, frozen):
    color = [np.dstack([scene(pace * step) // 20] * 3).astype(np.uint8) for step in range(COUNT)]
    assert len(faults([scene(50)] * COUNT, color)) == frozen


@pytest.mark.parametrize(("value", "fault"), [(0, "blank"), (65535, "blinded"), (90, "blinded"), (None, "blinded")])
def test_a_picture_without_a_surface_is_no_evidence(value, fault):
    pictures = walk()
    pictures[50] = garbage() if value is None else np.full(WALL.shape, value, np.uint16)
    assert judged(pictures)[50] == (fault, BLIND)


@pytest.mark.parametrize("spoilt", [range(40, 60), range(20, COUNT)])
@pytest.mark.parametrize("dazzled", [False, True])
def test_only_the_blinded_half_is_lost(spoilt, dazzled):
    pictures = walk()
    for index in spoilt:
        pictures[index][LEFT] = garbage()[LEFT] * dazzled
    for index, health in enumerate(judged(pictures)):
        assert np.array_equal(tile_flags(health.tiles, WALL.shape), LEFT & (index in spoilt))


@pytest.mark.parametrize("end", [80, COUNT])
@pytest.mark.parametrize("part", [np.s_[:, :80], np.s_[70:], np.s_[:20]])
def test_a_frozen_part_is_lost_with_a_fringe_of_at_most_one_tile(part, end):
    pictures, frozen = walk(), np.zeros(WALL.shape, np.uint8)
    frozen[part] = 1
    for picture in pictures[40:end]:
        picture[part] = pictures[40][part]
    assert faults(pictures) == dict.fromkeys(range(43, end), "frozen")
    for health in judged(pictures)[43:end]:
        lost = tile_flags(health.tiles, WALL.shape)
        assert lost[part].all()
        assert not lost[cv2.dilate(frozen, np.ones((33, 41))) == 0].any()


def test_a_half_of_the_picture_that_never_has_noise_is_sound():
    assert not faults([np.where(LEFT, still, noisy) for still, noisy in zip(walk(0), walk(), strict=True)])


def test_a_far_wall_that_reads_only_now_and_then_is_not_blindness():
    blotches = (np.kron(RANDOM.random((32, 20)) < 0.4, np.ones((4, 8), bool)) for _ in range(COUNT))
    assert not faults([picture * (read | ~LEFT) for picture, read in zip(walk(), blotches, strict=True)])


def test_a_near_person_in_dark_clothes_and_their_shadow_are_not_blindness():
    pictures = walk()
    pictures[50][30:, 40:100], pictures[50][8:30, 58:76] = 0, 1200
    assert not faults(pictures)


@pytest.mark.parametrize("noise", [0, 6])
def test_the_answers_do_not_depend_on_what_was_asked_before(noise):
    pictures = walk(noise)
    pictures[40:80] = [pictures[40]] * 40
    pictures[90:110] = [np.where(LEFT, pictures[90], picture) for picture in pictures[90:110]]
    camera = camera_of(pictures)
    background, in_order = background_of(camera), judged(pictures)
    assert [DepthMonitor(camera.depth, background).health(*each) for each in enumerate(pictures)] == in_order
    monitor = DepthMonitor(camera.depth, background)
    assert all(monitor.health(n, pictures[n]) == in_order[n] for n in RANDOM.permutation(COUNT).tolist())


def test_following_a_sound_stream_reads_one_further_picture():
    camera, read = camera_of(pictures := walk()), []
    monitor = DepthMonitor(camera.depth, background_of(camera))
    camera.depth.read = lambda index: read.append(index) or pictures[index]
    assert not any(monitor.blind_tiles(index, pictures[index]) for index in range(50, 100, 2))
    assert len(read) == 1


@pytest.mark.parametrize("noise", [0, 6])
@pytest.mark.parametrize(
    "spoil",
    [lambda now, first: first, lambda now, first: 0 * now, lambda now, first: garbage(), lambda now, first: now * LEFT],
)
def test_the_background_is_the_empty_room_though_most_pictures_are_dead(noise, spoil):
    pictures = [scene(7 * step % 140, noise) for step in range(COUNT)]
    pictures[20:] = [spoil(picture, pictures[20]) for picture in pictures[20:]]
    assert np.abs(background_of(camera_of(pictures)).depth - WALL).max() < 25


def test_someone_in_a_frozen_half_is_no_part_of_the_background():
    pictures = [scene(30 if 14 <= step < 50 else 120) for step in range(COUNT)]
    pictures[50:] = [np.where(LEFT, pictures[49], picture) for picture in pictures[50:]]
    assert np.abs(background_of(camera_of(pictures)).depth - WALL)[LEFT].max() < 25


def test_a_camera_runs_through_dropped_pictures_but_not_before_after_or_in_a_long_gap():
    indices = np.full(100, -1, np.int32)
    indices[[*range(5, 20), *range(23, 50), *range(70, 90)]] = np.arange(62)
    running = Running.of(indices, FPS)
    assert [frame for frame in range(100) if frame in running] == [*range(5, 50), *range(70, 90)]


def test_a_slow_camera_has_no_gaps():
    assert Running.of(np.tile(np.int32([0, *[-1] * 14]), 5), FPS).flags[:61].all()


def test_the_live_frames_keep_clear_of_a_freeze():
    pictures = walk()
    pictures[40:80] = [pictures[40]] * 40
    rig = DepthRig(Session(Path("held"), {"cam": camera_of(pictures)}), Calibration({"cam": np.eye(4)}))
    assert (
        {*range(25), *range(95, COUNT)} <= set(rig.live_frames("cam", range(COUNT))) <= {*range(43), *range(80, COUNT)}
    )
