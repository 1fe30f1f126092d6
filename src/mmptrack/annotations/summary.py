"""`annotations.json`: the rig and the spans that a result was made from."""

from typing import get_args

import numpy as np
from pydantic import Field, field_validator

from mmptrack.documents import Document
from mmptrack.geometry.lens import Lens
from mmptrack.session.camera import Camera
from mmptrack.session.fields import CameraName, PoseRows
from mmptrack.session.timeline import Mend
from mmptrack.settings.annotate import ColorUse, DetectionSettings

FORMAT_VERSION = 2
SUMMARY = "annotations.json"


class StoredCamera(Document):
    color_lens: Lens | None
    depth_lens: Lens | None
    depth_unit_m: float | None
    color_from_depth: PoseRows  # as the device states it
    has_pictures: bool = True  # false if there were only the user's detections

    @staticmethod
    def of(camera: Camera) -> "StoredCamera":
        return StoredCamera(
            color_lens=None if camera.color is None else camera.color.lens,
            depth_lens=None if camera.depth is None else camera.depth.lens,
            depth_unit_m=None if camera.depth is None else camera.depth.unit_m,
            color_from_depth=np.asarray(camera.color_from_depth).tolist(),
            has_pictures=camera.color is None or camera.color.has_pictures,
        )


class StoredSpan(Document):
    """As `spans.Span`. Each pair is a first frame and one past the last."""

    frames: tuple[int, int]
    sampled: tuple[int, int]
    detection: DetectionSettings
    mends: dict[CameraName, Mend] = Field(default_factory=dict)
    moves: dict[CameraName, tuple[float, float]] = Field(default_factory=dict)

    @field_validator("detection")
    @classmethod
    def _says_how_color_was_used(cls, detection: DetectionSettings) -> DetectionSettings:
        return detection.model_copy(update={"color": detection.color or "off"})


class Header(Document):
    """What every version has."""

    model_config = Document.model_config | {"extra": "ignore"}

    version: int = FORMAT_VERSION
    made_by: str
    run: str  # differs whenever the uncorrected labels may differ
    fps: float
    first_frame: int
    end_frame: int  # one past the last annotated frame

    @property
    def frames(self) -> range:
        """From the first span to the last, with any gaps between them."""
        return range(self.first_frame, self.end_frame)


class Summary(Header):
    spans: tuple[StoredSpan, ...]
    cameras: dict[CameraName, StoredCamera]
    zones: tuple[tuple[tuple[float, float], ...], ...]
    written_zones: tuple[tuple[tuple[float, float], ...], ...] = ()  # the same, in the axes of session.yaml
    mirrors: tuple[tuple[tuple[float, float], ...], ...] = ()  # the zones behind those that `annotate` found
    description: str  # the `description_digest` of the session
    reid_digest: str | None = None  # of the weights whose embeddings are in the descriptors
    migrated: bool = False  # from version 1: this is the run that corrections of that version were last shown on

    @property
    def color(self) -> ColorUse:
        """The least use that any span made of colour."""
        return min((span.detection.color or "off" for span in self.spans), key=get_args(ColorUse).index)
