"""Print the tables of docs/measurements.md for models that are trained on mmptrack's own uncorrected labels.

    python scripts/ground_quality.py DATA [--work DIR] [--minutes M] [--workers N] [--only NAME ...]

DATA holds sessions/, reid/, furniture/ and motions/. The takes and the weights are kept under DIR for the next run.
Training is timed in processor time for each worker, so that other load does not change the scores.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import polars as pl
import reid_quality
import yaml
from quality import real_session, simulated

from mmptrack.annotations.tables import read_boxes, read_tracks
from mmptrack.evaluation.matching import compare_boxes, compare_points
from mmptrack.evaluation.metrics import tally
from mmptrack.evaluation.results import read_floor_results, read_results
from mmptrack.evaluation.scores import box_scores, floor_scores
from mmptrack.inference.track import track
from mmptrack.pipeline.annotate import annotate
from mmptrack.session.session import open_session
from mmptrack.settings import Settings, load_settings
from mmptrack.training.ground.train import train

ROOMS = {"shop": 201, "lobby": 202, "cafe": 203}  # seeds
TAUGHT_S, TESTED_S, RADIUS_M = 60, 30, 0.5
METHODS = {
    "default": {},
    "online": {"online": True},
    "DMCT": {"method": "dmct"},
    "DMCT-TD": {"method": "dmct-td"},
}
DUSK = np.array([0.35, 0.45, 0.6])  # gains for blue, green and red


def take(room: str, number: int, options: argparse.Namespace, **changes: object) -> Path:
    settings = {"room": room, "seed": ROOMS[room], "take": number, "duration_s": TAUGHT_S if number == 1 else TESTED_S}
    return simulated(f"{room}-{number}", settings | changes, options.data, options.work)


def trained(session: Path, options: argparse.Namespace, end_s: float | None = None) -> Path:
    if not (weights := options.work / f"{session.name}-{options.minutes:g}x{options.workers}.onnx").exists():
        annotate(session, Settings(), end_s=end_s, workers=options.workers)
        settings = load_settings(training={"model": "ground", "minutes": options.minutes}).training
        train(weights, settings, [session], options.workers, clock=lambda: time.process_time() / options.workers)
    return weights


def floor_score(session: Path, weights: Path, options: argparse.Namespace, **method: object) -> str:
    out = track(session, weights, options.work / "results", load_settings(track=method), workers=options.workers).folder
    found = read_floor_results(out / "floor" / f"{session.name}.csv")
    scores = floor_scores([tally([compare_points(read_tracks(session / "truth"), found, RADIUS_M)])], RADIUS_M)
    return f"{scores.mota:.1f} / {scores.idf1:.1f}"


def rooms(options: argparse.Namespace) -> Iterator[list[str]]:
    names = [name for name in ROOMS if name in options.only]
    weights = [trained(take(name, 1, options), options) for name in names]
    yield ["Floor MOTA / IDF1", *METHODS, "trained in the row above"]
    for number, name in enumerate(names):
        tested = take(name, 4, options)
        own = (floor_score(tested, weights[number], options, **method) for method in METHODS.values())
        yield [name, *own, floor_score(tested, weights[number - 1], options) if len(names) > 1 else ""]


def changes(options: argparse.Namespace) -> Iterator[list[str]]:
    weights = trained(take("lobby", 1, options), options)
    plain = take("lobby", 5, options, format="folders")
    yield ["The lobby with other people and", "Floor MOTA / IDF1"]
    furnished = take("lobby", 3, options, format="folders", moved_furniture=8)
    yield ["up to eight new pieces of furniture, which slide", floor_score(furnished, weights, options)]
    yield ["one such piece", floor_score(plain, weights, options)]
    with tempfile.TemporaryDirectory(dir=options.work) as scratch:
        changed = shutil.copytree(plain, Path(scratch) / "changed", ignore=shutil.ignore_patterns("annotations"))
        whole = (changed / "session.yaml").read_text()
        description = yaml.safe_load(whole)
        del description["cameras"]["cam0"]
        (changed / "session.yaml").write_text(yaml.safe_dump(description))
        yield ["the same, without one of four cameras", floor_score(changed, weights, options)]
        (changed / "session.yaml").write_text(whole)
        for path in changed.glob("*/color/*.jpg"):
            cv2.imwrite(path, cv2.transform(cv2.imread(path), np.diag(DUSK)))
        yield ["the same, in reddish light of under half the brightness", floor_score(changed, weights, options)]


def speed(options: argparse.Namespace) -> Iterator[list[str]]:
    session = take("lobby", 1, options)
    weights, frames = trained(session, options), len(open_session(session).timeline)
    yield ["`track` as a process, four 720p cameras", "Frames a second"]
    for name, settings in {"default": {}, "every frame": {"interval_s": 0}}.items():
        (config := options.work / "speed.yaml").write_text(yaml.safe_dump({"track": settings}))
        command = ["track", session, "--weights", weights, "--out", options.work / "results", "--config", config]
        began = time.perf_counter()
        subprocess.run([sys.executable, "-m", "mmptrack", *command], check=True, capture_output=True)
        yield [name, f"{frames / (time.perf_counter() - began):.0f}"]


def classroom(options: argparse.Namespace) -> Iterator[list[str]]:
    session = real_session("classroom", options.data, options.work)
    times_s = open_session(session).timeline.times_s
    first = 2 * len(times_s) // 3
    weights, out = trained(session, options, times_s[first]), options.work / "results"
    truth = read_boxes(session / "truth", "cam0").filter(pl.col("frame") >= first)
    yield ["The last third of `classroom`, visible boxes", "F1", "IDF1"]
    for name in ("DMCT", "DMCT-TD", "default"):
        track(session, weights, out, load_settings(track={"boxes": "visible", **METHODS[name]}), start_s=times_s[first])
        found = read_results(out / "classroom-cam0.txt", len(times_s))
        found = found.with_columns(pl.exclude("id") - 1)
        rules = Settings().evaluation
        scores = box_scores([tally([compare_boxes(truth, found, rules.min_iou, rules.excusing_iou)])])
        yield [name, f"{scores.f1:.1f}", f"{scores.idf1:.1f}"]


def main() -> None:
    others = {each.__name__: each for each in (changes, speed, classroom)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "mmptrack-ground")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--only", nargs="+", choices=(names := [*ROOMS, *others, "reid"]), default=names)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    tables = [rooms] * any(name in ROOMS for name in options.only) + [others[n] for n in options.only if n in others]
    for table in tables:
        for number, row in enumerate(table(options)):
            print("|", " | ".join(row), "|" + ("\n" + "|---" * len(row) + "|") * (number == 0), flush=True)
        print()
    if "reid" in options.only:
        reid_quality.print_tables(options.data, options.work / "reid")


if __name__ == "__main__":
    main()
