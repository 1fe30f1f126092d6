from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from mmptrack.simulation.people.scatter import scatter


@pytest.fixture(scope="module")
def moments(floor):
    rng = np.random.default_rng(1)
    return [scatter(floor, rng, 8)(0) for _ in range(60)]


def places(moment):
    return np.array([(person.x_m, person.y_m) for person in moment.people])


def test_scenes_hold_every_posture_children_and_luggage(moments):
    people = [person for moment in moments for person in moment.people]
    actions = Counter(person.action for person in people)
    assert len(people) == 8 * len(moments)
    assert actions.keys() >= {"sit", "bend", "crouch", "kneel", "reach", "reach_up", "kick", "sit_on_floor", "lie"}
    assert 0.4 < (actions["walk"] + actions["stand"] + actions["talk"]) / len(people) < 0.65
    assert min(person.height_m for person in people if person.action == "walk") < 1.15
    assert sum(len(moment.props) for moment in moments) > 30


def test_people_often_touch_but_never_coincide(moments):
    nearest_m = np.array([pdist(places(moment)).min() for moment in moments])
    assert nearest_m.min() > 0.28
    assert np.mean(nearest_m < 0.5) > 0.2


def test_only_those_on_a_seat_are_within_furniture(moments, on_free_floor):
    for person in (person for moment in moments for person in moment.people if person.action not in ("sit", "lie")):
        assert on_free_floor((person.x_m, person.y_m))
        assert on_free_floor(person.body.vertices).mean() > 0.7


def test_people_keep_to_the_preferred_cells(floor):
    where = np.zeros_like(floor.free)
    where[:40] = True
    assert places(scatter(floor, np.random.default_rng(2), 10, where=where)(0))[:, 0].max() < 3


def test_time_only_makes_people_fidget(floor):
    play = scatter(floor, np.random.default_rng(3), 6)
    for before, after in zip(play(0).people, play(4).people, strict=True):
        assert (before.id, before.x_m, before.y_m) == (after.id, after.x_m, after.y_m)
        assert 0.001 < np.linalg.norm(after.body.vertices - before.body.vertices, axis=1).mean() < 0.12


def test_a_floor_without_room_stays_empty(floor):
    full = replace(floor, free=np.zeros_like(floor.free), seats=())
    moment = scatter(full, np.random.default_rng(0), 5, where=floor.free)(0)
    assert moment.people == moment.props == ()
