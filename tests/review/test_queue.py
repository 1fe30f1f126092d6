import numpy as np
import pytest
from editing.handmade import FAULTY, FPS, TRUTH, annotate, assert_same, editor_of, in_order, relabelled, walk

from mmptrack.editing.correct import review_counts
from mmptrack.editing.edits import Claim, Identify, Merge, Split, Swap, applied
from mmptrack.review.doubts.doubt import LEAST_SCORE
from mmptrack.review.doubts.fixes import Fixer
from mmptrack.review.doubts.identity import appearance_changes
from mmptrack.review.doubts.queue import QueueBuilder
from mmptrack.review.state import Run


def queue_of(folder):
    editor = editor_of(folder)
    return QueueBuilder(editor).queue(editor.corrected)


def doubts(folder):
    return [(doubt.kind, doubt.frame, doubt.ids) for doubt in queue_of(folder).open if doubt.kind != "spot"]


def accept_first(folder):
    queue = queue_of(folder)
    case = queue.case(queue.open[0].key)
    queue.answer(case, 0)
    return editor_of(folder).tracks.people()


def test_right_tracks_raise_only_a_spot_check(bare):
    assert [doubt.kind for doubt in queue_of(annotate(bare, TRUTH, truth=TRUTH)).open] == ["spot"]


def test_each_fault_is_one_short_item_and_spot_checks_come_last(faulty):
    queue = queue_of(faulty)
    assert sorted(doubts(faulty)) == [("begins", 150, (4,)), ("encounter", 100, (1, 2)), ("short", 40, (5,))]
    assert [doubt.score for doubt in queue.open] == sorted((doubt.score for doubt in queue.open), reverse=True)
    assert queue.open[-1].kind == "spot"
    assert all(doubt.span[0] <= doubt.frame <= doubt.span[1] < doubt.span[0] + 5 * FPS for doubt in queue.open)


def test_a_change_of_clothes_in_a_sure_track_is_split(bare):
    two = in_order(walk(1, 0, 98, (-2, 0), (0, 0)), walk(2, 99, 199, (0, 0), (2, 0)))
    annotate(bare, relabelled(two, {2: 1}), truth=two)
    assert doubts(bare) == [("look", 99, (1,))]
    assert_same(accept_first(bare), two)


@pytest.mark.parametrize(("aside_m", "asked"), [(0.3, True), (2.0, False)])
def test_what_light_could_do_to_a_look_is_doubted_only_beside_someone(bare, aside_m, asked):
    two = in_order(walk(1, 0, 199, (-2, 0), (2, 0)), walk(2, 0, 199, (2, aside_m), (-2, aside_m)))
    annotate(bare, two, truth=two)
    views, descriptors = (np.load(bare / "annotations" / "raw" / name) for name in ("views.npy", "descriptors.npy"))
    descriptors.reshape(-1, 5, 9)[(views["id"] == 1) & (views["frame"] >= 100), :, :3] += 0.8  # over twice as bright
    np.save(bare / "annotations" / "raw" / "descriptors.npy", descriptors)
    editor = editor_of(bare)
    found = appearance_changes(editor.tracks, QueueBuilder(editor).appearances)
    assert any(doubt.score >= LEAST_SCORE for doubt in found) == asked


@pytest.mark.parametrize(("log_odds", "asked"), [(-4.0, False), (-8.0, True)])
def test_a_change_of_look_with_nobody_near_must_outweigh_both_priors(bare, monkeypatch, log_odds, asked):
    editor = editor_of(annotate(bare, alone := walk(1, 0, 199, (-2, 0), (2, 0)), truth=alone))
    appearances = QueueBuilder(editor).appearances
    monkeypatch.setattr(appearances, "along", lambda *_: (np.array([100]), np.array([log_odds])))
    monkeypatch.setattr(appearances, "across", lambda *_, **__: log_odds)
    (doubt,) = appearance_changes(editor.tracks, appearances)
    assert (doubt.score >= LEAST_SCORE) == asked


