"""Time `mmptrack annotate` beside the paper's chain written plainly, and beside reading the files alone.

    python scripts/benchmark.py [--session DIR] [--rounds N]

The session is simulated if it is not there: four Kinect files with 720p colour, seven people, one minute (3 GB).
Needs the extras `train` and `cloud`. Figures for uncached files need `posix_fadvise`.
"""

import argparse
import cProfile
import os
import pstats
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import depth_only  # noqa: F401

from mmptrack.parallel import core_count, ordered_map
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.recording import simulate

STAGES = {
    "the background, and the rig check": "check_rig",
    "reading depth": "read",
    "fusion": "fuse",
    "proposals and the network": "predict",
    "fitting bodies": "fit_bodies",
    "visibility": "measure",
    "colour": "_describe",
    "tracking": "track",
    "boxes and files": "write_tables",
}


def annotate_seconds(folder: Path, settings: str = "{}") -> float:
    shutil.rmtree(folder / "annotations", ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        (config := Path(scratch, "settings.yaml")).write_text(settings)
        command = [sys.executable, "-m", "mmptrack", "annotate", folder, "--config", config]
        began = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - began


def reading_seconds(folder: Path) -> float:
    """Every packet through PyAV, and depth into arrays, on every core."""
    import av
    import numpy as np

    def read(path: Path) -> None:
        with av.open(str(path)) as container:
            for packet in container.demux():
                if packet.size and packet.stream.metadata.get("title") == "DEPTH":
                    np.frombuffer(packet, ">u2").astype(np.uint16)

    began = time.perf_counter()
    list(ordered_map(read, sorted(folder.glob("*.mkv"))))
    return time.perf_counter() - began


def evict(folder: Path) -> Path:
    for path in folder.glob("*.mkv"):
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return folder


def stage_seconds(folder: Path) -> dict[str, float]:
    """From a profile of one run on one core."""
    from mmptrack.pipeline.annotate import annotate
    from mmptrack.settings import Settings

    for profile in (cProfile.Profile(), cProfile.Profile()):  # the first loads the kernels
        shutil.rmtree(folder / "annotations", ignore_errors=True)
        profile.runcall(annotate, folder, Settings(), workers=1)
    rows = sorted((row[3], name) for (file, _, name), row in pstats.Stats(profile).stats.items() if "mmptrack" in file)
    spent = {name: seconds for seconds, name in rows}  # of namesakes, the outermost
    return {stage: spent[function] for stage, function in STAGES.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--session", type=Path, default=Path(tempfile.gettempdir()) / "mmptrack-benchmark")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    folder, cores = options.session, core_count()
    if not folder.is_dir():
        simulate(folder, SimulationSettings(seed=200, duration_s=60))
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    os.environ["OMP_NUM_THREADS"] = "1"
    from plain_chain import seconds_per_frame

    from mmptrack.session.session import open_session

    del os.environ["OMP_NUM_THREADS"]
    frames = len(open_session(folder).timeline)
    annotate_seconds(folder)  # compiles the kernels and fills the file cache
    # Taking turns shares out the machine's changing load.
    runs = {
        "the plain chain, on all cores": lambda: seconds_per_frame(folder, 15) * frames / cores,
        "annotate": lambda: annotate_seconds(folder),
        "annotate, looking at every frame": lambda: annotate_seconds(folder, "detection: {interval_s: 0}"),
        "reading alone": lambda: reading_seconds(folder),
    }
    rounds = [[run() for run in runs.values()] for _ in range(options.rounds)]
    rows = dict(zip(runs, map(statistics.median, zip(*rounds, strict=True)), strict=True))
    plain, ours, every_frame, reading = rows.values()
    stages = stage_seconds(folder)
    if hasattr(os, "posix_fadvise"):
        rows["annotate, uncached"] = annotate_seconds(evict(folder))
        rows["reading alone, uncached"] = reading_seconds(evict(folder))

    print(f"{frames} frames on {cores} cores\n\n| Run | Seconds | Frames a second |\n|---|---|---|")
    for name, seconds in rows.items():
        print(f"| {name} | {seconds:.2f} | {frames / seconds:.1f} |")
    print(f"\nSpeed: {plain / ours:.1f} times the plain chain's, and {plain / every_frame:.1f} looking at every frame.")
    print(f"Time: {ours / reading:.1f} times that of reading.")
    print("\n| Stage | ms a frame, on one core |\n|---|---|")
    for stage, seconds in stages.items():
        print(f"| {stage} | {1000 * seconds / frames:.2f} |")


if __name__ == "__main__":
    main()
