"""A small annotated session made by hand, whose pictures are drawn with OpenCV's own camera model."""

import json

import cv2
import numpy as np
import polars as pl
import yaml
from results import store

from mmptrack.geometry.poses import invert, look_at
from mmptrack.geometry.shapes import FIGURE
from mmptrack.observations.people import PERSON

FPS, FRAMES = 5, 20
DROPPED = (5, 6)  # by `right`
ROOM = np.array([[-4, -3, 0], [4, 3, 3.0]])
SCREEN = np.array([[1.3, -0.7, 0], [1.4, 0.7, 2.2]])  # hides the middle of the room from `right`
POSES = {
    "left": look_at([-3.8, -2.8, 2.4], [0, 0, 0.5]),
    "right": look_at([3.8, 0.1, 2.0], [0, 0, 0.5]),
    "cctv": look_at([-3.8, 2.8, 2.5], [0, 0, 0.6]),
}
COLOR = {"width": 320, "height": 240, "fx": 230.0, "fy": 232.0, "cx": 161.0, "cy": 118.0}
DEPTH = {"width": 160, "height": 120, "fx": 90.0, "fy": 90.0, "cx": 79.5, "cy": 59.5}
DISTORTION = {"left": [-0.25, 0.08, 0.002, -0.001, 0], "right": [0] * 5, "cctv": [0.15, 0, 0, 0, 0]}
PAINT = {1: (0, 0, 255), 2: (0, 255, 0), 5: (255, 0, 0)}


def people():
    """1 passes behind the screen, 2 walks close to `left`, and 5 comes late and is away for two frames."""
    rows = []
    for frame in range(FRAMES):
        rows.append((frame, 1, 0.3, -2.0 + 0.21 * frame, 1.8))
        rows.append((frame, 2, -2.2 + 0.08 * frame, 0.4 - 0.12 * frame, 1.6))
        if frame >= 3 and frame not in (10, 11):
            rows.append((frame, 5, 2.6 - 0.1 * frame, -2.0, 1.7))
    table = np.zeros(len(rows), PERSON)
    for name, column in zip(("frame", "id", "x_m", "y_m", "height_m"), zip(*rows, strict=True), strict=True):
        table[name] = column
    table["score"], table["shape"] = 0.9, -1
    return table


def room_depth(pose, room=ROOM, obstacles=(SCREEN,)):
    u, v = np.meshgrid(np.arange(DEPTH["width"]), np.arange(DEPTH["height"]))
    rays = np.dstack([(u - DEPTH["cx"]) / DEPTH["fx"], (v - DEPTH["cy"]) / DEPTH["fy"], np.ones(u.shape)])
    rays = rays @ pose[:3, :3].T + 1e-9
    depth = ((room[:, None, None] - pose[:3, 3]) / rays).max(axis=0).min(axis=2)
    for box in obstacles:
        crossings = (box[:, None, None] - pose[:3, 3]) / rays
        near, far = crossings.min(axis=0).max(axis=2), crossings.max(axis=0).min(axis=2)
        depth = np.where((near > 0) & (near < far), np.minimum(near, depth), depth)
    return depth.astype(np.float32)


def pixels(camera, points):
    pose = invert(POSES[camera])
    matrix = np.array([[COLOR["fx"], 0, COLOR["cx"]], [0, COLOR["fy"], COLOR["cy"]], [0, 0, 1]])
    distortion = np.array(DISTORTION[camera], float)
    return cv2.projectPoints(np.array(points, float), cv2.Rodrigues(pose[:3, :3])[0], pose[:3, 3], matrix, distortion)[
        0
    ][:, 0]


def shade(frame):
    """The background tells which frame a picture is of."""
    return 30 + 4 * frame


def picture(camera, frame):
    """People are stacks of discs in a colour of their own, with a black and white face."""
    image = np.full((COLOR["height"], COLOR["width"], 3), shade(frame), np.uint8)
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    present = people()[people()["frame"] == frame]
    for person in sorted(present, key=lambda p: -np.hypot(*(POSES[camera][:2, 3] - [p["x_m"], p["y_m"]]))):
        x, y, height = person["x_m"], person["y_m"], person["height_m"]
        radii = np.array([0.85 * FIGURE[0, 0], *FIGURE[:, 0], 0.45 * FIGURE[-1, 0]]) / 100
        levels = height * np.array([0, *(np.arange(12) + 0.5) / 12, 1])
        discs = [
            np.column_stack([x + r * np.cos(angles), y + r * np.sin(angles), z + 0 * angles])
            for r, z in zip(radii, levels, strict=True)
        ]
        outline = pixels(camera, np.concatenate(discs)).round().astype(np.int32)
        for start in range(0, len(outline) - 16, 16):
            cv2.fillConvexPoly(image, cv2.convexHull(outline[start : start + 32]), PAINT[person["id"]])
        u, v = pixels(camera, [[x, y, height - 0.15]])[0].round().astype(int)
        if 2 <= u < COLOR["width"] - 2 and 2 <= v < COLOR["height"] - 2:
            image[v - 2 : v + 2, u - 2 : u + 2] = 255 * (np.indices((4, 4)).sum(axis=0) % 2)[..., None]
    return image


def make_session(folder):
    cameras = {}
    for name, pose in POSES.items():
        recorded = [frame for frame in range(FRAMES) if name != "right" or frame not in DROPPED]
        intrinsics = {**COLOR, "distortion": DISTORTION[name]}
        cameras[name] = {"color": f"{name}/color", "color_intrinsics": intrinsics, "timestamps": f"{name}/times.txt"}
        (folder / name / "color").mkdir(parents=True)
        (folder / name / "times.txt").write_text("".join(f"{frame / FPS}\n" for frame in recorded))
        for index, frame in enumerate(recorded):
            cv2.imwrite(
                str(folder / name / "color" / f"{index}.jpg"), picture(name, frame), [cv2.IMWRITE_JPEG_QUALITY, 98]
            )
        if name != "cctv":
            cameras[name] |= {
                "depth": f"{name}/depth",
                "depth_intrinsics": DEPTH,
                "color_from_depth": np.eye(4).tolist(),
            }
            (folder / name / "depth").mkdir()
            depth = cv2.imencode(".png", (1000 * room_depth(pose)).astype(np.uint16))[1].tobytes()
            for index in range(len(recorded)):
                (folder / name / "depth" / f"{index}.png").write_bytes(depth)
    (folder / "session.yaml").write_text(yaml.safe_dump({"cameras": cameras}, sort_keys=False))

    return annotate(folder)


def annotate(folder, blind=(), rows=None, **stored):
    rooms = {name: room_depth(POSES[name]) for name in ("left", "right")}
    return store(folder, people() if rows is None else rows, POSES, rooms, blind=blind, **stored)


def write_poses(path, poses):
    cameras = {name: {"world_from_color": pose.tolist()} for name, pose in poses.items()}
    path.write_text(json.dumps({"version": 1, "cameras": cameras}))


def stored_boxes(session, camera):
    return pl.read_csv(session / "annotations" / "boxes" / f"{camera}.csv")


def exclude_zone(session, corners):
    description = yaml.safe_load((session / "session.yaml").read_text())
    description["zones"] = {"bar": {"exclude": corners}}
    (session / "session.yaml").write_text(yaml.safe_dump(description, sort_keys=False))
    annotate(session)
