"""Time `annotate` and its peak memory on longer and other inputs, and the tracker alone on ten hours.

    python scripts/scaling.py [--only NAME ...] [--work DIR]

The long recordings are one clip played forward and backward, as folders of links. Needs psutil.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import depth_only  # noqa: F401
import numpy as np
import psutil

from mmptrack.appearance.color_bands import DESCRIPTOR_LENGTH, ColorBands
from mmptrack.geometry.shapes import FIGURE
from mmptrack.observations.observations import DAMAGE, DETECTION, VIEW, Observations, unmeasured
from mmptrack.rows import from_columns
from mmptrack.settings.annotate import TrackingSettings
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.recording import simulate
from mmptrack.tracking.tracker import track

FPS = 15
INPUTS = {
    "png": {"format": "folders"},
    "1080p": {"color": "1080P"},
    "4k": {"color": "2160P"},
    "wide": {"sensor": "WFOV_UNBINNED"},
    "hall": {"room": "hall", "size_m": (30, 30), "cameras": 12, "people": 50},
}
LOOPS = {"1-minute": 1, "10-minutes": 10}


def measured(*command: object) -> tuple[float, float]:
    """The seconds that a command takes, and the most gigabytes that its process tree holds."""
    began, peak = time.perf_counter(), 0
    with psutil.Popen([sys.executable, *map(str, command)], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            try:
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.05)
    if process.returncode:
        sys.exit(f"{command} failed")
    return time.perf_counter() - began, peak / 1e9


def clip(name: str, work: Path, seconds: float) -> Path:
    if not (work / name).is_dir():
        simulate(work / name, SimulationSettings(seed=300, duration_s=seconds, **INPUTS[name]))
    return work / name


def looped(source: Path, folder: Path, frames: int) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    for pictures in (path for path in source.glob("cam*/*") if path.is_dir()):
        paths, target = sorted(pictures.iterdir()), folder / pictures.relative_to(source)
        target.mkdir(parents=True)
        np.savetxt(target.parent / "times.txt", np.arange(frames) / FPS)
        there_and_back = paths + paths[-2:0:-1]
        for frame in range(frames):
            (target / f"{frame:06d}{paths[0].suffix}").hardlink_to(there_and_back[frame % len(there_and_back)])
    for name in ("session.yaml", "calibration.json"):
        shutil.copy(source / name, folder)
    return folder


def track_ten_hours() -> None:
    """2,000 visitors who wander for about two minutes each, seven at a time, and are missed in 2 % of frames."""
    rng, frames, parts, outfits = np.random.default_rng(0), 10 * 3600 * FPS, [], []
    for start in np.sort(rng.integers(frames - 2400, size=2000)):
        length = rng.integers(1400, 2400)
        kept = np.flatnonzero(rng.random(length) > 0.02)
        rows = np.zeros(len(kept), DETECTION)
        rows["frame"], rows["score"], rows["foreground"] = start + kept, 0.99, 1
        for axis in ("x_m", "y_m"):
            rows[axis] = np.interp(kept, np.arange(0, length + 90, 90), rng.uniform(0, 10, (length + 179) // 90))
            rows[axis] += rng.normal(0, 0.02, len(kept))
        rows["height_m"] = rng.normal(rng.normal(1.7, 0.09), 0.015, len(kept))
        rows["girth_m"] = rng.normal(rng.normal(0.22, 0.02), 0.01, len(kept))
        parts.append(rows)
        outfits.append(np.repeat(rng.normal((4.3, 0, 0), (0.5, 0.12, 0.12), (5, 3)), 3))
    owners, detections = (
        np.repeat(np.arange(2000, dtype=np.int16), [len(rows) for rows in parts]),
        np.concatenate(parts),
    )
    del parts
    order = np.argsort(detections["frame"], kind="stable")
    detections, owners = detections[order], owners[order]
    del order
    seen = np.flatnonzero(detections["frame"] % 4 == 0)
    views = from_columns(VIEW, len(seen), detection=seen, camera=detections["frame"][seen] // 4 % 4)
    descriptors = np.array(outfits, np.float16)[owners[seen]]
    for column in range(DESCRIPTOR_LENGTH):
        descriptors[:, column] += 0.04 * rng.standard_normal(len(seen), np.float32)
    shapes, observed = np.broadcast_to(FIGURE, (len(detections), *FIGURE.shape)), np.ones((frames, 4), bool)
    observations = Observations(
        range(frames),
        observed,
        np.zeros(observed.shape, np.uint64),
        detections,
        shapes,
        unmeasured(len(shapes), 4),
        views,
        descriptors,
        np.zeros(4, DAMAGE),
    )
    people = track(observations, ColorBands(), FPS, TrackingSettings()).people
    print(f"\n{len(detections):,} detections of 2,000 visitors got {people['id'].max():,} ids")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "mmptrack-scaling")
    parser.add_argument("--only", nargs="+", default=[*INPUTS, *LOOPS, "10-hours"])
    parser.add_argument("--seconds", type=float, default=6, help="of each clip")
    parser.add_argument("--track", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.track:
        return track_ten_hours()
    print("| Input | Frames | Seconds | Peak memory, GB |\n|---|---|---|---|")
    for name in options.only:
        if name == "10-hours":
            frames, figures = 10 * 3600 * FPS, measured(__file__, "--track")
        else:
            frames = LOOPS[name] * 60 * FPS if name in LOOPS else round(options.seconds * FPS)
            folder = clip("png" if name in LOOPS else name, options.work, options.seconds)
            folder = looped(folder, options.work / name, frames) if name in LOOPS else folder
            shutil.rmtree(folder / "annotations", ignore_errors=True)
            figures = measured("-m", "mmptrack", "annotate", folder)
        print(f"| {name} | {frames:,} | {figures[0]:.1f} | {figures[1]:.2f} |", flush=True)
    return None


if __name__ == "__main__":
    main()
