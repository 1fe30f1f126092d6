"""A video camera's place, lens and clock, with the figures that say how far to trust them."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from mmptrack.errors import MmptrackError
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import Pose
from mmptrack.session.camera import Camera

MAX_UNCERTAINTY_M = {"markers": 0.10, "people": 0.07}  # silhouettes can also be biased, which this figure misses
MAX_FOCAL_UNCERTAINTY = 0.05
MIN_AGREEMENT = 0.75
_FAIR_FOCAL_ERROR = {"markers": 0.02, "people": 0.06}  # silhouettes bias the focal length by a few per cent
_WORSE = {"markers": 2.0, "people": 1.5}  # a ratio of `error_px` that further unknowns do not gain by themselves


@dataclass(frozen=True, eq=False)
class VideoFit:
    source: Literal["markers", "people"]
    lens: Lens
    world_from_color: Pose
    time_offset_s: float  # to add to the camera's present times; 0 from markers, which show no clock
    count: int  # of markers, or of sightings of a walker
    error_px: float  # of marker corners, or of walkers outside their silhouettes; a root mean square
    uncertainty_m: float  # twice the standard deviation of where a person is drawn; at most MAX_UNCERTAINTY_M
    focal_uncertainty: float  # the same as a share of the focal length; of a stated one, how closely it was tested
    agreement: float | None = None  # of walkers with foreground, 0 by chance and 1 at best; at least MIN_AGREEMENT


class IntrinsicsContradicted(MmptrackError):
    """A free lens fits far better than the stated one."""


def contradicted_intrinsics(camera: Camera, stated: VideoFit, free: VideoFit) -> str | None:
    """What is wrong with the camera's stated lens, given the fits with it and with a free one."""
    lens, source = camera.labelled.lens, free.source
    evidence = f"{camera.name}: the {source} contradict its color_intrinsics."
    remedy = "Correct them, or leave them out to have them estimated."
    stated_px, free_px = (math.sqrt(each.fx * each.fy) for each in (lens, free.lens))
    focal = f"a focal length of {free_px:.0f} px, give or take {free_px * free.focal_uncertainty:.0f}"
    if abs(math.log(stated_px / free_px)) > _FAIR_FOCAL_ERROR[source] + free.focal_uncertainty:
        return f"{evidence} They show {focal}, but {stated_px:.0f} is stated. {remedy}"
    if stated.error_px > _WORSE[source] * free.error_px + lens.width / 2500:
        return (
            f"{evidence} The stated lens misses them by {stated.error_px:.1f} px, and one with {focal}, by "
            f"{free.error_px:.1f} px. Look at the distortion and at cx and cy. {remedy}"
        )
    return None


def tested_against(camera: Camera, stated: VideoFit, free: VideoFit) -> VideoFit:
    """The fit with the stated lens, unless the free one contradicts it."""
    if message := contradicted_intrinsics(camera, stated, free):
        raise IntrinsicsContradicted(message)
    return replace(stated, focal_uncertainty=free.focal_uncertainty)
