"""Print the tables of re-identification: real crops, the paper's three settings, groups, tracking and matching.

    python scripts/reid_quality.py DATA [--work DIR] [--only real settings tracking matching]

DATA holds reid/crops.zip and sessions/. Training runs on one thread, and is timed in processor time. Weights and
simulated rooms (1 GB) are kept under DIR, and only what is missing there is made again.
"""

import argparse
import json
import shutil
import tempfile
import time
import zipfile
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path

import depth_only  # noqa: F401
import numpy as np
import polars as pl
import yaml
from quality import real_session

from mmptrack import api
from mmptrack.annotations.store import open_annotations
from mmptrack.annotations.tables import read_tracks
from mmptrack.appearance.color_bands import ColorBands
from mmptrack.appearance.features import FeatureSamples, ReidFeatures
from mmptrack.appearance.market import crops_in, labels_of, read_crop
from mmptrack.appearance.network import COLUMNS, ROWS, ReidNetwork
from mmptrack.appearance.portraits import Portraits
from mmptrack.appearance.ranking import retrieval, unit
from mmptrack.detection.color.fusion import Eye
from mmptrack.detection.color.sightings import describe_boxes
from mmptrack.evaluation.evaluate import evaluate
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import look_at
from mmptrack.review.matches import LIKELY_LOG_ODDS, Cast
from mmptrack.rows import take
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.settings.train import TrainingSettings
from mmptrack.simulation.recording import simulate
from mmptrack.training.reid.train import train

REAL_PEOPLE, REAL_MINUTES, ROOM_MINUTES = 200, 8, 1
ROOM = {"room": "lobby", "seed": 301, "fps": 5, "people": 12, "doors": 4, "sensor": "NFOV_2X2BINNED"}
LESSONS = {f"lesson-{take}": {"take": take, "duration_s": 15} for take in (1, 2, 3)}
TESTS = {
    "groups": {"take": 4, "duration_s": 40, "hard": True, "groups": 3, "carts": 0},
    "alike": {"take": 5, "duration_s": 40, "hard": True, "alike": True},
}
RECORDINGS = {"classroom": "visible", "corridor": "visible", "street": "full"}  # the kind of their true boxes
SETTINGS = {"elsewhere": "Trained elsewhere", "adapted": "Trained elsewhere and adapted", "here": "Trained here alone"}
APPEARANCES = {None: "Colour bands", "elsewhere": "With weights from elsewhere", "adapted": "With adapted weights"}

Row = Sequence[object]


