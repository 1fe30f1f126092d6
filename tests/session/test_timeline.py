from pathlib import Path

import numpy as np
import pytest
from recordings import timed_camera

from mmptrack.errors import MmptrackError
from mmptrack.session.camera import TIMESTAMPS_CLOCK, WIRED_CLOCK, Device
from mmptrack.session.session import open_session
from mmptrack.session.timeline import build_timeline

seeded = pytest.mark.parametrize("seed", range(25))


def timeline_of(*cameras):
    return build_timeline(cameras, Path("session.yaml"))


def frames_of(pictures):
    """The frame of each picture, all of which must have one."""
    frames = np.flatnonzero(pictures >= 0)
    assert pictures[frames].tolist() == list(range(len(frames)))
    return frames


def kept_frames(rng, count, loss):
    start, stop = rng.integers(0, count // 5), count - rng.integers(0, count // 5)
    return start + np.flatnonzero(rng.random(stop - start) >= loss)


@seeded
def test_wired_cameras_meet_despite_drops_late_starts_jitter_and_a_wandering_clock(seed):
    rng = np.random.default_rng(seed)
    fps, start_s = rng.choice([5, 15, 25, 30]), rng.choice([0.2, 1.7e9])
    instants_s = start_s + np.cumsum(1 + 0.003 * np.sin(np.arange(3000) / 400)) / fps
    kept = [kept_frames(rng, 3000, rng.choice([0, 0.02, 0.5])) for _ in range(4)]
    kept[0] = np.arange(3000) if seed % 2 else kept[0]
    times = [instants_s[frames] + rng.uniform(-0.05, 0.05, len(frames)) / fps for frames in kept]
    timeline = timeline_of(*(timed_camera(str(n), each) for n, each in enumerate(times)))
    first = min(frames[0] for frames in kept)
    assert timeline.fps == pytest.approx(fps, rel=2e-3)
    for n, frames in enumerate(kept):
        assert frames_of(timeline.depth[str(n)]).tolist() == (frames - first).tolist()
    assert timeline.times_s == pytest.approx((instants_s - instants_s[first])[first:][: len(timeline)], abs=0.15 / fps)


@seeded
def test_heavy_jitter_at_any_phase_loses_no_picture_and_invents_no_frame(seed):
    rng = np.random.default_rng(seed)
    times = [(np.arange(900) + phase + rng.uniform(-0.2, 0.2, 900)) / 15 for phase in (0, rng.uniform(0, 1))]
    timeline = timeline_of(timed_camera("a", times[0]), timed_camera("b", times[1]))
    assert timeline.fps == 15
    assert len(timeline) in (900, 901)
    for name in "ab":
        assert len(frames_of(timeline.depth[name])) == 900


@seeded
def test_one_camera_keeps_every_picture_and_its_time_however_uneven(seed):
    rng = np.random.default_rng(seed)
    steps = [rng.uniform(0.02, 0.5, 300), rng.exponential(0.1, 300) + 1e-3, rng.choice([1, 2, 2, 3, 9], 300) / 30]
    times_s = np.cumsum(steps[seed % 3])
    timeline = timeline_of(timed_camera("a", times_s))
    assert timeline.times_s[frames_of(timeline.depth["a"])] == pytest.approx(times_s - times_s[0], abs=1e-6)
    assert (np.diff(timeline.times_s) > 0).all()
    assert len(timeline) < 8 * 300


@seeded
def test_free_running_cameras_of_any_rates_stay_within_a_frame_and_the_slower_loses_nothing(seed):
    rng = np.random.default_rng(seed)
    rates = [30, rng.choice([29.97, 29.995, 25, 15, 7.3]), rng.choice([60, 30.03, 12])]
    times = [rng.uniform(0, 1) + np.arange(200 * rate) / rate for rate in rates]
    timeline = timeline_of(timed_camera("b", times[1]), timed_camera("a", times[0]), timed_camera("c", color=times[2]))
    assert timeline.fps == pytest.approx(30, abs=0.01)
    start_s = times[0][0] - timeline.times_s[frames_of(timeline.depth["a"])[0]]
    for name, times_s in zip("abc", times, strict=True):
        pictures = timeline.labelled[name]
        used = pictures[pictures >= 0]
        assert (np.diff(used) > 0).all()
        assert np.abs(times_s[used] - start_s - timeline.times_s[pictures >= 0]).max() < 0.8 / 30
        assert name == "c" or len(used) == len(times_s)


def test_the_real_hall_keeps_its_uneven_pictures_at_the_sensors_rate(shared_data):
    session = open_session(shared_data / "sessions" / "hall")
    times_s = session.cameras["cam0"].depth.times_s
    assert session.timeline.fps == pytest.approx(29.97, abs=0.01)
    assert frames_of(session.timeline.depth["cam0"]).tolist() == np.round((times_s - times_s[0]) * 29.968).tolist()


def test_a_coarse_host_clock_does_not_pass_for_a_higher_rate():
    timeline = timeline_of(timed_camera("a", np.floor(np.arange(600) / 30 * 64) / 64))
    assert (timeline.fps, len(timeline)) == (30, 600)


def test_pictures_with_one_timestamp_each_get_a_frame():
    timeline = timeline_of(timed_camera("a", [0, 0.1, 0.2, 0.2, 0.4, 0.5, 0.6, 0.6]))
    assert timeline.depth["a"].tolist() == list(range(8))
    assert (np.diff(timeline.times_s) > 0).all()


def test_frames_count_from_the_first_depth_picture_at_the_fastest_depth_rate():
    timeline = timeline_of(
        timed_camera("cctv", color=np.arange(40) / 30),
        timed_camera("slow", 0.2 + np.arange(3) / 5),
        timed_camera("fast", 0.4 + np.arange(4) / 15),
    )
    assert timeline.times_s == pytest.approx(np.arange(7) / 15, abs=1e-6)
    assert timeline.labelled["slow"].tolist() == [0, -1, -1, 1, -1, -1, 2]
    assert timeline.labelled["fast"].tolist() == [-1, -1, -1, 0, 1, 2, 3]
    assert timeline.labelled["cctv"].tolist() == list(range(6, 20, 2))


def test_colour_stays_with_its_own_depth_when_both_are_off_the_rigs_frames():
    times_s = np.arange(50) / 30
    timeline = timeline_of(timed_camera("a", times_s), timed_camera("b", times_s[:40] + 0.013, times_s[:40] + 0.027))
    assert timeline.color["b"].tolist() == timeline.depth["b"].tolist() == [*range(40), *[-1] * 10]


def test_a_set_delay_of_most_of_a_frame_does_not_move_a_camera():
    late = timed_camera("b", np.arange(5) / 30 + 0.03)
    late.depth.delay_s = 0.03
    assert timeline_of(timed_camera("a", np.arange(5) / 30), late).depth["b"].tolist() == [0, 1, 2, 3, 4]


def test_an_offset_is_added_and_ties_another_clock():
    times_s = np.arange(4) / 10
    wired = timed_camera("a", 7 + times_s, clock=WIRED_CLOCK)
    with pytest.raises(MmptrackError, match="a by the sync cable; b by timestamps files"):
        timeline_of(wired, timed_camera("b", 7 + times_s, clock=TIMESTAMPS_CLOCK))
    timeline = timeline_of(wired, timed_camera("b", times_s, time_offset_s=7.2))
    assert timeline.depth["b"].tolist() == [-1, -1, 0, 1, 2, 3]


def test_two_masters_share_no_clock():
    master = {"clock": WIRED_CLOCK, "device": Device(None, None, "master", None)}
    with pytest.raises(MmptrackError, match="second master"):
        timeline_of(timed_camera("a", [0, 1], **master), timed_camera("b", [0, 1], **master))


@pytest.mark.parametrize(
    ("times_s", "message"),
    [([1.7e9, 1.7e9 + 0.1], "b starts only after a stopped"), ([0, 0.1, 0.2, 0.3, 1e9], "limit")],
)
def test_times_from_another_epoch_are_refused(times_s, message):
    with pytest.raises(MmptrackError, match=message):
        timeline_of(timed_camera("a", np.arange(9) / 10), timed_camera("b", times_s))
