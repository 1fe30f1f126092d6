"""A correction never lands on someone whom it was not meant for."""

import numpy as np
import pytest
from editing.handmade import POSES, annotate, as_version_1, assert_same, describe, editor_of, in_order, tracks_csv, walk

from mmptrack import api
from mmptrack.editing.correct import prepare_for_a_new_run
from mmptrack.editing.edits import Delete, Name, Place, Position, Split
from mmptrack.geometry.poses import make_pose
from mmptrack.review.doubts.queue import QueueBuilder
from mmptrack.session.calibration import read_calibration, write_calibration
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.recording import simulate

PERSON = walk(1, 0, 199, (-2, -1), (2, -1))  # nearest to `south`


def off_by(x_m, y_m=0):
    """The poses with `south` that far off, and PERSON as that camera then has them."""
    poses = POSES | {"south": make_pose(np.eye(3), (x_m, y_m, 0)) @ POSES["south"]}
    return poses, walk(2, 0, 199, (x_m - 2, y_m - 1), (x_m + 2, y_m - 1))


def queue_of(folder):
    editor = editor_of(folder)
    return QueueBuilder(editor).queue(editor.corrected)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("deleted", [1, 2])
@pytest.mark.parametrize("error_m", [0.3, 0.5, 1.0, 2.0])
def test_deleting_either_of_two_tracks_on_one_person_spares_them_once_the_pose_is_mended(
    bare, error_m, deleted, version
):
    poses, double = off_by(error_m)
    editor = editor_of(annotate(bare, in_order(PERSON, double), poses=poses))
    editor.make([Delete(id=deleted)])
    if version == 1:
        as_version_1(bare)
        prepare_for_a_new_run(editor.annotations)
        assert set(editor_of(bare).tracks.by_id) == {3 - deleted}
    assert_same(tracks_csv(annotate(bare, PERSON)), PERSON)


def test_a_log_of_version_1_spares_them_also_after_its_result_was_deleted(bare):
    poses, double = off_by(0.5)
    editor_of(annotate(bare, in_order(PERSON, double), poses=poses)).make([Delete(id=2)])
    as_version_1(bare)
    assert_same(tracks_csv(annotate(bare, PERSON)), PERSON)


def test_a_deleted_double_spares_the_person_once_the_clock_is_mended(bare, recordings):
    describe(bare, recordings, {"south": 2.0, "north": 0.0})
    runner, double = walk(1, 40, 120, (-3, -1), (3, -1)), walk(2, 60, 140, (-3, -1), (3, -1))
    editor_of(annotate(bare, in_order(runner, double))).make([Delete(id=2)])
    assert_same(tracks_csv(annotate(describe(bare, recordings), runner)), runner)


def test_two_tracks_that_a_new_run_makes_one_are_not_deleted_for_the_sake_of_either(bare):
    editor_of(annotate(bare, in_order(walk(1, 0, 199, (0, 0)), walk(2, 0, 199, (0.3, 0))))).make([Delete(id=2)])
    between = walk(1, 0, 199, (0.2, 0))
    assert_same(tracks_csv(annotate(bare, between)), between)


def test_a_deletion_of_a_misplaced_person_lapses_and_review_asks_once(bare):
    poses, misplaced = off_by(0.6)
    editor_of(annotate(bare, misplaced, poses=poses)).make([Delete(id=2)])
    assert_same(tracks_csv(annotate(bare, PERSON)), PERSON)
    queue = queue_of(bare)
    case = queue.case(queue.open[0].key)
    assert (
        case.question == "An earlier correction no longer applies: delete 2. "
        "From 0:00.0, is 1 a person, and someone new?"
    )
    assert case.fixes[0].edits == (Delete(id=1, first=0, last=199),)
    queue.answer(case, None)
    assert [doubt.kind for doubt in queue_of(bare).open] == ["spot"]


def test_a_deletion_outlasts_a_small_mend_and_people_who_pass_by(bare):
    poses, _ = off_by(0.1)
    people = in_order(PERSON, walk(2, 0, 199, (0, -1.5)))
    editor_of(annotate(bare, people, poses=poses)).make([Delete(id=2)])
    assert_same(tracks_csv(annotate(bare, people)), PERSON)


