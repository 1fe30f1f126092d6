"""The search of one camera's pictures, with a stand-in detector for which people are whatever is magenta."""

import cv2
import numpy as np
import pytest

from mmptrack.detection.color.detector import PersonDetector
from mmptrack.detection.color.footage import Footage, Shot
from mmptrack.detection.color.overlaps import areas, intersections, ious
from mmptrack.detection.color.search import Search
from mmptrack.detection.color.testimony import Testimony as Evidence  # pytest would collect it
from mmptrack.geometry.lens import Lens
from mmptrack.observations.witness import Basis
from mmptrack.settings.annotate import DetectionSettings

FPS, FRAMES, STEP = 12, range(240), 3
PERSON, THING = (230, 20, 230), (20, 220, 20)
NONE = np.empty((0, 4))
ROOM = cv2.resize(np.random.default_rng(0).integers(90, 130, (9, 16, 3), np.uint8), (320, 180))


class Stream:
    lens = Lens(320, 180, 200, 200, 160, 90)

    def __init__(self, scene):
        self.scene = scene

    def reduction_for(self, width):
        return 1

    def read(self, index, reduction=1):
        picture = ROOM.copy()
        for (left, top, right, bottom), color in self.scene(index):
            picture[top : bottom + 1, left : right + 1] = color
        return picture


class Detector(PersonDetector):
    def __init__(self, blind_at=()):
        self._settings, self.even_score, self.asked, self.blind_at = DetectionSettings(), 0.75, [], blind_at

    def _answer(self, picture):
        self.asked.append(picture.size / 3e6)
        figures = cv2.connectedComponentsWithStats(cv2.inRange(picture, (170, 0, 170), (255, 80, 255)))[2][1:]
        boxes = np.hstack([figures[:, :2], figures[:, :2] + figures[:, 2:4]]) / np.tile(picture.shape[1::-1], 2)
        found = np.column_stack([boxes, np.full(len(boxes), 0.99)]).astype(np.float32)
        return found[:0] if len(self.asked) in self.blind_at else found


def walker(frame):
    return 5 + frame, 90, 25 + frame, 160


def sitter(frame):
    return 250, 20, 262, 44


def searched(scene, labelled=None, awaited=NONE, detector=None, megapixels=2.0):
    detector, shots = detector or Detector(), []
    for frame in FRAMES[::STEP]:
        labels = np.array([labelled(frame)], float) if labelled else NONE
        shots.append(Shot(frame, frame, labels, labels, [None] * len(labels), awaited))
    search = Search(footage := Footage(Stream(scene), shots, np.zeros((1, 1), bool)), detector, FPS)
    search.run(megapixels)
    return Evidence(footage, 0, FRAMES, FPS).witness(*search.findings(), detector.even_score)


def covered(witness, place, frames=FRAMES):
    """In each frame, the most of that box that one seen box holds."""
    seen, shares = witness.seen, []
    for frame in frames:
        box, now = np.array([place(frame)], float), (seen["frame"] <= frame) & (frame < seen["end_frame"])
        shares.append(intersections(box, seen["xyxy"][now]).max(initial=0) / areas(box)[0])
    return np.array(shares)


@pytest.mark.parametrize("megapixels", [0.1, 2.0])
def test_a_walker_and_a_sitter_are_boxed_in_every_frame_on_any_budget(megapixels):
    def scene(frame):
        return [(walker(frame), PERSON), (sitter(frame), PERSON)]

    witness = searched(scene, detector=(detector := Detector()), megapixels=megapixels)
    assert min(covered(witness, walker).min(), covered(witness, sitter).min()) > 0.85
    assert areas(witness.seen["xyxy"]).max() < 4 * 20 * 70
    assert len(detector.asked) == 3 or sum(detector.asked) < 1.1 * megapixels  # two whole views and close-ups at least


def test_each_of_two_who_overlap_keeps_a_box_that_fits():
    def neighbour(frame):
        return 240, 20, 280, 80

    detector = Detector()
    found = np.float32([[*np.divide(place(0), [320, 180] * 2), 0.99] for place in (sitter, neighbour)])
    detector._answer = lambda picture: found[: 2 * (picture.shape[1] < 600)].copy()  # in whole views
    seen = searched(lambda frame: [(neighbour(frame), PERSON)], detector=detector).seen
    assert (ious(np.array([sitter(0), neighbour(0)], float), seen["xyxy"]).max(axis=1) > 0.8).all()


def test_one_miss_by_the_detector_loses_nobody():
    witness = searched(lambda frame: [(sitter(frame), PERSON)], detector=Detector(blind_at=[1]))
    assert covered(witness, sitter).min() > 0.85
    assert witness.disputes[["frame", "end_frame", "id"]].tolist() == [(0, 240, 0)]


def test_the_box_goes_when_the_person_does():
    witness = searched(lambda frame: [(sitter(frame), PERSON)] * (frame < 150))
    assert covered(witness, sitter, range(150)).min() > 0.85 and not covered(witness, sitter, range(156, 240)).any()


def test_a_thing_that_is_put_down_costs_one_question_and_is_nobody():
    witness = searched(lambda frame: [(sitter(frame), THING)] * (frame > 200), detector=(detector := Detector()))
    assert not len(witness.seen) and sum(detector.asked) < 1.2


def test_labelled_people_cost_only_the_whole_views_and_raise_no_dispute():
    witness = searched(lambda frame: [(walker(frame), PERSON)], walker, detector=(detector := Detector()))
    assert len(detector.asked) == 5 and not len(witness.disputes) and (witness.seen["basis"] == Basis.DETECTED).all()


def test_someone_within_another_s_box_is_found_where_a_track_is_about_to_begin():
    def scene(frame):
        return [((240, 10, 300, 100), THING)] + [(sitter(frame), PERSON)] * (100 <= frame < 110)

    def boxed(**options):
        return covered(searched(scene, lambda frame: (240, 10, 300, 100), **options), sitter, range(102, 108)).min()

    assert boxed() == 0 and boxed(awaited=np.array([sitter(0)], float)) > 0.85


def test_a_part_of_someone_who_is_about_to_get_a_track_counts_although_the_detector_finds_nobody():
    awaited = np.array([sitter(0)], float)
    witness = searched(lambda frame: [(sitter(frame), THING)] * (100 <= frame < 110), awaited=awaited)
    assert covered(witness, sitter, range(102, 108)).min() > 0.85


def test_the_empty_room_does_not_pass_for_someone_whose_clothes_are_near_its_colour():
    left, top, right, bottom = place = 100, 60, 130, 140
    lit = (1.3 * ROOM[top : bottom + 1, left : right + 1]).astype(np.uint8)  # a change, but not the other way round
    detector = Detector()
    stream, frames = Stream(lambda frame: [(place, lit)] * (frame == 30)), FRAMES[::STEP]
    footage = Footage(stream, [Shot(n, n, NONE, NONE, [], NONE) for n in frames], np.zeros((1, 1), bool))
    search = Search(footage, detector, FPS)
    search._learn(frames.index(30), np.array([0, 0, 320, 180]), np.float32([[*place, 0.99]]))
    [found], _ = search.findings()
    assert found.moving and np.flatnonzero(found.holds).tolist() == [frames.index(30)]
