import numpy as np
import polars as pl
import pytest
from editing.handmade import FAULTY, TRUTH, annotate, assert_same, editor_of, in_order, tracks_csv, walk

from mmptrack.editing.correct import person_names, review_counts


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
        (["delete", 5, "--from", 100], "does not appear"),
        (["fill", 1, "--frame", 5], "not in a gap"),
        (["place", "--frame", 0, "--at", -2, 2], "3 is already in that place"),
        (["place", 1, "--frame", 0, "--at", "nan", 2], "x_m"),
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


def test_a_move_fades_out_and_two_moves_are_joined_by_a_line(cli, bare):
    annotate(bare, walk(1, 0, 199, (0, 0)))
    cli("edit", bare, "place", 1, "--frame", 50, "--at", 1, 0)
    np.testing.assert_allclose(tracks_csv(bare)["x_m"], np.interp(range(200), [45, 50, 55], [0, 1, 0]), atol=2e-3)
    cli("edit", bare, "place", 1, "--frame", 80, "--at", 2, 0)
    expected = np.interp(range(200), [45, 50, 80, 85], [0, 1, 2, 0])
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