def test_a_name_follows_a_double_to_its_person_but_never_moves_to_a_neighbour(bare):
    poses, double = off_by(0, -0.7)
    editor_of(annotate(bare, double, poses=poses)).make([Name(id=2, name="Ann")])
    assert editor_of(annotate(bare, PERSON)).tracks.names == {1: "Ann"}
    assert editor_of(annotate(bare, in_order(PERSON, double))).tracks.names == {}
    assert queue_of(bare).open[0].kind == "lapsed"


def test_a_name_does_not_go_to_someone_who_once_crosses_its_path(bare):
    editor_of(annotate(bare, PERSON)).make([Name(id=1, name="Ann")])
    assert editor_of(annotate(bare, walk(1, 0, 199, (0, -3), (0, 1)))).tracks.names == {}


def test_cutting_off_a_double_does_not_split_the_person(bare):
    poses, double = off_by(0, -0.7)
    double["id"] = 1
    editor_of(annotate(bare, in_order(PERSON[:100], double[100:]), poses=poses)).make([Split(id=1, frame=100)])
    assert_same(tracks_csv(annotate(bare, PERSON)), PERSON)


def test_positions_placed_against_a_wrong_pose_lapse_and_review_asks(bare):
    poses, misplaced = off_by(0.6)
    editor = editor_of(annotate(bare, misplaced, poses=poses))
    editor.make([Place(id=2, positions=(Position(frame=100, x_m=0, y_m=-1),))])
    editor.make([Place(positions=(Position(frame=10, x_m=0, y_m=-3),))])
    assert_same(tracks_csv(annotate(bare, PERSON)), PERSON)
    assert [doubt.kind for doubt in queue_of(bare).open] == ["lapsed", "untracked", "spot"]


def test_the_doubles_of_a_simulated_rig_are_deleted_and_its_people_are_whole_after_the_mend(tmp_path, cli):
    take = simulate(tmp_path / "take", SimulationSettings(seed=5, duration_s=5, cameras=3, sensor="NFOV_2X2BINNED"))
    api.annotate(take)
    right = api.read_annotations(take).tracks
    wrong = read_calibration(take / "calibration.json")
    wrong.poses["cam1"][1, 3] += 0.6
    write_calibration(tmp_path / "wrong.json", wrong)
    api.annotate(take, api.load_settings(detection={"check_rig": False}), calibration=tmp_path / "wrong.json")
    pairs = api.read_annotations(take).tracks.join(right, on="frame")
    apart_m = np.hypot(pairs["x_m"] - pairs["x_m_right"], pairs["y_m"] - pairs["y_m_right"])
    nearest = pairs.select("id", "frame", apart_m=apart_m).group_by("id", "frame").min().group_by("id").median()
    doubles = nearest.filter(nearest["apart_m"] > 0.3)["id"]
    assert len(doubles) >= 2
    for id in doubles:
        cli("edit", take, "delete", id)
    assert "No longer applies" in cli("annotate", take).err
    assert api.read_annotations(take).tracks.equals(right)


@pytest.mark.parametrize("prepared", [False, True])
def test_a_deletion_of_version_1_spares_the_person_when_their_double_stood_far_off(bare, prepared):
    poses, double = off_by(1.1, -0.6)
    editor_of(annotate(bare, in_order(PERSON, double), poses=poses)).make([Delete(id=2)])
    as_version_1(bare)
    if prepared:
        prepare_for_a_new_run(editor_of(annotate(bare, PERSON)).annotations)
    assert_same(tracks_csv(annotate(bare, PERSON)), PERSON)
    assert "logged no camera poses" in editor_of(bare).corrected.outcomes[0].reason
    (doubt, *_) = (queue := queue_of(bare)).open
    assert (doubt.kind, queue.case(doubt.key).proposed) == ("undeleted", None)


@pytest.mark.parametrize(
    "edit", [Delete(id=1), Split(id=1, frame=100), Place(id=1, positions=(Position(frame=9, x_m=0, y_m=0),))]
)
def test_without_its_result_an_edit_of_version_1_applies_to_the_same_tracks_only(bare, edit):
    editor_of(annotate(bare, PERSON)).make([edit])
    corrected = editor_of(bare).tracks.people()
    as_version_1(bare)
    assert_same(tracks_csv(annotate(bare, PERSON)), corrected)
    fused = walk(1, 0, 199, (-2, -0.98), (2, -0.98))
    assert_same(tracks_csv(annotate(bare, fused)), fused)
