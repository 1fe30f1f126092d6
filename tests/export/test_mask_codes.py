import cv2
import numpy as np
import pytest

from mmptrack.export.mask_codes import decode, encode, polygon
from mmptrack.labelling.mask_pixels import NO_MASK, Mask
from mmptrack.session.camera import placeholder_lens

LENS = placeholder_lens(70, 50)
MASKS = {
    "empty": NO_MASK,
    "full": Mask(0, 0, np.ones((50, 70), bool)),
    "first pixel": Mask(0, 0, np.ones((1, 1), bool)),
    "last pixel": Mask(69, 49, np.ones((1, 1), bool)),
    "noise": Mask(9, 20, np.random.default_rng(0).random((30, 40)) < 0.7),
}


def whole(mask):
    picture = np.zeros((LENS.height, LENS.width), np.uint8)
    picture[mask.window] = mask.pixels
    return picture


@pytest.mark.parametrize("name", MASKS)
def test_a_mask_is_encoded_as_pycocotools_does_and_decoded_unchanged(readers, name):
    code = encode(MASKS[name], LENS)
    assert code == readers("coco_code", whole(MASKS[name]).tolist())
    np.testing.assert_array_equal(whole(decode(code, LENS)), whole(MASKS[name]))


def test_one_polygon_keeps_the_holes_and_the_parts_of_a_mask():
    pixels = np.zeros((30, 40), bool)
    pixels[:20, :20], pixels[5:15, 5:15], pixels[:10, 23:] = True, False, True
    mask = Mask(3, 4, pixels)
    filled = cv2.fillPoly(whole(NO_MASK), [polygon(mask)], 1)
    assert (filled >= whole(mask)).all()
    assert filled.sum() - pixels.sum() == 3  # the bridge


def test_a_lone_pixel_still_has_three_corners():
    assert polygon(MASKS["last pixel"]).tolist() == [[69, 49]] * 3
