import numpy as np
import pytest

from mmptrack.inference.key_frames import at_every_frame
from mmptrack.observations.people import PERSON, Origin
from mmptrack.rows import from_columns

FRAMES = range(10, 21)
KEYS = FRAMES[::3]


def walker(keys):
    """Goes a metre in each frame."""
    return from_columns(PERSON, len(keys), frame=keys, id=1, x_m=np.array(KEYS)[keys])


def test_frames_between_key_frames_lie_on_the_line_between_them():
    rows = at_every_frame(walker([0, 1, 2, 3]), KEYS, FRAMES, online=False)
    assert rows["frame"].tolist() == list(FRAMES)
    assert rows["x_m"] == pytest.approx([*range(10, 20), 19])
    assert rows["frame"][rows["origin"] == Origin.DETECTED].tolist() == list(KEYS)


def test_someone_who_is_in_some_key_frames_stays_for_half_a_step_round_them():
    assert at_every_frame(walker([1, 2]), KEYS, FRAMES, online=False)["frame"].tolist() == list(range(12, 18))


def test_online_rows_go_on_from_the_last_two_key_frames():
    rows = at_every_frame(walker([1, 2]), KEYS, FRAMES, online=True)
    assert rows["frame"].tolist() == list(range(13, 19))
    assert rows["x_m"] == pytest.approx([13, 13, 13, 16, 17, 18])


def test_nobody_gives_no_rows():
    assert not len(at_every_frame(walker([0])[:0], KEYS, FRAMES, online=False))
