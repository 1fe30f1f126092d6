from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from mmptrack.errors import MmptrackError
from mmptrack.simulation.people.crowd import choreograph

COUNT, FPS = 10, 10


@pytest.fixture(scope="module")
def play(floor):
    return choreograph(floor, np.random.default_rng(4), COUNT, 60, still=1, hard=True)


@pytest.fixture(scope="module")
def frames(play):
    return [{person.id: person for person in play(frame / FPS).people} for frame in range(60 * FPS)]


@pytest.fixture(scope="module")
def paths(frames):
    """(frames, people, 2), NaN while away."""
    ids = range(1, COUNT + 1)
    return np.array([[(f[i].x_m, f[i].y_m) if i in f else (np.nan, np.nan) for i in ids] for f in frames])


def test_people_pass_closely_but_never_through_each_other(paths):
    assert 0.38 < np.nanmin([pdist(frame) for frame in paths]) < 0.55


def test_people_enter_furniture_only_at_a_seat(floor, paths, on_free_floor):
    points = paths[np.isfinite(paths[..., 0])]
    for x_m, y_m in points[~on_free_floor(points)]:
        assert min(np.hypot(x_m - seat.x_m, y_m - seat.y_m) for seat in floor.seats) < 0.85


def test_nothing_jumps(frames, paths):
    assert np.nanmax(np.linalg.norm(np.diff(paths, axis=0), axis=2)) * FPS < 2
    assert np.nanmax(np.linalg.norm(np.diff(paths, 2, axis=0), axis=2)) * FPS**2 < 5
    for before, after in pairwise(frames):
        for i in before.keys() & after.keys():
            assert np.linalg.norm(after[i].body.vertices - before[i].body.vertices, axis=1).mean() < 0.25


def test_the_still_person_stays_and_nobody_else_is_stuck(paths):
    travelled_m = np.nansum(np.linalg.norm(np.diff(paths, axis=0), axis=2), axis=0)
    assert travelled_m[0] < 1e-6
    assert travelled_m[1:].min() > 8


def test_people_vanish_and_return_only_at_the_exit(floor, paths):
    present = np.isfinite(paths[..., 0])
    left, returned = paths[:-1][present[:-1] & ~present[1:]], paths[1:][~present[:-1] & present[1:]]
    assert present[0].all()
    assert len(returned) > 0
    assert np.linalg.norm(np.vstack([left, returned]) - floor.exits[0], axis=1).max() < 0.5


def test_people_do_more_than_walk(frames):
    assert {person.action for frame in frames for person in frame.values()} >= {"walk", "stand", "sit", "talk"}


def test_a_play_is_the_same_in_any_order_and_thread(play, frames):
    order = np.random.default_rng(0).permutation(len(frames))[:30]
    with ThreadPoolExecutor(4) as pool:
        for frame, moment in zip(order, pool.map(play, order / FPS), strict=True):
            assert all(np.array_equal(p.body.vertices, frames[frame][p.id].body.vertices) for p in moment.people)


def test_people_dressed_alike_differ_in_body_but_not_in_colour(floor):
    def spreads(alike):
        people = choreograph(floor, np.random.default_rng(5), 8, 1, alike=alike)(0).people
        colors = [np.median(person.body.colors[:1400], axis=0) for person in people]
        return np.median(pdist(colors)), np.ptp([person.height_m for person in people])

    (alike_colors, alike_heights_m), (colors, _) = spreads(True), spreads(False)
    assert alike_colors < 0.5 * colors
    assert alike_heights_m > 0.1


def test_too_many_people_are_refused(floor):
    closet = replace(floor, free=np.ones((30, 30), bool), seats=(), exits=())
    with pytest.raises(MmptrackError, match="40 people do not fit"):
        choreograph(closet, np.random.default_rng(0), 40, 5)
