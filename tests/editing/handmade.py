"""A tiny two-camera session whose annotations are written by hand, so that each test knows exactly what is wrong."""

import json

import cv2
import numpy as np
import polars as pl
import yaml
from results import NO_VIEWS, store

from mmptrack.annotations.store import open_annotations
from mmptrack.appearance.color_bands import DESCRIPTOR_LENGTH
from mmptrack.editing.editor import Editor
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import invert, look_at, transform
from mmptrack.observations.people import PERSON, PERSON_VIEW
from mmptrack.rows import converted
from mmptrack.session.session import open_session

FPS, FRAMES = 10, 200
INTRINSICS = {"width": 160, "height": 120, "fx": 70.0, "fy": 70.0, "cx": 79.5, "cy": 59.5}
LENS = Lens(**INTRINSICS)
POSES = {"south": look_at((0, -5, 3), (0, 0, 0.5)), "north": look_at((1, 5, 3), (0, 0, 0.5))}


def walk(id, first, last, start, end=None, score=0.98):
    rows = np.zeros(last - first + 1, PERSON)
    rows["frame"], rows["id"], rows["height_m"], rows["score"], rows["shape"] = (
        range(first, last + 1),
        id,
        1.7,
        score,
        -1,
    )
    rows["x_m"], rows["y_m"] = np.linspace(start, end or start, len(rows)).T
    return rows


def in_order(*parts):
    rows = np.concatenate([np.empty(0, PERSON), *parts])
    return rows[np.lexsort((rows["id"], rows["frame"]))]


def relabelled(rows, ids, since=0):
    rows = rows.copy()
    late = rows["frame"] >= since
    rows["id"][late] = [ids.get(id, id) for id in rows["id"][late]]
    return in_order(rows)


# 1 and 2 cross at frame 100, and 3 walks along the side.
TRUTH = in_order(
    walk(1, 0, 199, (-2, -0.15), (2, -0.15)), walk(2, 0, 199, (2, 0.15), (-2, 0.15)), walk(3, 0, 199, (-2, 2), (2, 2))
)
GHOST = walk(5, 40, 49, (1, -2), score=0.6)
# The tracker exchanges 1 and 2 as they cross, calls 3 "4" from frame 150, and sees a ghost.
FAULTY = in_order(relabelled(relabelled(TRUTH, {1: 2, 2: 1}, 100), {3: 4}, 150), GHOST)
CLOTHES = {1: (60, 60, 220), 2: (220, 120, 40), 3: (60, 200, 200)}


def floor_depth_m(pose):
    downward = -(LENS.rays @ pose[:3, :3].T)[..., 2]
    return np.where(downward > pose[2, 3] / 10, pose[2, 3] / downward.clip(1e-6), 0).astype(np.float32)


def record(folder):
    """The people of TRUTH as coloured bars."""
    for name, pose in POSES.items():
        for stream in ("depth", "color"):
            (folder / name / stream).mkdir(parents=True)
        depth = cv2.imencode(".png", (1000 * floor_depth_m(pose)).astype(np.uint16))[1].tobytes()
        for frame in range(FRAMES):
            image = np.full((LENS.height, LENS.width, 3), 110, np.uint8)
            for id, x_m, y_m in TRUTH[TRUTH["frame"] == frame][["id", "x_m", "y_m"]].tolist():
                ends = LENS.project(transform(invert(pose), [(x_m, y_m, 0.1), (x_m, y_m, 1.6)]))
                cv2.line(image, *ends.round().astype(int).tolist(), CLOTHES[id], 4)
            cv2.imwrite(str(folder / name / "color" / f"{frame}.jpg"), image)
            (folder / name / "depth" / f"{frame}.png").write_bytes(depth)
    return folder


def describe(folder, recordings, offsets_s=None):
    folder.mkdir(exist_ok=True)
    cameras = {
        name: {
            "depth": str(recordings / name / "depth"),
            "color": str(recordings / name / "color"),
            "depth_intrinsics": dict(INTRINSICS),
            "registered": True,
            **({"time_offset_s": offsets_s[name]} if offsets_s else {}),
        }
        for name in POSES
    }
    (folder / "session.yaml").write_text(yaml.safe_dump({"fps": FPS, "cameras": cameras}, sort_keys=False))
    return folder


def views_of(people, truth):
    """Each row has the colours of the true person at its place."""
    rows = people[people["frame"] % 3 == 0]
    who = {(frame, x_m, y_m): id for frame, id, x_m, y_m in truth[["frame", "id", "x_m", "y_m"]].tolist()}
    shades = [0.4 * who.get(place, 9) for place in rows[["frame", "x_m", "y_m"]].tolist()]
    return converted(rows, PERSON_VIEW), np.multiply.outer(shades, np.ones(DESCRIPTOR_LENGTH)).astype(np.float16)


def annotate(folder, people, *, truth=None, joins=(), rejected=(), moved=None, span=None, poses=POSES):
    """Stands in for a run of `annotate`. `moved` is the pose of the first world in this run's world."""
    span, moved = span or range(len(open_session(folder).timeline)), np.eye(4) if moved is None else moved
    people = people[np.isin(people["frame"], span)]
    views = NO_VIEWS if truth is None else views_of(people, truth)
    people["x_m"], people["y_m"], _ = transform(
        moved, np.column_stack([people["x_m"], people["y_m"], 0 * people["x_m"]])
    ).T
    rooms_m = {name: floor_depth_m(pose) for name, pose in POSES.items()}
    poses = {name: moved @ pose for name, pose in poses.items()}
    return store(folder, people, poses, rooms_m, span, views, joins, rejected)


def as_version_1(folder):
    """Take from the log what the release did not write."""
    new = {"rig", "bystanders", "picture", "offset"}
    lines = (folder / "corrections.jsonl").read_text().splitlines()
    old = [json.loads(line, object_hook=lambda each: {k: v for k, v in each.items() if k not in new}) for line in lines]
    (folder / "corrections.jsonl").write_text("".join(json.dumps(line | {"version": 1}) + "\n" for line in old))


def editor_of(folder):
    return Editor(open_annotations(folder))


def tracks_csv(folder):
    return pl.read_csv(folder / "annotations" / "tracks.csv")


def who_is_where(rows):
    """Comparable rows, from PERSON rows or from a table."""
    columns = [np.asarray(rows[name], float) for name in ("frame", "id", "x_m", "y_m")]
    return np.column_stack(columns)


def assert_same(rows, expected):
    np.testing.assert_allclose(who_is_where(rows), who_is_where(expected), atol=2e-3)
