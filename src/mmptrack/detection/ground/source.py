"""A `ground` network as a source of observations."""

import hashlib
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from mmptrack.appearance.changes import read_small
from mmptrack.appearance.color_bands import DESCRIPTOR_LENGTH, ColorBands
from mmptrack.detection.color.fusion import Eye
from mmptrack.detection.color.sightings import describe_boxes, sightings_of
from mmptrack.detection.ground import layout
from mmptrack.detection.keys import code_key, rounded, stream_key
from mmptrack.geometry.shapes import WALKER
from mmptrack.networks import Weights
from mmptrack.observations.observations import (
    DAMAGE,
    DETECTION,
    SIGHTING,
    VIEW,
    CameraView,
    Detection,
    Observations,
    Sighting,
    SourceKind,
    unmeasured,
)
from mmptrack.rows import floor_m, from_columns
from mmptrack.session.camera import ColorStream
from mmptrack.settings.track import TrackSettings

_CODE = ("detection/ground/*.py", "detection/color/sightings.py")
_KEYS_IN_CHUNK = 10
_BLANK_LEVELS = 2.0  # a picture that varies less shows nothing, and must not pass for an empty room
_LEAST_SCORE = 0.1
_DOUBLE_M = 0.25  # of two peaks that are nearer, the weaker is dropped
_NEAR_M, _NEAR_POWERS = (0.3, 0.45), (8, 1)  # a little farther it may be a double too, and its score gets that power
_SHARES = np.linspace(0.03, 0.97, 12)  # of a person's height, at which a camera is asked whether it shows them
_SHOWN, _FEWEST_SHOWN = 0.3, 2
_RADIUS_M = 0.2


class Watcher(NamedTuple):
    """One colour camera."""

    stream: ColorStream
    pictures: NDArray[np.int32]  # in each frame, or -1
    eye: Eye  # with the lens of the small pictures


class GroundSource:
    """Looks at the key frames, which are every `step`th from the first."""

    appearance = ColorBands()

    def __init__(self, watchers: Mapping[str, Watcher], weights: Weights, settings: TrackSettings, keys: range) -> None:
        self._watchers, self._weights, self._method, self._keys = watchers, weights, settings.method, keys
        eyes = [each.eye for each in watchers.values()]
        self._shape = layout.padded_shape([eye.lens for eye in eyes])
        self._cells_m = layout.floor_cells(eyes, settings.range_m or weights.card["range_m"])

    @cached_property
    def chunks(self) -> list[range]:
        size = _KEYS_IN_CHUNK * self._keys.step
        return [range(start, min(start + size, self._keys.stop)) for start in self._keys[::_KEYS_IN_CHUNK]]

    @cached_property
    def key(self) -> str:
        digest = hashlib.sha256(code_key(_CODE) + self._weights.digest + rounded(self._cells_m))
        digest.update(repr((self._keys, self._method, list(self._watchers))).encode())
        for stream, pictures, eye in self._watchers.values():
            digest.update(stream_key(stream, pictures) + rounded(eye.world_from_camera))
        return digest.hexdigest()[:16]

    def prepare(self, workers: int | None) -> None:
        each = [layout.lookups(self._cells_m, each.eye, self._shape) for each in self._watchers.values()]
        self._places, self._views = map(np.stack, zip(*each, strict=True))

    def observe(self, frames: range) -> Observations:
        size = len(frames), len(self._watchers)
        observed, damage = np.zeros(size, bool), np.zeros(size[1], DAMAGE)
        detections, sightings = [np.empty(0, DETECTION)], [np.empty((0, size[1]), SIGHTING)]
        views, descriptors = [np.empty(0, VIEW)], [np.empty((0, DESCRIPTOR_LENGTH), np.float32)]
        for frame in frames[:: self._keys.step]:
            read = self._read(frame)
            pictures = {camera: picture for camera, picture in read.items() if picture is not None}
            damage["color"][list(read.keys() - pictures.keys())] += 1
            observed[frame - frames.start, list(pictures)] = True
            if pictures:
                found, sighted, own_views, described = self._look(frame, pictures)
                own_views["detection"] += sum(map(len, detections))
                detections.append(found)
                sightings.append(sighted)
                views.append(own_views)
                descriptors.append(described)
        return Observations(
            frames,
            observed,
            np.zeros(size, np.uint64),
            np.concatenate(detections),
            np.repeat(WALKER[None], sum(map(len, detections)), axis=0),
            np.concatenate(sightings),
            np.concatenate(views),
            np.concatenate(descriptors).astype(np.float16),
            damage,
        )

    def _read(self, frame: int) -> dict[int, NDArray[np.uint8] | None]:
        """By camera number, the latest picture since the key frame before; None for a damaged or blank one."""
        read = {}
        for camera, (stream, pictures, eye) in enumerate(self._watchers.values()):
            if (index := int(pictures[max(0, frame + 1 - self._keys.step) : frame + 1].max())) >= 0:
                picture = read_small(stream, index, eye.lens)
                read[camera] = None if picture is None or cv2.meanStdDev(picture)[1].max() < _BLANK_LEVELS else picture
        return read

    def _look(
        self, frame: int, pictures: Mapping[int, NDArray[np.uint8]]
    ) -> tuple[NDArray[Detection], NDArray[Sighting], NDArray[CameraView], NDArray[np.float32]]:
        """The detections, what each camera shows of them, and the views with their descriptors."""
        cameras, eyes = list(pictures), [each.eye for each in self._watchers.values()]
        used = slice(None) if len(cameras) == len(eyes) else cameras  # a slice copies nothing
        fields, maps = self._weights.run(
            [self._method, "maps"],
            pictures=layout.batch_of(list(pictures.values()), self._shape),
            places=self._places[used],
            views=self._views[used],
        )
        found = _peaks(fields, self._cells_m, frame)
        bodies = np.column_stack([floor_m(found), found["height_m"]])
        shown_px, views, descriptors = np.full((len(found), len(eyes)), np.nan), [], []
        sightings = unmeasured(len(found), len(eyes)).copy()
        for (camera, picture), own_maps in zip(pictures.items(), maps, strict=True):
            boxes, whole = _boxes(bodies, own_maps[layout.BODY], eyes[camera])
            sightings[:, camera] = sightings_of(boxes, whole, eyes[camera].lens)
            shown_px[:, camera] = np.nan_to_num(boxes[:, 3] - boxes[:, 1])
            if len(people := np.flatnonzero((shown_px[:, camera] > 0) & (found["score"] > 0.5))):
                views.append(from_columns(VIEW, len(people), detection=people, camera=camera, xyxy=np.nan))
                exact = np.zeros((len(people), 4))
                descriptors.append(describe_boxes(picture, eyes[camera], bodies[people], boxes[people], exact))
        found["camera"] = np.nanargmax(shown_px, axis=1)
        sightings["xyxy"], sightings["visibility"][shown_px == 0] = np.nan, 0  # whole boxes come from the volumes
        all_views = np.concatenate([np.empty(0, VIEW), *views])
        described = np.concatenate([np.empty((0, DESCRIPTOR_LENGTH), np.float32), *descriptors])
        order = np.argsort(all_views["detection"], kind="stable")
        return found, sightings, all_views[order], described[order]


