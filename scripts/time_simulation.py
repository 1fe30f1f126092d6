"""Print the processor time that simulation takes: python scripts/time_simulation.py"""

import tempfile
import time
from pathlib import Path

import numpy as np

from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.recording import record
from mmptrack.simulation.scenario import make_scenario
from mmptrack.simulation.snapshots import random_stage

CASES = {
    "warming up": {"duration_s": 0.1},
    "lobby, 4 cameras, 7 people": {"duration_s": 3},
    "the same without colour": {"duration_s": 3, "color": "OFF"},
    "the same in 2160P": {"duration_s": 1, "color": "2160P"},
    "30 m hall, 12 cameras, 50 people": {"duration_s": 1, "room": "hall", "size_m": (30, 30), "people": 50},
}


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


for name, options in CASES.items():
    settings = SimulationSettings(**options)
    scenario, setup_s = timed(make_scenario, settings)
    with tempfile.TemporaryDirectory() as folder:
        _, filming_s = timed(record, Path(folder), scenario, settings, 1)
    print(
        f"{name}: set-up {setup_s:.1f} s, {1e3 * filming_s / settings.frames / len(scenario.cameras):.0f} ms a capture"
    )

rng, costs_s = np.random.default_rng(0), []
for _ in range(40):
    stage, stage_s = timed(random_stage, rng)
    costs_s.append((stage_s, timed(stage.shoot, stage.cast(rng)(0), rng)[1] / len(stage.cameras)))
print("training stage: set-up {:.0f} ms, {:.0f} ms a depth image (medians)".format(*1e3 * np.median(costs_s, axis=0)))
