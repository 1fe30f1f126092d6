from pathlib import Path

import numpy as np
import pytest
from recordings import Held

from mmptrack.session.camera import HOST_CLOCK, START_CLOCK, Camera
from mmptrack.session.timeline import build_timeline
from mmptrack.session.timing import timing_problems


def facts(*streams, clock):
    """Each camera is given as the times of its depth and of its colour."""
    cameras = [
        Camera(f"cam{n}", *(None if each is None else Held(each, []) for each in times_s), np.eye(4), clock=clock)
        for n, times_s in enumerate(streams)
    ]
    return [problem.fact for _, problem in timing_problems(cameras, build_timeline(cameras, Path("session.yaml")))]


def ticks(fps, seconds, start_s=0.0):
    return np.arange(start_s, seconds - 1e-9, 1 / fps)


@pytest.mark.parametrize(("clock", "start_s"), [(START_CLOCK, 0), (HOST_CLOCK, 0), (HOST_CLOCK, 0.12)])
@pytest.mark.parametrize("seconds", [2, 2.1, 2.3])
def test_colour_at_a_lower_rate_than_depth_does_not_seem_to_stop_early(clock, start_s, seconds):
    assert facts((ticks(30, seconds), ticks(6, seconds, start_s)), clock=clock) == []


@pytest.mark.parametrize("rates", [(15, 30), (30, 25), (15, 25), (30, 29.97), (29.97, 30), (30, 7), (25, 24), (30, 29)])
def test_videos_of_one_length_do_not_seem_to_stop_early(rates):
    for seconds in np.linspace(10, 12, 14):
        found = facts((ticks(rates[0], seconds), None), (None, ticks(rates[1], seconds)), clock=START_CLOCK)
        assert not [fact for fact in found if "early" in fact], seconds


def test_slow_colour_that_does_stop_early_is_told():
    assert facts((ticks(30, 3), ticks(6, 2)), clock=HOST_CLOCK) == ["The colour of cam0 stops 1.13 s early"]
