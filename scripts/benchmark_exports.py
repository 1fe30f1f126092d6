"""Time labels-only exports, `stats` and `evaluate`, as whole processes, on made-up annotations of six 720p cameras.

    python scripts/benchmark_exports.py [FORMAT | truth | stats | results]... [--minutes 60]

The recordings are blank, since no picture is read. Needs about 4 GB of scratch space for an hour. `results`
also runs TrackEval on the same files, from the environment of scripts/make-readers, and compares the scores.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import polars as pl
import psutil

from mmptrack.annotations.result import write_result
from mmptrack.annotations.spans import Span
from mmptrack.geometry.poses import look_at
from mmptrack.geometry.shapes import FIGURE
from mmptrack.observations.observations import unmeasured
from mmptrack.observations.people import BLINDNESS, JOIN, PERSON, PERSON_VIEW, REJECTED, TrackingResult
from mmptrack.pipeline.update import open_corrected
from mmptrack.session.calibration import Calibration
from mmptrack.session.session import open_session
from mmptrack.settings import Settings

FPS, CAMERAS, PEOPLE = 15, 6, 7
LENS = {"width": 1280, "height": 720, "fx": 605, "fy": 605, "cx": 640, "cy": 360, "distortion": [0.08, -0.04, 0, 0]}
ZONES = {f"zone {n}": {"polygon": [[n - 2, -1], [n - 1, -1], [n - 1, 1], [n - 2, 1]]} for n in range(4)}
ROOT = Path(__file__).resolve().parents[1]
FORMATS = ["mot", "mmptrack", "wildtrack", "aicity", "coco", "yolo", "cvat"]


def write_blank_video(path: Path, frames: int) -> None:
    with av.open(path, "w") as container:
        stream = container.add_stream("ffv1", FPS, width=1280, height=720, pix_fmt="gray16le")
        picture = av.VideoFrame.from_ndarray(np.zeros((720, 1280), np.uint16), "gray16le")
        [packet] = [*stream.encode(picture), *stream.encode()]
        content = bytes(packet)
        for frame in range(frames):
            packet = av.Packet(content)
            packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1, FPS), True
            packet.pts = packet.dts = frame
            container.mux(packet)


def make_session(folder: Path, frames: int) -> None:
    stored = folder / "annotations"
    stored.mkdir(parents=True)
    write_blank_video(folder / "blank.mkv", frames)
    angles = {f"cam{n}": 2 * np.pi * n / CAMERAS for n in range(CAMERAS)}
    cameras = {name: {"depth": "blank.mkv", "depth_intrinsics": dict(LENS)} for name in angles}
    (folder / "session.yaml").write_text(json.dumps({"fps": FPS, "cameras": cameras, "zones": ZONES}))
    poses = {name: look_at([5 * np.cos(a), 5 * np.sin(a), 2.5], [0, 0, 0.8]) for name, a in angles.items()}
    calibration, settings, span = Calibration(poses), Settings(), range(frames)

    people = np.zeros(frames * PEOPLE, PERSON)
    people["frame"], people["id"] = np.mgrid[:frames, 1 : PEOPLE + 1].reshape(2, -1)
    for axis, pace in (("x_m", 0.011), ("y_m", 0.017)):
        people[axis] = 2.8 * np.sin(people["frame"] * pace * np.sqrt(people["id"]) + people["id"])
    people["height_m"], people["score"] = 1.75, 0.9
    rooms = [dict.fromkeys(angles, np.zeros((720, 1280), np.uint16))]
    views = np.zeros(0, PERSON_VIEW), np.zeros((0, 0), np.float16)
    tracks = TrackingResult(
        people,
        FIGURE[None],
        unmeasured(1, CAMERAS),
        *views,
        np.zeros(0, JOIN),
        np.zeros(0, REJECTED),
        np.zeros(0, BLINDNESS),
    )
    spans = [Span(span, span, calibration, settings.detection)]
    write_result(stored, open_session(folder), tracks, np.array(span), spans, rooms, calibration, settings)
    open_corrected(folder)

    (folder / "results").mkdir()
    for name in angles:
        boxes = pl.read_csv(stored / "boxes" / f"{name}.csv")
        sizes = pl.col("right") - pl.col("left"), pl.col("bottom") - pl.col("top")
        ids = pl.col("id") + 10 * (pl.col("frame") // 500)
        rows = boxes.select(pl.col("frame") + 1, ids, pl.col("left", "top") + 3, *sizes, score=1)
        rows.write_csv(folder / "results" / f"{folder.name}-{name}.txt", include_header=False, float_precision=2)


def measure(
    title: str, *arguments: object, program: tuple = (sys.executable, "-m", "mmptrack"), given: str = ""
) -> bytes:
    """Returns what the process printed."""
    start, cpu_s, memory = time.perf_counter(), sum(psutil.Process().cpu_times()[2:4]), 0
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        process = psutil.Popen([*program, *map(str, arguments)], stdin=subprocess.PIPE, stdout=output, stderr=errors)
        process.stdin.write(given.encode())
        process.stdin.close()
        while process.poll() is None:
            memory = max(memory, process.memory_info().rss)
            time.sleep(0.05)
        if process.returncode:
            errors.seek(0)
            sys.exit(errors.read().decode())
        output.seek(0)
        printed = output.read()
    cpu_s = sum(psutil.Process().cpu_times()[2:4]) - cpu_s
    print(f"{title:20}{time.perf_counter() - start:6.1f} s{cpu_s:8.1f} s of CPU{memory / 1e9:7.2f} GB", flush=True)
    return printed


def compare_with_trackeval(session: Path, out: Path) -> None:
    measure("mot", "export", session, "--no-images", "--out", out / "labels")
    data = shutil.copytree(session / "results", out / "trackers/MOT17-train/mine/data")
    measure("evaluate --results", "evaluate", out / "labels", "--results", data)
    ours = json.loads(
        measure("  with --no-regions", "evaluate", out / "labels", "--results", data, "--json", "--no-regions")
    )
    python = Path(os.environ.get("MMPTRACK_READERS", ROOT / ".venv-readers")) / "bin/python"
    call = json.dumps(["trackeval_scores", str(out / "labels"), str(out / "trackers")])
    answer = measure("TrackEval", program=(python, "-I", ROOT / "tests/export/readers.py"), given=call)
    theirs = json.loads(answer)["value"]["COMBINED_SEQ"]
    for key, own in (
        ("MOTA", ours["images"]["mota"]),
        ("IDF1", ours["idf1_within_cameras"]),
        ("HOTA", ours["hota_within_cameras"]),
    ):
        print(f"{key}: {own:.6f}, and {100 * np.mean(theirs[key]):.6f} in TrackEval")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "what", nargs="*", default=[*FORMATS[1:], "truth", "stats", "results"], help="formats, truth, stats or results"
)
parser.add_argument("--minutes", type=float, default=60)
parser.add_argument("--keep", type=Path, help="a folder in which to keep the session for the next run")
options = parser.parse_args()
with tempfile.TemporaryDirectory() as scratch:
    session, out = (options.keep or Path(scratch)) / f"{options.minutes:g}-minutes", Path(scratch) / "out"
    if not (session / "results").exists():
        make_session(session, round(options.minutes * 60 * FPS))
    for what in options.what:
        if what == "truth":
            measure("evaluate --truth", "evaluate", session, "--truth", session / "annotations")
        elif what == "stats":
            measure("stats", "stats", session, "--out", out / "stats.html")
        elif what == "results":
            compare_with_trackeval(session, out)
        else:
            measure(what, "export", session, "--format", what, "--no-images", "--out", out)
        shutil.rmtree(out, ignore_errors=True)
