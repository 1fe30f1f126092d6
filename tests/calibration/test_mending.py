"""`annotate` mends a rig from the people of the take."""

from dataclasses import replace

import cv2
import numpy as np
import polars as pl
import pytest
from calibration.spoiling import FRAMES, copy_of, misplace
from calibration.stage import HeldDepth, checked, turn

from mmptrack import api
from mmptrack.annotations.store import open_annotations
from mmptrack.calibration.poses.worlds import misplacement_m
from mmptrack.errors import MmptrackError
from mmptrack.evaluation.evaluate import evaluate
from mmptrack.session.calibration import read_calibration
from mmptrack.session.session import open_session
from mmptrack.session.timeline import Mend
from mmptrack.settings import Settings

ERRORS = {
    "shifted 0.1 m": lambda pose: turn(shift_m=(0, 0.1, 0)) @ pose,
    "shifted 1 m": lambda pose: turn(shift_m=(0.6, -0.8, 0)) @ pose,
    "far out": lambda pose: turn(shift_m=(2.5, 2, 0)) @ pose @ turn(y_deg=25),
    "pitched": lambda pose: pose @ turn(x_deg=1),
    "rolled": lambda pose: pose @ turn(z_deg=10),
    "panned": lambda pose: pose @ turn(y_deg=6),
}


def span_of(folder):
    (span,) = checked(read_calibration(folder / "calibration.json"), *open_session(folder).cameras.values())
    return span


def misplaced(span, folder):
    true = read_calibration(folder / "truth/calibration.json")
    return {name: misplacement_m(span.calibration.poses[name], pose) for name, pose in true.poses.items()}


def test_a_sound_rig_is_left_as_it_is(walk, caplog):
    span = span_of(walk)
    assert not span.mends
    assert max(misplaced(span, walk).values()) < 1e-9
    assert caplog.text == ""


@pytest.mark.parametrize("error", ERRORS)
def test_a_wrong_pose_is_mended_and_no_other_is_touched(walk, tmp_path, caplog, error):
    name = f"cam{list(ERRORS).index(error) % 3}"
    misplace(copy_of(walk, tmp_path), name, ERRORS[error])
    span = span_of(tmp_path)
    errors_m = misplaced(span, tmp_path)
    assert errors_m.pop(name) < 0.035
    assert max(errors_m.values()) < 1e-9
    assert not span.mends and list(span.moves) == [name]
    assert f"Mended the pose of {name}" in caplog.text


