"""CVAT for video 1.1: one task per camera."""

from collections.abc import Iterator
from pathlib import Path
from xml.sax.saxutils import escape

import polars as pl

from mmptrack.export.dataset import Clip, Dataset, Format, View
from mmptrack.export.unlabelled import cover, numbered
from mmptrack.export.writing import FROM_CORNER, write_file, write_json
from mmptrack.geometry.pairs import EDGES
from mmptrack.rows import runs

_ID_RANGE = ["1", "2147483647", "1"]  # least, greatest, step
_ID = {"name": "person_id", "mutable": False, "input_type": "number", "default_value": "1", "values": _ID_RANGE}
_LABELS = [
    {"name": "person", "type": "rectangle", "attributes": [_ID]},
    {"name": "ignore", "type": "polygon", "attributes": []},
]
_HEAD = """<?xml version="1.0" encoding="utf-8"?>
<annotations>
<version>1.1</version>
<meta><task>
<name>{name}</name><size>{size}</size><mode>interpolation</mode>
<start_frame>0</start_frame><stop_frame>{last}</stop_frame>
<labels>
<label><name>person</name><type>rectangle</type><attributes><attribute>
<name>person_id</name><mutable>False</mutable><input_type>number</input_type>
<default_value>1</default_value><values>{values}</values>
</attribute></attributes></label>
<label><name>ignore</name><type>polygon</type><attributes></attributes></label>
</labels>
<original_size><width>{lens.width}</width><height>{lens.height}</height></original_size>
</task></meta>
"""
_BOX = (
    '<box frame="{}" xtl="{}" ytl="{}" xbr="{}" ybr="{}" outside="{}" occluded="{}" keyframe="1" z_order="0">'
    '<attribute name="person_id">{}</attribute></box>\n'
)
_REGION = (
    '<polygon frame="{0}" points="{2:g},{3:g};{4:g},{3:g};{4:g},{5:g};{2:g},{5:g}" outside="{1:d}" occluded="0" '
    'keyframe="1" z_order="0"></polygon>'
)


def _picture_path(dataset: Dataset, clip: Clip, view: View, index: int) -> str:
    return f"{clip.split}/{view.name}/images/frame_{index:06d}.jpg"


def _regions(view: View) -> Iterator[str]:
    """The polygons of each ignore region, which is outside in the frames that have another mask."""
    for number, mask in enumerate(view.unlabelled.masks):
        outside = view.unlabelled.numbers != number
        keys = [run.start for run in runs(outside) if run.start or not outside[0]]
        for edges in cover(mask, view.lens):
            yield "".join(_REGION.format(key, int(outside[key]), *edges) for key in keys)
    boxes = _with_ends(numbered(view.ignored, 0).with_columns(FROM_CORNER), len(view.pictures))
    for track in boxes.partition_by("id"):
        yield "".join(_REGION.format(*row) for row in track.select("index", "outside", *EDGES).iter_rows())


def _with_ends(boxes: pl.DataFrame, size: int) -> pl.DataFrame:
    """A track stays on screen until a box says that it is outside."""
    boxes = boxes.with_columns(outside=0)
    following = boxes.with_columns(pl.col("index") + 1, outside=1).filter(pl.col("index") < size)
    return pl.concat([boxes, following.join(boxes, on=["index", "id"], how="anti")]).sort("id", "index")


def _write(dataset: Dataset, folder: Path) -> None:
    write_json(folder / "labels.json", _LABELS)
    for clip, view in dataset.labelled.views():
        size = len(clip.frames)
        rows = _with_ends(view.boxes.with_columns(FROM_CORNER, pl.col("hidden").cast(pl.Int8)), size)
        box = pl.format(_BOX, "index", "left", "top", "right", "bottom", "outside", "hidden", "id")
        tracks = rows.select("id", text=box).group_by("id", maintain_order=True).agg(pl.col("text").str.join(""))
        parts = [
            _HEAD.format(name=escape(view.name), size=size, last=size - 1, lens=view.lens, values="\n".join(_ID_RANGE))
        ]
        parts += [f'<track id="{person}" label="person">\n{text}</track>\n' for person, text in tracks.iter_rows()]
        free_id = max(tracks["id"], default=0) + 1
        parts += [f'<track id="{n}" label="ignore">{text}</track>\n' for n, text in enumerate(_regions(view), free_id)]
        write_file(folder / clip.split / view.name / "annotations.xml", "".join([*parts, "</annotations>\n"]))


FORMAT = Format(
    _write,
    _picture_path,
    "Frames count from 0. CVAT renumbers tracks, so the id is also in the attribute person_id; labels.json defines the "
    "task's labels. Hidden people are marked occluded. Ignore regions are polygons with the label ignore.",
)
