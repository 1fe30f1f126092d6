"""Settings of `annotate`."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from mmptrack.settings.section import Section

ColorUse = Literal["off", "check", "label"]
DETR = "facebook/detr-resnet-50"


class DetectionSettings(Section):
    weights: Path | None = None  # the shipped ones by default
    device: Literal["cpu", "cuda"] = "cpu"
    range_m: float = Field(10.0, ge=1, le=30)
    check_rig: bool = True  # check each camera's pose and clock against the take, and mend them
    room_samples: int = Field(24, ge=1, le=200)
    interval_s: float = Field(0.14, ge=0, le=0.5)  # calm frames within it are interpolated; 0 looks at every one
    color_interval_s: float = Field(0.3, ge=0, le=60)  # between colour pictures decoded, over the whole rig
    color: ColorUse | None = None  # by default as `pipeline.sources.choose_color` says
    color_model: str | None = Field(DETR, min_length=1)  # on the Hugging Face hub, or a folder; None for no detector
    color_revision: str | None = None  # of that model; the default model's is pinned
    color_device: Literal["cpu", "cuda"] | None = None  # a GPU by default, if there is one
    color_megapixels: float = Field(0.45, ge=0.01, le=16)  # larger pictures are shrunk to this for the detector
    check_megapixels: float = Field(5.0, ge=0.5, le=10_000)  # shown to the detector, for a minute of four cameras
    reid: Path | None = None  # weights from `train --model reid`, which describe people beside the colour bands
    even_score: float | None = Field(None, gt=0, lt=1)  # of a box that is as likely wrong as right


class TrackingSettings(Section):
    offline: bool = True  # false leaves the Hungarian pass alone, as in the paper
    min_score: float = Field(0.5, ge=0.2, lt=1)
    min_still_score: float = Field(0.85, ge=0.2, lt=1)  # on average, for someone who goes nowhere
    max_speed_m_s: float = Field(4.0, gt=0, le=20)
    lifetime_s: float = Field(0.7, ge=0, le=60)  # how long the Hungarian pass waits for a lost person
    max_gap_s: float = Field(2.0, ge=0, le=60)  # the longest gap that is filled
    smoothing_s: float = Field(0.1, ge=0, le=2)
    min_join_confidence: float = Field(0.75, ge=0.5, le=1)


class BoxSettings(Section):
    volume: Literal["body", "cube"] = "body"
    cube_side_m: float = Field(1.0, gt=0, le=2.5)
