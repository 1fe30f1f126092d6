"""On the true tracks of a simulated room, against counts that are made one frame at a time."""

import math
from collections import Counter
from itertools import combinations

import numpy as np
import polars as pl
import pytest

from mmptrack.labelling.groups import find_groups, memberships
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.scenario import make_scenario
from mmptrack.stats import room

FPS, FRAMES = 3, np.arange(180)
COLUMNS = ["frame", "id", "x_m", "y_m", "group"]


@pytest.fixture(scope="module")
def tracks():
    options = {"people": 9, "groups": 2, "hard": True, "cameras": 2, "color": "OFF", "sensor": "NFOV_2X2BINNED"}
    play = make_scenario(SimulationSettings(seed=40, duration_s=60, **options)).play
    rows = [(frame, p.id, p.x_m, p.y_m, p.group) for frame in FRAMES.tolist() for p in play(frame / FPS).people]
    return pl.DataFrame(rows, COLUMNS, orient="row")


def test_occupancy_entries_and_dwell_are_exact(tracks):
    x, y = tracks["x_m"].median(), tracks["y_m"].median()
    triangle = np.array([[x - 2, y - 1], [x + 1, y - 1], [x - 2, y + 2]])
    inside = {(f, id) for f, id, u, v, _ in tracks.rows() if u > x - 2 and v > y - 1 and u + v < x + y}
    entries, counts = sum((f - 1, id) not in inside for f, id in inside), Counter(f for f, _ in inside)
    zone = room.zone_figures(tracks, triangle, FRAMES, FPS, 0)
    assert zone["entries"] == entries > 8 and zone["inside_at_start"] == counts[0]
    assert (zone["dwell_s"], zone["mean_dwell_s"]) == pytest.approx((len(inside) / FPS, len(inside) / FPS / entries))
    assert (zone["occupancy"]["max"], zone["occupancy"]["occupied_s"]) == (max(counts.values()), len(counts) / FPS)
    assert zone["occupancy"]["series"] == [round(sum(counts[3 * s + n] for n in range(3)) / 3, 3) for s in range(60)]
    assert room.zone_figures(tracks, triangle, FRAMES, FPS, 60)["entries"] == len({id for _, id in inside})


def test_time_that_was_not_annotated_is_not_an_empty_room(tracks):
    frames = np.r_[3:6, 9:12]
    own = tracks.filter(pl.col("frame").is_in(frames.tolist()))
    figures = room.occupancy(own, frames, FPS)
    assert (figures["start_s"], figures["series"][1], figures["mean"]) == (1, None, len(own) / 6)


def test_the_heat_map_has_each_second_in_its_cell(tracks):
    heat = room.heat_map(tracks, FPS)
    cells = Counter(
        tuple(((np.array(xy) - heat["corner_m"]) // heat["cell_m"]).astype(int)) for xy in tracks["x_m", "y_m"].rows()
    )
    assert all(heat["seconds"][y][x] == pytest.approx(count / FPS, abs=1e-3) for (x, y), count in cells.items())


def test_time_spent_close_is_exact(tracks):
    close = [
        (a[0], a[1], b[1])
        for rows in tracks.partition_by("frame")
        for a, b in combinations(rows.rows(), 2)
        if math.dist(a[2:4], b[2:4]) < 0.8
    ]
    figures = room.proximity(tracks, FPS, 0.8)
    assert {tuple(each["ids"]): round(each["seconds"] * FPS) for each in figures["pairs"]} == Counter(
        c[1:] for c in close
    )
    assert figures["any_pair_s"] == len({frame for frame, *_ in close}) / FPS
    assert figures["person_s"] == len({(frame, id) for frame, *ids in close for id in ids}) / FPS


def test_groups_reach_a_pairwise_f1_of_nine_tenths(tracks):
    def pairs(members):
        both = members.join(members, on=["frame", "group"]).filter(pl.col("id") < pl.col("id_right"))
        return set(both["frame", "id", "id_right"].rows())

    groups = find_groups(tracks.drop("group"), FPS)
    found = pairs(memberships(groups, {each.ids: number for number, each in enumerate(groups)}))
    true = pairs(tracks.filter(pl.col("group") > 0))
    assert len(true) == 4 * len(FRAMES) and 2 * len(found & true) / (len(found) + len(true)) >= 0.9


@pytest.mark.parametrize(("seconds", "expected"), [(20, []), (70, [(1, 2)])])
def test_people_who_only_sit_together_are_a_group_after_a_minute(seconds, expected):
    rows = [(frame, id, x_m, 0.0) for frame in range(15 * seconds) for id, x_m in ((1, 0.0), (2, 0.8), (3, 4.0))]
    assert [each.ids for each in find_groups(pl.DataFrame(rows, COLUMNS[:4], orient="row"), 15)] == expected
