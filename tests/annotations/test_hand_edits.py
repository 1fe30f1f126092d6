"""What users put into `annotations/` is never discarded."""

import errno
import os
from pathlib import Path

import polars as pl
import pytest

from mmptrack import api
from mmptrack.annotations.raw import save_array


def remove_person(path, id):
    pl.read_csv(path).filter(pl.col("id") != id).write_csv(path)
    return path.read_bytes()


@pytest.mark.parametrize("command", [["edit", "name", 1, "Ann"], ["edit", "delete", 1], ["annotate"], ["review"]])
@pytest.mark.parametrize("table", ["tracks.csv", "boxes/cam1.csv"])
def test_nothing_writes_over_a_table_that_was_edited_by_hand(take, cli, command, table):
    edited = remove_person(take / "annotations" / table, 3)
    assert f"{Path(table)} was changed by hand" in cli(command[0], take, *command[1:], status=1).err
    assert (take / "annotations" / table).read_bytes() == edited
    assert not (take / "corrections.jsonl").exists()


def test_an_edit_by_hand_during_a_run_stops_the_exchange(take, monkeypatch):
    from mmptrack.pipeline import annotate

    monkeypatch.setattr(annotate, "warn_of_lapsed", lambda *_: remove_person(take / "annotations" / "tracks.csv", 3))
    with pytest.raises(api.MmptrackError, match="changed by hand"):
        api.annotate(take)
    assert 3 not in api.read_annotations(take).tracks["id"]


def test_an_edited_table_is_read_as_it_stands_or_refused_but_never_passed_over(take, cli):
    remove_person(take / "annotations" / "boxes" / "cam0.csv", 3)
    outcome = cli("export", take, "--no-images", "--json")
    assert "changed by hand" in outcome.err and outcome.json["sessions"][0]["tables_edited_by_hand"]
    rows = pl.read_csv(take / "export/mot/MOT17-train/take-cam0/gt/gt.txt", has_header=False)
    assert set(rows[:, 1]) == {1, 2}
    assert "would not show that" in cli("export", take, "--format", "wildtrack", "--no-images", status=1).err
    pl.read_csv(frames := take / "annotations" / "frames.csv").head(10).write_csv(frames)
    assert "frames.csv was changed by hand" in cli("export", take, "--no-images", status=1).err


def test_a_renamed_table_is_made_afresh_and_the_users_own_files_outlive_a_new_run(take, cli):
    folder = take / "annotations"
    original = (folder / "tracks.csv").read_bytes()
    own = {"mine.csv": remove_person(folder / "tracks.csv", 3)}
    (folder / "tracks.csv").rename(folder / "mine.csv")
    for name in ("notes.txt", ".hidden", "boxes/cam0 checked.csv", "plots/raw/a.png"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        own[name] = name.encode()
        (folder / name).write_bytes(own[name])
    cli("edit", take, "name", 1, "Ann")
    assert (folder / "tracks.csv").read_bytes() == original
    cli("annotate", take)
    assert {name: (folder / name).read_bytes() for name in own} == own


@pytest.mark.parametrize("survivors", range(6))
def test_tables_that_a_kill_left_half_replaced_do_not_pass_for_hand_edits(take, cli, monkeypatch, survivors):
    replace, replaced = Path.replace, []

    def dying(path, target):
        if len(replaced) == survivors:
            raise OSError(errno.EIO, "Killed")
        replaced.append(target)
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", dying)
        assert "Saved" in cli("edit", take, "delete", 3, status=1).err
    labels = api.read_annotations(take)
    assert all(set(table["id"]) == {1, 2} for table in (labels.tracks, *labels.boxes.values()))


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs a device that is always full")
def test_a_full_disk_is_named_when_an_array_does_not_fit():
    with pytest.raises(OSError, match="No space left"):
        save_array(Path("/dev/full"), bytearray(10**6))


@pytest.mark.parametrize("format", ["mot", "mmptrack", "aicity", "wildtrack", "coco"])
def test_boxes_of_an_id_that_the_tracks_lack_are_refused(take, cli, format):
    remove_person(take / "annotations" / "tracks.csv", 3)
    said = cli("export", take, "--format", format, "--no-images", status=1).err
    assert "cam0.csv has boxes of id 3" in said and "tracks.csv lacks" in said


@pytest.mark.parametrize(("table", "column"), [("tracks.csv", "height_m"), ("boxes/cam0.csv", "visibility")])
def test_a_column_that_was_removed_is_named(take, cli, table, column):
    pl.read_csv(path := take / "annotations" / table).drop(column).write_csv(path)
    assert f"has no column {column}" in cli("export", take, "--no-images", status=1).err


@pytest.mark.parametrize("command", [["export", "--no-images"], ["evaluate"]])
def test_cubes_do_not_pass_over_edited_boxes(take, cli, command):
    path = take / "annotations" / "boxes" / "cam0.csv"
    pl.read_csv(path).with_columns(pl.col("right") + 9).write_csv(path)
    assert "would not show that" in cli(*command, take, "--boxes", "cube", status=1).err


def test_a_missing_log_is_named_when_it_is_what_stops_an_export(take, cli):
    cli("edit", take, "delete", 1)
    remove_person(take / "annotations" / "boxes" / "cam0.csv", 3)
    (take / "corrections.jsonl").unlink()
    assert "corrections.jsonl is missing" in cli("export", take, "--no-images", status=1).err


def test_only_a_video_says_that_it_does_not_show_an_edit(take, cli):
    remove_person(take / "annotations" / "boxes" / "cam0.csv", 3)
    assert "does not show" not in cli("export", take, "--no-images").err
    said = cli("render", take, "--end", 0.3, "--width", 640).err
    assert "does not show" in said and "as they stand" not in said


def test_a_new_simulation_deletes_only_annotations_that_can_be_made_again(take, cli):
    command = ("simulate", take, "--duration", 0.2, "--cameras", 1, "--sensor", "NFOV_2X2BINNED")
    edited = remove_person(table := take / "annotations" / "tracks.csv", 3)
    (notes := take / "annotations" / "boxes" / "notes.txt").write_text("mine")
    said = cli(*command, status=1).err
    assert str(table) in said and str(notes) in said
    assert (table.read_bytes(), notes.read_text()) == (edited, "mine")
    table.unlink()
    notes.unlink()
    cli(*command)
    assert not (take / "annotations").exists()
