"""Settings of `calibrate`."""

from typing import Literal

from pydantic import Field, PositiveFloat

from mmptrack.settings.section import Section


class CalibrationSettings(Section):
    target: Literal["markers", "people"] | None = None  # by default markers, if the recording has them
    dictionary: str | None = None  # else as in session.yaml, else found
    marker_size_m: PositiveFloat | None = None  # of the black square; else as in session.yaml, else from depth
    marker_sizes_m: dict[int, PositiveFloat] = Field(default_factory=dict)  # by id, for those that differ
    camera_height_m: PositiveFloat | None = None  # roughly, of the first camera: tells the floor from other planes
    max_moments: int = Field(default=48, ge=1, le=400)  # how many instants of the recording are searched for markers
    use_depth: bool = True  # in the solve; it always finds the floor and checks the result

    max_reprojection_px: PositiveFloat = 3.0  # at a focal length of up to 640 px; longer ones get more
    max_scale_error: PositiveFloat = 0.05
    max_floor_offset_m: PositiveFloat = 0.04
    max_floor_tilt_deg: PositiveFloat = 2.0
    max_cloud_distance_m: PositiveFloat = 0.04
    max_uncertainty_m: PositiveFloat = 0.05  # twice the standard deviation of a camera's position


class SheetSettings(Section):
    """Of `markers`."""

    dictionary: str = "DICT_6X6_250"
    paper: str = "A4"
    size_m: PositiveFloat | None = None  # else the largest that one sheet holds, or more if the room needs it
    room_m: float | None = Field(default=None, gt=0, le=200)  # its longer side
    count: int = Field(default=16, ge=1)
    first_id: int = Field(default=0, ge=0)
