import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from calibration.video.filming import ORDINARY, misplacement_m, stating, take
from recordings import Held

from mmptrack.calibration.calibrate import calibrate
from mmptrack.calibration.video.fit import IntrinsicsContradicted
from mmptrack.calibration.video.people import fit_to_people
from mmptrack.calibration.video.silhouettes import busiest_span
from mmptrack.errors import MmptrackError
from mmptrack.geometry.poses import transform
from mmptrack.session.camera import Camera, placeholder_lens
from mmptrack.session.session import open_session

LATE_S = 1.37


def room():
    return take(seed=9, room="workshop", people=5, seconds=25, cameras=3)


def pose():
    return room().pose(0.05, 0.06, 2.6)


@cache
def video():
    return room().film(ORDINARY, pose(), late_s=LATE_S)


def fitted(camera, **options):
    return fit_to_people(camera, room().depth_cameras, room().world_from_depth, **options)


def showing(pictures):
    color = video().color
    return replace(video(), color=Held(color.times_s[: len(pictures)], pictures, color.lens))


def test_walkers_give_the_pose_lens_and_clock_of_a_video_that_shares_no_clock():
    fit = fitted(replace(video(), time_offset_s=-1.7e9), offsets_s=(-np.inf, np.inf))
    assert room().error_m(fit, ORDINARY, pose()) < 0.04
    assert fit.lens.fx == pytest.approx(ORDINARY.fx, rel=0.03)
    assert fit.time_offset_s - 1.7e9 == pytest.approx(LATE_S, abs=0.02)


def test_a_stated_lens_is_kept():
    fit = fitted(stating(video(), ORDINARY))
    assert fit.lens == ORDINARY
    assert np.linalg.norm((fit.world_from_color - pose())[:3, 3]) < 0.06
    assert fit.time_offset_s == pytest.approx(LATE_S, abs=0.02)


@pytest.mark.parametrize("times", [1.15, 1.3])
def test_a_wrong_focal_length_is_named_with_the_right_one(times):
    with pytest.raises(IntrinsicsContradicted, match="cctv: the people contradict its color_intrinsics") as error:
        fitted(stating(video(), ORDINARY, times))
    assert int(re.search(r"focal length of (\d+)", str(error.value))[1]) == pytest.approx(ORDINARY.fx, rel=0.03)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda pictures: pictures[::-1], "does not match the walkers"),
        (lambda pictures: [picture[:, ::-1].copy() for picture in pictures], "not mirrored"),
        (lambda pictures: pictures[:1] * 50, "nothing moves"),
        (lambda pictures: pictures[:5], "too few pictures"),
    ],
    ids=["other walks", "mirrored", "frozen", "short"],
)
def test_a_video_that_does_not_show_the_walkers_is_refused(change, message):
    with pytest.raises(MmptrackError, match=message):
        fitted(showing(change(video().color.pictures)))


def test_a_video_of_another_time_is_refused():
    with pytest.raises(MmptrackError, match="Give it a time_offset_s"):
        fitted(replace(video(), time_offset_s=100))


def test_depth_in_which_nobody_walks_is_refused():
    camera = room().depth_cameras[0]
    depth = camera.depth
    frozen = replace(camera, depth=Held(depth.times_s, depth.pictures[:1] * len(depth), depth.lens))
    with pytest.raises(MmptrackError, match="hardly anyone walk"):
        fit_to_people(video(), [frozen], room().world_from_depth)


def test_a_long_video_is_read_where_people_walk():
    pictures = video().color.pictures
    long = Held(np.arange(2200) / 8, pictures[:1] * 1500 + pictures + pictures[:1] * 500, video().color.lens)
    first_s, last_s = busiest_span(long, long.times_s, (0, 274), 45)
    assert first_s < 1500 / 8 + 2 < 1700 / 8 - 2 < last_s


def test_real_colour_is_placed_beside_its_own_depth(real_session):
    folder = real_session("classroom")
    calibration, camera = calibrate(folder).calibration, open_session(folder).cameras["cam0"]
    color = camera.with_color_lens(placeholder_lens(640, 480)).color
    cctv = Camera("cctv", None, color, np.eye(4), time_offset_s=2.1, lens_known=False)
    fit = fit_to_people(cctv, [camera], {"cam0": calibration.world_from_depth(camera)})
    true_pose = calibration.world_from_color(camera)
    ahead = transform(true_pose, [(x, y, z) for x in (-1, 0, 1) for y in (-0.7, 0.3) for z in (2.5, 4)])
    assert misplacement_m(fit, camera.color.lens, true_pose, ahead) < 0.08
    assert fit.lens.fx == pytest.approx(camera.color.lens.fx, rel=0.03)
    assert fit.time_offset_s == pytest.approx(-2.1, abs=0.05)