def _peaks(fields: NDArray[np.float32], cells_m: NDArray[np.float64], frame: int) -> NDArray[Detection]:
    heat, scores = fields[layout.HEAT], expit(fields[layout.SCORE])
    peaks = (heat == cv2.dilate(heat, np.ones((3, 3)))) & (heat > layout.LEAST_HEAT) & (scores > _LEAST_SCORE)
    order = np.argsort(-scores[peaks], kind="stable")
    values, scores = fields[:, peaks][:, order], scores[peaks][order]
    places_m = cells_m[peaks][order] + values[layout.OFFSET].T
    sigma_x_m, sigma_y_m = np.exp(values[layout.LOG_SIGMAS])
    found = from_columns(
        DETECTION,
        len(scores),
        frame=frame,
        x_m=places_m[:, 0],
        y_m=places_m[:, 1],
        variance_x_m2=sigma_x_m**2,
        variance_y_m2=sigma_y_m**2,
        covariance_m2=values[layout.CORRELATION] * sigma_x_m * sigma_y_m,
        height_m=values[layout.HEIGHT].clip(0.5, 2.2),
        girth_m=np.nan,
        score=scores.clip(max=0.999),
        foreground=1,
        source=SourceKind.COLOR,
    )
    # Soft non-maximum suppression. A double that lasts one frame would keep a broken track from being joined.
    apart_m = np.linalg.norm(places_m[:, None] - places_m, axis=2)
    nearest_m = apart_m.min(axis=1, where=np.tri(len(found), k=-1, dtype=bool), initial=np.inf)
    found["score"] **= np.interp(nearest_m, _NEAR_M, _NEAR_POWERS)
    return found[(nearest_m >= _DOUBLE_M) & (found["score"] >= _LEAST_SCORE)]


def _boxes(bodies: NDArray[np.float64], body_map: NDArray[np.float32], eye: Eye) -> NDArray[np.float64]:
    """(2, n, 4): round the part of each body's axis on which the heat map has someone, and round all that is in the
    picture. NaN where that is next to nothing."""
    points = np.repeat(bodies[:, None], len(_SHARES), axis=1)
    points[..., 2] *= _SHARES
    pixels = layout.pixels_of(points, eye)
    inside = eye.lens.contains(pixels)
    columns, rows = ((pixels[inside] + 0.5) // layout.MAP_STRIDE).astype(int).T
    parts = np.stack([inside, inside])
    parts[0, inside] = body_map[rows, columns] > _SHOWN
    radii_px = _RADIUS_M * eye.lens.fx / np.linalg.norm(points.mean(axis=1) - eye.world_from_camera[:3, 3], axis=1)
    margins_px = radii_px[:, None] * [1, 0.4]
    first = np.where(parts[..., None], pixels, np.inf).min(axis=2) - margins_px
    last = np.where(parts[..., None], pixels, -np.inf).max(axis=2) + margins_px
    return np.where(parts.sum(axis=2, keepdims=True) >= _FEWEST_SHOWN, np.dstack([first, last]), np.nan)
