import cv2
import numpy as np
import pytest

from mmptrack.calibration.markers.aruco import Dictionary
from mmptrack.calibration.markers.corners import fit_pattern, window
from mmptrack.geometry.lens import Lens

LENS = Lens(120, 90, 600, 600, 59.5, 44.5)
CORNERS = np.array([[47.3, 33.1], [72.6, 37.4], [68.2, 54.9], [41.5, 49.2]])
DICTIONARY = Dictionary("DICT_6X6_250")


def photograph(marker_id, blur_px=0.7):
    """Blurred in linear light, so that white bleeds into black."""
    cells = np.pad(~DICTIONARY.black_cells(marker_id), 2, constant_values=True).astype(np.float32)
    square = np.array([[1.5, 1.5], [9.5, 1.5], [9.5, 9.5], [1.5, 9.5]], np.float32)
    warp = cv2.getPerspectiveTransform(square, ((CORNERS + 0.5) * 8 - 0.5).astype(np.float32))
    light = cv2.warpPerspective(0.02 + 0.7 * cells, warp, (960, 720), flags=cv2.INTER_NEAREST, borderValue=0.2)
    light = cv2.resize(cv2.GaussianBlur(light, (0, 0), 8 * blur_px), (120, 90), interpolation=cv2.INTER_AREA)
    return (255 * light ** (1 / 2.2)).round().astype(np.uint8)


def fitted(picture, marker_id):
    rough = CORNERS + np.array([[1, 0], [-1, 1], [0, -1], [1, -1]])
    return fit_pattern(picture[window(rough, LENS)], rough, DICTIONARY.black_cells(marker_id), LENS)


@pytest.mark.parametrize("inverted", [False, True])
def test_bleeding_white_does_not_shrink_a_small_marker(inverted):
    corners = fitted(255 - photograph(5) if inverted else photograph(5), 5)
    assert np.abs(corners - CORNERS).max() < 0.15
    areas = [cv2.contourArea(quad.astype(np.float32)) for quad in (corners, CORNERS)]
    assert np.sqrt(areas[0] / areas[1]) == pytest.approx(1, abs=0.005)


def test_another_id_does_not_fit():
    assert fitted(photograph(5), 6) is None


def test_marker_with_a_covered_corner_does_not_fit():
    assert fitted(cv2.circle(photograph(5), (70, 39), 6, 200, -1), 5) is None


def test_marker_too_blurred_for_thresholds_is_read_by_likeness():
    (found,) = DICTIONARY.detect(photograph(17, blur_px=1.1), zoom=3)
    assert found.id == 17
    assert np.abs(found.corners_px - CORNERS).max() < 2
