"""The three kinds of box that exports and scores can use."""

import numpy as np
import polars as pl

from mmptrack.annotations.stamp import TRACKS, boxes_name
from mmptrack.annotations.store import Annotations
from mmptrack.annotations.tables import read_boxes, read_tracks
from mmptrack.errors import MmptrackError
from mmptrack.geometry.pairs import EDGES
from mmptrack.labelling.cubes import cube_boxes


def boxes_of_kind(annotations: Annotations, camera_name: str, kind: str) -> pl.DataFrame:
    """`frame, id, left, top, right, bottom, visibility`. Someone wholly hidden has no visible box."""
    needed = ["visibility", *(f"visible_{edge}" for edge in EDGES if kind == "visible")]
    boxes, stored = read_boxes(annotations.folder, camera_name, *needed), annotations.settings.boxes
    if kind == "visible":
        boxes = visible_boxes(boxes)
    elif kind == "cube" and stored.volume != "cube":
        annotations.refuse_edits_to(
            [boxes_name(camera_name)], f"and cubes, which come from {TRACKS}, would not show that"
        )
        camera = annotations.cameras[camera_name]
        boxes = boxes.join(read_tracks(annotations.folder, "height_m"), on=["frame", "id"], maintain_order="left")
        columns_m, cubes = boxes["x_m", "y_m", "height_m"].to_numpy(), np.empty((len(boxes), 4))
        numbers = annotations.span_numbers(boxes["frame"].to_numpy())
        for number, span in enumerate(annotations.spans):
            pose, own = span.calibration.world_from_labelled(camera), numbers == number
            cubes[own] = cube_boxes(columns_m[own], stored.cube_side_m, camera.labelled.lens, pose)
        boxes = boxes.with_columns(pl.Series(edge, column) for edge, column in zip(EDGES, cubes.T, strict=True))
    elif kind == "full" and stored.volume == "cube":
        raise MmptrackError(
            f"{annotations.folder} holds cubes, since it was made with `boxes: {{volume: cube}}`. "
            "Use --boxes cube or visible, or annotate again without that setting."
        )
    return boxes.select("frame", "id", *EDGES, "visibility")


def visible_boxes(boxes: pl.DataFrame) -> pl.DataFrame:
    return boxes.with_columns(pl.col(f"visible_{edge}").alias(edge) for edge in EDGES).drop_nulls(EDGES)
