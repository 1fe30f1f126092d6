"""Time labels-only exports and `evaluate`, as whole processes, on made-up annotations of six distorted 720p cameras.

    python scripts/benchmark_exports.py [FORMAT | truth | results]... [--minutes 60]

The recordings are blank, since no picture is read. Needs about 4 GB of scratch space for an hour.
"""

import argparse
import json
import shutil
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
    (folder / "session.yaml").write_text(json.dumps({"fps": FPS, "cameras": cameras}))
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
        rows.write_csv(folder / "results" / f"{name}.txt", include_header=False, float_precision=2)


def measure(title: str, *arguments: object) -> None:
    start, cpu_s, memory = time.perf_counter(), sum(psutil.Process().cpu_times()[2:4]), 0
    command = [sys.executable, "-m", "mmptrack", *map(str, arguments)]
    with tempfile.TemporaryFile() as output:
        process = psutil.Popen(command, stdout=output, stderr=output)
        while process.poll() is None:
            memory = max(memory, process.memory_info().rss)
            time.sleep(0.05)
        if process.returncode:
            output.seek(0)
            sys.exit(output.read().decode())
    cpu_s = sum(psutil.Process().cpu_times()[2:4]) - cpu_s
    print(f"{title:20}{time.perf_counter() - start:6.1f} s{cpu_s:8.1f} s of CPU{memory / 1e9:7.2f} GB", flush=True)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("what", nargs="*", default=[*FORMATS, "truth", "results"], help="formats, truth or results")
parser.add_argument("--minutes", type=float, default=60)
parser.add_argument("--keep", type=Path, help="a folder in which to keep the session for the next run")
options = parser.parse_args()
with tempfile.TemporaryDirectory() as scratch:
    session, out = (options.keep or Path(scratch)) / f"{options.minutes:g}-minutes", Path(scratch) / "out"
    if not (session / "results").exists():
        make_session(session, round(options.minutes * 60 * FPS))
    for what in options.what:
        if what in ("truth", "results"):
            other = session / ("annotations" if what == "truth" else "results")
            measure(f"evaluate --{what}", "evaluate", session, f"--{what}", other)
        else:
            measure(what, "export", session, "--format", what, "--no-images", "--out", out)
            shutil.rmtree(out)