def test_a_gap_in_the_middle_of_the_room_is_filled(bare):
    whole = walk(1, 0, 199, (-1, 0), (1, 0))
    annotate(bare, in_order(whole[:60], whole[140:]))
    assert doubts(bare) == [("begins", 140, (1,))]
    assert_same(accept_first(bare), whole)


def test_a_track_that_ends_in_the_middle_of_the_room_is_carried_on(bare):
    annotate(bare, walk(1, 0, 99, (-1, 0), (1, 0)))
    assert doubts(bare) == [("ends", 99, (1,))]
    assert_same(accept_first(bare)[99:], walk(1, 99, 199, (1, 0)))


def test_leaving_the_cameras_view_is_no_doubt(bare):
    assert doubts(annotate(bare, walk(1, 0, 99, (0, 0), (9, 0)))) == []


def test_a_newcomer_on_the_spot_where_someone_just_vanished_is_doubted_whatever_their_colours(bare):
    two = in_order(walk(1, 0, 60, (14, -3), (14, 0)), walk(2, 90, 150, (14, 0), (14, 3)))
    assert doubts(annotate(bare, two, truth=two)) == [("begins", 90, (2,))]


def test_a_motionless_track_is_offered_for_deletion(bare):
    assert doubts(annotate(bare, walk(1, 0, 199, (0, 0), score=0.6))) == [("still", 0, (1,))]
    assert len(accept_first(bare)) == 0


def test_a_faint_track_is_doubted_even_if_it_moves(bare):
    assert doubts(annotate(bare, walk(1, 0, 199, (-1, 0), (1, 0), score=0.65))) == [("faint", 0, (1,))]


def test_spare_detections_can_bridge_two_tracks(bare):
    whole = walk(1, 0, 199, (-2, 0), (2, 0))
    spare = whole[60:140][["frame", "x_m", "y_m", "height_m", "score"]].tolist()
    annotate(bare, relabelled(in_order(whole[:60], whole[140:]), {1: 2}, 140), rejected=spare)
    assert_same(accept_first(bare), whole)


def test_a_second_track_on_one_person_is_offered_for_deletion(bare):
    person = walk(1, 0, 199, (-2, 0), (2, 0))
    annotate(bare, in_order(person, walk(2, 50, 78, (-1, 0.4), (-0.4, 0.4))))
    assert doubts(bare) == [("double", 50, (2, 1))]
    assert_same(accept_first(bare), person)
    assert doubts(bare) == []


@pytest.mark.parametrize(("first", "proposed"), [(150, True), (171, False)])
def test_a_second_track_is_not_proposed_for_deletion_if_the_recording_cuts_it_short(bare, first, proposed):
    annotate(bare, in_order(walk(1, 0, 199, (14, 0)), walk(2, first, first + 28, (13.7, 0.4), (14.3, 0.4))))
    queue = queue_of(bare)
    (case,) = [queue.case(doubt.key) for doubt in queue.open if doubt.kind == "double"]
    assert (case.proposed is not None) == proposed
    assert {panel.rows["frame"][0] for panel in case.panels if panel.caption.startswith("from")} == {first}


def test_a_card_shows_someone_where_nobody_hides_them(bare):
    screens = [walk(id, 0, 179, (x_m, y_m)) for id, x_m, y_m in ((2, 0, -0.4), (3, 0.08, 0.4))]
    run = Run(annotate(bare, in_order(walk(1, 0, 199, (0, 0)), *screens)))
    (row,) = run.frame_source.clearest(run.editor.tracks, run.editor.tracks[1].rows, 1)
    assert row["frame"] >= 180


def test_spare_detections_become_a_person_unless_they_cling_to_one(bare):
    person, missed = walk(1, 0, 199, (-2, 0), (2, 0)), walk(2, 50, 120, (0, 2), (1, 2))
    arm = walk(0, 0, 199, (-2, 0.3), (2, 0.3))
    spare = in_order(missed, arm)[["frame", "x_m", "y_m", "height_m", "score"]].tolist()
    assert doubts(annotate(bare, person, rejected=spare)) == [("untracked", 85, ())]
    assert_same(accept_first(bare), in_order(person, missed))
    assert doubts(bare) == []


