"""Settings of `train`."""

from pathlib import Path

from pydantic import Field

from mmptrack.settings.section import Section


class TrainingSettings(Section):
    minutes: float = Field(60.0, gt=0, le=10_000)
    seed: int = Field(0, ge=0, lt=2**32)
    furniture: Path | None = None  # a folder of <category>/<name>.ply, used beside the built-in furniture
    motions: Path | None = None  # motion capture, which drives anny bodies beside the built-in figures
    bodies: Path | None = None  # in place of `motions`: a bank of bodies already made from it
    start_from: Path | None = None  # weights to train further
