"""Score the boxes of a colour-only camera that has no intrinsics and is placed from people alone.

    python scripts/video_quality.py [--work DIR] [--seeds 200 201 ...] [--duration 20]

Each seed is a room with four depth cameras at their true poses. The video's clock is set up to 3 s wrong. The figures
in brackets are those with its true lens, pose and clock. The rooms take 0.3 GB each, and are kept for the next run.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import depth_only  # noqa: F401
import numpy as np
import yaml

from mmptrack.calibration.video.people import fit_to_people
from mmptrack.errors import MmptrackError
from mmptrack.evaluation.evaluate import evaluate
from mmptrack.pipeline.annotate import annotate
from mmptrack.session.calibration import read_calibration, write_calibration
from mmptrack.session.clocks import rig_times_s
from mmptrack.session.session import open_session
from mmptrack.settings import Settings
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.recording import simulate

ROOMS = ("lobby", "shop", "cafe", "office", "workshop")
VIDEO = "cam4"


def describe_video(folder: Path, **entry: object) -> None:
    description = yaml.safe_load((folder / "session.yaml").read_text())
    description["cameras"][VIDEO] = entry
    (folder / "session.yaml").write_text(yaml.safe_dump(description, sort_keys=False))


def scores(folder: Path) -> tuple[float, float]:
    annotate(folder, Settings())
    row = evaluate(folder, folder / "truth").cameras[VIDEO]
    return row.f1, row.mean_iou


def row(seed: int, work: Path, duration_s: float) -> list[str]:
    room, folder = ROOMS[seed % len(ROOMS)], work / f"{seed}-{duration_s:g}s"
    if not (folder / "calibration.json").is_file():
        rig = {"cameras": 4, "color_only_cameras": 1, "sensor": "NFOV_2X2BINNED"}
        simulate(folder, SimulationSettings(seed=seed, room=room, duration_s=duration_s, fps=10, **rig))
    truth = read_calibration(folder / "truth" / "calibration.json")
    describe_video(folder, recording=f"{VIDEO}.mkv")
    write_calibration(folder / "calibration.json", truth)
    true, (best_f1, best_iou) = open_session(folder).cameras[VIDEO], scores(folder)

    late_s = float(np.random.default_rng(seed).uniform(-3, 3))
    offset_s = float(rig_times_s(true, true.color)[0]) + late_s  # read as a plain video, its times start at 0
    describe_video(folder, color=f"{VIDEO}.mkv", time_offset_s=offset_s)
    cameras = dict(open_session(folder).cameras)
    video, started_s = cameras.pop(VIDEO), time.process_time()
    try:
        fit = fit_to_people(video, list(cameras.values()), {n: truth.world_from_depth(c) for n, c in cameras.items()})
    except MmptrackError as error:
        return [f"{room} {seed}", f"refused: {error}"]
    took_s = time.process_time() - started_s

    describe_video(folder, color=f"{VIDEO}.mkv", time_offset_s=offset_s + fit.time_offset_s)
    found = replace(truth, poses=truth.poses | {VIDEO: fit.world_from_color}, lenses={VIDEO: fit.lens})
    write_calibration(folder / "calibration.json", found)
    f1, iou = scores(folder)
    return [
        f"{room} {seed}",
        f"{f1:.1f} ({best_f1:.1f})",
        f"{iou:.3f} ({best_iou:.3f})",
        f"{100 * np.linalg.norm((fit.world_from_color - truth.poses[VIDEO])[:3, 3]):.1f} cm",
        f"{fit.lens.fx / true.color.lens.fx - 1:+.1%}",
        f"{1000 * (late_s + fit.time_offset_s):+.0f} ms",
        f"{fit.agreement:.2f}",
        f"{100 * fit.uncertainty_m:.1f} cm",
        f"{took_s:.1f} s",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "mmptrack-video")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(200, 205))
    parser.add_argument("--duration", type=float, default=20)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    print("| Room | Box F1 | Mean IoU | Place | Focal length | Clock | Agreement | Uncertainty | CPU time |")
    print("|---" * 9 + "|")
    for seed in options.seeds:
        print("|", " | ".join(row(seed, options.work, options.duration)), "|", flush=True)


if __name__ == "__main__":
    main()
