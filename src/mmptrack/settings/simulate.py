"""Settings of `simulate`."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from mmptrack.settings.section import Section

RoomKind = Literal[
    "shop", "lobby", "workshop", "cafe", "office", "classroom", "corridor", "home", "hall", "warehouse", "bare"
]
Sensor = Literal[
    "NFOV_UNBINNED", "NFOV_2X2BINNED", "WFOV_2X2BINNED", "WFOV_UNBINNED", "kinect-v2", "structured-light", "stereo"
]
ColorMode = Literal["720P", "1080P", "1440P", "1536P", "2160P", "3072P", "OFF"]
_Side = Annotated[float, Field(ge=2.5, le=50)]


class SimulationSettings(Section):
    seed: int = Field(default=0, ge=0)
    take: int = Field(default=1, ge=1)  # another has the same room and rig, and other people
    duration_s: float = Field(default=10.0, gt=0, le=3600)
    fps: float = Field(default=15.0, ge=0.5, le=60)

    room: RoomKind = "lobby"
    size_m: tuple[_Side, _Side] | None = None  # width and length; by default, what suits the kind
    doors: int | None = Field(default=None, ge=1, le=4)  # at most one in each wall; by default 1 to 3
    moved_furniture: int = Field(default=1, ge=0, le=20)  # pieces that slide to a new place, where there is room
    furniture: Path | None = None  # a folder of meshes, used beside the built-in furniture

    people: int = Field(default=7, ge=0, le=200)
    still: int = Field(default=0, ge=0, le=200)  # how many of them never move
    carts: int | None = Field(default=None, ge=0, le=200)  # how many of them push a cart; by default, a few
    groups: int = Field(default=0, ge=0, le=100)  # of two and three people in turn, who keep together
    alike: bool = False  # dressed the same
    hard: bool = False  # more close encounters
    bodies: Path | None = None  # a bank of bodies and motions; by default, the built-in figures
    held_out: bool = False  # of `furniture` and `bodies`, use the part that training never sees

    cameras: int | None = Field(default=None, ge=1, le=32)  # by default 4; shop and warehouse 6, hall 12, corridor 2
    color_only_cameras: int = Field(default=0, ge=0, le=8)  # in addition
    far: bool = False  # all cameras stand at one end of the room, and people keep 5 to 9 m from them
    sensor: Sensor = "NFOV_UNBINNED"  # an Azure Kinect's depth mode, or another make
    color: ColorMode = "720P"  # other makes have one size of their own, or OFF
    dropped: float = Field(default=0.0, ge=0, le=0.9)  # the chance that a camera misses a frame
    calibration_error_m: float = Field(default=0.0, ge=0, le=1)  # of calibration.json, 3 m from each camera
    misalignment_m: float = Field(default=0.0, ge=0, le=0.2)  # between colour and depth, 2 m from each camera

    marker_size_m: float = Field(default=0.30, ge=0.05, le=1)
    markers_per_view: int = Field(default=6, ge=0, le=20)
    wall_markers: bool = False
    people_among_markers: bool = False  # in the marker recording of the project layout

    format: Literal["mkv", "folders"] | None = None  # by default mkv for Azure Kinects, folders for other makes
    layout: Literal["session", "project"] = "session"

    @property
    def is_azure_kinect(self) -> bool:
        return "FOV" in self.sensor

    @property
    def group_sizes(self) -> tuple[int, ...]:
        return tuple(2 + number % 2 for number in range(self.groups))

    @property
    def frames(self) -> int:
        return max(1, round(self.duration_s * self.fps))

    @model_validator(mode="after")
    def _agrees(self) -> Self:
        if self.format == "mkv" and not self.is_azure_kinect:
            raise ValueError(f"only Azure Kinects write mkv; use the format folders with the sensor {self.sensor}")
        if self.color == "OFF" and self.color_only_cameras:
            raise ValueError("color_only_cameras need a color other than OFF")
        if self.still > self.people:
            raise ValueError(f"still ({self.still}) cannot be more than people ({self.people})")
        if self.carts and self.carts + self.still > self.people:
            raise ValueError(f"carts ({self.carts}) cannot be more than people who move ({self.people - self.still})")
        if sum(self.group_sizes) > (free := self.people - self.still - (self.carts or 0)):
            raise ValueError(f"{self.groups} groups take {sum(self.group_sizes)} people, and only {free} walk freely")
        return self
