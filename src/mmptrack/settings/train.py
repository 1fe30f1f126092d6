"""Settings of `train`."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from mmptrack.settings.section import Section


class TrainingSettings(Section):
    model: Literal["depth", "ground", "reid"] = "depth"
    minutes: float | None = Field(None, gt=0, le=10_000)  # by default 60 for depth, and 10 for the others
    seed: int = Field(0, ge=0, lt=2**32)
    furniture: Path | None = None  # a folder of <category>/<name>.ply, used beside the built-in furniture
    motions: Path | None = None  # motion capture, which drives anny bodies beside the built-in figures
    bodies: Path | None = None  # in place of `motions`: a bank of bodies already made from it
    start_from: Path | None = None  # weights to train further
    picture_px: int = Field(320, ge=64, le=1280)  # the longer side of the pictures that a ground network sees
    trunk: Path | None = None  # a folder with the pretrained ResNet-18's model.safetensors, in place of the hub

    @property
    def seconds(self) -> float:
        return 60 * (self.minutes or (60 if self.model == "depth" else 10))
