"""Print a table of docs/measurements.md: uncorrected scores of rigs without depth.

    python scripts/color_quality.py DATA [--work DIR] [--only NAME ...] [--seeds N]

DATA holds sessions/. `street` and `four-videos` need the `color` extra, and ten minutes of one core the first time.
`crowd` is simulated here: the boxes of 15 people in a small room, as a detector might give them.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import yaml
from quality import real_session
from scipy.special import expit

from mmptrack.annotations.tables import read_boxes, read_tracks
from mmptrack.detection.color.overlaps import areas, intersections
from mmptrack.evaluation.evaluate import evaluate
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.pairs import EDGES
from mmptrack.geometry.poses import invert, look_at, transform
from mmptrack.pipeline.annotate import annotate
from mmptrack.session.calibration import Calibration, write_calibration
from mmptrack.settings import Settings

REAL = ("walkers-3", "walkers-10", "street", "four-videos")
PEOPLE, FPS, FRAMES, STEP_S = 15, 4, 400, 0.025
FLOOR_M = np.array([5.0, 3.2])
LENS = Lens(1920, 1080, 1080, 1080, 959.5, 539.5)
EYES_M = [(-1.5, 0.2, 2.2), (-1.5, 3.0, 2.3), (6.5, 0.3, 2.2), (6.4, 3.1, 2.1)]
CLOCK_ERROR_S, POSE_ERROR_M, FEATURES = 0.05, 0.025, 32


def walk(random: np.random.Generator) -> np.ndarray:
    """(steps, people, 2). Each heads for one random place after another, and steers round the others."""
    places = np.stack(np.meshgrid(np.linspace(0.1, 0.9, 5), np.linspace(0.15, 0.85, 3)), -1).reshape(-1, 2) * FLOOR_M
    goals, velocities, speeds = places.copy(), np.zeros((PEOPLE, 2)), random.uniform(0.7, 1.5, (PEOPLE, 1))
    path = []
    for _ in range(round((FRAMES / FPS + 2) / STEP_S)):
        there = (np.linalg.norm(goals - places, axis=1) < 0.4) | (random.random(PEOPLE) < STEP_S / 8)
        goals[there] = random.random((there.sum(), 2)) * FLOOR_M
        wanted = speeds * (goals - places) / np.linalg.norm(goals - places, axis=1, keepdims=True)
        apart = places[:, None] - places
        distances = np.linalg.norm(apart, axis=2, keepdims=True) + 100 * np.eye(PEOPLE)[..., None]
        pushes = ((apart + 0.4 * apart[..., ::-1] * [1, -1]) / distances * 5 * np.exp((0.42 - distances) / 0.1)).sum(1)
        walls = 20 * (places.clip(0, FLOOR_M) - places)
        velocities += STEP_S * ((wanted - velocities) / 0.35 + pushes + walls)
        places = places + STEP_S * velocities
        path.append(places)
    return np.array(path)


def true_boxes(places: np.ndarray, velocities: np.ndarray, heights: np.ndarray, time_s: float, pose: np.ndarray):
    """Round the head, shoulders, hands and feet of people who face the way they go, and swing their limbs."""
    speeds = np.linalg.norm(velocities, axis=1, keepdims=True)
    ahead = velocities / speeds.clip(1e-6)
    swing = 0.3 * speeds.clip(max=1) * np.sin(5.5 * time_s + np.arange(PEOPLE))[:, None]
    points = []
    for side, level, forward, radius in [
        (0, 0.94, 0, 0.1),
        (0.17, 0.78, 0, 0.09),
        (0.24, 0.47, -0.6, 0.06),
        (0.1, 0.03, 1, 0.1),
    ]:
        for sign in (-1, 1):
            floor = places + sign * (side * ahead[:, ::-1] * [1, -1] + forward * swing * ahead)
            centres = np.column_stack([floor, level * heights])
            points += [centres + radius * offset for offset in (*np.eye(3), *-np.eye(3))]
    pixels = LENS.project(transform(invert(pose), np.array(points).clip([-9, -9, 0])))
    return np.hstack([pixels.min(axis=0), pixels.max(axis=0)])


def detected(boxes: np.ndarray, distances: np.ndarray, looks: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Rows of box, score and features. The more of someone is hidden, the weaker, looser and rarer is their box."""
    shown = boxes.clip(0, [LENS.width - 1, LENS.height - 1] * 2)
    covers = 0.8 * intersections(shown, shown) / areas(shown).clip(1)[:, None] * (distances < distances[:, None])
    visible = (1 - covers).prod(axis=1) * areas(shown) / areas(boxes)
    scores = expit(-1.6 + 4.2 * visible + random.normal(0, 0.8, PEOPLE))
    sizes = (boxes[:, 3] - boxes[:, 1])[:, None]
    noise = random.standard_t(4, (PEOPLE, 4)) * [0.012, 0.007, 0.012, 0.014] * (1 + 2 * (1 - visible[:, None]))
    boxes = boxes + noise * sizes
    short = random.random(PEOPLE) < 0.15 * (1 - visible)
    boxes[short, 3] -= (sizes[:, 0] * random.uniform(0.1, 0.5, PEOPLE))[short]
    features = looks + covers @ looks + random.normal(0, 1.5, looks.shape)
    rows = np.column_stack([boxes, scores, features])
    # False boxes are repeats, blends of two neighbours, and shifted copies.
    count = random.poisson(1.2)
    one = random.integers(PEOPLE, size=count)
    neighbours = (intersections(shown, shown) * (1 - np.eye(PEOPLE))).argmax(axis=1)[one]
    false = rows[one] + random.random((count, 1)) * (rows[neighbours] - rows[one])
    false[:, :4] += sizes[one] * (random.normal(0, 0.04, (count, 4)) + np.tile(random.normal(0, 0.08, (count, 2)), 2))
    false[:, 4] = expit(random.normal(-1.0, 0.8, count))
    rows = np.vstack([rows[random.random(PEOPLE) < 0.97 * expit(12 * (visible - 0.13))], false])
    return rows[(rows[:, 4] > 0.1) & (rows[:, 2] > rows[:, 0]) & (rows[:, 3] > rows[:, 1])]


