"""MOTS Challenge: one sequence per camera, with a run-length encoded mask for each person."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mmptrack.errors import MmptrackError
from mmptrack.export.dataset import NO_PICTURE, Clip, Dataset, Format, View
from mmptrack.export.formats import mot
from mmptrack.export.mask_codes import decode, encode
from mmptrack.export.unlabelled import IgnoredPixels
from mmptrack.labelling.mask_pixels import Mask

_BENCHMARK = "MOTS"
_PEDESTRIAN, _IGNORED = 2, 10
_IDS = 1000  # an object is its class times this, plus its id


def _check(dataset: Dataset) -> None:
    if (most := max(max(view.boxes["id"], default=0) for _, view in dataset.views())) >= _IDS:
        raise MmptrackError(f"mots holds ids up to {_IDS - 1}, and this export has id {most}. Use coco with --masks.")


def _picture_path(dataset: Dataset, clip: Clip, view: View, index: int) -> str:
    return mot.picture_path(_BENCHMARK, clip, view, index)


def _lines(view: View) -> Iterator[str]:
    lens, unlabelled = view.lens, IgnoredPixels(view, view.ignored)
    for index in np.flatnonzero(view.pictures != NO_PICTURE).tolist():
        rows = view.boxes.filter(index=index).rows(named=True)
        ignored = np.asfortranarray(unlabelled.at(index))
        start, size = f"{index + 1}", f"{lens.height} {lens.width}"
        # The ignore region may not overlap anyone, so the people who count are cut out of it last.
        for row in sorted(rows, key=lambda row: not row["hidden"]):
            mask = decode(row["mask"], lens)
            ignored[mask.window][mask.pixels] = row["hidden"]
            if not row["hidden"]:
                yield f"{start} {_PEDESTRIAN * _IDS + row['id']} {_PEDESTRIAN} {size} {row['mask']}\n"
        if ignored.any():
            yield f"{start} {_IGNORED * _IDS} {_IGNORED} {size} {encode(Mask(0, 0, ignored), lens)}\n"


def _write(dataset: Dataset, folder: Path) -> None:
    for view, sequence in mot.write_sequences(_BENCHMARK, dataset, folder):
        with (sequence / "gt" / "gt.txt").open("w", encoding="ascii", newline="") as file:
            file.writelines(_lines(view))


FORMAT = Format(
    _write,
    _picture_path,
    "Frames count from 1. A person is object 2000 plus their id, of class 2. Object 10000, of class 10, is to be "
    "ignored: it holds the hidden people and the ignore regions.",
    _check,
    defaults={"masks": True},
    holds_masks=True,
)
