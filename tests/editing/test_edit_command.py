import numpy as np
import polars as pl
import pytest
from editing.handmade import FAULTY, TRUTH, annotate, as_version_1, assert_same, editor_of, in_order, tracks_csv, walk

from mmptrack.annotations.box_edits import NO_BOX_EDITS
from mmptrack.annotations.stamp import Stamp
from mmptrack.annotations.store import open_annotations
from mmptrack.annotations.writing import differing_frames, write_tables
from mmptrack.editing.correct import person_names, review_counts
from mmptrack.labelling.label import label


def files(folder):
    return {path.name: path.read_bytes() for path in (folder / "annotations").rglob("*.csv")}


def test_three_edits_turn_the_faulty_result_into_the_truth_in_every_file(cli, faulty):
    cli("edit", faulty, "swap", 1, 2, "--frame", 100)
    cli("edit", faulty, "merge", 3, 4)
    cli("edit", faulty, "delete", 5)
    edited = files(faulty)
    assert_same(tracks_csv(faulty), TRUTH)
    (faulty / "corrections.jsonl").unlink()
    assert edited == files(annotate(faulty, TRUTH))


def test_a_split_names_the_new_id_and_never_reuses_a_deleted_one(cli, faulty):
    cli("edit", faulty, "delete", 5)
    assert "The new id is 6" in cli("edit", faulty, "split", 1, "--frame", 30).err
    assert tracks_csv(faulty).filter(id=6)["frame"].to_list() == list(range(30, 200))


@pytest.mark.parametrize("frames", [range(1), range(45, 160), range(199, 200)])
def test_tables_that_are_rewritten_for_some_frames_equal_those_written_whole(faulty, frames):
    annotations = open_annotations(faulty)
    people = FAULTY[(FAULTY["id"] != 1) | ~np.isin(FAULTY["frame"], frames)]
    assert differing_frames(FAULTY, people) == differing_frames(people, FAULTY) == frames
    write_tables(
        annotations, people, label(annotations, people[np.isin(people["frame"], frames)]), Stamp(), frames, NO_BOX_EDITS
    )
    spliced = files(faulty)
    assert annotations.edited_tables() == []
    assert spliced == files(annotate(faulty, people))


def test_undo_and_redo_restore_the_files_and_only_append(cli, faulty):
    before = files(faulty)
    cli("edit", faulty, "delete", 1, "--from", 10, "--to", 19)
    after, log = files(faulty), (faulty / "corrections.jsonl").read_bytes()
    assert set(range(200)) - set(tracks_csv(faulty).filter(id=1)["frame"]) == set(range(10, 20))
    cli("edit", faulty, "undo")
    assert files(faulty) == before
    cli("edit", faulty, "redo")
    assert files(faulty) == after
    assert (faulty / "corrections.jsonl").read_bytes().startswith(log)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["merge", 1, 2], "both present in 200 of the frames from 0 to 199"),
        (["merge", 1, 1], "two different people"),
        (["merge", 1, 99], "Nobody has the id 99"),
        (["delete", 10**30], "less than"),
        (["split", 4, "--frame", 150], "one part empty"),
        (["swap", 1, 2, "--frame", 500], "outside the annotated frames"),
        (["swap", 3, 5, "--frame", 170], "Neither 3 nor 5"),
        (["delete", 5, "--from", 100], "is not in those frames"),
        (["fill", 1, "--frame", 5], "not in a gap"),
        (["place", "--frame", 0, "--at", -2, 2], "3 is already in that place"),
        (["place", 1, "--frame", 0, "--at", "nan", 2], "x_m"),
        (["place", "--frame", 0, "--at", 100, 2], "outside the room"),
        (["name", 1, "x" * 81], "at most 80"),
        (["undo"], "nothing to undo"),
        (["redo"], "nothing to redo"),
    ],
)
def test_an_impossible_edit_is_refused_with_the_reason(cli, faulty, arguments, reason):
    assert reason in cli("edit", faulty, *arguments, status=1).err
    assert not (faulty / "corrections.jsonl").exists()
    assert_same(tracks_csv(faulty), FAULTY)


