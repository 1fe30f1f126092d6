import numpy as np
import pytest

from mmptrack.appearance.color_bands import BANDS, CHANNELS, QUARTILES
from mmptrack.appearance.describe import describe_people
from mmptrack.depth.view import DepthView
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import look_at, make_pose
from mmptrack.geometry.shapes import DIRECTIONS, SLICES

DEPTH, COLOR = Lens(320, 240, 200, 200, 159.5, 119.5), Lens(640, 480, 380, 380, 319.5, 239.5)
VIEW = DepthView(DEPTH, look_at([0, -3, 1], [0, 0, 1]))
BASELINE_M = 0.3  # wide, so that a colour taken from the depth camera's place would be the wall's
RED, GREEN, BLUE, GREY = (20, 40, 200), (40, 180, 20), (220, 60, 30), (128, 128, 128)
SHIRT, TROUSERS = (0, 0, 0.95, 1.7, RED), (0, 0, 0, 0.95, BLUE)


def render(lens, eye_x_m, boards):
    """Depth and colour of upright boards 0.4 m wide, far to near: x, y, bottom, top and colour."""
    depth = np.full((lens.height, lens.width), 6000, np.uint16)
    picture = np.full((*depth.shape, 3), GREY, np.uint8)
    for x_m, y_m, bottom_m, top_m, color in boards:
        x, z = eye_x_m + lens.rays[..., 0] * (y_m + 3), 1 - lens.rays[..., 1] * (y_m + 3)
        hit = (abs(x - x_m) < 0.2) & (bottom_m <= z) & (z < top_m)
        depth[hit], picture[hit] = 1000 * (y_m + 3), color
    return depth, picture


def describe(boards, places=((0, 0),), reduction=1):
    """(people, BANDS, QUARTILES, CHANNELS)."""
    depth, picture = render(DEPTH, 0, boards)[0], render(COLOR, BASELINE_M, boards)[1][::reduction, ::reduction].copy()
    bodies = np.array([[*place, 0, 1.7] for place in places])
    support = np.full((len(bodies), SLICES, DIRECTIONS), 0.22, np.float32)
    descriptors = describe_people(
        depth, VIEW, picture, COLOR, make_pose(np.eye(3), (-BASELINE_M, 0, 0)), bodies, support
    )
    return descriptors.reshape(len(bodies), BANDS, CHANNELS, QUARTILES).swapaxes(2, 3)


def plain(*colors):
    """The bands of those colours; NaN for None."""
    blue, green, red = np.array([color or [np.nan] * 3 for color in colors]).T + 16
    bands = np.log([(blue + 2 * green + red) / 4, red / green, blue / green]).T
    return pytest.approx(bands[:, None].repeat(QUARTILES, axis=1), abs=1e-4, nan_ok=True)


@pytest.mark.parametrize("reduction", [1, 4])
def test_bands_run_from_head_to_shins_in_a_picture_of_any_reduction(reduction):
    head = (0, 0, 1.45, 1.7, GREEN)
    assert describe([SHIRT, TROUSERS, head], reduction=reduction)[0] == plain(GREEN, RED, RED, BLUE, BLUE)


def test_bands_that_something_hides_are_unknown():
    counter = (0, -0.5, 0, 0.95, GREEN)
    assert describe([SHIRT, TROUSERS, counter])[0] == plain(RED, RED, RED, None, None)


def test_people_who_overlap_in_the_picture_keep_their_own_colours():
    behind, ahead = describe([SHIRT, TROUSERS, (-0.2, -0.3, 0, 1.7, GREEN)], [(0, 0), (-0.2, -0.3)])
    assert behind == plain(RED, RED, RED, BLUE, BLUE) and ahead == plain(*[GREEN] * BANDS)


def test_quartiles_tell_stripes_from_plain_cloth():
    stripes = [(0, 0, z_m, z_m + 0.05, BLUE) for z_m in np.arange(0.95, 1.7, 0.1)]
    darker, _, brighter = describe([SHIRT, *stripes])[0, 1, :, 0]
    assert np.exp([darker, brighter]) == pytest.approx([91, 108.5], abs=0.01)


def test_someone_behind_the_camera_is_unknown():
    assert np.isnan(describe([SHIRT, TROUSERS], [(0, -5)])).all()
