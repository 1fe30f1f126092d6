"""Settings of `record`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from mmptrack.settings.section import Section


class RecordSettings(Section):
    cameras: dict[str, str] = Field({})  # serial by name; if empty, every device, named by its serial
    master: str | None = None  # a name or serial; if not given, the sync cables tell
    wired: bool = True
    seconds: float | None = Field(None, gt=0)  # if not given, until stopped
    fps: int = 15
    depth_mode: Literal["NFOV_UNBINNED", "NFOV_2X2BINNED", "WFOV_UNBINNED", "WFOV_2X2BINNED"] = "NFOV_UNBINNED"
    color_mode: Literal["720P", "1080P", "1440P", "1536P", "2160P", "3072P"] = "720P"
    mains_hz: int = 50
    exposure_us: int | None = Field(None, ge=500)  # if not given, one period of the mains, so lamps do not flicker
    white_balance_k: int = Field(4500, ge=2500, le=12500, multiple_of=10)
    gain: int | None = Field(None, ge=0, le=255)  # if not given, 128, or the default of a device that lacks it

    @model_validator(mode="after")
    def _devices_can_do_it(self) -> Self:
        if self.fps not in (5, 15, 30):
            raise ValueError("fps must be 5, 15 or 30")
        if self.fps == 30 and (self.depth_mode == "WFOV_UNBINNED" or self.color_mode == "3072P"):
            raise ValueError("WFOV_UNBINNED and 3072P stop at 15 frames a second. Lower fps")
        if self.mains_hz not in (50, 60):
            raise ValueError("mains_hz must be 50 or 60")
        if self.exposure_us and self.exposure_us > 1e6 / self.fps:
            raise ValueError(f"exposure_us must fit in a frame, which lasts {1e6 / self.fps:.0f} microseconds")
        if len(set(self.cameras.values())) < len(self.cameras):
            raise ValueError("two cameras have the same serial")
        return self