def simulate_crowd(folder: Path, seed: int) -> Path:
    """The cameras' clocks and poses are slightly out, as in any rig of ordinary cameras."""
    random = np.random.default_rng(seed)
    path, heights = walk(random), random.normal(1.7, 0.085, PEOPLE)
    looks = random.normal(0, 0.5, (PEOPLE, FEATURES))
    (folder / "truth").mkdir(parents=True, exist_ok=True)
    steps, poses = np.rint((1 + np.arange(FRAMES) / FPS) / STEP_S).astype(int), {}
    for number, eye in enumerate(EYES_M):
        pose, tables = look_at(eye, [*FLOOR_M / 2, 0.7]), []
        poses[f"cam{number}"] = look_at(
            *(np.array([eye, [*FLOOR_M / 2, 0.7]]) + random.normal(0, POSE_ERROR_M, (2, 3)))
        )
        lateness = np.rint(random.normal(random.normal(0, CLOCK_ERROR_S), CLOCK_ERROR_S, FRAMES) / STEP_S).astype(int)
        for frame, step in enumerate(steps + lateness):
            boxes = true_boxes(
                path[step], (path[step + 4] - path[step - 4]) / (8 * STEP_S), heights, step * STEP_S, pose
            )
            rows = detected(boxes, np.linalg.norm(path[step] - eye[:2], axis=1), looks, random)
            tables.append(np.column_stack([np.full(len(rows), frame), rows]))
        columns = ["frame", *EDGES, "score", *(f"feature_{n}" for n in range(FEATURES))]
        table = pl.DataFrame(np.vstack(tables), columns).cast({"frame": pl.Int64})
        table.write_csv(folder / f"cam{number}.csv", float_precision=3)
    frames, ids = np.divmod(np.arange(FRAMES * PEOPLE), PEOPLE)
    x_m, y_m = path[steps].reshape(-1, 2).T
    pl.DataFrame({"frame": frames, "id": ids + 1, "x_m": x_m, "y_m": y_m}).write_csv(folder / "truth" / "tracks.csv")
    intrinsics = {key: getattr(LENS, key) for key in ("width", "height", "fx", "fy", "cx", "cy")}
    cameras = {name: {"detections": f"{name}.csv", "color_intrinsics": dict(intrinsics)} for name in poses}
    (folder / "session.yaml").write_text(yaml.safe_dump({"fps": FPS, "cameras": cameras}))
    write_calibration(folder / "calibration.json", Calibration(poses))
    return folder


def row(name: str, folder: Path) -> list[str]:
    """The time is that of a second run, so without start-up. It is left out where the detector would fill it."""
    done, speed = annotate(folder, Settings(), workers=1), ""
    if not any(folder.glob("*.mp4")):
        shutil.rmtree(done.folder)
        for table in folder.glob("*.csv"):
            table.touch()  # so that it is read again
        began, at = time.process_time(), {}
        annotate(folder, Settings(), workers=1, progress=lambda *step: at.update({step[:2]: time.process_time()}))
        spans_s = at["Tracking and labelling", 1] - at["Checking the rig", 1], time.process_time() - began
        speed = ", ".join(f"{1000 * seconds / done.frames:.1f}" for seconds in spans_s)
    if not (folder / "truth").is_dir():
        cameras = [path.stem for path in (done.folder / "boxes").iterdir()]
        views = pl.concat(read_boxes(done.folder, camera).select("id").unique() for camera in cameras)["id"].to_list()
        frames = read_tracks(done.folder).group_by("id").len().sort("id").rows()
        return [name, "; ".join(f"{id}: {count} frames, {views.count(id)} views" for id, count in frames), *[""] * 5]
    scores = evaluate(folder, folder / "truth")
    figures = [getattr(part, field, None) for part in (scores.floor, scores.images) for field in ("mota", "idf1")]
    found = f"{done.people} of {scores.floor.true_ids}"
    return [name, found, *("" if figure is None else f"{figure:.1f}" for figure in figures), speed]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "mmptrack-color-quality")
    parser.add_argument("--only", nargs="+", default=[*REAL, "crowd"])
    parser.add_argument("--seeds", type=int, default=3, help="how many crowds")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    sessions = {name: real_session(name, options.data, options.work) for name in options.only if name in REAL}
    for seed in range(options.seeds if "crowd" in options.only else 0):
        sessions[f"crowd, seed {seed}"] = simulate_crowd(options.work / f"crowd-{seed}", seed)
    print("| Input | Ids | Floor MOTA | Floor IDF1 | Box MOTA | Box IDF1 | CPU ms a frame: to track, in all |")
    print("|---" * 7 + "|")
    for name, folder in sessions.items():
        print("|", " | ".join(row(name, folder)), "|", flush=True)


if __name__ == "__main__":
    main()
