import os
import subprocess
import sys

import polars as pl
import pytest

# The cap is on what the process may add to what it holds after its imports and a first, small table.
CAPPED = """
import re, resource
from pathlib import Path
from mmptrack.annotations.tables import read_tracks
from mmptrack.errors import MmptrackError
from mmptrack.evaluation.results import read_results
from mmptrack.session.readers.detections import read_detections
read_detections(Path("small.csv"))
held = 1024 * int(re.search(r"VmData:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
resource.setrlimit(resource.RLIMIT_DATA, (held + 320 * 2**20, -1))
for read in (
    lambda: read_tracks(Path()),
    lambda: read_results(Path("tracks.csv"), 10**7),
    lambda: read_detections(Path("long.csv")),
    lambda: read_detections(Path("fitting.csv")).picture,
):
    try:
        print(len(read()))
    except MmptrackError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
def test_under_a_cap_on_memory_a_valid_table_is_read_or_refused_and_never_aborts_the_process(tmp_path):
    def write(name, rows, **columns):
        pl.select(frame=pl.int_range(rows) // 2, **columns).write_csv(tmp_path / name)

    for name, rows in {"small.csv": 10, "fitting.csv": 1_500_000, "long.csv": 8_000_000}.items():
        write(name, rows, left=1, top=2, right=3, bottom=4, score=1)
    write("tracks.csv", 1_500_000, id=pl.int_range(1_500_000) % 2, x_m=1, y_m=2, width=3, height=4)
    env = os.environ | {"POLARS_MAX_THREADS": "2"}
    ran = subprocess.run([sys.executable, "-c", CAPPED], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    *refusals, read = ran.stdout.splitlines()
    assert ["too large for the memory that is left" in said for said in refusals] == [True] * 3
    assert read == "1500000"
