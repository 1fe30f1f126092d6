"""Hiding heads: by their body volumes for people who are tracked, and by their boxes for anyone else."""

import functools
import math
import shlex
from dataclasses import replace

import cv2
import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.annotations.store import Annotations
from mmptrack.errors import MmptrackError
from mmptrack.export.dataset import NO_PICTURE, Clip, Dataset, View
from mmptrack.export.takes import Take
from mmptrack.export.unlabelled import shares_under
from mmptrack.export.writing import HEIGHT, WIDTH
from mmptrack.geometry.lens import RADIUS, Lens
from mmptrack.geometry.pairs import EDGES
from mmptrack.geometry.poses import Pose, invert, transform
from mmptrack.geometry.shapes import DIRECTIONS, SLICES, rings_of
from mmptrack.labelling.ignored import ignore_boxes, seen_boxes
from mmptrack.labelling.projector import volumes_of
from mmptrack.observations.people import People
from mmptrack.observations.witness import LOOSE, Basis
from mmptrack.pipeline.sources import has_color_extra

_HEAD_M = 0.33  # from the crown to the collar
_CROWN_M = 0.15  # from the crown to the middle of the head
_MARGIN_M = 0.08  # for errors of position, calibration and timing
_DETAIL_M = 0.09  # nothing smaller survives the blur
_RECALL_S = 2.0  # depth may lose a head, as at the edge of its view, so the greatest height this near in time counts
_LAG_S = 0.06  # by which colour may be out of step with depth
_LYING_M = 0.8
_THINNEST_HEAD_CM = 10
_SHOULDERS_CM, _BACK_CM = 14, 28  # the least mean reach of a slice through shoulders, and along a whole back
_NEAREST_M = 0.05
_REACH_S = 0.14  # a box is blurred for this long before and after, since the check does not read every picture
_BOX_MARGIN, _BOX_DETAIL = 0.12, 0.33  # of a box's shorter side, which may be that of a face
_SLIMMEST = 4.0  # a slimmer box holds a part of someone, as at the picture's border
_HEAD_OF_HEIGHT, _HEAD_OF_WIDTH = 0.16, 0.45  # how far down a box the head reaches
_UPRIGHT, _MOST_LEAN = 0.4, 0.3  # of its height: the width of a box round someone upright, and of their leaning
_VOLUME = ["frame", "x_m", "y_m", "height_m", "base_m", "shape"]
_REASONS = {
    Basis.FOLLOWED: "someone without a label moves",
    Basis.UNSETTLED: "something changed that may be a person",
}


class HeadBlur:
    """Blurs the pictures of one view. Safe to use from several threads."""

    def __init__(self, clip: Clip, view: View) -> None:
        self._clip, self._view, annotations = clip, view, clip.take.annotations
        # Neither an edit nor a zone takes a head out of the picture: the measured bodies are blurred too.
        versions = clip.take.people, annotations.raw.people, annotations.witness.excluded
        people = np.concatenate(versions)
        leeway = np.concatenate([_leeway(each, annotations.summary.fps) for each in versions])
        keys = np.column_stack([*(people[name] for name in _VOLUME), leeway])
        rows = np.unique(keys, axis=0, return_index=True)[1]
        self._people, self._leeway, self._frames = people[rows], leeway[rows], people["frame"][rows].astype(np.int64)
        ignored = ignore_boxes(annotations, view.camera.name).with_columns(sampled=True)
        boxes = pl.concat([ignored, _seen_heads(annotations, view.camera.name)]).sort("frame")
        self._sampled = boxes["sampled"].to_numpy()
        self._box_frames, self._boxes = boxes["frame"].to_numpy(), boxes.select(EDGES).to_numpy()
        self._reach = round(_REACH_S * annotations.summary.fps)

    def apply(self, picture: NDArray[np.uint8], index: int) -> None:
        """In place, on the picture of that frame of the clip as it is exported."""
        frame, view, take = self._clip.frames[index], self._view, self._clip.take
        rows = slice(*self._frames.searchsorted([frame, frame + 1]))
        volumes = volumes_of(self._people[rows], take.annotations.raw.shapes, take.by_hand.placed_shapes)
        for body, shape, (tallest_m, *lag_m) in zip(*volumes, self._leeway[rows], strict=True):
            points, shift_m = head_points(body, shape, tallest_m), np.array([*lag_m, 0])
            blur(picture, np.concatenate([points - shift_m, points + shift_m]), view.lens, view.world_from_camera)
        near = slice(*self._box_frames.searchsorted([frame - self._reach, frame + self._reach + 1]))
        for box in np.unique(self._boxes[near][self._sampled[near] | (self._box_frames[near] == frame)], axis=0):
            blur_box(picture, box, view.camera.labelled.lens, view.lens)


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
            "The detector's model could not be loaded. Connect to huggingface.co, or name a folder with its files as "
            "detection.color_model in a --config file, and run"
        )
    else:
        first = "Run"
    command = f"`mmptrack annotate {shlex.quote(str(annotations.session_folder))} --color {use}`"
    if use == "label" and (entry := take.description.cameras.get(camera_name)) and entry.detections:
        return (
            f"Its own detections may miss someone who keeps still; {command} says where. Mend the table, or let the "
            f"built-in detector look. {first} that command. Corrections are kept."
        )
    return f"{first} {command}. Corrections are kept."


