"""MOTChallenge: one sequence per camera."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from mmptrack.export.dataset import Clip, Dataset, Format, View
from mmptrack.export.unlabelled import numbered
from mmptrack.export.writing import HEIGHT, WIDTH, write_file
from mmptrack.geometry.pairs import EDGES, box_pairs

BENCHMARK = "MOT17"  # whose rules apply, and the folder in which TrackEval looks by default
PEDESTRIAN, DISTRACTOR = 1, 8
_CLASSES = [
    "pedestrian",
    "person on vehicle",
    "car",
    "bicycle",
    "motorbike",
    "non motorized vehicle",
    "static person",
    "distractor",
]
_TWIN_IOU = 0.7


def ground_truth(view: View, last_id: int) -> pl.DataFrame:
    """The people's boxes and the ignore boxes, with `frame`, `scored` and `distractor`. Frames and pixels count from 1.

    A result on a distractor is no false alarm. But a distractor right behind a visible person could take that person's
    result and leave a miss, so such a box is only unscored.
    """
    ignored = numbered(view.ignored, last_id).with_columns(visibility=0.0, hidden=True)
    boxes = pl.concat([view.boxes, ignored], how="diagonal_relaxed").sort("index", "id")
    boxes = boxes.with_columns(pl.col(EDGES) + 1, frame=pl.col("index") + 1, scored=(~pl.col("hidden")).cast(pl.Int8))
    twins = box_pairs(boxes, boxes.filter(scored=1), _TWIN_IOU).first
    return boxes.with_columns(distractor=pl.col("hidden") & pl.Series(np.bincount(twins, minlength=len(boxes)) == 0))


def sequence_folder(benchmark: str, split: str, name: str) -> str:
    return f"{benchmark}-{split}/{name}"


def floor_path(session: str) -> str:
    return f"floor/{session}.csv"


def picture_path(benchmark: str, clip: Clip, view: View, index: int) -> str:
    return f"{sequence_folder(benchmark, clip.split, view.name)}/img1/{index + 1:06d}.jpg"


def _picture_path(dataset: Dataset, clip: Clip, view: View, index: int) -> str:
    return picture_path(BENCHMARK, clip, view, index)


def write_sequences(benchmark: str, dataset: Dataset, folder: Path) -> Iterator[tuple[View, Path]]:
    """Lay out MOTChallenge's folders, and give each view's, which waits for its `gt/gt.txt`."""
    for split in dataset.splits:
        names = [view.name for _, view in dataset.views(split)]
        write_file(folder / "seqmaps" / f"{benchmark}-{split}.txt", "\n".join(["name", *names, ""]))
    for clip, view in dataset.views():
        sequence = folder / sequence_folder(benchmark, clip.split, view.name)
        write_file(
            sequence / "seqinfo.ini",
            f"[Sequence]\nname={view.name}\nimDir=img1\nframeRate={max(1, round(clip.fps))}\n"
            f"seqLength={len(clip.frames)}\nimWidth={view.lens.width}\nimHeight={view.lens.height}\nimExt=.jpg\n",
        )
        (sequence / "img1").mkdir(exist_ok=True)
        if not clip.withheld:
            (sequence / "gt").mkdir()
            yield view, sequence


def _write_floor(dataset: Dataset, folder: Path) -> None:
    """In each session's own frames and world, so that one file serves all its clips."""
    for take in dict.fromkeys(clip.take for clip in dataset.clips):
        rows = pl.concat(
            clip.tracks.select(pl.Series("frame", clip.frames).gather(clip.tracks["index"]), "id", "x_m", "y_m")
            for clip in dataset.clips
            if clip.take is take
        )
        write_file(folder / floor_path(take.name), rows.write_csv())


def _write(dataset: Dataset, folder: Path) -> None:
    _write_floor(dataset.labelled, folder)
    for view, sequence in write_sequences(BENCHMARK, dataset, folder):
        write_file(sequence / "gt" / "labels.txt", "\n".join([*_CLASSES, ""]))
        rows = ground_truth(view, dataset.last_id).select(
            "frame",
            "id",
            pl.col("left", "top").round(2),
            WIDTH.round(2),
            HEIGHT.round(2),
            "scored",
            pl.when("distractor").then(DISTRACTOR).otherwise(PEDESTRIAN),
            "visibility",
        )
        rows.sort("id", "frame").write_csv(sequence / "gt" / "gt.txt", include_header=False)


FORMAT = Format(
    _write,
    _picture_path,
    "Frames count from 1, and the top-left pixel is (1, 1). Hidden people and ignore boxes have flag 0, and class 8 "
    "(distractor) unless they are right behind a visible person. floor/<session>.csv has the top-down tracks, in "
    "metres and in the frames of frames.csv. `mmptrack evaluate` scores a tracker on this folder alone.",
)
