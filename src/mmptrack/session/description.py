"""`session.yaml`, as typed values."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from mmptrack.documents import Document
from mmptrack.geometry.lens import Lens
from mmptrack.session.fields import (
    MAX_CAMERAS,
    MAX_DISTANCE_M,
    MAX_IMAGE_SIDE,
    MIN_IMAGE_SIDE,
    CameraName,
    PoseRows,
    check_distinct,
)
from mmptrack.session.readers.table import BAGS, KINECT

NO_TOPIC = "none"
FORMAT_VERSION = 1

Fps = Annotated[float, Field(ge=0.001, le=1000)]
FileName = Annotated[str, Field(min_length=1, max_length=4096, pattern=r"^[^\x00]*$")]
TopicName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=256)]
EnvironmentName = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=100, pattern=r"^[^\x00-\x1f]*$"),
    Field(coerce_numbers_to_str=True),
]
FloorCoordinate = Annotated[float, Field(ge=-MAX_DISTANCE_M, le=MAX_DISTANCE_M)]


def _flattened(value: Any) -> Any:
    """OpenCV prints its coefficients as a matrix of one row."""
    return value[0] if isinstance(value, list) and len(value) == 1 and isinstance(value[0], list) else value


class Intrinsics(Document):
    width: int = Field(ge=MIN_IMAGE_SIDE, le=MAX_IMAGE_SIDE)
    height: int = Field(ge=MIN_IMAGE_SIDE, le=MAX_IMAGE_SIDE)
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: Annotated[list[float], BeforeValidator(_flattened)] = Field(default=[])

    @model_validator(mode="after")
    def _is_a_lens(self) -> Self:
        if not (min(self.fx, self.fy) / self.width > 0.05 and max(self.fx, self.fy) / self.width < 1000):
            raise ValueError("fx and fy must be focal lengths in pixels, usually about the image's width")
        if not (-self.width < self.cx < 2 * self.width and -self.height < self.cy < 2 * self.height):
            raise ValueError("cx and cy lie far outside the image. Are they for another image size?")
        if len(self.distortion) not in (0, 1, 2, 4, 5, 8, 12, 14) or any(self.distortion[8:]):
            raise ValueError("distortion takes 4, 5 or 8 numbers, in OpenCV's order: k1, k2, p1, p2, k3, k4, k5, k6")
        return self

    @staticmethod
    def of(lens: Lens) -> "Intrinsics":
        """For a lens of OpenCV's model."""
        sizes = {key: getattr(lens, key) for key in ("width", "height", "fx", "fy", "cx", "cy")}
        return Intrinsics(**sizes, distortion=list(lens.distortion))

    @property
    def lens(self) -> Lens:
        return Lens(self.width, self.height, self.fx, self.fy, self.cx, self.cy, tuple(self.distortion[:8]))


class CameraEntry(Document):
    recording: FileName | None = None
    device_calibration: FileName | None = None
    depth_topic: TopicName | None = None
    color_topic: TopicName | None = None
    depth: FileName | None = None
    depth_unit_m: float = Field(default=0.001, gt=0)
    depth_intrinsics: Intrinsics | None = None
    color: FileName | None = None
    color_intrinsics: Intrinsics | None = None
    color_from_depth: PoseRows | None = None
    detections: FileName | None = None
    registered: bool = False
    fps: Fps | None = None
    timestamps: FileName | None = None
    color_timestamps: FileName | None = None
    time_offset_s: float | None = Field(default=None, ge=-1e10, le=1e10)

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        kind, needed, allowed = self._keys()
        given = {key for key in self.model_fields_set if getattr(self, key) not in (None, False)}
        if missing := [key for key in needed if key not in given]:
            raise ValueError(f"{kind} needs {' and '.join(missing)}")
        if unused := given - {*needed, *allowed, "time_offset_s"}:
            raise ValueError(
                f"{kind} has no use for {' and '.join(sorted(unused))}. Remove that, or add what it describes"
            )
        if self.color_from_depth and max(abs(row[3]) for row in self.color_from_depth[:3]) > 1:
            raise ValueError("color_from_depth puts the sensors over 1 m apart. Give it in metres, not millimetres")
        return self

    def _keys(self) -> tuple[str, list[str], list[str]]:
        """What kind of camera this is, the keys that it needs, and those that it may have."""
        timing = ["fps", "timestamps"]
        both = [*timing, "depth_unit_m", "color_timestamps"]
        depth, color = ["depth", "depth_intrinsics"], ["color", "color_intrinsics"]
        if self.recording:
            name = self.recording.lower()
            if name.endswith(KINECT.suffixes) or (self.device_calibration and not name.endswith(BAGS.suffixes)):
                return "a Kinect recording", ["recording"], ["device_calibration", "detections"]
            stated = ["depth_unit_m", "depth_intrinsics", "color_intrinsics"]
            stated += ["registered" if self.registered else "color_from_depth"]
            return "a bag", ["recording"], ["depth_topic", "color_topic", *stated, "detections"]
        if self.registered:
            return "a camera with `registered: true`", depth, [*both, "color", "registered", "detections"]
        if self.depth and self.color:
            kind = "a camera with depth and color, unless it is `registered: true`,"
            return kind, [*depth, *color, "color_from_depth"], [*both, "detections"]
        if self.depth:
            return "a camera with depth and no color", depth, [*timing, "depth_unit_m"]
        if self.color:
            return "a camera with color and no depth", ["color"], [*timing, "color_intrinsics", "detections"]
        if self.detections:
            return "a camera with detections and no pictures", ["detections", "color_intrinsics"], timing
        raise ValueError("give the camera a recording, or depth, or color, or detections")


class Markers(Document):
    dictionary: str | None = None
    size_m: float | None = Field(default=None, gt=0)  # of the black square


Polygon = Annotated[list[tuple[FloorCoordinate, FloorCoordinate]], Field(min_length=3, max_length=1000)]


class Zone(Document):
    """A part of the floor."""

    exclude: Polygon | None = None  # nobody is labelled there
    polygon: Polygon | None = None  # `stats` counts the people there

    @model_validator(mode="after")
    def _is_a_polygon(self) -> Self:
        if (self.exclude is None) == (self.polygon is None):
            raise ValueError("give its corners as either `polygon`, to count people there, or `exclude`")
        corners = self.exclude or self.polygon or []
        sides = list(zip(corners, [*corners[1:], corners[0]], strict=True))
        if abs(sum(x0 * y1 - x1 * y0 for (x0, y0), (x1, y1) in sides)) < 1e-6:
            raise ValueError("the corners enclose no area. List them in order round the zone")
        return self


class Description(Document):
    version: int = FORMAT_VERSION
    fps: Fps | None = None
    environment: EnvironmentName | None = None  # the room or the kind of place, which splits and scores go by
    markers: Markers = Field(default_factory=Markers)
    zones: dict[str, Zone] = Field(default={}, max_length=1000)
    cameras: dict[CameraName, CameraEntry] = Field(default={}, max_length=MAX_CAMERAS)

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        check_distinct(self.cameras)
        return self

    @model_validator(mode="after")
    def _topics_differ(self) -> Self:
        owners: dict[tuple[str | None, str], str] = {}
        for name, entry in self.cameras.items():
            for topic in {each.strip(" /") for each in (entry.depth_topic, entry.color_topic) if each}:
                if topic.lower() != NO_TOPIC and (other := owners.setdefault((entry.recording, topic), name)) != name:
                    raise ValueError(f"the cameras {other} and {name} both have the topic {topic[:200]!r}")
        return self
