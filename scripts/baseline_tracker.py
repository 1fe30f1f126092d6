"""The simplest tracker for a `mot` export, to show what one reads and writes. It uses no label.

    python scripts/baseline_tracker.py EXPORT RESULTS

A person is a patch that differs from the median picture. Its lowest point is put on the floor, where the points of all
cameras are merged, and each is given to the nearest track.
"""

import json
import sys
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
import polars as pl

from mmptrack.geometry.lens import Lens

CHANGE, LEAST_AREA, REACH_M, SAMPLES = 20, 0.003, 0.8, 25


def detections(export: Path, sequence: dict):
    """For each picture, its boxes and their places on the floor."""
    paths = sorted((export / f"MOT17-{sequence['split']}" / sequence["name"] / "img1").iterdir())
    background = np.median([cv2.imread(str(path)) for path in paths[:: 1 + len(paths) // SAMPLES]], axis=0)
    lens, pose = Lens(**sequence["lens"]), np.array(sequence["world_from_camera"])
    for path in paths:
        changed = (
            cv2.cvtColor(cv2.absdiff(cv2.imread(str(path)), background.astype(np.uint8)), cv2.COLOR_BGR2GRAY) > CHANGE
        )
        patches = cv2.connectedComponentsWithStats(
            cv2.morphologyEx(np.uint8(changed), cv2.MORPH_CLOSE, np.ones((15, 15)))
        )[2]
        boxes = patches[1:, :4][patches[1:, 4] > LEAST_AREA * changed.size]
        rays = lens.unproject(boxes[:, :2] + boxes[:, 2:] * [0.5, 1]) @ pose[:3, :3].T
        places = pose[:2, 3] - pose[2, 3] * rays[:, :2] / rays[:, 2:]
        yield [(box, place) for box, place, ray in zip(boxes, places, rays, strict=True) if ray[2] < 0]


def track(export: Path, sequences: list[dict], frames: list[int], results: Path) -> list[tuple]:
    """Write the boxes of those cameras, and return the floor rows."""
    tracks, floor, lines = {}, [], [[] for _ in sequences]
    for index, views in enumerate(zip(*(detections(export, each) for each in sequences), strict=True)):
        seen = {}
        for own, found in zip(lines, views, strict=True):
            free = dict(tracks)
            for box, place in found:
                near = [(np.linalg.norm(place - last), id) for id, last in free.items()]
                id = min(near)[1] if near and min(near)[0] < REACH_M else len(tracks) + 1
                free.pop(id, None)
                seen.setdefault(id, []).append(place)
                tracks[id] = np.mean(seen[id], axis=0)
                own.append(f"{index + 1},{id},{box[0] + 1},{box[1] + 1},{box[2]},{box[3]},1,-1,-1,-1\n")
        floor += [(frames[index], id, *tracks[id]) for id in seen]
    for sequence, own in zip(sequences, lines, strict=True):
        (results / f"{sequence['name']}.txt").write_text("".join(own))
    return floor


def main(export: Path, results: Path) -> None:
    card = json.loads((export / "card.json").read_bytes())
    frames = pl.read_csv(export / "frames.csv", schema_overrides={"sequence": pl.String})
    (results / "floor").mkdir(parents=True, exist_ok=True)
    for session, own in groupby(card["sequences"], lambda each: each["session"]):
        rows = []
        for _, [*clip] in groupby(own, lambda each: each["name"][: -len(each["camera"])]):
            rows += track(export, clip, frames.filter(sequence=clip[0]["name"])["frame"].to_list(), results)
        pl.DataFrame(rows, ["frame", "id", "x_m", "y_m"], orient="row").write_csv(results / "floor" / f"{session}.csv")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
