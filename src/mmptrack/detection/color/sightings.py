"""What each picture shows of the fused people: their boxes, and their colours."""

import numpy as np
from numpy.typing import NDArray

from mmptrack.appearance.color_bands import BANDS, CHANNELS
from mmptrack.appearance.describe import BLACK, band_descriptors, is_dark
from mmptrack.detection.color.fit import HEIGHT, Fits, X, Y
from mmptrack.detection.color.fusion import Eye
from mmptrack.detection.color.overlaps import areas
from mmptrack.geometry.boxes import edge_shares
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import invert, transform
from mmptrack.observations.observations import SIGHTING, Sighting
from mmptrack.rows import from_columns

_CUT_SIGMAS = 4.0  # a body that overhangs an edge by more is hidden beyond it
# The limits of each band: from the top of the body if negative, and otherwise from the floor.
_BANDS_M = np.array([(-0.18, -0.05), (-0.5, -0.3), (-0.72, -0.5), (0.48, 0.8), (0.14, 0.48)])
_HALF_WIDTHS_M = np.array([0.05, 0.11, 0.11, 0.09, 0.08])
_SAMPLES_ALONG, _FEWEST_SAMPLES = 7, 16


def whole_boxes(
    found: NDArray[np.float64], expected: NDArray[np.float64], overhangs: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The boxes that were found, but with the fitted body's edge wherever something cut them short."""
    longer = (expected - found) * [-1, -1, 1, 1] > 0
    return np.where((overhangs > _CUT_SIGMAS) & longer, expected, found)


def sightings_of(found: NDArray[np.float64], whole: NDArray[np.float64], lens: Lens) -> NDArray[Sighting]:
    """Visibility is measured only where a box was cut short. Elsewhere the labelling works it out from the bodies."""
    found, whole = (boxes.clip(0, [lens.width - 1, lens.height - 1] * 2) for boxes in (found, whole))
    with np.errstate(invalid="ignore"):
        visibility = np.where((found != whole).any(axis=1), areas(found) / areas(whole), np.nan)
        visible = np.where(np.isnan(visibility)[:, None], np.nan, edge_shares(found, whole))
    whole[areas(found) <= 0] = np.nan
    return from_columns(SIGHTING, len(found), visibility=visibility, visible=visible, xyxy=whole)


def describe_boxes(
    picture: NDArray[np.uint8], eye: Eye, fits: Fits, found: NDArray[np.float64], errors_px: NDArray[np.float64]
) -> NDArray[np.float32]:
    """Colour bands, from the middle of each body, where no nearer box covers it.

    `errors_px` is how far each edge of its box lies from the fitted body's.
    """
    sight = fits[:, [X, Y]] - eye.world_from_camera[:2, 3]
    distances_m = np.linalg.norm(sight, axis=1).clip(1e-6)
    across = sight[:, ::-1] * [1, -1] / distances_m[:, None]
    steps = (np.arange(_SAMPLES_ALONG) + 0.5) / _SAMPLES_ALONG
    levels_m = _BANDS_M[:, :1] + np.diff(_BANDS_M) * steps
    heights_m = fits[:, HEIGHT, None, None]
    points = np.empty((len(fits), BANDS, len(steps), len(steps), 3))
    points[..., 2] = (levels_m * (heights_m.clip(1.3, 1.65) / 1.65) + (levels_m < 0) * heights_m)[..., None]
    aside_m = (_HALF_WIDTHS_M[:, None] * (2 * steps - 1))[:, None, :, None]
    points[..., :2] = fits[:, None, None, None, [X, Y]] + aside_m * across[:, None, None, None]
    pixels = eye.lens.project(transform(invert(eye.world_from_camera), points)).reshape(len(fits), BANDS, -1, 2)
    pixels += np.nan_to_num(errors_px[:, :2] + errors_px[:, 2:])[:, None, None] / 2

    inside = np.all((pixels[..., None, :] >= found[:, :2]) & (pixels[..., None, :] <= found[:, 2:]), axis=4)
    people = np.arange(len(fits))
    covered = (inside & (distances_m < distances_m[:, None])[:, None, None]).any(axis=-1)
    own = inside[people, :, :, people] & ~covered & eye.lens.contains(pixels) & (not is_dark(picture))
    columns, rows = ((pixels[own] + 0.5) * (picture.shape[1] / eye.lens.width)).astype(int).T
    blue, green, red = (picture[rows.clip(max=len(picture) - 1), columns] + BLACK).T
    values = np.full((*own.shape, CHANNELS), np.inf)
    values[own] = np.column_stack([(blue + 2 * green + red) / 4, red / green, blue / green])
    return band_descriptors(values.swapaxes(2, 3), own.sum(axis=2), _FEWEST_SAMPLES)
