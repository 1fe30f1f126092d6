"""Print the first table of docs/measurements.md: uncorrected scores on simulated rooms and on real recordings.

    python scripts/quality.py DATA [--work DIR] [--only NAME ...]

DATA holds sessions/, furniture/ and motions/. The simulated rooms take 21 GB under DIR, and are kept for the next run.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import depth_only  # noqa: F401

from mmptrack.annotations.tables import read_tracks
from mmptrack.calibration.calibrate import calibrate
from mmptrack.evaluation.evaluate import evaluate
from mmptrack.pipeline.annotate import annotate
from mmptrack.settings import Settings, load_settings
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.people.bank import build_bank
from mmptrack.simulation.recording import simulate

ROOMS = {
    "shop": {"seed": 101, "dropped": 0.02},
    "lobby": {"seed": 102, "alike": True},
    "workshop": {"seed": 103, "calibration_error_m": 0.02, "dropped": 0.02},
    "cafe": {"seed": 104, "still": 1},
    "office": {"seed": 105, "calibration_error_m": 0.02, "still": 1},
    "racks": {"room": "warehouse", "duration_s": 15, "seed": 106, "cameras": 4, "carts": 1},
    "doors": {"room": "lobby", "duration_s": 15, "seed": 107, "doors": 4, "carts": 2, "hard": True, "people": 8},
    "plain-camera": {"room": "shop", "duration_s": 15, "seed": 11, "cameras": 4, "color_only_cameras": 1}
    | {"dropped": 0.02, "hard": True},
    "far-crowd": {"room": "hall", "duration_s": 15, "seed": 108, "far": True, "people": 12, "cameras": 2}
    | {"sensor": "structured-light"},
}
VISIBLE = ("classroom", "classroom-seated", "corridor", "kinect-ring-1", "kinect-ring-2", "kinect-ring-3")
COUNTED = ("five-people", "empty-office", "hall")


def simulated_room(name: str, data: Path, work: Path) -> Path:
    return simulated(name, {"room": name, "duration_s": 60} | ROOMS[name], data, work)


def simulated(name: str, settings: dict[str, object], data: Path, work: Path) -> Path:
    """With the furniture and the bodies that the shipped weights have not seen."""
    if not (work / name / "truth").is_dir():
        if not (work / "bodies.npz").is_file():
            build_bank(data / "motions" / "motions.npz", work / "bodies.npz", 0)
        assets = {"furniture": data / "furniture", "bodies": work / "bodies.npz", "held_out": True}
        simulate(work / name, SimulationSettings(**assets | settings))
    return work / name


def real_session(name: str, data: Path, work: Path) -> Path:
    if not (work / name).is_dir():
        shutil.copytree(data / "sessions" / name, work / name, copy_function=shutil.copyfile)
        for path in (work / name, *(work / name).rglob("*")):
            path.chmod(0o755)
    if not (work / name / "calibration.json").is_file():
        calibrate(work / name, Settings().calibration)
    return work / name


def row(name: str, folder: Path, settings: Settings) -> list[object]:
    people = annotate(folder, settings).people
    if name in COUNTED:
        return [name, f"{people} ids in {len(read_tracks(folder / 'annotations'))} rows", *[""] * 7]
    kind = "visible" if name in VISIBLE else "full"
    scores = evaluate(folder, folder / "truth", load_settings(evaluation={"boxes": kind}))
    floor, images = scores.floor, scores.images
    figures = [(floor, "mota", 2), (floor, "idf1", 2), (images, "f1", 1), (images, "idf1", 1)]
    figures += [
        (images, "mean_iou", 3),
        (images, "mean_visibility_error", 3),
        (images, "positives_on_hidden_percent", 2),
    ]
    values = [(getattr(part, field, None), digits) for part, field, digits in figures]
    found = f"{people} of {(floor or images).true_ids}"
    return [name, found, *("" if value is None else f"{value:.{digits}f}" for value, digits in values)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "mmptrack-quality")
    parser.add_argument("--only", nargs="+", default=[*ROOMS, *VISIBLE, "overhead", *COUNTED])
    parser.add_argument("--config", type=Path)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    print("| Input | Ids | Floor MOTA | Floor IDF1 | Box F1 | Box IDF1 | Mean IoU | Visibility error | On hidden, % |")
    print("|---" * 9 + "|")
    for name in options.only:
        folder = (simulated_room if name in ROOMS else real_session)(name, options.data, options.work)
        print("|", " | ".join(map(str, row(name, folder, load_settings(options.config)))), "|", flush=True)


if __name__ == "__main__":
    main()
