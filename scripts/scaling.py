"""Time every command and the Python interface on short and long sessions, with the peak memory of each.

    python scripts/scaling.py [--only TABLE ...] [--work DIR] [--weights GROUND.onnx] [--match TEXT]

The sessions are one simulated clip of four Kinects and seven people, looped. An hour of Kinect files or bags would
fill 190 GB, so those are ten clips long, and are deleted after use; PNG folders are links. Needs the extras `cloud`
and `test`. `record` needs cameras, and `train` takes the minutes that it is given. After a change to the code, run it
first with `--seconds 2 --minutes 1`, which compiles the kernels. † marks a run on one clip only, and ‡ on ten.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

import depth_only  # noqa: F401
import psutil
from loops import loop_bags, loop_folders, loop_kinects, loop_result

from mmptrack.pipeline.update import open_corrected
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.recording import simulate

# Each runs in the session's folder, and may use what those above it wrote.
ON_PICTURES = (
    "inspect --quick",
    "inspect",
    "annotate",
    "render",
    "export --format mot --out out/mot",
    "export --format coco --masks --every 15 --out out/coco",
    "export --format reid --out out/reid",
    "track . --weights out/ground.onnx --out out/tracks",
    "cloud",
    "calibrate",
)
ON_LABELS = (
    "review",
    "edit . split 1 --frame 15",
    "edit . undo",
    "match",
    "stats",
    "export --format mot --no-images --out out/labels",
    "evaluate --truth annotations",
    "evaluate out/labels --results out/results",
    "api.read_annotations('.')",
    "api.stats('.')",
    "api.evaluate('out/labels', 'out/results')",
)
OTHERS = (
    "--help",
    "markers out/markers.pdf",
    "demo out/demo",
    "api.load_settings()",
    "api.annotate('.')",
    "api.export('.', 'out/mot')",
    "api.calibrate('.')",
)
RIGS = {
    "1080p colour": {"color": "1080P"},
    "4K colour": {"color": "2160P"},
    "unbinned wide-angle depth": {"sensor": "WFOV_UNBINNED"},
    "a 30 m hall, 12 cameras, 50 people": {"room": "hall", "size_m": (30, 30), "cameras": 12, "people": 50},
}
SLOWEST = ("render", "export --format mot", "export --format coco", "track")  # these get one clip of any session
WRITTEN = ("annotations", "out", "corrections.jsonl", "preview.mp4", "stats.html", "cloud-0.ply")

Rows = dict[str, list[str]]


def measured(arguments: list[str], folder: Path, **variables: str) -> str:
    """Seconds / peak gigabytes of a Python process. `review` is timed until it has its queue of doubts."""
    command, serves, peak = [sys.executable, *arguments], "review" in arguments, 0
    with tempfile.TemporaryFile("w+") as errors:
        options = {"env": os.environ | variables, "stdout": subprocess.PIPE if serves else errors, "stderr": errors}
        began, cpu_s = time.perf_counter(), sum(os.times()[2:4])
        with psutil.Popen(command, cwd=folder, **options) as process:
            if serves:
                try:
                    urlopen(process.stdout.readline().decode().strip().replace("?token=", "") + "/api/queue").read()
                    peak = process.memory_info().rss
                finally:
                    process.terminate()
            while not serves and process.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    peak = max(peak, process.memory_info().rss)
                time.sleep(0.02)
            figures = f"{time.perf_counter() - began:.1f} / {peak / 1e9:.1f}"
        if process.returncode and not serves:
            errors.seek(0)
            sys.exit(f"{arguments} failed in {folder}:\n{errors.read()}")
    cpu_s = sum(os.times()[2:4]) - cpu_s
    print(f"{folder.name}: {' '.join(arguments)}: {figures}, {cpu_s:.1f} s of CPU", file=sys.stderr)
    return figures


def run(command: str, folder: Path, **variables: str) -> str:
    if command.startswith("api."):
        return measured(["-c", f"from mmptrack import api; {command}"], folder, **variables)
    return measured(["-m", "mmptrack", *command.split()], folder, **variables)


def length(seconds: int) -> str:
    return f"{seconds} s" if seconds < 120 else f"{seconds / 60:g} min"


def clean(folder: Path) -> Path:
    for path in (folder / name for name in WRITTEN):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    (folder / "out").mkdir()
    return folder


class Tables:
    """Each gives its headings, and then its rows."""

    def __init__(self, work: Path, clip_s: int, minutes: int, weights: Path | None, match: str) -> None:
        self._work, self._clip_s, self._long_s, self._weights, self._match = work, clip_s, 60 * minutes, weights, match

    def _clip(self, name: str, **settings: object) -> Path:
        if not (folder := self._work / f"{name.replace(' ', '-')}-{self._clip_s}").is_dir():
            simulate(folder, SimulationSettings(seed=200, duration_s=self._clip_s, **settings))
        shutil.copy(folder / "truth" / "calibration.json", folder)
        return clean(folder)

    def _png(self, seconds: int) -> Path:
        clip = self._clip("folders", format="folders")
        if not (folder := self._work / f"png-{self._clip_s}-{seconds}").is_dir():
            loop_folders(clip, folder, seconds // self._clip_s)
        shutil.copy(clip / "calibration.json", folder)
        return clean(folder)

    def _sessions(self) -> Iterator[tuple[str, int, Path]]:
        clip = self._clip("kinects")
        for kind, loop in (("Kinect files", loop_kinects), ("bags", loop_bags)):
            for loops in (1, 10):
                with tempfile.TemporaryDirectory(dir=self._work) as scratch:
                    loop(clip, folder := Path(scratch, kind), loops)
                    if hasattr(os, "sync"):
                        os.sync()  # or the first command would wait for the disk
                    yield kind, loops * self._clip_s, clean(folder)
        for seconds in (self._clip_s, self._long_s):
            yield "PNG folders", seconds, self._png(seconds)

    def _wanted(self, commands: tuple[str, ...]) -> Rows:
        usable = (command for command in commands if self._weights or not command.startswith("track"))
        return {command: [] for command in usable if self._match in command}

    def pictures(self) -> tuple[list[str], Rows]:
        headings, rows = [], self._wanted(ON_PICTURES)
        for kind, seconds, folder in self._sessions():
            headings.append(f"{kind}, {length(seconds)}")
            if self._weights:
                shutil.copy(self._weights, folder / "out" / "ground.onnx")
            for command, cells in rows.items():
                clips, mark = (1, "†") if command.startswith(SLOWEST) else (10, "‡")
                if (span_s := clips * self._clip_s) < seconds and command.startswith(("render", "export", "track")):
                    cells.append(f"{run(f'{command} --end {span_s}', folder)} {mark}")
                else:
                    cells.append("" if span_s < seconds and command == "inspect" else run(command, folder))
            clean(folder)
        return headings, rows

    def labels(self) -> tuple[list[str], Rows]:
        lengths_s, rows = (self._clip_s, self._long_s // 10, self._long_s), self._wanted(ON_LABELS)
        folders = list(map(self._png, lengths_s))
        run("annotate", clip := self._clip("folders", format="folders"))
        for folder in folders:
            loop_result(clip, folder)
            open_corrected(folder)
            for command, cells in rows.items():
                if "out/results" in command and not (results := folder / "out" / "results").exists():
                    results.mkdir()  # the labels stand in for a tracker's results
                    for path in folder.glob("out/labels/*/*/gt/gt.txt"):
                        shutil.copy(path, results / f"{path.parents[1].name}.txt")
                cells.append(run(command, folder))
            clean(folder)
        return list(map(length, lengths_s)), rows

    def others(self) -> tuple[list[str], Rows]:
        clip, rows = self._clip("kinects"), self._wanted((*OTHERS, f"simulate out/room --duration {self._clip_s}"))
        with tempfile.TemporaryDirectory() as cache:
            first = {"annotate, the first time": [run("annotate", clip, NUMBA_CACHE_DIR=cache)]}
        clean(clip)
        for command, cells in rows.items():
            cells.append(run(command, clip))
        clean(clip)
        return [f"Kinect files, {self._clip_s} s"], first | rows

    def rigs(self) -> tuple[list[str], Rows]:
        rows = {f"annotate: {name}": [run("annotate", self._clip(name, **rig))] for name, rig in RIGS.items()}
        return [f"Kinect files, {self._clip_s} s"], rows

    def tracker(self) -> tuple[list[str], Rows]:
        return ["10 hours"], {"the tracker alone": [measured(["track_ten_hours.py"], Path(__file__).parent)]}


def main() -> None:
    usual = ["pictures", "labels", "others"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=[*usual, "rigs", "tracker"], default=usual)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "mmptrack-scaling")
    parser.add_argument("--weights", type=Path, help="from `train --model ground`, to time `track`")
    parser.add_argument("--match", default="", help="only the commands that hold this text")
    parser.add_argument("--seconds", type=int, default=10, help="of the clip")
    parser.add_argument("--minutes", type=int, default=60, help="of the longest session")
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    options.work.mkdir(parents=True, exist_ok=True)
    tables = Tables(options.work.resolve(), options.seconds, options.minutes, options.weights, options.match)
    for name in options.only:
        headings, rows = getattr(tables, name)()
        print(f"\n| Command | {' | '.join(headings)} |\n{'|---' * (1 + len(headings))}|")
        for command, cells in rows.items():
            print(f"| `{command.partition(' --out ')[0]}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
