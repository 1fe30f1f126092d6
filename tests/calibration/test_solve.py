"""Rendered pictures through detection, both solves and the checks."""

from dataclasses import replace

import numpy as np
import pytest
from calibration.stage import (
    HeldDepth,
    assert_accurate,
    figure,
    film,
    lying,
    outcome_of,
    spread,
    turn,
    with_lens,
)

from mmptrack.calibration import survey
from mmptrack.calibration.survey import survey_session
from mmptrack.errors import MmptrackError
from mmptrack.progress import silent
from mmptrack.session.session import Session
from mmptrack.settings.calibrate import CalibrationSettings
from mmptrack.simulation.sensors.markers import Printout

PAIR = ("left", "right")


@pytest.fixture(scope="module")
def plain():
    session = film([spread()])
    return session, survey_session(session, CalibrationSettings(dictionary="6x6_250"), silent)


def test_world_stands_on_the_floor_under_the_first_camera(plain):
    outcome = outcome_of(*plain)
    assert_accurate(outcome, mm=4, deg=0.06)
    first = outcome.world_from_color["left"]
    assert first[:2, 3] == pytest.approx([0, 0], abs=1e-9)
    assert first[1, 0] == pytest.approx(0, abs=1e-9)
    assert first[0, 0] > 0.99
    assert outcome.notes == []


def test_marker_size_is_measured_when_not_given(plain):
    outcome = outcome_of(*plain, marker_size_m=None)
    assert_accurate(outcome)
    assert [marker.size_m for marker in outcome.rig.markers] == pytest.approx([0.3] * 6, abs=0.001)


@pytest.mark.parametrize(("size_m", "cause"), [(0.375, "margin"), (0.28, "scaled"), (0.03, "0.300 m")])
def test_wrong_marker_size_fails_with_the_measured_one(plain, size_m, cause):
    (fault,) = outcome_of(*plain, marker_size_m=size_m).faults
    assert "measures the markers at 0.300 m" in fault
    assert cause in fault


def test_print_shrunk_a_little_is_noted_and_does_not_shrink_the_rig(plain):
    outcome = outcome_of(*plain, marker_size_m=0.309)
    assert_accurate(outcome)
    assert "0.300 m" in outcome.notes[0]


def test_small_disagreement_between_depth_and_the_stated_size_is_shared(plain):
    outcome = outcome_of(*plain, marker_size_m=0.299)
    assert outcome.scale_error == pytest.approx(0.0033, abs=0.0005)
    assert outcome.rig.markers[0].size_m == pytest.approx(0.2995, abs=0.0002)


def test_millimetres_for_metres_are_named(plain):
    with pytest.raises(MmptrackError, match=r"for 300 millimetres, write 0\.3"):
        outcome_of(*plain, marker_size_m=300)


def test_markers_may_hang_on_walls_differ_in_size_and_be_inverted():
    hanging = Printout(20, 0.4, turn(shift_m=(4.8, 5, 0.9)) @ turn(x_deg=90))
    floor = [lying(0, 2.1, 1.7), lying(1, 3, 1.4, 0.2), lying(2, 3.9, 1.9, inverted=True), lying(3, 3, 2.7, 0.4)]
    outcome = outcome_of(film([[hanging, *floor]], names=PAIR))
    assert_accurate(outcome)
    sizes_m = {marker.id: marker.size_m for marker in outcome.rig.markers}
    assert sizes_m == pytest.approx({0: 0.3, 1: 0.2, 2: 0.3, 3: 0.4, 20: 0.4}, rel=0.01)


def test_without_depth_a_marker_of_another_size_is_measured_by_the_others():
    markers = [*spread()[:5], lying(5, 3.8, 3.0, 0.4)]
    outcome = outcome_of(film([markers], names=PAIR, color_only=PAIR))
    assert outcome.faults == []
    assert {m.id: m.size_m for m in outcome.rig.markers}[5] == pytest.approx(0.4, rel=0.01)
    assert outcome.figures["left"].height_m == pytest.approx(2.6, abs=0.02)


def test_size_is_asked_for_only_without_depth():
    with pytest.raises(MmptrackError, match="--marker-size"):
        outcome_of(film([spread()], names=PAIR, color_only=PAIR), marker_size_m=None)


def test_one_marker_carried_round_ties_the_rig():
    moments = [[replace(marker, id=7)] for marker in spread()[:4]]
    outcome = outcome_of(film(moments, names=PAIR))
    assert_accurate(outcome)
    assert [len(marker.sightings) for marker in outcome.rig.markers] == [2] * 4
    assert outcome.notes == []


def test_cameras_that_share_no_clock_calibrate(plain):
    cameras = {name: replace(camera, clock=name) for name, camera in plain[0].cameras.items() if name in PAIR}
    session = Session(plain[0].folder, cameras)
    with pytest.raises(MmptrackError, match="time_offset_s"):
        _ = session.timeline
    assert_accurate(outcome_of(session))


def test_one_colour_camera_stands_on_its_markers():
    outcome = outcome_of(film([spread()], names=["left"], color_only=["left"]))
    assert outcome.faults == []
    assert outcome.figures["left"].height_m == pytest.approx(2.6, abs=0.02)


def test_a_video_that_sees_no_marker_is_named(plain):
    cameras = {"left": replace(plain[0].cameras["left"], depth=None)}
    with pytest.raises(MmptrackError, match=r"\(left\) sees a marker"):
        outcome_of(Session(plain[0].folder, cameras), replace(plain[1], scans={}, sightings=[]))


