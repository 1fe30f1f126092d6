"""A result is made of spans of frames. Each `--start` and `--end` adds one, and each has its own calibration."""

from dataclasses import dataclass

from mmptrack.session.calibration import Calibration
from mmptrack.settings.annotate import DetectionSettings


@dataclass(frozen=True, eq=False)
class Span:
    frames: range
    sampled: range  # those that the background is learnt from, which include `frames`
    calibration: Calibration  # all spans of a result share one world
    detection: DetectionSettings
