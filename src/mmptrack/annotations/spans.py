"""A result is made of spans of frames. Each has its own calibration: `--start` or a bumped camera begins another."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from mmptrack.session.calibration import Calibration
from mmptrack.session.timeline import Mend
from mmptrack.settings.annotate import DetectionSettings


@dataclass(frozen=True, eq=False)
class Span:
    frames: range
    sampled: range  # those that the background is learnt from, which include `frames`
    calibration: Calibration  # all spans of a result share one world
    detection: DetectionSettings
    mends: Mapping[str, Mend] = field(default_factory=dict)  # for the cameras that need one
    moves: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # of mended poses, in metres and degrees