def test_a_fix_that_relinks_a_later_visit_asks_about_that_too(bare):
    visits = [walk(id, first, first + 30, (14, 0), (14, 3)) for id, first in ((1, 0), (2, 10), (2, 100), (1, 150))]
    visits[1]["x_m"] += 3
    truth = in_order(*visits)
    visits[2]["id"] = 1
    annotate(bare, in_order(*visits), truth=truth, joins=[(1, 100, 30, 0.3, 2)])
    queue = queue_of(bare)
    (key,) = [doubt.key for doubt in queue.open if doubt.frame == 100]
    queue.answer(queue.case(key), 0)
    assert [doubt[1:] for doubt in doubts(bare)] == [(150, (2,))]
    assert_same(accept_first(bare), truth)


def test_a_newcomer_who_looks_like_someone_absent_is_doubted_however_sure_the_tracker(bare):
    truth = in_order(*(walk(id, first, first + 30, (14, 0), (14, 3)) for id, first in ((1, 0), (2, 50), (1, 100))))
    annotate(bare, relabelled(truth, {1: 3}, 100), truth=truth)
    assert doubts(bare) == [("new", 100, (3,))]
    assert_same(accept_first(bare), truth)


def test_a_person_cut_off_by_a_split_is_offered_their_later_visit(bare):
    truth = in_order(*(walk(id, first, first + 30, (14, 0), (14, 3)) for id, first in ((1, 0), (2, 50), (1, 60))))
    editor = editor_of(annotate(bare, relabelled(truth, {2: 1, 1: 2}, 50), truth=truth))
    editor.make([Split(id=1, frame=50)])
    assert doubts(bare) == [("heir", 30, (1,))]
    assert_same(accept_first(bare), relabelled(truth, {2: 3}))


def say(folder, label, cut=None):
    """Give the answer of that wording, to whichever doubt offers it."""
    queue = queue_of(folder)
    cases = (queue.case(doubt.key, cut) for doubt in queue.open)
    queue.answer(*next((case, n) for case in cases for n, fix in enumerate(case.fixes) if fix.label == label))


@pytest.mark.parametrize("order", [1, -1])
def test_two_newcomers_who_are_one_known_person_both_stay_that_person(bare, order):
    visits = [walk(id, first, first + 20, (14, 0), (14, 3)) for id, first in ((1, 0), (2, 80), (3, 160))]
    truth = relabelled(in_order(*visits), {2: 1, 3: 1})
    annotate(bare, in_order(*visits), truth=truth)
    for label in ["From 0:08.0, 2 is 1", "From 0:16.0, 3 is 1"][::order]:
        say(bare, label)
    assert_same(editor_of(bare).tracks.people(), truth)
    assert editor_of(bare).log.done[-1].said == label


def test_an_answer_that_parts_a_track_round_a_newcomer_asks_whether_they_are_its_start_too(bare):
    visits = [walk(id, first, first + 20, (14, 0), (14, 3)) for id, first in ((1, 0), (2, 80), (1, 160))]
    claim = Claim(id=1, frame=160, other=2, other_frame=90)
    editor_of(annotate(bare, in_order(*visits))).make([Identify(claims=(claim,))])
    assert ("heir", 20, (1,)) in doubts(bare)


def test_an_answer_does_not_name_someone_by_last_frames_that_are_another_person(bare):
    two = in_order(walk(1, 0, 199, (14, 0), (14, 3)), walk(2, 102, 199, (15, 0), (15, 3)))
    queue = queue_of(annotate(bare, two))
    # 1 passes to someone else at frame 100, just before the person comes back as 2.
    claims = Fixer(queue.tracks, queue.queue_builder.appearances, {}).claim(2, 102, 1), Claim(id=1, frame=100)
    tracks = applied((Identify(claims=(claim,)) for claim in claims), queue.tracks)
    assert tracks[1].solid.rows["id"].tolist() == [1] * 100 + [2] * 98


