import numpy as np
import pytest

from mmptrack import api
from mmptrack.annotations.store import open_annotations
from mmptrack.detection.depth.interpolation import interpolate, pair_up
from mmptrack.detection.depth.sightings import FrameDetections
from mmptrack.geometry.pairs import box_pairs, point_pairs
from mmptrack.observations.people import Origin
from mmptrack.rows import take
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.recording import simulate


def found(*xs_m, height_m=1.7, score=1.0):
    bodies = np.array([(x, 0, 0, height_m) for x in xs_m], float).reshape(-1, 4)
    return FrameDetections(
        np.full(len(xs_m), score, np.float32),
        bodies,
        np.zeros((len(xs_m), 12, 16), np.float32),
        np.ones(len(xs_m)),
        np.ones((len(xs_m), 2, 5)),
        *np.ones((2, len(xs_m))),
    )


def halfway(before, after):
    first, last = pair_up(before, after).T
    return interpolate(take(before, first), take(after, last), np.full(len(first), 0.5)).bodies[:, 0]


def test_each_person_goes_halfway_whatever_the_order():
    assert halfway(found(0, 3), found(3.2, 0.1)) == pytest.approx([0.05, 3.1])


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


def test_weak_detections_are_interpolated_too_and_a_lone_one_forces_no_look():
    before, after = found(0, 3, 6, score=[1, 0.49, 0.3]), found(0.1, 3.1, score=[1, 0.49])
    assert halfway(before, after) == pytest.approx([0.05, 3.05])


def test_interpolation_gives_the_labels_of_looking_at_every_frame(tmp_path):
    take = simulate(
        tmp_path / "take",
        SimulationSettings(seed=61, duration_s=4, fps=30, people=5, cameras=3, sensor="NFOV_2X2BINNED"),
    )

    def labels(**detection):
        api.annotate(take, api.load_settings(detection=detection))
        return api.read_annotations(take), (open_annotations(take).raw.people["origin"] == Origin.INTERPOLATED).mean()

    (every, none), (usual, interpolated) = labels(interval_s=0), labels()
    assert none == 0 and interpolated > 0.4
    pairs = point_pairs(every.tracks, usual.tracks, radius_m=0.1)
    assert len(pairs.first) >= 0.99 * max(len(every.tracks), len(usual.tracks))
    assert len(set(zip(every.tracks["id"][pairs.first], usual.tracks["id"][pairs.second], strict=True))) == 5
    for name, boxes in every.boxes.items():
        overlaps = box_pairs(boxes, usual.boxes[name], min_iou=0.8)
        assert len(set(overlaps.first)) >= 0.95 * len(boxes)