def test_a_camera_that_ran_for_only_a_part_of_the_time_is_read_in_that_part(plain, monkeypatch):
    moments = {name: np.array([0] * 48 if name != "left" else [-1] * 47 + [0]) for name in plain[0].cameras}
    monkeypatch.setattr(survey, "choose_moments", lambda *_: moments)
    assert "left" in {each.camera for each in survey_session(plain[0], CalibrationSettings(), silent).sightings}


def test_rig_mounted_upside_down_finds_the_floor_by_its_markers(plain):
    def flipped(stream):
        lens = stream.lens
        k1, k2, p1, p2, *rest = lens.coefficients
        middle = {"cx": lens.width - 1 - lens.cx, "cy": lens.height - 1 - lens.cy}
        lens = replace(lens, distortion=(k1, k2, -p1, -p2, *rest), **middle)
        return type(stream)(lens, [picture[::-1, ::-1].copy() for picture in stream.pictures])

    half = turn(z_deg=180)
    cameras = {
        name: replace(
            c, depth=flipped(c.depth), color=flipped(c.color), color_from_depth=half @ c.color_from_depth @ half
        )
        for name, c in plain[0].cameras.items()
    }
    outcome = outcome_of(Session(plain[0].folder, cameras))
    assert outcome.faults == []
    assert [figures.height_m for figures in outcome.figures.values()] == pytest.approx([2.6, 2.5, 2.7], abs=0.01)


def test_people_may_walk_through():
    walkers = [[figure(1.8 + 0.6 * step, 1.3), figure(3.8 - 0.5 * step, 2.2)] for step in range(4)]
    outcome = outcome_of(film([spread()] * 4, walkers, names=PAIR))
    assert_accurate(outcome)
    assert {marker.id for marker in outcome.rig.markers} == set(range(6))


def test_colour_only_camera_joins_a_rig():
    outcome = outcome_of(film([spread()], color_only=["back"]))
    assert outcome.faults == []
    assert outcome.figures["back"].height_m == pytest.approx(2.7, abs=0.02)
    assert outcome.figures["back"].cloud_distance_cm is None


def test_depth_in_the_solve_mends_an_offset_between_colour_and_depth():
    session = film([spread()], misalignment_m=0.02)
    survey = survey_session(session, CalibrationSettings(dictionary="6x6_250"), silent)
    with_depth, without = (outcome_of(session, survey, use_depth=use) for use in (True, False))
    assert_accurate(with_depth, mm=15, deg=0.2)
    for name, figures in with_depth.figures.items():
        assert figures.cloud_distance_cm < without.figures[name].cloud_distance_cm / 2


def test_id_seen_twice_is_left_out_and_named():
    outcome = outcome_of(film([[*spread(), lying(1, 3.0, 3.3)]], names=PAIR))
    assert_accurate(outcome)
    assert "id 1 is seen twice" in outcome.notes[0]


def test_two_prints_of_an_id_that_no_camera_sees_together_are_rejected():
    first, second = lying(9, 3.0, 3.3), lying(9, 2.5, 2.1)
    outcome = outcome_of(film([[*spread(), first, second]], names=PAIR, hidden={"left": [second], "right": [first]}))
    assert_accurate(outcome)
    assert "id 9" in outcome.notes[0]


def test_two_prints_of_an_id_as_the_only_link_fail():
    first, second = lying(9, 2.3, 1.9), replace(lying(1, 3.2, 2.1), id=9)
    outcome = outcome_of(film([[first, second]], names=PAIR, hidden={"left": [second], "right": [first]}))
    assert any("id 9: is one printed twice" in fault for fault in outcome.faults)


def test_separate_groups_are_named():
    markers = spread()
    hidden = {"left": markers[4:], "right": markers[4:], "back": markers[:4]}
    with pytest.raises(MmptrackError, match=r"(?s)left, right \(markers 0, 1, 2, 3\).*back \(markers 4, 5\).*Lay a"):
        outcome_of(film([markers], hidden=hidden))


def test_one_small_marker_between_colour_cameras_is_too_weak_a_tie():
    outcome = outcome_of(film([[lying(0, 3, 2, 0.1)]], names=PAIR, color_only=PAIR), marker_size_m=0.1)
    assert "the uncertainty of its pose" in outcome.faults[0]
    assert "Only marker 0 ties right" in outcome.notes[0]


def test_focal_length_of_another_camera_fails(plain):
    lens = plain[0].cameras["right"].color.lens
    outcome = outcome_of(with_lens(plain[0], "right", "color", fx=1.15 * lens.fx, fy=1.15 * lens.fy))
    assert any(fault.startswith("right") and "intrinsics" in fault for fault in outcome.faults)


def test_depth_of_a_wrong_scale_fails(plain):
    camera = plain[0].cameras["right"]
    stretched = HeldDepth(camera.depth.lens, [(picture * 1.1).astype(np.uint16) for picture in camera.depth.pictures])
    outcome = outcome_of(Session(plain[0].folder, plain[0].cameras | {"right": replace(camera, depth=stretched)}))
    assert any(fault.startswith("right") for fault in outcome.faults)


@pytest.mark.parametrize("name", ["DICT_4X4_50", "DICT_APRILTAG_36H11"])
def test_dictionary_is_found(name):
    session = film([spread(dictionary=name)], names=["left"], color_only=["left"])
    survey = survey_session(session, CalibrationSettings(), silent)
    assert survey.dictionary == name
    assert sorted(sighting.id for sighting in survey.sightings) == list(range(6))


def test_wrong_dictionary_is_answered_with_the_right_one():
    session = film([spread()], names=["left"], color_only=["left"])
    with pytest.raises(MmptrackError, match="not from DICT_5X5_100, but from DICT_6X6_"):
        survey_session(session, CalibrationSettings(dictionary="DICT_5X5_100"), silent)
