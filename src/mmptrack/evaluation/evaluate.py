"""Scoring a session's annotations against reference labels."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.annotations.stamp import BOXES, FRAMES, TRACKS
from mmptrack.annotations.store import Annotations
from mmptrack.annotations.tables import read_boxes, read_frames, read_tracks
from mmptrack.errors import MmptrackError
from mmptrack.evaluation.alignment import align
from mmptrack.evaluation.matching import compare_boxes, compare_points, mean_difference, true_rows
from mmptrack.evaluation.metrics import Scores, tally
from mmptrack.evaluation.scores import Evaluation, box_scores, evaluation_of, floor_scores
from mmptrack.files import as_spelt, same_name
from mmptrack.geometry.pairs import EDGES
from mmptrack.geometry.poses import transform
from mmptrack.labelling.kinds import boxes_of_kind
from mmptrack.pipeline.update import open_corrected
from mmptrack.session.calibration import read_calibration
from mmptrack.session.locate import CALIBRATION, files_in
from mmptrack.settings import Settings
from mmptrack.settings.export import BARELY_VISIBLE, MIN_VISIBILITY, BoxKind

log = logging.getLogger(__name__)


def evaluate(session_folder: Path, truth_folder: Path, settings: Settings | None = None) -> Evaluation:
    """Score the corrected annotations against `tracks.csv`, `boxes/<camera>.csv` or both in `truth_folder`."""
    options = (settings or Settings()).evaluation
    session_folder, truth_folder = Path(session_folder), Path(truth_folder)
    annotations = open_corrected(session_folder)
    cameras = _cameras_with_truth(annotations, truth_folder)
    has_tracks = as_spelt(truth_folder / TRACKS).is_file()
    if not cameras and not has_tracks:
        raise MmptrackError(f"{truth_folder} holds neither tracks.csv nor boxes/<camera>.csv. Name the truth folder.")
    kind = options.boxes or annotations.box_kind
    listed = read_frames(truth_folder) if as_spelt(truth_folder / FRAMES).is_file() else None

    def within(table: pl.DataFrame, camera: str | None = None) -> pl.DataFrame:
        """Only frames that were annotated, and that the truth lists if it has a list."""
        table = table.filter(annotations.covers(table["frame"].to_numpy()))
        if listed is None:
            return table
        rows = listed if camera is None else listed.filter(camera=camera)
        return table.join(rows, on="frame", how="semi")

    floor = None
    if has_tracks:
        tracks = _in_world_of(truth_folder, read_tracks(annotations.folder), annotations)
        comparison = compare_points(within(read_tracks(truth_folder)), within(tracks), options.radius_m)
        floor = floor_scores([tally([comparison])], options.radius_m)
        floor = floor and replace(floor, mean_height_error_m=mean_difference([comparison], "height_m"))
    truths = {name: within(read_boxes(truth_folder, name), name) for name in cameras}
    comparisons = {
        name: compare_boxes(
            _of_kind(truths[name], kind),
            within(boxes_of_kind(annotations, name, kind), name),
            options.min_iou,
            options.excusing_iou,
        )
        for name in cameras
    }
    positives = {}
    for name, truth in truths.items():
        if "visibility" in truth.columns:
            # Someone wholly hidden has no visible box to compare with, so whole ones are used where there are any.
            whole = annotations.box_kind if kind == "visible" and "visible_left" in truth.columns else kind
            results = within(boxes_of_kind(annotations, name, whole), name)
            positives[name] = _positives(truth, results, options.excusing_iou)

    def detailed(scores: Scores, names: Sequence[str]) -> Scores:
        error = mean_difference([comparisons[name] for name in names], "visibility")
        own = [positives[name] for name in names if name in positives]
        return _with_positives(replace(scores, mean_visibility_error=error), own)

    tallies = {name: tally([comparison]) for name, comparison in comparisons.items()}
    images = box_scores([tally(list(comparisons.values()))] if len(cameras) > 1 else tallies.values())
    evaluation = evaluation_of(
        floor, images and detailed(images, cameras), tallies, kind, options.min_iou, options.radius_m
    )
    return replace(evaluation, cameras={name: detailed(scores, [name]) for name, scores in evaluation.cameras.items()})


def _positives(truth: pl.DataFrame, results: pl.DataFrame, min_iou: float) -> NDArray[np.bool_]:
    """For each box that an export does not call hidden, whether it is on someone who is."""
    truth, results = truth.sort("frame", "id"), results.sort("frame", "id")
    hidden = np.flatnonzero(truth["visibility"].to_numpy() < BARELY_VISIBLE)
    on_hidden = np.isin(true_rows(truth, results, min_iou), hidden)
    return on_hidden[results["visibility"].to_numpy().round(3) >= MIN_VISIBILITY]


def _with_positives(scores: Scores, cameras: Sequence[NDArray[np.bool_]]) -> Scores:
    if not cameras:
        return scores
    count, on_hidden = sum(map(len, cameras)), sum(int(each.sum()) for each in cameras)
    percent = 100 * on_hidden / count if count else None
    return replace(scores, positives=count, positives_on_hidden=on_hidden, positives_on_hidden_percent=percent)


def _cameras_with_truth(annotations: Annotations, truth_folder: Path) -> list[str]:
    folder = as_spelt(truth_folder / BOXES)
    files = files_in(folder, {".csv"}) if folder.is_dir() else []
    for file in files:
        if not any(same_name(file, f"{name}.csv") for name in annotations.cameras):
            raise MmptrackError(
                f"{folder / file} is of no camera of this session. "
                f"Name each file <camera>.csv, after one of: {', '.join(annotations.cameras)}."
            )
    return [name for name in annotations.cameras if any(same_name(file, f"{name}.csv") for file in files)]


def _of_kind(boxes: pl.DataFrame, kind: BoxKind) -> pl.DataFrame:
    """The truth's boxes are of the kind asked for, unless it also has the visible ones."""
    if kind != "visible" or any(f"visible_{edge}" not in boxes.columns for edge in EDGES):
        return boxes
    scored = pl.col("scored") * pl.col("visible_left").is_not_null()
    return boxes.with_columns(*(pl.coalesce(f"visible_{edge}", edge).alias(edge) for edge in EDGES), scored)


def _in_world_of(truth_folder: Path, tracks: pl.DataFrame, annotations: Annotations) -> pl.DataFrame:
    path = as_spelt(truth_folder / CALIBRATION)
    if not path.is_file():
        log.info("%s has no %s, so its positions are taken to be in the annotations' world.", truth_folder, CALIBRATION)
        return tracks
    truth = read_calibration(path)
    cameras = [camera for camera in annotations.cameras.values() if camera.name in truth.poses]
    if not cameras:
        raise MmptrackError(
            f"{path} has none of this session's cameras ({', '.join(annotations.cameras)}). Rename them."
        )
    truth_from_world = align(
        [truth.world_from_depth(camera) for camera in cameras],
        [annotations.spans[0].calibration.world_from_depth(camera) for camera in cameras],
    )
    points = transform(truth_from_world, tracks.select("x_m", "y_m", z_m=0.0).to_numpy())
    return tracks.with_columns(x_m=points[:, 0], y_m=points[:, 1])
