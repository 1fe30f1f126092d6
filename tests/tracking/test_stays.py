import numpy as np
import pytest
from tracking.walks import run, walk

from mmptrack.observations.observations import DETECTION
from mmptrack.rows import from_columns
from mmptrack.tracking.partition import Partition
from mmptrack.tracking.stays import bridge_low_gaps

SITTING = (
    walk((0, 0, 0), (4, 4, 0)),
    walk((4.05, 4, 0), (4.3, 4, 0), foreground=0.25),
    walk((4.35, 4, 0), (15, 4, 0), foreground=0.02, score=0.4),
    walk((19, 4, 0), (30, 4, 0), foreground=0.02, score=0.7),
)


def test_someone_who_sits_down_and_becomes_background_keeps_their_track():
    tracks, ids = run(*SITTING)
    assert ids == [{1}] * 4 and len(tracks.people) == 451
    assert tracks.people["score"][100:200] == pytest.approx(0.4)  # the network's own


def test_someone_who_sits_from_the_start_has_their_track_before_they_get_up():
    backwards = [each._replace(path=(each.path * (-1, 1, 1) + (30, 0, 0))[::-1]) for each in SITTING]
    assert run(*backwards)[1] == [{1}] * 4


def test_furniture_that_was_there_before_does_not_continue_a_track_that_ends_at_it():
    coat = walk((0, 4, 0), (3.5, 4, 0), foreground=0.02, score=0.5)
    assert run(*SITTING, coat)[1] == [{1}, {1}, set(), set(), set()]


def bridged(going_down_m=0.9, lying_m=0.9, apart_m=0.3, score=0.6, until=60, back_m=0.0):
    """The frames of someone who is tracked before frame 30 and from 60, with two detections a frame between."""
    frames = np.sort(np.r_[0:30, 30:until, 30:until, 60:90])
    between = (frames >= 30) & (frames < 60)
    detections = from_columns(
        DETECTION,
        len(frames),
        frame=frames,
        x_m=apart_m * between + back_m * (frames >= 60),
        height_m=np.select([between, frames == 29], [lying_m, going_down_m], 1.7),
        score=np.where(between, score - 0.3 * (np.arange(len(frames)) % 2), 0.99),
    )
    return frames[bridge_low_gaps(detections, Partition.from_labels(-1 * between), 5, 0.5).members].tolist()


def test_someone_who_lies_down_gets_the_best_detection_of_each_frame_until_they_get_up():
    assert bridged() == list(range(90))


@pytest.mark.parametrize(
    "otherwise",
    [{"lying_m": 1.9}, {"going_down_m": 1.7}, {"apart_m": 0.6}, {"score": 0.4}, {"until": 50}, {"back_m": 3.0}],
    ids=["a door", "a box by the door", "a chair nearby", "unlike a person", "gone too soon", "back elsewhere"],
)
def test_a_thing_does_not_stand_in_for_someone_who_is_away(otherwise):
    assert bridged(**otherwise) == [*range(30), *range(60, 90)]
