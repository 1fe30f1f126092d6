"""Print the table of `track` in docs/measurements.md: trained on uncorrected labels, and scored on other people.

    python scripts/ground_quality.py DATA [--work DIR] [--minutes M] [--workers N] [--only NAME ...]

DATA holds sessions/, furniture/ and motions/. The takes and the weights are kept under DIR for the next run.
"""

from quality import simulated

ROOMS = {
    "shop": {"room": "shop", "seed": 201},
    "lobby": {"room": "lobby", "seed": 202},
    "cafe": {"room": "cafe", "seed": 203},
}
TAUGHT_S, TESTED_S, RADIUS_M = 60, 30, 0.5


def take(room, number, options, name=None, **changes):
    settings = ROOMS[room] | {"take": number, "duration_s": TAUGHT_S if number == 1 else TESTED_S} | changes
    return simulated(name or f"{room}-{number}", settings, options.data, options.work)