class Bench:
    def __init__(self, data: Path, work: Path) -> None:
        self.data, self.work = data, work

    def real_crops(self) -> tuple[Path, Path]:
        """The first people, to train on, and the others."""
        folders = self.work / "real-train", self.work / "real-test"
        if not folders[1].is_dir():
            with zipfile.ZipFile(self.data / "reid" / "crops.zip") as archive:
                first = sorted({name[:4] for name in archive.namelist()})[:REAL_PEOPLE]
                for name in archive.namelist():
                    archive.extract(name, folders[name[:4] not in first])
        return folders

    def room(self, name: str) -> Path:
        if not (self.work / name / "truth").is_dir():
            simulate(self.work / name, SimulationSettings(**ROOM | (LESSONS | TESTS)[name]))
        return self.work / name

    def annotated(self, folder: Path, setting: str | None = None, **span: float) -> Path:
        api.annotate(folder, api.load_settings(detection={"reid": setting and self.weights(setting)}), **span)
        return folder

    def weights(self, setting: str) -> Path:
        """`elsewhere` is the real crops, and `here` the uncorrected labels of the simulated room."""
        if not (out := self.work / f"{setting}.onnx").is_file():
            if setting == "elsewhere":
                folders, minutes = self.real_crops()[:1], REAL_MINUTES
            else:
                folders, minutes = [self.annotated(self.room(name)) for name in LESSONS], ROOM_MINUTES
            start = self.weights("elsewhere") if setting == "adapted" else None
            settings = TrainingSettings(model="reid", minutes=minutes, start_from=start)
            train(out, settings, folders, workers=1, clock=time.process_time)
        return out

    def real(self) -> Iterator[Row]:
        yield "Real crops, 100 other people", "mAP", "Rank-1", "Rank-5"
        bands, labels = self._real_bands()
        noise = FeatureSamples(bands.values).noise(labels[:, 0])
        distances = (-ColorBands().log_odds(bands, take(bands, [n]), noise) for n in range(len(labels)))
        scores = retrieval(distances, labels, labels, "log-odds")
        yield "Colour bands", scores.map, scores.ranks[1], scores.ranks[5]
        scores = api.evaluate(self.real_crops()[1], self.weights("elsewhere"))["reid"]
        yield f"Trained for {REAL_MINUTES} core-minutes", scores["map"], scores["ranks"][1], scores["ranks"][5]

    def _real_bands(self) -> tuple[ReidFeatures, np.ndarray]:
        """Each crop is taken for a far camera's picture of someone who fills 95 % of its height."""
        crops, focal = crops_in(self.real_crops()[1]), 0.95 * ROWS * 10 / 1.7
        eye = Eye(Lens(COLUMNS, ROWS, focal, focal, COLUMNS / 2, ROWS / 2), look_at([-10, 0, 0.85], [0, 0, 0.85]))
        body = np.array([[0, 0, 1.7]]), np.array([[0, 0, COLUMNS, ROWS]]), np.zeros((1, 4))
        descriptors = np.concatenate([describe_boxes(read_crop(crop), eye, *body) for crop in crops])
        return ReidFeatures.of(ColorBands().features(descriptors)), labels_of(crops)

    def settings(self) -> Iterator[Row]:
        yield "Simulated room, other people", "mAP", "Rank-1", "Group mAP", "Group Rank-1", "Alike: mAP", "Rank-1"
        options = api.load_settings(export={"format": "reid", "every": 5, "val_share": 0.99, "groups": True})
        for name in TESTS:
            if not (self.work / f"{name}-crops").is_dir():
                api.export(self.annotated(self.room(name)), self.work / f"{name}-crops", options)
        for setting, title in SETTINGS.items():
            usual, alike = (api.evaluate(self.work / f"{name}-crops", self.weights(setting)) for name in TESTS)
            parts = usual["reid"], usual["groups"], alike["reid"]
            yield title, *(figure for part in parts for figure in (part["map"], part["ranks"][1]))

    def tracking(self) -> Iterator[Row]:
        yield "IDF1 (ids)", *APPEARANCES.values()
        for name in (*TESTS, *RECORDINGS):
            folder = self.room(name) if name in TESTS else real_session(name, self.data, self.work)
            scores = (self._idf1(folder, each) if name in TESTS or each != "adapted" else "" for each in APPEARANCES)
            yield name, *scores

    def _idf1(self, folder: Path, setting: str | None) -> str:
        """On the floor of a simulated room, and of the boxes of a real one."""
        options = api.load_settings(evaluation={"boxes": RECORDINGS.get(folder.name, "full")})
        scores = evaluate(self.annotated(folder, setting), folder / "truth", options)
        part = scores.floor if folder.name in TESTS else scores.images
        ids = read_tracks(folder / "annotations")["id"].n_unique()
        return f"{part.idf1:.1f} ({ids} for {part.true_ids})"

    def matching(self) -> Iterator[Row]:
        yield "Matching", "Appearance", "Matches", "Listed, %", "Ranked first, %", "Strangers listed, %"
        for setting in (None, "elsewhere"):
            yield "real crops", APPEARANCES[setting], *match_figures(list(self._real_pairs(setting)))
        for name in TESTS:
            for setting, title in APPEARANCES.items():
                (one, these), (other, those) = (self._half(name, half, setting) for half in (0, 1))
                yield name, title, *match_figures([(one.log_odds(other), these[:, None] == those)])

    def _real_pairs(self, setting: str | None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each camera's crops stand for one session."""
        (bands, labels), crops, sessions = self._real_bands(), crops_in(self.real_crops()[1]), []
        embeddings = setting and ReidNetwork(self.weights(setting)).embed(map(read_crop, crops))
        for camera in np.unique(labels[:, 1]):
            own = labels[:, 1] == camera
            ids, people = np.unique(labels[own, 0], return_inverse=True)
            pooled = FeatureSamples(bands.values[own]).pool(people, len(ids))
            means = setting and unit(np.eye(len(ids))[people].T @ embeddings[own])
            sessions.append((Portraits(pooled, means, setting or ""), ids))
        for (one, these), (other, those) in combinations(sessions, 2):
            yield one.log_odds(other), these[:, None] == those

    def _half(self, name: str, half: int, setting: str | None) -> tuple[Cast, np.ndarray]:
        """Half of the time, seen by half of the cameras, as a session of its own. Also its people's true ids."""
        room, folder = self.room(name), self.work / f"{name}-half-{half}"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for file, load in (("session.yaml", yaml.safe_load), ("calibration.json", json.loads)):
            content = load((room / file).read_text())
            content["cameras"] = dict(list(content["cameras"].items())[half::2])
            (folder / file).write_text(json.dumps(content))
        for recording in room.glob("*.mkv"):
            (folder / recording.name).symlink_to(recording.resolve())
        seconds = TESTS[name]["duration_s"] / 2
        self.annotated(folder, setting, start_s=half * seconds, end_s=(half + 1) * seconds)
        pairs = read_tracks(folder / "annotations").join(read_tracks(room / "truth"), on="frame")
        apart = (pl.col("x_m") - pl.col("x_m_right")).pow(2) + (pl.col("y_m") - pl.col("y_m_right")).pow(2)
        nearest = pairs.sort(apart).unique(["frame", "id"], keep="first")
        true_ids = nearest.group_by("id").agg(pl.col("id_right").mode().min()).sort("id")["id_right"]
        return Cast(open_annotations(folder)), true_ids.to_numpy()


def match_figures(tables: Sequence[tuple[np.ndarray, np.ndarray]]) -> Row:
    """From the log-odds of each pair of people, and whether they are one."""
    listed, same = np.concatenate([[odds.ravel() > LIKELY_LOG_ODDS, true.ravel()] for odds, true in tables], axis=1)
    firsts = np.concatenate([true[np.arange(len(true)), odds.argmax(1)][true.any(1)] for odds, true in tables])
    return same.sum(), 100 * listed[same].mean(), 100 * firsts.mean(), 100 * listed[~same].mean()


TABLES = "real", "settings", "tracking", "matching"


def print_tables(data: Path, work: Path, only: Sequence[str] = TABLES) -> None:
    work.mkdir(parents=True, exist_ok=True)
    for table in only:
        for number, row in enumerate(getattr(Bench(data, work), table)()):
            print("|", " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row), "|")
            print("" if number else "|---" * len(row) + "|\n", end="", flush=True)
        print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "mmptrack-reid")
    parser.add_argument("--only", nargs="+", choices=TABLES, default=TABLES)
    options = parser.parse_args()
    print_tables(options.data, options.work, options.only)


if __name__ == "__main__":
    main()