@pytest.mark.parametrize(
    ("name", "late", "within"),
    [("cam0", 2, 0), ("cam1", 20, 0), ("cam2", -7, 0), ("cam0", 45, 0), ("cam1", FRAMES // 25, 1)],
    ids=["2 frames", "2 seconds", "early", "4.5 seconds", "drifting"],
)
def test_a_wrong_clock_is_mended_and_no_other_is_touched(walk, tmp_path, name, late, within):
    shown = FRAMES - late
    span = span_of(copy_of(walk, tmp_path, **{name: shown}))
    assert list(span.mends) == [name]
    used = span.mends[name].applied(FRAMES)
    assert np.sum(used >= 0) >= len(FRAMES) - np.abs(late).max() - 1
    walking = FRAMES < 140  # later on, all whom cam1 sees stand or sit, which shows no time
    assert np.abs(shown[used] - FRAMES)[(used >= 0) & walking].max() <= within
    assert max(misplaced(span, tmp_path).values()) < 1e-9


def test_two_wrong_clocks_each_keep_one_lag(walk, tmp_path):
    span = span_of(copy_of(walk, tmp_path, cam1=FRAMES - 10, cam2=FRAMES + 7))
    assert {name: {lag for _, lag in mend.late} for name, mend in span.mends.items()} == {"cam1": {10}, "cam2": {-7}}


def test_a_lone_camera_is_put_on_the_floor_that_it_sees(walk):
    camera, true = open_session(walk).cameras["cam0"], read_calibration(walk / "calibration.json")
    (span,) = checked(true.moved(turn(shift_m=(0, 0, 0.3))), camera)
    assert misplacement_m(span.calibration.poses["cam0"], true.poses["cam0"]) < 0.01


def test_a_camera_that_is_covered_in_the_middle_is_left_out_for_that_time(walk, tmp_path):
    copy_of(walk, tmp_path)
    for frame in range(70, 140):
        (path := tmp_path / f"cam1/depth/{frame:06}.png").unlink()
        cv2.imwrite(str(path), np.full((288, 320), 300, np.uint16))
    api.annotate(tmp_path)
    shown = pl.read_csv(tmp_path / "annotations/frames.csv").filter(camera="cam1")
    assert shown["frame"].to_list() == [*range(70), *range(140, 200)]


@pytest.mark.parametrize("shifted", [False, True])
def test_a_camera_that_is_frozen_for_most_of_the_take_misleads_no_mend(walk, tmp_path, shifted):
    copy_of(walk, tmp_path, cam1=np.where((FRAMES > 30) & (FRAMES < 170), 30, FRAMES))
    if shifted:
        misplace(tmp_path, "cam2", ERRORS["shifted 1 m"])
    span = span_of(tmp_path)
    errors_m = misplaced(span, walk)
    assert not span.mends
    assert max(errors_m["cam0"], errors_m["cam1"]) < 1e-9 and errors_m["cam2"] < 0.05


def test_a_frozen_camera_doubles_nobody_and_is_named_once(walk, tmp_path, caplog):
    copy_of(walk, tmp_path, cam1=np.where((FRAMES > 60) & (FRAMES < 120), 60, FRAMES))
    api.annotate(tmp_path)
    assert pl.read_csv(tmp_path / "annotations/tracks.csv")["id"].n_unique() == 4
    (message,) = caplog.messages
    assert message.startswith("cam1 lost all its depth from 6.2 to 12.0 s.")


def test_a_clock_that_jumps_for_a_minute_of_a_long_take_is_mended_there_and_only_there(walk):
    forth_and_back = np.tile(np.r_[FRAMES[:150], FRAMES[150:0:-1]], 10)  # five minutes
    late = np.where((np.arange(3000) >= 1800) & (np.arange(3000) < 2400), 5, 0)
    cameras = []
    for name, camera in open_session(walk).cameras.items():
        pictures = [camera.depth.read(index) for index in range(151)]
        shown = forth_and_back[np.arange(3000) - late * (name == "cam2")]
        stream = HeldDepth(camera.depth.lens, [pictures[index] for index in shown])
        stream.times_s = stream.times_s / 10
        cameras.append(replace(camera, depth=stream))
    (span,) = checked(read_calibration(walk / "calibration.json"), *cameras)
    assert list(span.mends) == ["cam2"]
    assert np.mean(span.mends["cam2"].late_at(np.arange(3000)) == late) > 0.98


def test_a_camera_of_another_take_is_refused(walk, tmp_path):
    with pytest.raises(MmptrackError, match=r"people in different places.*labelled twice.*Most likely cam1"):
        span_of(copy_of(walk, tmp_path, cam1=FRAMES[::-1]))


def test_a_falling_lag_uses_no_picture_twice():
    mend = Mend(usable=(1, 8), late=((0, 0), (2, 2), (5, 0)))
    assert mend.applied(np.arange(10, 20)).tolist() == [-1, 11, 14, 15, 16, -1, -1, 17, -1, -1]


def test_a_mended_take_has_the_right_labels_on_the_right_pictures_and_keeps_them(walk, tmp_path):
    sound, spoilt = copy_of(walk, tmp_path / "sound"), copy_of(walk, tmp_path / "spoilt", cam1=FRAMES - 4)
    misplace(spoilt, "cam2", ERRORS["shifted 1 m"])
    written = (spoilt / "calibration.json").read_bytes()
    for folder in (sound, spoilt):
        api.annotate(folder, end_s=14)
        api.annotate(folder, start_s=14, calibration=folder / "annotations/calibration.json")
    assert (spoilt / "calibration.json").read_bytes() == written
    assert api.read_annotations(spoilt).tracks["id"].n_unique() == 4
    true, mended = (evaluate(folder, folder / "truth", Settings()).floor.mota for folder in (sound, spoilt))
    assert mended >= true - 0.5
    shown = pl.read_csv(spoilt / "annotations/frames.csv").filter(camera="cam1")
    assert shown["frame"].to_list() == list(range(196))
    assert shown["source_index"].to_list() == list(range(4, 200))
    assert [list(span.mends) for span in open_annotations(spoilt).spans] == [["cam1"]] * 2
