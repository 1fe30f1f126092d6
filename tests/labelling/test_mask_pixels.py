import numpy as np

from mmptrack.labelling.mask_pixels import Mask, PixelClaim, share_out


def claim(left, log_odds):
    """Of 20 by 20 pixels, of a centimetre each."""
    return PixelClaim(np.s_[5:25, left : left + 20], np.full((20, 20), log_odds, np.float32), 100.0)


def test_a_pixel_goes_to_the_likelier_person_and_to_none_who_is_unlikely():
    weak, strong, unlikely = share_out([claim(0, 1), claim(12, 2), claim(35, -1)], (60, 30))
    assert (weak.window, strong.window) == (np.s_[5:25, 0:12], np.s_[5:25, 12:32])
    assert (weak.pixels.sum(), strong.pixels.sum(), unlikely.pixels.sum()) == (240, 400, 0)


def test_small_holes_are_closed_and_specks_dropped_but_a_gap_stays():
    holed = claim(0, 1)
    holed.log_odds[2:4, 2:4] = holed.log_odds[8:18, 8:18] = -1
    holed.log_odds[12:14, 12:14] = 1
    assert share_out([holed], (60, 30))[0].pixels.sum() == 400 - 100


def test_a_resized_claim_keeps_its_place():
    (mask,) = share_out([claim(10, 1).resized(np.array([2.0, 3.0]), (120, 90))], (120, 90))
    assert mask.window == np.s_[15:75, 20:60]


def test_a_mask_is_cut_to_the_pixels_that_reach_into_a_box():
    mask = Mask(10, 10, np.ones((20, 20), bool))
    assert mask.within((12.4, 0, 15.6, 14)).window == np.s_[10:15, 12:17]
    assert not mask.within((0, 0, 5, 5)).pixels.size
