"""`version-1.zip` is a small simulated session that commit b604a67 annotated and corrected.

Its log holds every kind of edit, an undo, a redo and an answer. `expected/` is what that commit listed and exported.
"""

import errno
import json
import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml

from mmptrack import api
from mmptrack.annotations import migration
from mmptrack.annotations.evidence import shows_the_walkers
from mmptrack.annotations.store import open_annotations
from mmptrack.annotations.tables import read_frames
from mmptrack.editing.log import read_log


@pytest.fixture
def old(tmp_path):
    zipfile.ZipFile(Path(__file__).with_name("version-1.zip")).extractall(tmp_path)
    return tmp_path / "take"


def tables(take):
    return {path.name: path.read_bytes() for path in (take / "annotations").rglob("*.csv")}


def version(take):
    return json.loads((take / "annotations" / "annotations.json").read_text())["version"]


def assert_opens_whole(take, cli, out):
    assert cli("edit", take, "list", "--json").json == json.loads((take / "expected" / "list.json").read_text())
    outcome = cli("export", take, "--out", out, "--json")
    assert "Warning" not in outcome.err
    card = json.loads((take / "expected" / "card.json").read_text())
    for now, then in zip(outcome.json["sequences"], card["sequences"], strict=True):
        del then["unlabelled_share"]  # estimated afresh for each export
        assert now.items() >= then.items()
    assert outcome.json["sessions"][0].items() >= card["sessions"][0].items()
    for camera in ("cam0", "cam1"):
        sequence = out / "MOT17-train" / f"take-{camera}"
        assert (sequence / "gt" / "gt.txt").read_text() == (take / "expected" / f"take-{camera}.txt").read_text()
        assert (sequence / "img1" / "000008.jpg").read_bytes() == sorted(take.glob(f"{camera}/color/*"))[7].read_bytes()
    assert api.read_annotations(take).names == {2: "Zoë"}


def test_a_released_result_opens_whole(old, cli, tmp_path):
    released, log = tables(old), (old / "corrections.jsonl").read_bytes()
    ops = {edit["op"] for line in log.splitlines() for edit in json.loads(line).get("edits", ())}
    assert ops == {"merge", "split", "swap", "delete", "place", "fill", "name"}
    assert_opens_whole(old, cli, tmp_path / "out")
    assert (version(old), tables(old), (old / "corrections.jsonl").read_bytes()) == (2, released, log)
    assert not (old / "annotations" / "automatic").exists()


def test_its_corrections_replay_to_the_released_tables_with_the_recordings_archived(old, cli):
    released = tables(old)
    api.read_annotations(old)
    for name in ("cam0", "cam1", "annotations/boxes"):
        shutil.rmtree(old / name)
    api.read_annotations(old)
    for name, text in tables(old).items():
        now, then = pl.read_csv(text), pl.read_csv(released[name])
        assert now.select(pl.exclude("^visib.*$")).equals(then.select(pl.exclude("^visib.*$")))
        if "visibility" in now.columns:  # it now allows for the gap between the legs
            np.testing.assert_allclose(now["visibility"], then["visibility"], atol=0.08)
    assert "undo: delete 4" in cli("edit", old, "undo").err
    assert 4 in api.read_annotations(old).tracks["id"]


def test_its_corrections_apply_to_a_new_run(old, cli):
    released = pl.read_csv(old / "annotations" / "tracks.csv")
    assert "Warning" not in cli("annotate", old).err
    assert cli("edit", old, "list", "--json").json == json.loads((old / "expected" / "list.json").read_text())
    assert all(entry.rig for entry in read_log(old).done if entry.edits)
    labels = api.read_annotations(old)
    assert labels.names == {2: "Zoë"}
    np.testing.assert_allclose(labels.tracks.to_numpy(), released.to_numpy(), atol=0.05)


def test_a_folder_that_cannot_be_written_is_read_as_it_is(old, cli, tmp_path, monkeypatch):
    def refuse(folder):
        raise api.MmptrackError(f"Cannot write in {folder}")

    before = sorted(old.rglob("*"))
    monkeypatch.setattr(migration, "require_writable", refuse)  # root may write anywhere
    assert_opens_whole(old, cli, tmp_path / "out")
    assert (version(old), sorted(old.rglob("*"))) == (1, before)