def test_the_reviewer_can_move_the_cut_within_the_clip(bare):
    two = in_order(walk(1, 0, 118, (-2, 0), (0, 0)), walk(2, 119, 199, (0, 0), (2, 0)))
    annotate(bare, relabelled(two, {2: 1}), joins=[(1, 100, 99, 0.5, 0)])
    say(bare, "From 0:11.9, 1 is someone new", cut=119)
    assert_same(editor_of(bare).tracks.people(), two)
    assert doubts(bare) == []


def test_the_proposed_answer_leaves_the_tracks_alone_unless_the_evidence_is_against_them(bare):
    def proposed(people):
        queue = queue_of(annotate(bare, people, truth=TRUTH, joins=[(1, 100, 99, 0.5, 2)]))
        cases = (queue.case(doubt.key) for doubt in queue.open)
        return {case.doubt.kind: case.proposed is not None and case.fixes[case.proposed].label for case in cases}

    assert set(proposed(TRUTH).values()) == {False}
    assert set(proposed(relabelled(TRUTH, {1: 2, 2: 1}, 100)).values()) == {"1 and 2 change places at 0:10.0", False}


def test_a_small_doubt_is_asked_only_once_errors_are_found_near_it(bare):
    visits = [walk(id, first, first + 20, (14, 0), (14, 3)) for id, first in ((1, 0), (2, 80), (2, 160))]
    editor = editor_of(annotate(bare, in_order(*visits), joins=[(2, 160, 100, 1 - 0.6 * LEAST_SCORE, 0)]))
    builder = QueueBuilder(editor)
    builder.found()[:] = [doubt for doubt in builder.found() if doubt.score < LEAST_SCORE and doubt.kind != "spot"]
    assert builder.queue(editor.corrected).open == []
    editor.make([Merge(id=1, other=2)])
    assert [(doubt.frame, doubt.ids) for doubt in builder.queue(editor.corrected).open] == [(160, (1,))]


def test_a_queue_with_little_to_ask_takes_the_best_of_the_reserve(bare, monkeypatch):
    joins = [(1, frame, frame - 25, 1 - score, 0) for frame, score in ((50, 0.03), (110, 0.05), (170, 0.01))]
    annotate(bare, walk(1, 0, 199, (-2, 0), (2, 0)), joins=joins)
    for quiet_s, frames in ((60, []), (20, [110]), (5, [110, 50])):
        monkeypatch.setattr("mmptrack.review.doubts.queue.QUIET_S", quiet_s)
        assert [frame for _, frame, _ in doubts(bare)] == frames


def test_an_edit_by_hand_settles_its_doubt_and_undo_brings_it_back(faulty):
    editor = editor_of(faulty)
    editor.make([Merge(id=3, other=4)])
    editor.make([Swap(id=1, other=2, frame=100)])
    assert doubts(faulty) == [("short", 40, (5,))]
    editor.undo()
    assert doubts(faulty) == [("encounter", 100, (1, 2)), ("short", 40, (5,))]


@pytest.mark.parametrize(("rerun", "asked_again"), [(relabelled(TRUTH, {1: 7, 2: 6}), False), (FAULTY, True)])
def test_a_dismissal_holds_under_a_new_run_only_if_it_links_the_people_alike(bare, rerun, asked_again):
    ids = np.unique(rerun["id"][rerun["frame"] == 100][np.abs(rerun["y_m"][rerun["frame"] == 100]) < 1])
    queue = queue_of(annotate(bare, TRUTH, joins=[(1, 100, 99, 0.6, 2)]))
    queue.answer(queue.case(queue.open[0].key), None)
    assert doubts(bare) == []
    editor = editor_of(annotate(bare, rerun, joins=[(ids[0], 100, 99, 0.6, ids[1])]))
    assert any(frame == 100 for _, frame, _ in doubts(bare)) == asked_again
    assert review_counts(editor.annotations).doubts_answered == (not asked_again)
