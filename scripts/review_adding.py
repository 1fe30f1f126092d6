"""How well one click adds a person. Each true person's track is deleted, and they are clicked in their best view.

python scripts/review_adding.py SESSION...      # annotated, with a simulated truth/; they are only read
"""

import time
from collections.abc import Iterator
from pathlib import Path

import depth_only  # noqa: F401
import numpy as np
import polars as pl
import typer

from mmptrack.annotations.tables import read_boxes
from mmptrack.annotations.writing import table_of
from mmptrack.detection.color.overlaps import ious
from mmptrack.editing.edits import Delete, Place, applied
from mmptrack.editing.tracks import Refusal
from mmptrack.geometry.pairs import EDGES
from mmptrack.geometry.poses import invert, transform
from mmptrack.review.following import Follower
from mmptrack.review.state import Run
from mmptrack.rows import floor_m
from mmptrack.settings.export import MIN_VISIBILITY

CHEST = 0.72  # of their height, where they are clicked
OWN_M = 0.4  # a track this near is theirs


def measure(folder: Path) -> Iterator[dict[str, object]]:
    run, people = Run(folder), pl.read_csv(folder / "truth" / "tracks.csv")
    tracks, cameras = run.editor.tracks, run.frame_source.cameras
    truth = pl.concat(read_boxes(folder / "truth", name).with_columns(camera=pl.lit(name)) for name in cameras)
    truth, frame = truth.filter(pl.col("visibility") >= MIN_VISIBILITY), tracks.frames[len(tracks.frames) // 2]
    best = (
        truth.filter(frame=frame)
        .sort(pl.col("visibility") * (pl.col("bottom") - pl.col("top")))
        .unique("id", keep="last")
    )
    for box in best.join(people, on=["frame", "id"]).sort("id").iter_rows(named=True):
        present = tracks.at(frame)
        own = present["id"][np.linalg.norm(floor_m(present) - (box["x_m"], box["y_m"]), axis=1) < OWN_M]
        without, start = applied((Delete(id=id) for id in own.tolist()), tracks), time.process_time()
        camera = cameras[box["camera"]]
        pose = run.editor.annotations.span_at(frame).calibration.world_from_labelled(camera)
        u, v = camera.labelled.lens.project(transform(invert(pose), (box["x_m"], box["y_m"], CHEST * box["height_m"])))
        row = {"session": folder.name, "id": box["id"], "action": box["action"]}
        try:
            positions = Follower(run.editor.annotations, without, frame, None).follow(camera.name, (u, v))
        except Refusal:
            positions = []
        if not positions:
            yield row
            continue
        cpu_s, added = time.process_time() - start, Place(positions=tuple(positions)).apply(without)
        boxes = run.frame_source.whole_boxes(rows := added[without.next_id].rows, added)
        found = pl.concat(table_of(each).with_columns(camera=pl.lit(name)) for name, each in boxes.items())
        pairs = truth.filter(id=box["id"]).join(found.cast({"frame": pl.Int64}), on=["frame", "camera"])
        sides = (pairs.select(edge + suffix for edge in EDGES).to_numpy()[:, None] for suffix in ("", "_right"))
        yield row | {"seconds": len(rows) / tracks.fps, "IoU": np.mean(list(map(ious, *sides))), "CPU s": cpu_s}


def main(sessions: list[Path]) -> None:
    table = pl.DataFrame([row for folder in sessions for row in measure(folder)])
    with pl.Config(tbl_rows=-1, float_precision=2):
        print(table, table.group_by("action").agg(pl.len(), pl.count("IoU").alias("found"), pl.mean("IoU")), sep="\n")


if __name__ == "__main__":
    typer.run(main)
