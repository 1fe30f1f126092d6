import numpy as np

from mmptrack.observations.observations import DETECTION
from mmptrack.rows import from_columns
from mmptrack.settings.annotate import TrackingSettings
from mmptrack.tracking.refinement import refine


def refined(rows, sure):
    """Rows are frame, x, y and height, at 4 frames a second."""
    columns = dict(zip(("frame", "x_m", "y_m", "height_m"), np.array(rows).T, strict=True))
    detections = from_columns(DETECTION, len(rows), **columns, variance_x_m2=0.003, variance_y_m2=0.003, score=0.99)
    return refine(detections, np.array(sure), 4, TrackingSettings())


def meeting(heights_m):
    """Two people walk to one spot, are lost there for a frame, and part. Motion cannot tell who went where."""
    frames = [*range(-10, 0), *range(1, 11)]
    places = [(n, side, (side * 0.2 * n, 0) if n < 0 else (0, side * 0.2 * n)) for n in frames for side in (-1, 1)]
    rows = [(n + 10, *place, heights_m[side > 0]) for n, side, place in places]
    return rows, [2 * (n > 0) + (side > 0) for n, side, _ in places]


def test_height_settles_a_meeting_that_motion_leaves_open():
    _, sure = refined(*meeting((1.62, 1.75)))
    assert sure.tolist() == [0, 1] * 20


def test_a_meeting_that_nothing_settles_is_left_to_linking():
    tracks, sure = refined(*meeting((1.7, 1.7)))
    assert len(set(tracks)) == 2 and len(set(sure)) == 4


def test_a_double_does_not_take_a_track_over():
    rows = [(n, 0.2 * n, 0, 1.7) for n in range(20)]
    rows.insert(10, (10, 2.0, 0.4, 1.7))
    _, sure = refined(rows, [0] * 11 + [11] * 10)
    assert sure.tolist() == [0] * 10 + [10] + [0] * 10
