from dataclasses import replace

import numpy as np
import pytest
from export import rig

from mmptrack.annotations.store import open_annotations
from mmptrack.depth.thumbnails import BLIND
from mmptrack.geometry.lens import Lens
from mmptrack.labelling.blindness import TakeCoverage, steady_tiles, warn_of_lost_depth
from mmptrack.observations.people import BLINDNESS
from mmptrack.observations.witness import CHECKED, Witness
from mmptrack.rows import from_columns


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    return rig.make_session(tmp_path_factory.mktemp("blindness"))


def with_blindness(session, *rows):
    annotations = open_annotations(session)
    vars(annotations)["raw"] = replace(annotations.raw, blind=np.array(list(rows), BLINDNESS))
    return annotations


def test_the_mask_grows_while_depth_is_lost_and_for_a_moment_round_that(session):
    annotations = with_blindness(session, (5, 15, 0, BLIND), (9, 12, 1, BLIND))
    frames = np.arange(2, rig.FRAMES)
    found = TakeCoverage(annotations).masks(annotations.cameras["right"], frames, Lens(**rig.COLOR))
    assert found.numbers.tolist() == [0] * 2 + [1] * 4 + [2] * 5 + [1] * 3 + [0] * 4
    sound, one, both = found.masks
    assert sound.mean() < one.mean() < 0.7 < both.mean()
    assert found.share == pytest.approx(np.mean([found.masks[number].mean() for number in found.numbers]))


def test_each_span_has_its_own_range_and_a_checked_frame_has_no_mask(session):
    annotations = with_blindness(session, (0, 3, 0, BLIND))
    (whole,), (stored,) = annotations.spans, annotations.summary.spans
    short = replace(whole, frames=whole.frames[10:], detection=whole.detection.model_copy(update={"range_m": 2.0}))
    halves = tuple(stored.model_copy(update={"frames": ends}) for ends in ((0, 10), (10, rig.FRAMES)))
    rooms_m, number = annotations.backgrounds_m(whole), annotations.camera_number("right")
    vars(annotations).update(
        spans=[replace(whole, frames=whole.frames[:10]), short],
        summary=annotations.summary.model_copy(update={"spans": halves}),
        backgrounds_m=lambda span: rooms_m,
        witness=Witness(checked=from_columns(CHECKED, 1, camera=number, frame=0, end_frame=6)),
    )
    found = TakeCoverage(annotations).masks(annotations.cameras["right"], np.arange(rig.FRAMES), Lens(**rig.COLOR))
    assert found.numbers.tolist() == [0] * 6 + [1] * 4 + [2] * (rig.FRAMES - 10)
    checked, far, near = found.masks
    assert 0 == checked.mean() < far.mean() < near.mean()


def test_flickering_tiles_become_one_patch_and_a_single_dead_picture_is_bridged():
    tiles = np.zeros(100, np.uint64)
    tiles[10], tiles[40:60:2], tiles[45] = BLIND, 0b01, 0b10
    assert steady_tiles(tiles, 10).tolist() == [0] * 37 + [0b11] * 25 + [0] * 38


def test_a_long_take_has_few_distinct_patches():
    tiles = np.repeat([[1 << bit, 0] for bit in range(40)], 20).astype(np.uint64)
    steady = steady_tiles(tiles, 10)
    assert len(np.unique(steady)) == 2 and (steady & tiles == tiles).all()


def test_each_camera_that_lost_depth_gets_one_warning(session, caplog):
    annotations = with_blindness(session, (2, 5, 0, BLIND), (10, 15, 0, BLIND), (8, 9, 1, BLIND))
    warn_of_lost_depth(annotations, annotations.recordings.session.timeline)
    (message,) = caplog.messages
    assert message.startswith("left lost all its depth from 0.4 to 1.0 s, 2.0 to 3.0 s.")
