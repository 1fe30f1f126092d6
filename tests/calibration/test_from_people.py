"""`calibrate` without markers."""

import itertools
import re

import numpy as np
import pytest
from calibration.spoiling import FRAMES, copy_of

from mmptrack.calibration.calibrate import calibrate
from mmptrack.calibration.people.alignment import align
from mmptrack.calibration.people.heads import heads_of
from mmptrack.calibration.people.paths import Paths
from mmptrack.calibration.poses.worlds import common_world, floor_motion, misplacement_m
from mmptrack.errors import MmptrackError
from mmptrack.session.calibration import read_calibration
from mmptrack.session.session import open_session

TIMES_S = np.arange(0, 30, 1 / 6)


def worst_misplacement_m(folder, calibration):
    true, cameras = read_calibration(folder / "truth/calibration.json"), open_session(folder).cameras.values()
    poses = [(true.world_from_depth(camera), calibration.world_from_depth(camera)) for camera in cameras]
    return max(misplacement_m(then, common_world(poses) @ now) for then, now in poses)


def assert_within_its_uncertainty(folder, result):
    stated_m = max(figures.uncertainty_cm for figures in result.cameras.values()) / 100
    assert worst_misplacement_m(folder, result.calibration) < 1.5 * stated_m < 0.04  # the errors of two cameras add


def test_people_alone_calibrate_a_rig_and_the_report_names_its_weakest_camera(walk, tmp_path, caplog):
    result = calibrate(copy_of(walk, tmp_path))
    assert_within_its_uncertainty(tmp_path, result)
    assert "WARNING" not in caplog.text
    page = result.report.read_text(encoding="utf-8")
    weakest = max(result.cameras, key=lambda name: result.cameras[name].uncertainty_cm)
    assert page.index(f"The weakest camera is {weakest}: the uncertainty") < page.index("every check")
    assert "limit 5.0 cm" in page
    assert "marker" not in re.sub("<[^>]*>", "", page).lower()


@pytest.mark.parametrize(("late", "frames"), [("cam0", 12), ("cam2", 40)])
def test_a_late_clock_is_found_on_the_way_and_only_that_one_is_named(walk, tmp_path, caplog, late, frames):
    result = calibrate(copy_of(walk, tmp_path, **{late: FRAMES - frames}))
    assert_within_its_uncertainty(tmp_path, result)
    assert caplog.text.count("time_offset_s") == 1
    assert float(re.search(rf"{late} needs time_offset_s (\S+)\. ", caplog.text)[1]) == pytest.approx(
        -frames / 10, abs=0.05
    )  # half a frame


@pytest.mark.parametrize("shown", [0 * FRAMES, FRAMES[::-1]], ids=["nobody walks", "other walks"])
def test_a_camera_whose_people_match_no_others_is_refused_with_where_to_walk(walk, tmp_path, shown):
    before = (copy_of(walk, tmp_path, cam1=shown) / "calibration.json").read_bytes()
    with pytest.raises(MmptrackError, match=r"(?s)do not tie cam1 to cam0, cam2.*Walk"):
        calibrate(tmp_path)
    assert (tmp_path / "calibration.json").read_bytes() == before


def paths(place, lag_s=0.0):
    xy_m = place(TIMES_S + lag_s)
    return Paths.of(heads_of(zip(TIMES_S, np.c_[xy_m.real, xy_m.imag, 1.6 + 0 * TIMES_S][:, None], strict=True)))


@pytest.mark.parametrize(("angle", "lag_s"), list(itertools.product([0.4, 3.0], [0, -1.7])))
def test_a_wandering_path_gives_the_turn_the_shift_and_the_lag(angle, lag_s):
    def wander(t):
        return 2 * np.sin(0.43 * t) + np.sin(0.7 * t + 1) + 2j * np.sin(0.29 * t + 0.01 * t**2)

    a_from_b = floor_motion(angle, 3 - 2j)
    found = align(paths(wander), paths(wander, lag_s).moved(np.linalg.inv(a_from_b)), 2.5)
    assert found.is_sure
    assert found.lag_s == pytest.approx(lag_s, abs=0.01)
    assert found.a_from_b == pytest.approx(a_from_b, abs=0.01)


@pytest.mark.parametrize("place", [lambda t: 1.5 * np.exp(0.6j * t), lambda t: 0.8 * t + 0j], ids=["circle", "line"])
def test_an_even_walk_leaves_the_lag_and_the_pose_open(place):
    assert not align(paths(place), paths(place), 2.5).is_sure
