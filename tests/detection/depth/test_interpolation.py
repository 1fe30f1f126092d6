import numpy as np
import pytest

from mmptrack.detection.depth.detector import FrameDetections
from mmptrack.detection.depth.interpolation import interpolate, pair_up


def found(*xs_m, height_m=1.7):
    bodies = np.array([(x, 0, 0, height_m) for x in xs_m], float).reshape(-1, 4)
    return FrameDetections(
        np.ones(len(xs_m), np.float32), bodies, np.zeros((len(xs_m), 12, 16), np.float32), np.ones(len(xs_m))
    )


def test_each_person_goes_halfway_whatever_the_order():
    assert interpolate(*pair_up(found(0, 3), found(3.2, 0.1)), 0.5).bodies[:, 0] == pytest.approx([0.05, 3.1])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (found(0), found(0, 3)),
        (found(0), found(0.5)),
        (found(0, 0.3), found(0.14, 0.4)),
        (found(0, 0.5), found(0.25, 5)),
        (found(0), found(0, height_m=2.1)),
    ],
    ids=["arrival", "running", "confusable", "exchanged", "jumping"],
)
def test_a_frame_in_which_something_happens_is_not_interpolated(before, after):
    assert pair_up(before, after) is None
