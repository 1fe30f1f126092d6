"""Settings of `export`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from mmptrack.settings.section import Section

BoxKind = Literal["full", "visible", "cube"]
FormatName = Literal["mot", "mots", "mmptrack", "wildtrack", "aicity", "coco", "yolo", "cvat", "reid"]
SplitUnit = Literal["session", "environment", "subject"]
MIN_VISIBILITY = 0.25  # a person is hidden below this, unless the format or the user says otherwise
BARELY_VISIBLE = 0.1  # a picture shows next to nothing of someone less visible
_Name = Annotated[str, Field(coerce_numbers_to_str=True)]

_Text = Annotated[str, Field(coerce_numbers_to_str=True, max_length=100_000)]


class ExportSettings(Section):
    """None leaves the choice to the format or to the annotations."""

    format: FormatName = "mot"
    boxes: BoxKind | None = None
    masks: bool | None = None  # each person's visible pixels too, in coco and yolo; mots always has them
    groups: bool = False  # also label the people who walk or stay together
    images: bool = True
    min_visibility: float | None = Field(None, ge=0, le=1)
    every: int | None = Field(None, ge=1, le=10**6)
    start_s: float = Field(0.0, ge=0)
    end_s: float | None = Field(None, gt=0)
    cameras: tuple[_Name, ...] | None = Field(None, min_length=1)
    scale: float = Field(1.0, ge=0.01, le=4)
    blur_heads: bool = False
    jpeg_quality: int = Field(95, ge=1, le=100)
    split_by: SplitUnit | None = None  # what no split divides: a session, or an environment if any is held out by name
    val_share: float | None = Field(None, ge=0, lt=1)  # of the frames, to hold out
    val_sessions: tuple[_Name, ...] | None = None  # the sessions to hold out, in place of `val_share`
    val_environments: tuple[_Name, ...] | None = None
    test_share: float = Field(0.0, ge=0, lt=1)
    test_sessions: tuple[_Name, ...] | None = None
    test_environments: tuple[_Name, ...] | None = None
    withheld: bool = False  # refuse to export without --withhold, which sets this
    split_gap_s: float = Field(2.0, ge=0)  # left out where one session is cut in two
    grey_unlabelled: bool | Literal["always"] = True  # true paints over ignore regions in the formats that have none
    coco_first_frame: int = Field(0, ge=0, le=1)  # MMTracking counts from 0, and ByteTrack from 1
    licence: _Text | None = None  # these three go into the data card as they are
    consent: _Text | None = None
    citation: _Text | None = None

    @model_validator(mode="after")
    def _leaves_something(self) -> Self:
        if self.end_s is not None and self.end_s <= self.start_s:
            raise ValueError("end_s (--end) must be later than start_s (--start)")
        if (self.val_share or 0) + self.test_share >= 1:
            raise ValueError("val_share and test_share leave nothing to train on")
        return self
