"""Hiding heads: by their body volumes for people who are tracked, and by their boxes for anyone else."""

import math
import shlex
from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.annotations.store import Annotations
from mmptrack.annotations.tables import read_boxes
from mmptrack.errors import MmptrackError
from mmptrack.export.blur import Patch, box_patch, erased_shares, head_patch
from mmptrack.export.dataset import NO_PICTURE, Dataset, View
from mmptrack.export.takes import Take
from mmptrack.export.writing import HEIGHT, WIDTH, frame_indices
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.pairs import EDGES
from mmptrack.geometry.poses import Pose, invert, transform
from mmptrack.geometry.shapes import DIRECTIONS, SLICES, rings_of
from mmptrack.labelling.ignored import ignore_boxes, seen_boxes
from mmptrack.labelling.projector import volumes_of
from mmptrack.observations.people import People
from mmptrack.observations.witness import LOOSE, Basis
from mmptrack.pipeline.sources import has_color_extra
from mmptrack.rows import runs
from mmptrack.session.camera import Camera

_HEAD_M = 0.33  # from the crown to the collar
_CROWN_M = 0.15  # from the crown to the middle of the head
_MARGIN_M = 0.08  # for errors of position, calibration and timing
_RECALL_S = 2.0  # depth may lose a head, as at the edge of its view, so the greatest height this near in time counts
_LAG_S = 0.06  # by which colour may be out of step with depth
_LYING_M = 0.8
_THINNEST_HEAD_CM = 10
_SHOULDERS_CM, _BACK_CM = 14, 28  # the least mean reach of a slice through shoulders, and along a whole back
_REACH_S = 0.14  # a box is blurred for this long before and after, since the check does not read every picture
_HEAD_OF_HEIGHT, _HEAD_OF_WIDTH = 0.16, 0.45  # how far down a box the head reaches
_UPRIGHT, _MOST_LEAN = 0.4, 0.3  # of its height: the width of a box round someone upright, and of their leaning
_VOLUME = ["frame", "x_m", "y_m", "height_m", "base_m", "shape"]
_REASONS = {
    Basis.FOLLOWED: "someone without a label moves",
    Basis.UNSETTLED: "something changed that may be a person",
}


class HeadBlur:
    """What is blurred in one camera's pictures. Safe to use from several threads."""

    def __init__(self, take: Take, camera: Camera) -> None:
        self._take, self._camera, annotations = take, camera, take.annotations
        # Neither an edit nor a zone takes a head out of the picture: the measured bodies are blurred too.
        versions = take.people, annotations.raw.people, annotations.witness.excluded
        people = np.concatenate(versions)
        leeway = np.concatenate([_leeway(each, annotations.summary.fps) for each in versions])
        keys = np.column_stack([*(people[name] for name in _VOLUME), leeway])
        rows = np.unique(keys, axis=0, return_index=True)[1]
        self._people, self._leeway, self._frames = people[rows], leeway[rows], people["frame"][rows].astype(np.int64)
        ignored = ignore_boxes(annotations, camera.name).with_columns(sampled=True)
        boxes = pl.concat([ignored, _seen_heads(annotations, camera.name)]).sort("frame")
        self._sampled = boxes["sampled"].to_numpy()
        self._box_frames, self._boxes = boxes["frame"].to_numpy(), boxes.select(EDGES).to_numpy()
        self._reach = round(_REACH_S * annotations.summary.fps)

    def apply(self, picture: NDArray[np.uint8], frame: int, view: View) -> None:
        """In place, on that frame's picture as the view exports it."""
        for patch in self._patches(frame, view.lens, view.world_from_camera):
            patch.blur(picture)

    def erased(self, frames: NDArray[np.int64], world_from_camera: Pose) -> pl.DataFrame:
        """`frame, id, erased`: the share of each label's visible box in which the blur leaves nothing of the person."""
        lens, boxes = self._camera.labelled.lens, read_boxes(self._take.annotations.folder, self._camera.name)
        edges = [pl.coalesce(pl.col(f"^visible_{edge}$"), edge).alias(edge) for edge in EDGES]
        boxes = boxes.filter(pl.col("frame").is_in(frames)).select("frame", "id", *edges)
        boxes = boxes.join(self._take.tracks, on=["frame", "id"]).sort("frame")
        heads_m = boxes.select("x_m", "y_m", pl.col("height_m") - _CROWN_M).to_numpy()
        distances_m, xyxy = transform(invert(world_from_camera), heads_m)[:, 2], boxes.select(EDGES).to_numpy()
        shares = []
        for rows in runs(numbers := boxes["frame"].to_numpy()):
            patches = self._patches(numbers[rows.start], lens, world_from_camera)
            shares += erased_shares(patches, lens, xyxy[rows], distances_m[rows])
        return boxes.select("frame", "id", erased=pl.Series(shares, dtype=pl.Float64))

    def _patches(self, frame: int, lens: Lens, world_from_camera: Pose) -> Iterator[Patch]:
        rows, take = slice(*self._frames.searchsorted([frame, frame + 1])), self._take
        volumes = volumes_of(self._people[rows], take.annotations.raw.shapes, take.by_hand.placed_shapes)
        for body, shape, (tallest_m, *lag_m) in zip(*volumes, self._leeway[rows], strict=True):
            points, shift_m = head_points(body, shape, tallest_m), np.array([*lag_m, 0])
            yield head_patch(np.concatenate([points - shift_m, points + shift_m]), lens, world_from_camera)
        near = slice(*self._box_frames.searchsorted([frame - self._reach, frame + self._reach + 1]))
        for box in np.unique(self._boxes[near][self._sampled[near] | (self._box_frames[near] == frame)], axis=0):
            yield box_patch(box, self._camera.labelled.lens, lens)