def pictures_to_check(dataset: Dataset) -> pl.DataFrame:
    """`sequence, index, reason`: the blurred pictures that deserve a look, at most one a second of each view.

    They are those in which someone has no body volume to say where the head is, and the detector did not find them.
    """
    rows = []
    for clip, view in dataset.views() if dataset.settings.blur_heads else ():
        annotations = clip.take.annotations
        seen = seen_boxes(annotations, view.camera.name).filter(pl.col("basis").is_in(LOOSE))
        indices = pl.DataFrame({"frame": clip.frames, "index": np.arange(len(clip.frames))})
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


def behind_blur(view: View, frames: NDArray[np.int64], ignored: pl.DataFrame, fps: float) -> View:
    """People lose the visibility that the blurring of ignore boxes takes. Those are given for all frames."""
    margin = _BOX_MARGIN * pl.min_horizontal(WIDTH, HEIGHT)
    covers = ignored.with_columns(pl.col("left", "top") - margin, pl.col("right", "bottom") + margin)
    boxes, reach = view.boxes.with_columns(index=frames[view.boxes["index"].to_numpy()]), round(_REACH_S * fps)
    shares = (shares_under(boxes, covers.with_columns(index=pl.col("frame") + n)) for n in range(-reach, reach + 1))
    left = 1 - pl.Series(functools.reduce(np.maximum, shares))
    return replace(view, boxes=view.boxes.with_columns((pl.col("visibility") * left).round(3)))


def blur_box(picture: NDArray[np.uint8], box: NDArray[np.floating], recorded: Lens, lens: Lens) -> None:
    """Blur all of a box of the recorded picture and a margin, in place. The picture was taken through `lens`."""
    side_px = float(max((sides := box[2:] - box[:2]).min(), sides.max() / _SLIMMEST))
    box = box + (_BOX_MARGIN * side_px + 1) * np.array([-1, -1, 1, 1])
    xs, ys = np.linspace(box[:2], box[2:], 5).clip(0, [recorded.width - 1, recorded.height - 1]).T
    pixels = lens.project(recorded.unproject(np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)))
    if not np.isfinite(pixels).all():  # a corner lies past where the lens model holds
        scaled = np.array(np.meshgrid(box[::2], box[1::2])).reshape(2, -1).T * lens.width / recorded.width
        pixels = np.concatenate([pixels, scaled])
    _blur_hull(picture, pixels, _BOX_DETAIL * side_px * lens.fx / recorded.fx)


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


def blur(picture: NDArray[np.uint8], points: NDArray[np.float64], lens: Lens, world_from_camera: Pose) -> None:
    """Blur the hull of world points, in place."""
    points = transform(invert(world_from_camera), points)
    if points[:, 2].max() < _NEAREST_M:
        return
    # A head close to the camera reaches past where the lens model holds.
    plane = points[:, :2] / points[:, 2:].clip(_NEAREST_M)
    plane *= np.minimum(1, 0.98 * lens.parameters[RADIUS] / np.linalg.norm(plane, axis=1, keepdims=True).clip(1e-9))
    pixels = lens.project(np.column_stack([plane, np.ones(len(plane))]))
    _blur_hull(picture, pixels, lens.fx * _DETAIL_M / max(points[:, 2].mean(), _NEAREST_M))


def _blur_hull(picture: NDArray[np.uint8], pixels: NDArray[np.floating], detail_px: float) -> None:
    pixels = pixels[np.isfinite(pixels).all(axis=1)].clip(-1e5, 1e5).round().astype(np.int32)
    if not len(pixels):
        return
    corner = pixels.min(axis=0).clip(0)
    (left, top), (right, bottom) = corner, (pixels.max(axis=0) + 1).clip(0)
    patch = picture[top:bottom, left:right]
    if not patch.size:
        return
    height, width = patch.shape[:2]
    detail_px = max(2.0, detail_px)
    coarse = cv2.resize(
        patch, (max(1, int(width / detail_px)), max(1, int(height / detail_px))), interpolation=cv2.INTER_AREA
    )
    inside = cv2.fillConvexPoly(np.zeros((height, width), np.uint8), cv2.convexHull(pixels - corner), 1)
    np.copyto(patch, cv2.resize(coarse, (width, height)), where=inside[..., None] > 0)
