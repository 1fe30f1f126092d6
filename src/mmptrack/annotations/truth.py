"""Writing exact labels, laid out like `annotations/`, with the columns that scoring adds."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from mmptrack.annotations.stamp import BOXES, FRAMES, TRACKS, boxes_name
from mmptrack.annotations.tables import BOX_FIGURES

GROUPS = "groups.csv"


@contextmanager
def writing_truth(folder: Path, cameras: Sequence[str]) -> Iterator[Mapping[str, Any]]:
    """CSV writers by file name: FRAMES, TRACKS, GROUPS, and the `boxes_name` of each camera."""
    tables = {
        FRAMES: ("frame", "time_s", "camera", "source_index"),
        TRACKS: ("frame", "time_s", "id", "x_m", "y_m", "height_m", "scored", "action", "depth_px"),
        GROUPS: ("frame", "id", "group"),
        **{boxes_name(name): ("frame", "id", *BOX_FIGURES, "scored") for name in cameras},
    }
    (folder / BOXES).mkdir(parents=True)
    with ExitStack() as stack:
        writers = {}
        for name, columns in tables.items():
            file = stack.enter_context((folder / name).open("w", newline="", encoding="utf-8"))
            writers[name] = csv.writer(file, lineterminator="\n")
            writers[name].writerow(columns)
        yield writers
