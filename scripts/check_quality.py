"""Print the table of `--color check` in docs/measurements.md.

    python scripts/check_quality.py SESSION...

Each session is calibrated, and is annotated here twice: without colour, and with it. `scripts/quality.py` leaves such
sessions in its work folder. A session without `truth/` gets only the share of the view, and the time.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import polars as pl

from mmptrack.annotations.store import Annotations, open_annotations
from mmptrack.annotations.tables import read_boxes
from mmptrack.detection.color.overlaps import areas, intersections, ious
from mmptrack.evaluation.evaluate import evaluate
from mmptrack.export.export import FORMATS
from mmptrack.export.formats.mot import ground_truth
from mmptrack.export.heads import HeadBlur
from mmptrack.export.labels import build_dataset
from mmptrack.export.takes import open_takes
from mmptrack.geometry.pairs import EDGES, box_pairs
from mmptrack.labelling.ignored import ignore_boxes
from mmptrack.labelling.kinds import boxes_of_kind
from mmptrack.pipeline.annotate import annotate
from mmptrack.settings import load_settings
from mmptrack.settings.export import ExportSettings

CELL_PX, LABELLED_IOU = 4, 0.25


def ignored_share(annotations: Annotations, name: str, ignored: pl.DataFrame) -> float:
    lens, cells = annotations.cameras[name].labelled.lens, 0.0
    for _, boxes in ignored.group_by("frame"):
        mask = np.zeros((lens.height // CELL_PX, lens.width // CELL_PX), bool)
        for left, top, right, bottom in (boxes.select(EDGES).to_numpy() / CELL_PX).round().astype(int):
            mask[top:bottom, left:right] = True
        cells += mask.mean()
    return cells / len(annotations.pictures[name])


def unlabelled(annotations: Annotations, name: str) -> pl.DataFrame:
    """The reference's boxes of well visible people on which no label lies."""
    truth = read_boxes(annotations.session_folder / "truth", name)
    if "visible_left" in truth.columns:
        truth = truth.filter(pl.col("visibility") > 0.5, pl.col("bottom") - pl.col("top") > 60)
    truth, labelled = truth.filter(np.isin(truth["frame"], annotations.pictures[name]["frame"])).sort("frame"), []
    for kind in ("full", "visible"):
        labelled += box_pairs(truth, boxes_of_kind(annotations, name, kind).sort("frame"), LABELLED_IOU).first.tolist()
    if "visible_left" in truth.columns:
        truth = truth.with_columns(pl.col(f"visible_{edge}").alias(edge) for edge in EDGES)
    return truth.filter(~np.isin(np.arange(len(truth)), labelled))


def is_covered(missed: pl.DataFrame, ignored: pl.DataFrame) -> list[bool]:
    """By COCO's crowd rule: half of the box lies in one region."""
    covered = []
    for frame, *edges in missed.select("frame", *EDGES).rows():
        box, regions = np.array([edges], float), ignored.filter(frame=frame).select(EDGES).to_numpy()
        covered.append(bool((intersections(box, regions) >= areas(box) / 2).any()))
    return covered


def excused(folder: Path) -> str:
    """The unlabelled boxes that TrackEval excuses in a `mot` export."""
    free = []
    for clip, view in build_dataset(open_takes([folder]), ExportSettings(boxes="visible"), FORMATS["mot"]).views():
        distractors = ground_truth(view, 0).filter("distractor")
        for frame, *edges in unlabelled(clip.take.annotations, view.camera.name).select("frame", *EDGES).rows():
            own = distractors.filter(index=clip.frames.searchsorted(frame)).select(EDGES).to_numpy()
            free.append((ious(np.array([edges]) + 1, own) >= 0.5).any())
    return f"{sum(free)} of {len(free)}"


def sharp_heads(folder: Path) -> str:
    """The reference's boxes of which `--blur-heads` leaves the top sharp. A head is taken to be where it is upright."""
    dataset, shares = build_dataset(open_takes([folder]), ExportSettings(blur_heads=True), FORMATS["mot"]), []
    for clip, view in dataset.views():
        blur, truth = HeadBlur(clip.take, view.camera), read_boxes(folder / "truth", view.camera.name)
        stripes = np.indices((view.lens.height, view.lens.width, 3))[:2].sum(axis=0).astype(np.uint8) % 2 * 255
        for index in np.flatnonzero(view.pictures >= 0).tolist():
            blur.apply(picture := stripes.copy(), clip.frames[index], view)
            for left, top, right, bottom in truth.filter(pl.col("top") > 3, frame=clip.frames[index])[EDGES].rows():
                side, middle = min(right - left, bottom - top) / 4, (left + right) / 2
                head = np.s_[
                    int(top) : int(top + side) + 1, max(0, int(middle - side / 2)) : int(middle + side / 2) + 1
                ]
                shares.append((picture[head] == stripes[head]).mean())
    return f"{np.count_nonzero(np.greater(shares, 0.25))} of {len(shares)}"


def run(folder: Path, color: str) -> tuple[str, float]:
    began = time.process_time()
    people = annotate(folder, load_settings(detection={"color": color}), workers=1).people
    seconds, scores = (
        time.process_time() - began,
        evaluate(folder, folder / "truth") if (folder / "truth").is_dir() else None,
    )
    part = scores and (scores.floor or scores.images)
    return f"{people}" + (f", {part.mota:.2f}, {part.idf1:.2f}" if part else ""), seconds


def row(folder: Path) -> list[str]:
    (without, _), (checked, seconds) = run(folder, "off"), run(folder, "check")
    annotations, shares, covered = open_annotations(folder), [], []
    for name in annotations.cameras:
        shares.append(ignored_share(annotations, name, ignored := ignore_boxes(annotations, name)))
        covered += is_covered(unlabelled(annotations, name), ignored) if (folder / "truth").is_dir() else []
    figures = f"{sum(covered)} of {len(covered)}", f"{100 * np.mean(shares):.1f} %", f"{seconds:.0f}"
    real = (folder / "truth").is_dir() and not (folder / "simulation.json").is_file()
    mot = excused(folder) if (folder / "truth").is_dir() else ""
    return [folder.name, without, checked, *figures, sharp_heads(folder) if real else "", mot]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sessions", type=Path, nargs="+")
    sessions = parser.parse_args().sessions
    headings = "Session", "Ids, MOTA, IDF1: off", "check", "Unlabelled boxes ignored", "View ignored", "CPU s"
    headings += "Sharp heads", "Excused by TrackEval"
    print("|", " | ".join(headings), "|")
    print("|---" * len(headings) + "|")
    for folder in sessions:
        print("|", " | ".join(row(folder)), "|", flush=True)


if __name__ == "__main__":
    main()