def test_the_session_defaults_to_the_current_folder(cli, faulty, monkeypatch):
    monkeypatch.chdir(faulty)
    cli("edit", "delete", 5)
    assert [line["said"] for line in cli("edit", "list", "--json").json["corrections"]] == ["delete 5"]


def test_an_added_position_is_joined_to_the_track_and_gets_boxes(cli, bare):
    annotate(bare, walk(1, 0, 50, (0, 0)))
    cli("edit", bare, "place", 1, "--frame", 70, "--at", -2, 1)
    assert_same(tracks_csv(bare), in_order(walk(1, 0, 49, (0, 0)), walk(1, 50, 70, (0, 0), (-2, 1))))
    assert pl.read_csv(bare / "annotations/boxes/north.csv")["frame"].to_list() == list(range(71))


def test_a_distant_position_is_joined_only_by_fill(cli, bare):
    annotate(bare, walk(1, 0, 50, (0, 0)))
    cli("edit", bare, "place", 1, "--frame", 150, "--at", 1, 0)
    assert tracks_csv(bare)["frame"].to_list() == [*range(51), 150]
    cli("edit", bare, "fill", 1, "--frame", 100)
    assert_same(tracks_csv(bare)[50:], walk(1, 50, 150, (0, 0), (1, 0)))


def test_two_moves_are_two_small_changes_to_the_measured_path(cli, bare):
    bend = in_order(walk(1, 0, 64, (0, 0), (0, 2)), walk(1, 65, 199, (0, 2), (0, -2)))
    annotate(bare, bend)
    for frame in (50, 80, 83):
        said = cli("edit", bare, "place", 1, "--frame", frame, "--at", 0.05 + frame % 2, bend["y_m"][frame]).err
    assert "1 is changed from 0:08.1 to 0:08.7 (frames 81 to 87)" in said
    np.testing.assert_allclose(tracks_csv(bare)["y_m"], bend["y_m"], atol=2e-3)
    expected = np.interp(range(84), [45, 50, 55, 75, 80, 83], [0, 0.05, 0, 0, 0.05, 1.05])
    np.testing.assert_allclose(tracks_csv(bare)["x_m"][:84], expected, atol=2e-3)


def test_moves_that_the_release_stored_are_still_joined_by_a_line(cli, bare):
    annotate(bare, walk(1, 0, 199, (0, 0)))
    for frame, x_m in ((50, 1), (80, 2)):
        cli("edit", bare, "place", 1, "--frame", frame, "--at", x_m, 0)
    as_version_1(bare)
    expected = np.interp(range(200), [45, 50, 80, 85], [0, 1, 2, 0])
    np.testing.assert_allclose(editor_of(bare).tracks.people()["x_m"], expected, atol=2e-3)


def test_an_added_position_leaves_measured_ones_and_a_move_redraws_only_interpolated_ones(cli, bare):
    annotate(bare, walk(1, 0, 50, (0, 0)))
    for frame, x_m in ((40, 0.1), (70, 2), (60, 0)):
        cli("edit", bare, "place", 1, "--frame", frame, "--at", x_m, 0)
    expected = np.interp(range(71), [35, 40, 45, 60, 70], [0, 0.1, 0, 0, 2])
    np.testing.assert_allclose(tracks_csv(bare)["x_m"], expected, atol=2e-3)


def test_someone_can_be_added_to_an_empty_session(cli, bare):
    annotate(bare, in_order())
    assert "The new id is 1" in cli("edit", bare, "place", "--frame", 5, "--at", 0, 0, "--height", 1.2).err
    assert tracks_csv(bare).select("frame", "id", "height_m").rows() == [(5, 1, pytest.approx(1.2))]


def test_a_name_is_unique_and_follows_a_merge(cli, faulty):
    cli("edit", faulty, "name", 4, " =Zoe\u0308  <b> ")
    assert "4 is already named" in cli("edit", faulty, "name", 1, "=ZOË <b>", status=1).err
    cli("edit", faulty, "name", 3, "other")
    assert "Clear one of the names" in cli("edit", faulty, "merge", 3, 4, status=1).err
    cli("edit", faulty, "name", 3, "")
    cli("edit", faulty, "merge", 3, 4)
    editor = editor_of(faulty)
    assert person_names(editor.annotations) == {3: "=Zoë <b>"}
    assert review_counts(editor.annotations).edits == 4