def test_a_migration_that_is_cut_short_loses_nothing(old, cli, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(migration, "write_summary", fail)
        cli("edit", old, "list", status=1)
    assert version(old) == 1
    assert_opens_whole(old, cli, tmp_path / "out")


def test_without_its_recordings_it_waits_for_them(old, cli, tmp_path):
    (old / "cam0").rename(tmp_path / "archive")
    assert "the recordings are needed once" in cli("export", old, "--no-images", status=1).err
    (tmp_path / "archive").rename(old / "cam0")
    assert_opens_whole(old, cli, tmp_path / "out")


def test_hand_edits_made_under_the_release_are_kept(old, cli):
    path = old / "annotations" / "tracks.csv"
    pl.read_csv(path).filter(pl.col("id") != 7).write_csv(path)
    assert "changed by hand" in cli("annotate", old, status=1).err
    assert 7 not in api.read_annotations(old).tracks["id"]


def test_pictures_that_shifted_before_the_migration_are_not_taken_for_the_labelled_ones(old, cli):
    for folder in old.glob("cam?/*/"):
        paths = sorted(folder.iterdir())
        pictures = [path.read_bytes() for path in paths]
        for path, picture in zip(paths, pictures[-5:] + pictures[:-5], strict=True):
            path.write_bytes(picture)
    released = tables(old)
    for options in ([], ["--no-images"]):
        assert "has changed since it was annotated" in cli("export", old, *options, status=1).err
    assert (version(old), tables(old)) == (1, released)
    cli("annotate", old)
    assert not any(entry.rig for entry in read_log(old).done)


def describe(take, change):
    description = yaml.safe_load((take / "session.yaml").read_text())
    change(description["cameras"]["cam1"])
    (take / "session.yaml").write_text(yaml.safe_dump(description, sort_keys=False))


def stored(take):
    return {path: path.read_bytes() for path in (take / "annotations").rglob("*") if path.is_file()}


CHANGES = {
    "time offset": lambda take: describe(take, lambda camera: camera.update(time_offset_s=1.0)),
    "focal length": lambda take: describe(take, lambda camera: camera["color_intrinsics"].update(fx=78)),
    "principal point": lambda take: describe(take, lambda camera: camera["color_intrinsics"].update(cy=46)),
    "another camera's pictures": lambda take: shutil.copytree(
        take / "cam0/color", take / "cam1/color", dirs_exist_ok=True
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_session_leaves_the_result_untouched_until_it_is_restored(old, cli, tmp_path, change):
    backup, before = shutil.copytree(old, tmp_path / "backup"), stored(old)
    CHANGES[change](old)
    for command in (["edit", old, "list"], ["export", old], ["annotate", old, "--start", 2]):
        said = cli(*command, status=1).err
        assert "cam1" in said and "Restore the recordings and session.yaml" in said
    assert stored(old) == before
    shutil.copyfile(backup / "session.yaml", old / "session.yaml")
    shutil.copytree(backup / "cam1", old / "cam1", dirs_exist_ok=True)
    assert_opens_whole(old, cli, tmp_path / "out")


@pytest.mark.parametrize("change", ["time offset", "focal length"])
def test_a_new_run_replaces_the_result_of_a_changed_session_and_completes_its_corrections(old, cli, change):
    description = (old / "session.yaml").read_text()
    CHANGES[change](old)
    cli("annotate", old)
    assert version(old) == 2
    assert [bool(entry.rig) for entry in read_log(old).done if entry.edits] == [True] * 10
    (old / "session.yaml").write_text(description)
    cli("annotate", old)
    assert cli("edit", old, "list", "--json").json == json.loads((old / "expected" / "list.json").read_text())
    assert api.read_annotations(old).names == {2: "Zoë"}


def test_its_corrections_apply_to_an_equal_run_after_the_result_was_deleted(old, cli):
    shutil.rmtree(old / "annotations")
    cli("annotate", old)
    assert cli("edit", old, "list", "--json").json == json.loads((old / "expected" / "list.json").read_text())


@pytest.mark.parametrize(("renewed", "named"), [("cam1/color/*", True), ("cam?/*/*", False)])
def test_migration_says_once_what_it_cannot_know_and_names_newer_pictures(old, cli, renewed, named):
    later_s = (old / "annotations" / "annotations.json").stat().st_mtime + 60
    for path in old.glob(renewed):
        os.utime(path, (later_s, later_s))
    said = cli("edit", old, "list").err
    assert "taken for the labelled ones" in said
    assert ("The files of cam1 are newer" in said) == named
    assert not cli("edit", old, "list").err


def test_one_table_edited_under_the_release_is_not_blamed_on_all(old, cli):
    path = old / "annotations" / "boxes" / "cam0.csv"
    pl.read_csv(path).with_columns(pl.col("left") - 3, pl.col("right") + 3).write_csv(path)
    for said in (cli("export", old, "--no-images").err, cli("edit", old, "undo", status=1).err):
        assert "may have been changed by hand" in said and "were changed" not in said


def test_walkers_are_recognised_in_the_depth_of_an_overhead_camera(real_session):
    result = open_annotations(api.annotate(real_session("overhead"), end_s=12).parent)
    session, calibration, people = result.recordings.session, result.spans[0].calibration, result.raw.people
    listed, fps = read_frames(result.folder), result.summary.fps
    assert shows_the_walkers(session, calibration, listed, people, fps)
    shifted = listed.with_columns(pl.col("source_index") + round(fps))
    assert not shows_the_walkers(session, calibration, shifted, people, fps)
