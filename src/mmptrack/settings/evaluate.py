"""Settings of `evaluate`."""

from pydantic import Field

from mmptrack.documents import Document
from mmptrack.settings.export import BoxKind


class EvaluationSettings(Document):
    boxes: BoxKind | None = None  # the kind of the truth's boxes; None for the kind that `annotate` stored
    radius_m: float = Field(0.5, gt=0, le=100)  # floor positions match within this distance
    min_iou: float = Field(0.5, gt=0, le=1)  # boxes match from this overlap on
    excusing_iou: float = Field(0.25, gt=0, le=1)  # a spare box this close to an unscored one is no false alarm
