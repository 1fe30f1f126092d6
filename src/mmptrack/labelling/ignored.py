"""Ignore boxes: the people whom a picture shows and nobody labels, after the corrections."""

import numpy as np
import polars as pl

from mmptrack.annotations.store import Annotations
from mmptrack.annotations.tables import read_boxes, read_tracks
from mmptrack.annotations.writing import table_of
from mmptrack.geometry.pairs import EDGES, box_pairs, point_pairs
from mmptrack.labelling.drawn import drawn_ignore_boxes
from mmptrack.labelling.label import Labeller
from mmptrack.observations.people import People
from mmptrack.observations.witness import LOOSE, Basis
from mmptrack.settings.annotate import BoxSettings
from mmptrack.settings.export import MIN_VISIBILITY

_SCHEMA = pl.Schema({"frame": pl.Int64(), **dict.fromkeys(EDGES, pl.Float64())})
_SAME_IOU, _REPEAT_IOU = 0.4, 0.6
_SAME_TOP = 0.25  # of a label's height: a box that reaches higher holds another head
_SAME_PLACE_M = 0.05


def ignore_boxes(annotations: Annotations, camera_name: str) -> pl.DataFrame:
    """`frame, left, top, right, bottom` in recorded pixels, in order of frame. Boxes may overlap."""
    detected, loose = _detected_boxes(annotations, camera_name), _loose_boxes(annotations, camera_name)
    parts = [detected, _deleted_boxes(annotations, camera_name), loose]
    if any(map(len, parts)):
        labels = _explaining(read_boxes(annotations.folder, camera_name))
        # Loose boxes were already checked against the raw labels, so only an added label can explain one.
        added = labels.join(_added(annotations), on=["frame", "id"], how="semi", maintain_order="left")
        parts = [_unlabelled(*pair) for pair in zip(parts, (labels, labels, added), strict=True)]
    return _joined(*parts, drawn_ignore_boxes(annotations, camera_name))


def raw_ignore_boxes(annotations: Annotations, camera_name: str) -> pl.DataFrame:
    """As `ignore_boxes`, but no correction changes them, apart from the drawing of one."""
    if len(detected := _detected_boxes(annotations, camera_name)):
        people = annotations.raw.people
        labeller = Labeller(annotations, {camera_name: annotations.cameras[camera_name]})
        labels = labeller.boxes(people[np.isin(people["frame"], detected["frame"].to_numpy())])
        detected = _unlabelled(detected, _explaining(table_of(labels[camera_name])))
    return _joined(detected, _loose_boxes(annotations, camera_name), drawn_ignore_boxes(annotations, camera_name))


def _loose_boxes(annotations: Annotations, camera_name: str) -> pl.DataFrame:
    return seen_boxes(annotations, camera_name).filter(pl.col("basis").is_in(LOOSE)).drop("basis")


def _detected_boxes(annotations: Annotations, camera_name: str) -> pl.DataFrame:
    return seen_boxes(annotations, camera_name).filter(basis=Basis.DETECTED).drop("basis")


def _joined(*parts: pl.DataFrame) -> pl.DataFrame:
    return pl.concat(parts).unique(maintain_order=True).sort("frame", maintain_order=True)


def seen_boxes(annotations: Annotations, camera_name: str) -> pl.DataFrame:
    """`frame`, the edges and the `basis` of all whom colour saw, with or without a label."""
    seen = annotations.witness.seen
    seen = seen[seen["camera"] == annotations.camera_number(camera_name)]
    table = pl.DataFrame({name: seen[name] for name in ("frame", "end_frame", "basis")})
    table = table.with_columns(pl.Series(edge, seen["xyxy"][:, n]) for n, edge in enumerate(EDGES))
    table = table.with_columns(frame=pl.int_ranges("frame", "end_frame")).explode("frame").drop_nulls()
    return _pictured(annotations, camera_name, table.select("frame", *EDGES, "basis"))


def deleted_people(annotations: Annotations) -> People:
    """The raw rows in whose place the corrected tracks have nobody."""
    people = annotations.raw.people
    kept = point_pairs(table_of(people), read_tracks(annotations.folder).sort("frame"), _SAME_PLACE_M).first
    return np.delete(people, kept)


def _added(annotations: Annotations) -> pl.DataFrame:
    """The corrected rows in whose place the raw result has nobody."""
    tracks = read_tracks(annotations.folder).sort("frame")
    kept = point_pairs(tracks, table_of(annotations.raw.people), _SAME_PLACE_M).first
    return tracks.filter(~np.isin(np.arange(len(tracks)), kept))


def _deleted_boxes(annotations: Annotations, camera_name: str) -> pl.DataFrame:
    """Someone whom the detector confirmed is still in the picture when their track is gone."""
    if not len(confirmed := annotations.witness.confirmed):
        return pl.DataFrame(schema=_SCHEMA)
    people = deleted_people(annotations)
    labeller = Labeller(annotations, {camera_name: annotations.cameras[camera_name]}, BoxSettings())
    boxes = table_of(labeller.boxes(people[np.isin(people["id"], confirmed)])[camera_name])
    return _pictured(annotations, camera_name, boxes.filter(pl.col("visibility") > 0).select("frame", *EDGES))


def _pictured(annotations: Annotations, camera_name: str, boxes: pl.DataFrame) -> pl.DataFrame:
    has_picture = np.isin(boxes["frame"].to_numpy(), annotations.pictures[camera_name]["frame"])
    return boxes.filter(has_picture).cast(_SCHEMA).sort("frame", maintain_order=True)


def _explaining(labels: pl.DataFrame) -> pl.DataFrame:
    """The whole box and the visible box of each label that every format shows. A detector's may fit either."""
    if "visibility" in labels.columns:
        labels = labels.filter(pl.col("visibility").fill_null(1) >= MIN_VISIBILITY)
    kinds = [
        labels.select("frame", "id", *(pl.col(kind + edge).alias(edge) for edge in EDGES))
        for kind in ("", "visible_")
        if all(kind + edge in labels.columns for edge in EDGES)
    ]
    return pl.concat(kinds, how="vertical_relaxed").drop_nulls().sort("frame")


def _unlabelled(boxes: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    """Each label explains the box that fits it best, and repeats of that. Any other is someone behind."""
    first, second, ious = box_pairs(boxes, labels, _SAME_IOU)
    pairs = labels[second].with_columns(box=first, iou=ious, box_top=boxes["top"][first])
    pairs = pairs.filter(pl.col("top") - pl.col("box_top") < _SAME_TOP * (pl.col("bottom") - pl.col("top")))
    best = pairs.filter(pl.col("iou") >= pl.col("iou").max().over("frame", "id").clip(upper_bound=_REPEAT_IOU))
    return boxes.filter(~np.isin(np.arange(len(boxes)), best["box"].to_numpy()))
