"""Print the table of masks in docs/measurements.md: the IoU of exported masks with the simulator's, and their cost.

    python scripts/mask_quality.py DATA [--work DIR] [--only NAME ...]

It uses the rooms of quality.py. Everyone who shows 2,000 pixels or more counts, with IoU 0 if they have no mask.
"""

import argparse
import json
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl
from quality import ROOMS, simulated_room
from scipy.optimize import linear_sum_assignment

from mmptrack.annotations.store import is_annotated
from mmptrack.export.export import export
from mmptrack.export.mask_codes import decode
from mmptrack.pipeline.annotate import annotate
from mmptrack.session.camera import placeholder_lens
from mmptrack.settings import Settings, load_settings
from mmptrack.simulation.recording import true_masks

LEAST_PX = 2000


def ious(owners: np.ndarray, codes: list[str]) -> np.ndarray:
    """For each person who shows enough in one picture, with masks and people paired one to one."""
    areas, lens = np.bincount(owners.ravel()), placeholder_lens(*owners.shape[::-1])
    table = np.zeros((len(areas), len(codes)))
    for column, code in enumerate(codes):
        mask = decode(code, lens)
        shared = np.bincount(owners[mask.window][mask.pixels], minlength=len(areas))
        table[1:, column] = (shared / (areas + shared.sum() - shared).clip(1))[1:]
    best, (rows, columns) = np.zeros(len(areas)), linear_sum_assignment(table, maximize=True)
    best[rows] = table[rows, columns]
    return best[1:][areas[1:] >= LEAST_PX]


def row(folder: Path, every: int, boxes: str) -> list[object]:
    if not is_annotated(folder):
        annotate(folder, Settings())
    settings = load_settings(export={"format": "coco", "masks": True, "images": False, "every": every, "boxes": boxes})
    with tempfile.TemporaryDirectory() as scratch:
        out, start_s = Path(scratch) / "coco", time.process_time()
        cameras = {each["name"]: each["camera"] for each in export(folder, out, settings, workers=1).card["sequences"]}
        spent_s, frames = time.process_time() - start_s, pl.read_csv(out / "frames.csv")
        coco = json.loads((out / "annotations" / "instances_train.json").read_text())
    codes = defaultdict(list)
    for each in coco["annotations"]:
        if each["track_id"] >= 0:
            codes[each["image_id"]].append(each["segmentation"]["counts"])
    frames = frames.with_row_index("image_id", 1).drop_nulls("source_index")
    numbers, scores = frames["frame"].unique().to_list(), []
    for frame, truth in zip(numbers, true_masks(folder, numbers), strict=True):
        for image_id, sequence in frames.filter(frame=frame).select("image_id", "sequence").iter_rows():
            scores.extend(ious(truth[cameras[sequence]], codes[image_id]))
    figures = f"{np.mean(scores):.3f}", f"{np.median(scores):.3f}", f"{1000 * spent_s / len(frames):.0f}"
    return [folder.name, len(scores), *figures]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "mmptrack-quality")
    parser.add_argument("--only", nargs="+", default=list(ROOMS))
    parser.add_argument("--every", type=int, default=14)
    parser.add_argument("--boxes", default="full")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    print("| Room | Masks | Mean IoU | Median IoU | ms a picture |\n" + "|---" * 5 + "|")
    for name in options.only:
        figures = row(simulated_room(name, options.data, options.work), options.every, options.boxes)
        print("|", " | ".join(map(str, figures)), "|", flush=True)


if __name__ == "__main__":
    main()
