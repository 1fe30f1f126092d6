"""Pairwise F1 of the groups that are found in the true tracks of simulated rooms. Nothing is rendered.

    python scripts/group_quality.py [--seed 100] [--duration 60]

A pair counts once for each frame in which both are present. Half of the takes have `--hard`.
"""

import argparse

import numpy as np
import polars as pl

from mmptrack.labelling.groups import find_groups, memberships
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.scenario import make_scenario

FPS = 3
ROOMS = "shop", "lobby", "workshop", "cafe", "office"


def true_tracks(settings: SimulationSettings) -> pl.DataFrame:
    play = make_scenario(settings).play
    frames = range(round(settings.duration_s * FPS))
    rows = [(frame, one.id, one.x_m, one.y_m, one.group) for frame in frames for one in play(frame / FPS).people]
    return pl.DataFrame(rows, ["frame", "id", "x_m", "y_m", "group"], orient="row")


def pairs(members: pl.DataFrame) -> set[tuple[int, int, int]]:
    both = members.join(members, on=["frame", "group"]).filter(pl.col("id") < pl.col("id_right"))
    return set(both["frame", "id", "id_right"].rows())


def counts(tracks: pl.DataFrame) -> tuple[int, int, int]:
    """Pairs that are right, found and true."""
    groups = find_groups(tracks.drop("group"), FPS)
    members = memberships(groups, {each.ids: number for number, each in enumerate(groups)})
    found, true = pairs(members.join(tracks, on=["frame", "id"], how="semi")), pairs(tracks.filter(pl.col("group") > 0))
    return len(found & true), len(found), len(true)


def show(title: str, right: int, found: int, true: int) -> None:
    precision, recall, f1 = right / max(found, 1), right / true, 2 * right / (found + true)
    print(f"{title:10} precision {precision:.3f}  recall {recall:.3f}  F1 {f1:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--duration", type=float, default=60)
    options, rows = parser.parse_args(), []
    common = {"duration_s": options.duration, "people": 9, "groups": 2, "color": "OFF", "sensor": "NFOV_2X2BINNED"}
    for room in ROOMS:
        takes = (SimulationSettings(room=room, seed=options.seed + hard, hard=bool(hard), **common) for hard in (0, 1))
        rows.append(np.sum([counts(true_tracks(settings)) for settings in takes], axis=0))
        show(room, *rows[-1])
    show("all", *np.sum(rows, axis=0))
