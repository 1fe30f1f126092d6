"""Pinhole cameras for the formats that have no lens model."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.annotations.tables import read_boxes
from mmptrack.annotations.writing import table_of
from mmptrack.export.dataset import Dataset
from mmptrack.export.takes import Take
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.pairs import EDGES
from mmptrack.labelling.label import Labeller, frame_chunks
from mmptrack.parallel import ordered_map
from mmptrack.session.camera import Camera
from mmptrack.session.readers.detections import NoPictures
from mmptrack.settings.export import BoxKind


def is_distorted(lens: Lens) -> bool:
    return any(lens.distortion)


def pinhole_of(lens: Lens) -> Lens:
    """The same lens without distortion, zoomed in just enough to leave no empty border, where a box would be wrong."""
    if not is_distorted(lens):
        return lens
    u, v = np.meshgrid(np.linspace(0, lens.width - 1, 17), np.linspace(0, lens.height - 1, 17))
    for zoom in np.geomspace(1, 8, 1000).tolist():
        pinhole = Lens(lens.width, lens.height, zoom * lens.fx, zoom * lens.fy, lens.cx, lens.cy)
        if lens.contains(lens.project(pinhole.unproject(np.dstack([u, v])))).all():
            break
    return pinhole


def undistortion_maps(lens: Lens, pinhole: Lens) -> tuple[NDArray[np.int16], NDArray[np.uint16]]:
    """For `cv2.remap`, from pictures of `lens`."""
    return cv2.convertMaps(np.nan_to_num(lens.project(pinhole.rays), nan=-1).astype(np.float32), None, cv2.CV_16SC2)


def pinhole_regions(regions: pl.DataFrame, lens: Lens) -> pl.DataFrame:
    """Rectangles in the pinhole's picture that hold those in the recorded one."""
    left, top, right, bottom = regions.select(EDGES).to_numpy().astype(float).T[..., None]
    across, down = np.mgrid[0:1:5j, 0:1:5j].reshape(2, -1)
    points = np.dstack([left + across * (right - left), top + down * (bottom - top)])
    points = pinhole_of(lens).project(lens.unproject(points))
    edges = np.hstack([np.fmin.reduce(points, axis=1), np.fmax.reduce(points, axis=1)])
    return regions.with_columns(pl.DataFrame(edges, EDGES, orient="row")).drop_nans()


def pinhole_boxes(
    dataset: Dataset, take: Take, cameras: list[Camera], frames: NDArray[np.int64]
) -> dict[str, pl.DataFrame]:
    """Boxes for these cameras' pinholes. The bodies are projected anew, since a warped rectangle is no longer tight."""
    if not cameras:
        return {}
    labeller, visible = _pinhole_labeller(dataset.kind, take, cameras), dataset.kind == "visible"
    project = partial(labeller.boxes, visibility=visible, by_hand=take.by_hand)
    edges = {edge: f"visible_{edge}" if visible else edge for edge in EDGES}
    runs = frame_chunks(take.people[np.isin(take.people["frame"], frames)])
    parts = []
    for boxes in ordered_map(project, runs, dataset.workers):
        parts.append([table_of(boxes[camera.name]).select("frame", "id", **edges) for camera in cameras])
        dataset.progress(f"Undistorting {take.name}", len(parts), len(runs))
    # A person is as visible as in the recorded picture, so that every format hides the same people.
    return {
        camera.name: read_boxes(take.annotations.folder, camera.name)
        .select("frame", "id", "visibility")
        .join(pl.concat(tables).cast({"frame": pl.Int64, "id": pl.Int64}).drop_nulls(), on=["frame", "id"])
        for camera, tables in zip(cameras, zip(*parts, strict=True), strict=True)
    }


def _pinhole_labeller(kind: BoxKind, take: Take, cameras: list[Camera]) -> Labeller:
    annotations = take.annotations
    # Depth lenses stay as they are: the empty room was measured through them.
    rig = dict(annotations.cameras)
    for camera in cameras:
        rig[camera.name] = replace(camera, color=NoPictures(pinhole_of(camera.labelled.lens), np.empty(0), None))
    settings = annotations.settings.boxes.model_copy(update={"volume": "cube" if kind == "cube" else "body"})
    return Labeller(annotations, rig, settings)
