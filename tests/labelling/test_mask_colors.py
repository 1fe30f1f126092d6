import cv2
import numpy as np
import pytest

from mmptrack.labelling.empty_picture import UNKNOWN, chance_of_change, empty_picture
from mmptrack.labelling.mask_colors import refined
from mmptrack.labelling.mask_pixels import PixelClaim

SHAPE = 120, 100
NOBODY = np.zeros(SHAPE, bool)
ROOM = np.random.default_rng(0).integers(120, 160, (*SHAPE, 3), np.uint8)


def with_person(left):
    """In a red coat, with dark hair."""
    picture, person = ROOM.copy(), NOBODY.copy()
    picture[10:110, left : left + 30], person[10:110, left : left + 30] = (30, 30, 200), True
    picture[10:25, left : left + 30] = 20
    return picture, person


def test_the_empty_picture_lacks_even_someone_who_stays_most_of_the_time():
    empty = empty_picture([*[with_person(10)] * 5, with_person(30)], SHAPE, 1)
    np.testing.assert_array_equal(empty.unknown, with_person(10)[1] & with_person(30)[1])
    np.testing.assert_array_equal(empty.picture[~empty.unknown], ROOM[~empty.unknown])
    assert (empty.changes(ROOM, NOBODY)[empty.unknown] == UNKNOWN).all()


def test_another_exposure_is_no_change():
    picture, person = with_person(40)
    changes = empty_picture([(ROOM, NOBODY)], SHAPE, 1).changes((picture * 1.2).astype(np.uint8), person)
    np.testing.assert_array_equal(chance_of_change(changes) > 0.5, person)


@pytest.mark.parametrize("late_px", [0, 10])
def test_colour_closes_the_hole_of_dark_hair_and_finds_the_edges_even_when_it_is_late(late_px):
    picture, person = with_person(30 + late_px)
    prior = cv2.blur(np.where(with_person(30)[1], 4, -4).astype(np.float32), (7, 7))
    prior[5:25, 25:65] = -0.2  # no depth here
    changes = empty_picture([(ROOM, NOBODY)], SHAPE, 1).changes(picture, person)
    (claim,) = refined([PixelClaim(np.s_[0:120, 0:100], prior, 70.0)], picture, changes)
    assert ((claim.log_odds > 0) != person).sum() < 0.02 * person.sum()
