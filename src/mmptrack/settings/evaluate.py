"""Settings of `evaluate`."""

from typing import Literal

from pydantic import Field

from mmptrack.settings.export import BoxKind
from mmptrack.settings.section import Section


class EvaluationSettings(Section):
    boxes: BoxKind | None = None  # the kind of the truth's boxes; None for the kind that `annotate` stored
    radius_m: float = Field(0.5, gt=0, le=100)  # floor positions match within this distance
    min_iou: float = Field(0.5, gt=0, le=1)  # boxes match from this overlap on
    excusing_iou: float = Field(0.25, gt=0, le=1)  # a spare box this close to an unscored one is no false alarm
    ignore_regions: bool = True  # a tracker's stray result is dropped where someone could be unlabelled
    reid_distance: Literal["euclidean", "cosine"] = "euclidean"  # torchreid's default