def _leeway(people: People, fps: float) -> NDArray[np.float64]:
    """(n, 3): the person's greatest height about then, and how far they go along X and Y in the lag."""
    table = pl.DataFrame({name: people[name] for name in ("frame", "id", "x_m", "y_m", "height_m")})
    tallest_m = pl.col("height_m").rolling_max(2 * math.ceil(_RECALL_S * fps) + 1, min_samples=1, center=True)
    back, ahead = (pl.col("x_m", "y_m").diff(n) / pl.col("frame").diff(n) for n in (1, -1))
    lag_m = back.fill_null(ahead).fill_null(0) * fps * _LAG_S
    return table.select(tallest_m.over("id"), lag_m.over("id")).to_numpy().astype(np.float64)


def check_blurrable(dataset: Dataset) -> None:
    """Refuses pictures in which colour has not looked for people. One of depth alone shows no face."""
    if not (dataset.settings.blur_heads and dataset.settings.images):
        return
    for clip, view in dataset.views():
        annotations, frames = clip.take.annotations, clip.frames[view.pictures != NO_PICTURE]
        checked = annotations.witness.has_checked(annotations.camera_number(view.camera.name), frames)
        if view.camera.color is not None and view.camera.color.has_pictures and not checked.all():
            raise MmptrackError(
                f"--blur-heads would leave anyone without a label sharp, since colour has not checked the pictures of "
                f"{view.camera.name} in {annotations.session_folder}. {_remedy(clip.take, view.camera.name)}"
            )


def _remedy(take: Take, camera_name: str) -> str:
    annotations, use = take.annotations, "label" if take.annotations.summary.color == "label" else "check"
    if not has_color_extra():
        first = "Install the extra `color`, and run"
    elif any(span.detection.color_model is None for span in annotations.spans):
        first = (
            "No detector was loaded. Leave detection.color_model at its default and connect to huggingface.co, or set "
            "it to a folder with the model's files in a --config file. Then run"
        )
    else:
        first = "Run"
    command = f"`mmptrack annotate {shlex.quote(str(annotations.session_folder))} --color {use}`"
    if use == "label" and (entry := take.description.cameras.get(camera_name)) and entry.detections:
        return (
            f"Its own detections may miss someone who keeps still; {command} says where. Mend the table, or let the "
            f"built-in detector look. {first} that command, with MMPTRACK_COLOR unset. Corrections are kept."
        )
    return f"{first} {command}. Corrections are kept."


