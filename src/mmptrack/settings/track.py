"""Settings of `track`. The tracker's own are those of `annotate`."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from mmptrack.settings.section import Section


class TrackSettings(Section):
    method: Literal["fused", "dmct", "dmct-td"] = "fused"  # how the cameras' heat maps become people on the floor
    online: bool = False  # use no future frame
    reid: Path | None = None  # weights from `train --model reid`, which describe people beside the colour bands
    boxes: Literal["full", "visible"] = "full"  # as in the export that the results are scored on
    interval_s: float = Field(0.21, ge=0, le=1)  # the longest time between the frames that are looked at; 0 for all
    range_m: float | None = Field(None, ge=1, le=30)  # from the nearest camera; by default a little beyond training's
    device: Literal["cpu", "cuda"] = "cpu"
