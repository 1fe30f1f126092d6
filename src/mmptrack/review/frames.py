"""What there is to look at: each frame's pictures, boxes and crops."""

from collections.abc import Sequence
from functools import cached_property, lru_cache, partial

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.box_edits import ByHand, Effect
from mmptrack.annotations.pictures import RecordingChanged, RecordingsMissing, check_recording
from mmptrack.annotations.store import Annotations
from mmptrack.annotations.writing import Box
from mmptrack.depth.shading import shade_depth
from mmptrack.editing.box_edits import by_hand_of
from mmptrack.editing.tracks import Edges, Tracks, joined
from mmptrack.geometry.pairs import EDGES
from mmptrack.geometry.poses import transform
from mmptrack.labelling.label import Labeller
from mmptrack.observations.people import PERSON, People, PersonRow
from mmptrack.review.plan import Plan, draw_plan
from mmptrack.rows import floor_m, in_frames, spread_indices
from mmptrack.session.camera import Camera, ColorStream
from mmptrack.settings.export import BARELY_VISIBLE

Image = NDArray[np.uint8]

CROP_SIZE = (140, 240)
NO_CROP = np.zeros((*CROP_SIZE[::-1], 3), np.uint8)
_LOOKS = 6  # frames that are tried for one clear picture


def edges_of(box: Box) -> Edges:
    left, top, right, bottom = (float(box[edge]) for edge in EDGES)
    return left, top, right, bottom


def encode_jpeg(image: Image) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


