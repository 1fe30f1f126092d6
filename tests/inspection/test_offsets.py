import cv2
import numpy as np
import pytest
from recordings import Crowd, Held, Track, write_mkv

from mmptrack.inspection.offsets import estimate_offsets
from mmptrack.session.calibration import Calibration, write_calibration
from mmptrack.session.camera import Camera
from mmptrack.session.session import Session, open_session


def camera(crowd, corner, start_s, seconds, clock_s=0.0, fps=15, color=False, clock=None):
    """It starts at `start_s` of the crowd's time, when its own clock shows `clock_s`."""
    elapsed_s = np.arange(seconds * fps) / fps
    stream = Held(clock_s + elapsed_s, crowd.film(corner, start_s + elapsed_s)[color])
    streams = (None, stream) if color else (stream, None)
    return Camera(f"c{corner}", *streams, np.eye(4), clock=clock or f"its own {corner}")


def estimate(folder, *cameras, every=False):
    return estimate_offsets(Session(folder, {each.name: each for each in cameras}), every)


def calibrate(folder):
    write_calibration(folder / "calibration.json", Calibration({f"c{n}": Crowd.pose(n) for n in range(4)}))


@pytest.mark.parametrize(("seed", "seconds", "calibrated"), [(1, 30, False), (2, 8, True), (3, 8, True)])
def test_motion_ties_depth_and_colour_cameras_of_any_clock_and_rate(tmp_path, seed, seconds, calibrated):
    crowd = Crowd(seed)
    if calibrated:
        calibrate(tmp_path)
    estimates = estimate(
        tmp_path,
        camera(crowd, 0, 5, seconds, clock_s=0.3),
        camera(crowd, 1, 7.12, seconds, clock_s=1.7e9, fps=10),
        camera(crowd, 2, 3.45, seconds, fps=25, color=True),
    )
    assert all(each.sure and each.relative_to == "c0" for each in estimates.values())
    assert estimates["c1"].time_offset_s == pytest.approx(2.42 - 1.7e9, abs=0.05, rel=0)
    assert estimates["c2"].time_offset_s == pytest.approx(-1.25, abs=0.05)


@pytest.mark.parametrize("seed", range(2))
def test_recordings_of_different_takes_are_not_tied(tmp_path, seed):
    calibrate(tmp_path)
    assert not estimate(tmp_path, camera(Crowd(seed), 0, 5, 15), camera(Crowd(seed + 10), 1, 5, 15))["c1"].sure


def test_cameras_of_one_clock_get_one_offset_unless_each_is_checked(tmp_path):
    calibrate(tmp_path)
    crowd = Crowd(4)
    cameras = [camera(crowd, n, 5 + n // 2, 8, clock=f"pair {n // 2}") for n in range(4)]
    estimates = estimate(tmp_path, *cameras)
    assert list(estimates) == ["c2", "c3"]
    assert estimates["c2"].time_offset_s == estimates["c3"].time_offset_s == pytest.approx(1, abs=0.05)
    assert estimate(tmp_path, *cameras, every=True)["c1"].time_offset_s == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize("late", range(3))
def test_one_late_camera_puts_no_other_out_of_step(tmp_path, late):
    cameras = [camera(Crowd(4, heads=True), n, 5 - 0.2 * (n == late), 15, clock="wired") for n in range(3)]
    offsets_s = {name: each.time_offset_s for name, each in estimate(tmp_path, *cameras, every=True).items()}
    assert offsets_s.pop(f"c{late}") == pytest.approx(-0.2, abs=0.02)
    assert list(offsets_s.values()) == pytest.approx([0], abs=0.02)


def test_the_printed_lines_tie_unwired_kinects(cli, tmp_path):
    for name, corner, start_s in [("left", 0, 5), ("007", 2, 6.4)]:
        pictures = (
            cv2.resize(each, (320, 288), interpolation=0)
            for each in Crowd(5, heads=True).film(corner, start_s + np.arange(75) / 5)[0]
        )
        stored = {200_000 * k: picture.astype(">u2").tobytes() for k, picture in enumerate(pictures)}
        write_mkv(tmp_path / f"{name}.mkv", Track("DEPTH", "b16g", (320, 288), stored))
    text = cli("inspect", tmp_path).out
    (tmp_path / "session.yaml").write_text(text[text.index("\ncameras:") :])
    timeline = open_session(tmp_path).timeline
    assert (timeline.depth["left"][7], timeline.depth["007"][7]) == (7, 0)
    assert "left is in step with 007" in cli("inspect", tmp_path, "--motion").out
