import numpy as np
import pytest
from boxed import EYES, LENS, box_of

from mmptrack.detection.color.feeds import Boxes
from mmptrack.detection.color.fit import HEIGHT, XX, YY
from mmptrack.detection.color.fusion import Eye, fuse
from mmptrack.detection.color.sightings import describe_boxes, sightings_of, whole_boxes
from mmptrack.geometry.poses import look_at, make_pose
from mmptrack.observations.observations import DETECTION
from mmptrack.rows import from_columns

NOBODY = np.empty(0, DETECTION)


def fused(eyes, boxes, log_odds=3.0, known=NOBODY):
    """One frame, given each camera's boxes."""
    own = [np.reshape(each, (-1, 4)) for each in boxes]
    tables = [Boxes(np.zeros(len(b), int), b, np.full(len(b), log_odds), np.zeros(len(b), bool), b[:, :0]) for b in own]
    return fuse(range(1), eyes, tables, np.ones((1, len(eyes)), bool), known)


def test_a_crowd_is_grouped_whatever_the_order_of_its_boxes():
    random = np.random.default_rng(0)
    people = np.array([(x, y, random.normal(1.7, 0.08)) for x in np.arange(-1.4, 1.5, 0.7) for y in (-0.7, 0, 0.7)])
    orders = [random.permutation(len(people)) for _ in EYES]
    found = fused(
        EYES, [[box_of(eye, *each) for each in people[order]] for eye, order in zip(EYES, orders, strict=True)]
    )
    who = np.column_stack([order[rows] for order, rows in zip(orders, found.boxes.T, strict=True)])
    assert sorted(who.tolist()) == [[n] * 4 for n in range(len(people))]
    assert np.abs(found.fits[:, :3] - people[who[:, 0]]).max() < 0.05


ROLLED = look_at((-4, 0, 2.6), (0, 0, 0.8)) @ make_pose([[0, -1, 0], [1, 0, 0], [0, 0, 1]], [0, 0, 0])


@pytest.mark.parametrize("pose", [look_at((-4, 0, 2.6), (0, 0, 0.8)), ROLLED, look_at((-1, 0, 4.5), (-1, 0, 0))])
def test_one_camera_places_someone_even_if_it_is_turned_or_looks_down(pose):
    eye = Eye(LENS, pose)
    (fit,) = fused([eye], [box_of(eye, 0.5, 0.4)]).fits
    assert np.hypot(fit[0] - 0.5, fit[1] - 0.4) < 0.2 and abs(fit[HEIGHT] - 1.7) < 0.1


def test_one_camera_is_least_sure_along_its_line_of_sight():
    eye = Eye(LENS, look_at((-9, 0, 2.6), (0, 0, 0.8)))
    (fit,) = fused([eye], [box_of(eye, 0, 0)]).fits
    assert fit[XX] > 9 * fit[YY]


def test_a_box_that_the_border_cuts_does_not_put_the_feet_there():
    eye = Eye(LENS, look_at((-1.6, 0, 2.0), (4, 0, 1.0)))
    box = box_of(eye, 0, 0)
    (fit,) = fused([eye], [box]).fits
    assert box[3] == LENS.height - 1 and abs(fit[0]) < 0.4


def test_legs_behind_a_desk_leave_the_place_right_and_the_whole_box_whole():
    boxes = [box_of(eye, 0.5, 0.2) for eye in EYES]
    true = boxes[0].copy()
    boxes[0][3] = (true[1] + true[3]) / 2
    found = fused(EYES, boxes)
    assert found.boxes.tolist() == [[0] * 4] and np.abs(found.fits[0, :2] - (0.5, 0.2)).max() < 0.05
    whole = whole_boxes(np.array(boxes), found.expected[0], found.overhangs[0])
    seen = sightings_of(np.array(boxes), whole, LENS)
    assert seen["xyxy"] == pytest.approx(np.array([true, *boxes[1:]]), abs=4)
    assert seen["visibility"][0] == pytest.approx(0.5, abs=0.03) and np.isnan(seen["visibility"][1:]).all()


def test_weak_boxes_make_a_person_only_where_cameras_agree():
    boxes = [box_of(eye, 0, 0) for eye in EYES]
    assert fused(EYES, boxes, log_odds=-1).score.item() > 0.95
    assert not len(fused(EYES, [boxes[0], [], [], []], log_odds=-1).score)


def test_repeated_boxes_make_one_person():
    assert len(fused(EYES, [[box_of(eye, 0, 0), box_of(eye, 0.05, 0.03)] for eye in EYES]).score) == 1


def test_a_second_box_on_a_head_and_chest_is_nobody_behind():
    left, top, right, bottom = whole = box_of(EYES[0], 0, 0)
    found = fused(EYES[:1], [[whole, [left + 8, top, right - 8, (top + bottom) / 2]]])
    assert found.boxes[found.score > 0.5].tolist() == [[0]]


def test_a_box_in_the_sky_is_nobody():
    assert not len(fused(EYES[:1], [[600, 5, 620, 60]]).score)


def test_someone_whom_depth_found_is_not_doubled():
    known = from_columns(DETECTION, 1, x_m=0.1, y_m=0.05, height_m=1.7, score=0.9)
    found = fused(EYES[:1], [[box_of(EYES[0], 0, 0), box_of(EYES[0], 2, -1)]], known=known)
    assert sorted(zip(found.boxes[:, 0].tolist(), found.known.tolist(), strict=True)) == [(0, 0), (1, -1)]


def test_no_boxes_are_nobody():
    assert not len(fused(EYES, [[]] * 4).score)


def test_clothes_are_not_described_in_the_dark():
    box = np.array([box_of(EYES[0], 0.5, 0.4)])
    fits = fused(EYES[:1], [box]).fits
    lit, dark = (np.full((LENS.height, LENS.width, 3), level, np.uint8) for level in (120, 5))
    assert np.isfinite(describe_boxes(lit, EYES[0], fits, box, 0 * box)).all()
    assert np.isnan(describe_boxes(dark, EYES[0], fits, box, 0 * box)).all()


def test_two_boxes_on_someone_seated_whom_depth_found_are_one_person():
    eye = Eye(LENS, look_at((-4, 0, 2.4), (0, 0, 0.8)))
    known = from_columns(DETECTION, 1, height_m=1.35, score=0.99, variance_x_m2=0.003, variance_y_m2=0.003)
    left, top, right, bottom = box_of(eye, 0, 0, 1.35)
    chest, with_legs = (left, top, right, top + 0.65 * (bottom - top)), box_of(eye, -0.5, 0, 1.5)
    assert fused([eye], [[chest, with_legs]], known=known).known.tolist() == [0]
