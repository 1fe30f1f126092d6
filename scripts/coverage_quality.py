"""Measure how many well visible people have neither a label nor an ignore region, and how much of the view is ignored.

    python scripts/coverage_quality.py WORK                  simulated rooms, sound and with faults
    python scripts/coverage_quality.py WORK --only frozen    some of those
    python scripts/coverage_quality.py WORK --sessions DIR...    annotated sessions that have truth/boxes

The figures are read from the `coco` export. Well visible means over half visible and over 60 pixels tall; a
reference without visibility counts all its boxes. A label must have an IoU over 0.25, and an ignore region must hold
over half of the visible box. A box is misplaced if it is on nobody that the image shows, by the same IoU.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import cv2
import depth_only  # noqa: F401
import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.detection.color.overlaps import areas, intersections, ious
from mmptrack.geometry.pairs import EDGES

Depth = NDArray[np.uint16]

ROOMS = {
    "four cameras": "--seed 1 --duration 12",
    "one camera": "--seed 2 --duration 12 --cameras 1 --people 4 --size 5 5",
    "two cameras, 12 m": "--seed 3 --duration 10 --cameras 2 --size 12 12 --people 10",
}
RANDOM = np.random.default_rng(0)


class Fault(NamedTuple):
    room: str
    cameras: str  # a pattern
    frames: range
    spoil: Callable[[Depth, Depth], Depth]  # from the picture, and the first one of the fault
    stream: str = "depth"


def on_the_left(depth: Depth, values: NDArray[np.integer] | int) -> Depth:
    return np.where(np.arange(depth.shape[1]) < depth.shape[1] // 2, values, depth).astype(np.uint16)


def garbage(depth: Depth) -> NDArray[np.integer]:
    return RANDOM.integers(0, 8000, depth.shape)


def encoded_again(depth: Depth) -> Depth:
    return (depth + (depth > 0) * RANDOM.integers(-1, 2, depth.shape)).astype(np.uint16)


FAULTS = {
    "frozen": Fault("four cameras", "cam1", range(60, 120), lambda depth, first: first),
    "frozen for most of the take": Fault("four cameras", "cam1", range(20, 180), lambda _, first: encoded_again(first)),
    "three of four blank": Fault("four cameras", "cam[012]", range(60, 120), lambda depth, _: 0 * depth),
    "all blank": Fault("four cameras", "cam*", range(60, 120), lambda depth, _: 0 * depth),
    "all blank for a second": Fault("four cameras", "cam*", range(60, 75), lambda depth, _: 0 * depth),
    "lone camera frozen": Fault("one camera", "cam0", range(60, 85), lambda depth, first: first),
    "half frozen": Fault("one camera", "cam0", range(60, 120), lambda depth, first: on_the_left(depth, first)),
    "colour frozen": Fault("four cameras", "cam1", range(60, 120), lambda _, first: first, "color"),
    "half covered": Fault("one camera", "cam0", range(60, 120), lambda depth, _: on_the_left(depth, 0)),
    "half dazzled, mostly": Fault("one camera", "cam0", range(35, 180), lambda d, _: on_the_left(d, garbage(d))),
}


def mmptrack(*arguments: object) -> None:
    result = subprocess.run([sys.executable, "-m", "mmptrack", *map(str, arguments)], capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)


def simulated(work: Path, room: str) -> Path:
    if not (session := work / room.replace(" ", "-").replace(",", "")).exists():
        mmptrack("simulate", session, "--format", "folders", *ROOMS[room].split())
    return session


def spoil(session: Path, fault: Fault) -> None:
    for camera in session.glob(fault.cameras):
        paths = sorted((camera / fault.stream).iterdir())[fault.frames.start : fault.frames.stop]
        first = cv2.imread(str(paths[0]), cv2.IMREAD_UNCHANGED)
        for path in paths:
            depth = fault.spoil(cv2.imread(str(path), cv2.IMREAD_UNCHANGED), first)
            path.unlink()  # it is a link to the sound room's picture
            cv2.imwrite(str(path), depth, [cv2.IMWRITE_PNG_COMPRESSION, 0] if path.suffix == ".png" else [])
        if fault.stream == "color":
            freeze_truth(session / "truth/boxes" / f"{camera.name}.csv", fault.frames)


def freeze_truth(path: Path, frames: range) -> None:
    truth = pl.read_csv(path)
    shown = [truth.filter(frame=frames.start).with_columns(frame=pl.lit(frame, pl.Int64)) for frame in frames]
    path.unlink()
    pl.concat([truth.filter(~pl.col("frame").is_in(frames)), *shown]).write_csv(path)


def references(path: Path) -> dict[tuple[int, ...], pl.DataFrame]:
    truth = pl.read_csv(path)
    if "visibility" in truth.columns:
        truth = truth.with_columns(clear=(pl.col("visibility") > 0.5) & (pl.col("bottom") - pl.col("top") > 60))
    else:
        truth = truth.with_columns(pl.col(EDGES).name.prefix("visible_"), clear=True)
    return truth.partition_by("frame", as_dict=True)


def measure(session: Path) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        mmptrack("export", session, "--format", "coco", "--no-images", "--out", out := Path(scratch, "out"))
        coco = json.loads(next((out / "annotations").glob("*.json")).read_text())
        shown = pl.read_csv(out / "frames.csv").filter(pl.col("source_index") >= 0)
    frames = {(sequence, index): frame for sequence, index, frame in shown.select("sequence", "index", "frame").rows()}
    truths = {f"{session.name}-{path.stem}": references(path) for path in (session / "truth/boxes").glob("*.csv")}
    exported = defaultdict(list)
    for row in coco["annotations"]:
        left, top, width, height = row["bbox"]
        exported[row["image_id"]].append([left, top, left + width, top + height, row["iscrowd"], row["track_id"]])

    lost, visible, misplaced, ignored = 0, 0, 0, []
    for image in coco["images"]:
        sequence = Path(image["file_name"]).parent.name
        if (frame := frames.get((sequence, image["frame_id"]))) is None:
            continue
        rows, grid = np.reshape(exported[image["id"]], (-1, 6)), np.zeros((64, 64), bool)
        boxes, crowd, regions = rows[:, :4], rows[:, 4] == 1, rows[:, 5] < 0
        for left, top, right, bottom in np.rint(64 * boxes[regions] / ([image["width"], image["height"]] * 2)):
            grid[int(top) : int(bottom), int(left) : int(right)] = True
        ignored.append(grid.mean())
        misplaced += np.count_nonzero(~crowd)
        if (truth := truths[sequence].get((frame,))) is not None:
            full, seen = truth.select(EDGES).to_numpy(), truth.select(f"visible_{e}" for e in EDGES).to_numpy()
            labelled = ious(full, boxes) > 0.25
            excused = crowd & (intersections(seen, boxes) > 0.5 * areas(seen)[:, None])
            lost += np.count_nonzero(truth["clear"].to_numpy() & ~(labelled | excused).any(axis=1))
            visible += int(truth["clear"].sum())
            misplaced -= np.count_nonzero(~crowd & labelled.any(axis=0))
    missed = f"{lost} of {visible} ({100 * lost / visible:.2f} %)"
    return f"{len(ignored)} | {missed} | {misplaced} | {100 * np.mean(ignored):.1f} %"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path, help="keeps the simulated rooms")
    parser.add_argument("--only", nargs="+", choices=[*ROOMS, *FAULTS], default=[*ROOMS, *FAULTS])
    parser.add_argument("--sessions", nargs="+", type=Path, default=[])
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    options = parser.parse_args()
    print("| Input | Pictures | Neither label nor region | Misplaced boxes | View ignored |\n|---|---|---|---|---|")
    for session in options.sessions:
        print(f"| {session.name} | {measure(session)} |", flush=True)
    for name in () if options.sessions else options.only:
        room = simulated(options.work, FAULTS[name].room if name in FAULTS else name)
        with tempfile.TemporaryDirectory(dir=options.work) as scratch:
            skipped = shutil.ignore_patterns("annotations", ".*")
            session = shutil.copytree(room, Path(scratch, "take"), copy_function=os.link, ignore=skipped)
            if name in FAULTS:
                spoil(session, FAULTS[name])
            mmptrack("annotate", session, "--workers", options.workers)
            print(f"| {name} | {measure(session)} |", flush=True)


if __name__ == "__main__":
    main()