def pictures_to_check(dataset: Dataset) -> pl.DataFrame:
    """`sequence, index, reason`: the blurred pictures that deserve a look, at most one a second of each view.

    They are those in which someone has no body volume to say where the head is, and the detector did not find them.
    """
    rows = []
    for clip, view in dataset.views():
        annotations = clip.take.annotations
        seen = seen_boxes(annotations, view.camera.name).filter(pl.col("basis").is_in(LOOSE))
        indices = frame_indices(clip.frames)
        listed = seen.join(indices.filter(view.pictures != NO_PICTURE), on="frame").sort("index")
        listed = listed.unique(pl.col("index") // max(1, round(clip.fps)), keep="first", maintain_order=True)
        rows += [(view.name, index, _REASONS[basis]) for index, basis in listed["index", "basis"].rows()]
    return pl.DataFrame(rows, {"sequence": pl.String, "index": pl.Int64, "reason": pl.String}, orient="row")


def _seen_heads(annotations: Annotations, camera_name: str) -> pl.DataFrame:
    """The top of every box of the detector's, since a body volume may lack the head.

    A body that was found in colour is upright whatever its posture, and the head of someone who leans may even stick
    out of their box. So there, the top of a wide box is widened further.
    """
    boxes = seen_boxes(annotations, camera_name).filter(~pl.col("basis").is_in(LOOSE))
    depth = pl.min_horizontal(HEIGHT, pl.max_horizontal(_HEAD_OF_HEIGHT * HEIGHT, _HEAD_OF_WIDTH * WIDTH))
    lean = (WIDTH - _UPRIGHT * HEIGHT).clip(0, _MOST_LEAN * HEIGHT) / 3
    lean *= any(span.detection.color == "label" for span in annotations.spans)
    edges = pl.col("left") - lean, "top", pl.col("right") + lean, (pl.col("top") + depth).alias("bottom")
    return boxes.select("frame", *edges, sampled=pl.col("basis") != Basis.FUSED)


def head_points(body: NDArray[np.float64], shape: NDArray[np.int8], tallest_m: float = 0) -> NDArray[np.float64]:
    """World points whose hull holds the head of a body, given as by `volumes_of`.

    The volume may lack the head. So the hull rises straight from the shoulders, as far as the person is tall.
    """
    x_m, y_m, base_m, top_m = body
    rings = rings_of(shape, x_m, y_m, base_m, top_m).transpose(1, 2, 0)
    base_m = max(base_m, top_m - _head_depth_m(shape, top_m - base_m))
    rings = rings[rings[:, 0, 2] > base_m]
    outward = rings[..., :2] - rings[..., :2].mean(axis=1, keepdims=True)
    rings[..., :2] += _MARGIN_M * outward / np.linalg.norm(outward, axis=2, keepdims=True).clip(1e-6)
    lowest, highest = rings[:1].copy(), rings.copy()
    lowest[..., 2], highest[..., 2] = base_m - _MARGIN_M / 2, max(top_m, tallest_m) + _MARGIN_M
    return np.concatenate([lowest, rings, highest]).reshape(-1, 3)


def _head_depth_m(shape: NDArray[np.int8], height_m: float) -> float:
    """How far down from the top the head may reach. Unless a narrow top stands on shoulders, that is all the way:
    someone who bends, lies or reaches up could have it anywhere."""
    breadths_cm, depths_m = shape[::-1].mean(axis=1), np.arange(SLICES) * height_m / SLICES
    upper = breadths_cm[depths_m < _HEAD_M]
    bent = breadths_cm[depths_m < _HEAD_M + _CROWN_M].max() >= _BACK_CM
    hands_on_top = (shape[-1].astype(int) + np.roll(shape[-1], DIRECTIONS // 2)).min() < _THINNEST_HEAD_CM
    if height_m < _LYING_M or bent or hands_on_top or not upper[0] < _SHOULDERS_CM <= upper.max():
        return height_m
    # A raised arm beside the head can pass for shoulders.
    return max(_HEAD_M, depths_m[np.argmax(upper >= _SHOULDERS_CM)] + _CROWN_M)