class FrameSource:
    def __init__(self, annotations: Annotations, require_pictures: bool = True) -> None:
        """Unless pictures are required, a camera whose recording is gone or has changed shows none."""
        self.annotations, self.cameras, self._labeller = annotations, annotations.cameras, Labeller(annotations)
        self._indices = dict(annotations.picture_indices)
        self._by_hand = lru_cache(2)(partial(by_hand_of, cameras=list(self.cameras)))
        self.faults: set[str] = set()
        for name, camera in self.cameras.items():
            try:
                check_recording(camera)
            except (RecordingsMissing, RecordingChanged) as error:
                if require_pictures:
                    raise
                del self._indices[name]
                self.faults.add(str(error))

    @cached_property
    def plan(self) -> Plan:
        return draw_plan(self.annotations)

    def _index(self, camera: Camera, frame: int) -> int | None:
        index = int(self._indices[camera.name][frame]) if camera.name in self._indices else -1
        return index if index >= 0 else None

    def picture(self, camera: Camera, frame: int, least_width: float) -> Image | None:
        """BGR, reduced where that is cheaper and leaves it that wide. None where the camera has no picture."""
        if (index := self._index(camera, frame)) is None:
            return None
        stream = camera.labelled
        if isinstance(stream, ColorStream):
            return stream.read(index, stream.reduction_for(least_width))
        if (depth := stream.read(index)) is None:
            return None
        return cv2.applyColorMap(shade_depth(depth, stream.unit_m), cv2.COLORMAP_BONE)

    def jpeg(self, camera: Camera, frame: int, least_width: int) -> bytes:
        """Empty where the camera has no picture."""
        color, index = camera.color, self._index(camera, frame)
        as_stored = color is not None and color.lens.width < 2 * least_width
        if color is not None and index is not None and as_stored and (stored := color.jpeg(index)):
            return stored
        picture = self.picture(camera, frame, least_width)
        return b"" if picture is None else encode_jpeg(picture)

    def boxes(self, people: People, tracks: Tracks) -> dict[str, NDArray[Box]]:
        """For the people of whole frames, with what was added, drawn or hidden on those tracks."""
        return self._labeller.boxes(people, by_hand=self._by_hand(tracks))

    def whole_boxes(self, people: People, tracks: Tracks) -> dict[str, NDArray[Box]]:
        """Of some of the people of those tracks, as their volumes give them."""
        return self._labeller.boxes(people, False, ByHand(placed_shapes=tracks.placed_shapes))

    def ignored(self, tracks: Tracks, camera: str, frame: int) -> NDArray[np.float32]:
        """The regions that were drawn by hand, (n, 4)."""
        edits = in_frames(self._by_hand(tracks).box_edits, frame, frame)
        number = self.annotations.camera_number(camera)
        return edits["xyxy"][(edits["effect"] == Effect.IGNORE) & (edits["camera"] == number)]

    def _views(self, tracks: Tracks, rows: People) -> list[tuple[Camera, Box]]:
        """Of whoever stands in each row's place, or of a figure there if nobody does; the clearest first."""
        parts, ids = [], {}
        for row in rows:
            people = tracks.at(frame := int(row["frame"]))
            apart_m = np.linalg.norm(floor_m(people) - (row["x_m"], row["y_m"]), axis=1)
            if apart_m.min(initial=np.inf) >= 0.02:
                figure = np.array([row], PERSON)
                figure["id"], figure["shape"] = tracks.next_id, -1
                people, apart_m = joined(people, figure), np.append(apart_m, 0)
            parts.append(people)
            ids[frame] = people["id"][apart_m.argmin()]
        views = [
            (self.cameras[name], boxes[number])
            for name, boxes in self.boxes(joined(*parts), tracks).items()
            for number, (frame, id) in enumerate(boxes[["frame", "id"]].tolist())
            if ids[frame] == id and self._index(self.cameras[name], frame) is not None
        ]
        return sorted(views, key=lambda view: view_quality(*view), reverse=True)

    def clearest(self, tracks: Tracks, rows: People, count: int, looks: int = _LOOKS) -> People:
        """From each of that many parts of someone's rows, the one in which some camera shows them best."""
        parts = [part[spread_indices(len(part), looks)] for part in np.array_split(rows, count) if len(part)]
        frames = [int(box["frame"]) for _, box in self._views(tracks, joined(*parts))]
        best = (next((frame for frame in frames if frame in part["frame"]), part["frame"][0]) for part in parts)
        return rows[rows["frame"].searchsorted(list(best))]

    def crop(self, tracks: Tracks, row: PersonRow) -> Image:
        """The best view of whoever stands there, or of the place if nobody does."""
        frame = int(row["frame"])
        for camera, box in self._views(tracks, np.array([row], PERSON)):
            if (crop := self.cutout(camera, frame, edges_of(box))) is not None:
                return crop
        return NO_CROP

    def cutout(self, camera: Camera, frame: int, edges: Sequence[float]) -> Image | None:
        (left, top, right, bottom), lens = edges, camera.labelled.lens
        zoom = min(CROP_SIZE[0] / max(0.75 * (right - left), 1), CROP_SIZE[1] / max(bottom - top, 1)) / 1.12
        if (picture := self.picture(camera, frame, 0.8 * zoom * lens.width)) is None:
            return None
        scale = picture.shape[1] / lens.width
        return _cut(picture, np.reshape(edges, (2, 2)) * scale, zoom / scale)

    def cone_m(self, camera: Camera) -> NDArray[np.float64]:
        """A triangle on the plan, (3, 2), from the camera toward where it looks."""
        pose = self.annotations.spans[0].calibration.world_from_labelled(camera)
        heading = (
            np.arctan2(pose[1, 0], pose[0, 0]) + np.pi / 2
            if abs(pose[2, 2]) > 0.99
            else np.arctan2(pose[1, 2], pose[0, 2])
        )
        sides = heading + np.array([0, -0.5, 0.5])
        return pose[:2, 3] + np.column_stack([np.cos(sides), np.sin(sides)]) * [[0], [0.4], [0.4]]

    def floor_point(self, camera: Camera, frame: int, pixel: tuple[float, float]) -> tuple[float, float] | None:
        """Where that pixel's ray meets the floor, if it does."""
        pose = self.annotations.span_at(frame).calibration.world_from_labelled(camera)
        eye, ahead = pose[:3, 3], transform(pose, camera.labelled.lens.unproject(pixel))
        if not ahead[2] < eye[2] - 0.01:
            return None
        x_m, y_m, _ = eye + (ahead - eye) * eye[2] / (eye[2] - ahead[2])
        return float(x_m), float(y_m)


def view_quality(camera: Camera, box: Box) -> tuple[bool, float]:
    """Colour first; then large, unhidden, and not cut off by the image's border."""
    left, top, right, bottom = edges_of(box)
    lens = camera.labelled.lens
    cut_off = (left < 1) + (top < 1) + (right > lens.width - 2) + (bottom > lens.height - 2)
    visibility = float(box["visibility"])
    in_color = camera.color is not None and visibility > BARELY_VISIBLE
    return in_color, min(bottom - top, 300) * visibility**2 * 0.5**cut_off


def _cut(picture: Image, corners: NDArray[np.float64], zoom: float) -> Image:
    """The box in the middle of a crop, with its surroundings dimmed so that a neighbour is not taken for it."""
    shift = np.array(CROP_SIZE) / 2 - zoom * corners.mean(axis=0)
    crop = cv2.warpAffine(picture, np.column_stack([np.eye(2) * zoom, shift]), CROP_SIZE)
    (left, top), (right, bottom) = (zoom * corners + shift).round().astype(int).clip(0)
    dimmed = cv2.convertScaleAbs(crop, alpha=0.4)
    dimmed[top : bottom + 1, left : right + 1] = crop[top : bottom + 1, left : right + 1]
    return dimmed
