import json
import shutil
from typing import get_args

import cv2
import numpy as np
import polars as pl
import pytest
import yaml
from export import rig
from results import mark_checked

from mmptrack.cli.export import Boxes, Formats, Units
from mmptrack.errors import MmptrackError
from mmptrack.export.export import FORMATS
from mmptrack.observations.witness import Basis
from mmptrack.settings.export import BoxKind, FormatName, SplitUnit


def truth(out, sequence, split="train"):
    return np.loadtxt(out / f"MOT17-{split}" / sequence / "gt" / "gt.txt", delimiter=",", ndmin=2)


def shades(out, sequence):
    return [np.median(cv2.imread(str(path))) for path in sorted((out / "MOT17-train" / sequence / "img1").iterdir())]


def crops(out):
    """{folder: {(person, sequence, frame)}}."""
    folders = (out / "market1501" / "Market-1501-v15.09.15").iterdir()
    return {f.name: {(int(p.name[:4]), int(p.name[8]), int(p.name[10:16])) for p in f.iterdir()} for f in folders}


def test_the_command_line_the_settings_and_the_table_name_the_same_choices():
    assert list(get_args(Formats)) == list(get_args(FormatName)) == list(FORMATS)
    assert get_args(Boxes) == get_args(BoxKind)
    assert get_args(Units) == get_args(SplitUnit)


def test_without_arguments_every_annotated_session_below_is_exported(cli, week, monkeypatch):
    monkeypatch.chdir(week.parent)
    cli("export", "--format", "mot", "--no-images")
    names = (week.parent / "export/mot/seqmaps/MOT17-train.txt").read_text().split()
    assert names == ["name", *(f"{day}-{camera}" for day in ("monday", "tuesday", "wednesday") for camera in rig.POSES)]


def test_jpegs_that_need_no_change_are_copied(cli, original, out):
    cli("export", original, "--out", out)
    assert (out / "MOT17-train/monday-right/img1/000008.jpg").read_bytes() == (
        original / "right/color/5.jpg"
    ).read_bytes()


def test_a_dropped_or_damaged_picture_is_blank_has_no_labels_and_shifts_nothing(cli, session, out):
    damaged = session / "right" / "color" / "10.jpg"  # frame 12
    damaged.write_bytes(damaged.read_bytes()[:300])
    card = cli("export", session, "--out", out, "--json").json
    missing = (*rig.DROPPED, 12)
    assert shades(out, "monday-right") == [0 if frame in missing else rig.shade(frame) for frame in range(rig.FRAMES)]
    assert set(truth(out, "monday-right")[:, 0] - 1) == set(range(rig.FRAMES)) - set(missing)
    assert card["counts"]["missing_pictures"] == 3


def test_a_range_a_step_a_camera_and_a_scale_keep_boxes_on_their_pictures(cli, original, out):
    cli("export", original, "--out", out, "--start", 0.6, "--end", 3, "--every", 4, "--cameras", "left", "--scale", 0.5)
    assert [path.name for path in (out / "MOT17-train").iterdir()] == ["monday-left"]
    assert shades(out, "monday-left") == [rig.shade(frame) for frame in (3, 7, 11)]
    assert pl.read_csv(out / "frames.csv")["frame"].to_list() == [3, 7, 11]
    stored = rig.stored_boxes(original, "left").filter(frame=7, id=1).row(0, named=True)
    [row] = [row for row in truth(out, "monday-left") if tuple(row[:2]) == (2, 1)]
    assert row[[2, 5]] == pytest.approx(
        [(stored["left"] + 0.5) / 2 + 0.5, (stored["bottom"] - stored["top"]) / 2], abs=0.02
    )
    assert "imWidth=160\n" in (out / "MOT17-train/monday-left/seqinfo.ini").read_text()


def test_a_camera_without_colour_exports_its_depth_as_grey(cli, session, out):
    description = yaml.safe_load((session / "session.yaml").read_text())
    for key in ("color", "color_intrinsics", "color_from_depth"):
        del description["cameras"]["right"][key]
    (session / "session.yaml").write_text(yaml.safe_dump(description))
    rig.annotate(session)
    cli("export", session, "--out", out, "--cameras", "right")
    picture = cv2.imread(str(out / "MOT17-train/monday-right/img1/000001.jpg"), cv2.IMREAD_GRAYSCALE)
    assert np.median(np.abs(255 - 25.5 * rig.room_depth(rig.POSES["right"]) - picture)) < 2


def test_the_default_kind_of_box_is_the_stored_one(cli, session, out):
    widths = truth(cli("export", session, "--out", out, "--no-images") and out, "monday-left")[:, 4]
    (session / "annotations" / "settings.yaml").write_text("boxes: {volume: cube}\n")
    (session / "annotations" / "tracks.csv").unlink()
    assert cli("export", session, "--out", out, "--no-images", "--json").json["settings"]["boxes"] == "cube"
    assert truth(out, "monday-left")[:, 4].mean() > 2 * widths.mean()


def test_min_visibility_decides_who_is_hidden(cli, original, out):
    cli("export", original, "--out", out, "--no-images", "--min-visibility", 0.9)
    rows = truth(out, "monday-right")
    assert (rows[:, 6] == (rows[:, 8] >= 0.9)).all() and ((rows[:, 8] > 0.25) & (rows[:, 6] == 0)).any()


def test_a_lone_session_is_split_in_time_with_a_gap_and_alike_in_all_cameras(cli, original, out):
    cli("export", original, "--out", out, "--format", "yolo", "--no-images")
    frames = {name: rows["frame"].to_list() for (name,), rows in pl.read_csv(out / "frames.csv").group_by("sequence")}
    for camera in rig.POSES:
        assert (frames[f"monday_train-{camera}"], frames[f"monday_val-{camera}"]) == (list(range(12)), [16, 17, 18, 19])
    assert yaml.safe_load((out / "data.yaml").read_text())["val"] == "images/val"


@pytest.mark.parametrize(
    ("options", "held_out"), [(("--val-share", 0.3), "wednesday"), (("--val-session", "monday"), "monday")]
)
def test_several_sessions_are_split_whole(cli, week, out, options, held_out):
    sequences = cli("export", week, "--out", out, "--no-images", "--json", *options).json["sequences"]
    assert [(each["split"] == "val", each["frames"]) for each in sequences] == [
        (each["session"] == held_out, 20) for each in sequences
    ]


def test_only_a_name_joins_people_across_sessions_and_it_is_not_exported(cli, week, out):
    cli("edit", week / "monday", "name", 2, "Zebra")
    cli("edit", week / "wednesday", "name", 5, "ZEBRA")
    card = cli("export", week, "--out", out, "--no-images", "--json").json
    ids = [set(truth(out, f"{day}-left")[:, 1]) for day in ("monday", "tuesday", "wednesday")]
    assert ids == [{1, 2, 3}, {4, 5, 6}, {7, 8, 2}]
    assert [(each["reviewed"], each["named_people"]) for each in card["sessions"]] == [
        (False, 1),
        (False, 0),
        (False, 1),
    ]
    assert not any(b"zebra" in path.read_bytes().lower() for path in out.rglob("*.*") if path.is_file())


def test_reid_of_one_session_divides_the_people_and_takes_queries_from_the_first_half(cli, original, out):
    cli("export", original, "--out", out, "--format", "reid", "--every", 2)
    found = crops(out)
    train, query, gallery = (
        {person for person, _, _ in found[name]} for name in ("bounding_box_train", "query", "bounding_box_test")
    )
    assert train and query == gallery == {1, 2, 5} - train
    assert {frame for *_, frame in found["query"]} == set(range(0, 10, 2))
    assert {frame for *_, frame in found["bounding_box_test"]} == set(range(10, 20, 2))


def test_reid_keeps_named_people_out_of_training_or_out_of_test(cli, week, out):
    for day in ("monday", "wednesday"):
        for person in (1, 2, 5):
            cli("edit", week / day, "name", person, f"person {person}")
    cli("export", week / "monday", week / "wednesday", "--out", out, "--format", "reid", "--every", 2)
    found = crops(out)
    train, test = found["bounding_box_train"], found["query"] | found["bounding_box_test"]
    assert ({sequence for _, sequence, _ in train}, {sequence for _, sequence, _ in test}) == ({1}, {2})
    assert sorted([*{person for person, _, _ in train}, *{person for person, _, _ in test}]) == [1, 2, 3]


def test_reid_takes_every_32nd_frame(cli, original, out):
    assert cli("export", original, "--out", out, "--format", "reid", "--json").json["settings"]["every"] == 32
    assert {frame for found in crops(out).values() for *_, frame in found} == {0}


def test_annotate_skips_the_marker_recording_among_other_sessions(cli, session, monkeypatch):
    markers, asked = shutil.copytree(session, session.with_name("calibration")), []

    def annotate(folder, *_, **__):
        asked.append(folder.name)
        raise MmptrackError("Stopped.")

    monkeypatch.setattr("mmptrack.pipeline.annotate.annotate", annotate)
    assert "is left out" in cli("annotate", markers, session, status=1).err
    cli("annotate", markers, status=1)
    assert asked == ["monday", "calibration"]


def test_the_marker_recording_is_no_take_unless_it_is_all_that_is_named(cli, session, out):
    markers = shutil.copytree(session, session.with_name("calibration"))
    for named, exported in ([session.parent], "monday"), ([markers, session], "monday"), ([markers], "calibration"):
        card = cli("export", *named, "--out", out, "--no-images", "--json").json
        assert [each["name"] for each in card["sessions"]] == [exported]
    shutil.rmtree(session)
    assert "Only the recording to calibrate" in cli("export", session.parent, "--out", out, status=1).err


@pytest.mark.parametrize("format", ["mot", "aicity"])
def test_blurring_removes_faces_and_leaves_legs(cli, session, tmp_path, format):
    assert "--color check" in cli("export", session, "--format", format, "--blur-heads", status=1).err
    mark_checked(session, [(3, 4, 0, Basis.UNSETTLED, (20, 200, 30, 220))])

    def pictures(*options):
        out = tmp_path / str(len(options))
        cli("export", session, "--out", out, "--format", format, "--every", 3, "--no-grey", *options)
        return np.array([cv2.imread(str(path)) for path in sorted((tmp_path / str(len(options))).rglob("*.jpg"))], int)

    plain, blurred = pictures(), pictures("--blur-heads")
    assert (plain.min(axis=3) > 170).sum() > 100 and not (blurred.min(axis=3) > 170).any()
    assert (np.abs(plain - blurred).max(axis=3) > 40).sum() < 0.2 * (np.ptp(plain, axis=3) > 100).sum()
    assert "all of them missed can be recognised" in (tmp_path / "1" / "README.md").read_text()
    [(sequence, index, _, picture)] = pl.read_csv(tmp_path / "1" / "pictures_to_check.csv").rows()
    assert (sequence, index) == ("monday-left", 1) and (tmp_path / "1" / picture).is_file()


def test_the_card_counts_what_was_written_and_its_settings_repeat_the_export(cli, original, tmp_path, out):
    cli("export", original, "--out", out, "--every", 2, "--boxes", "visible", "--cameras", "left,right")
    card = json.loads((out / "card.json").read_text())
    flags = np.concatenate([truth(out, f"monday-{camera}")[:, 6] for camera in ("left", "right")])
    assert (card["counts"]["boxes"], card["counts"]["hidden_boxes"]) == (flags.sum(), (flags == 0).sum())
    assert card["counts"]["frames"] == len(list(out.rglob("*.jpg")))
    assert all(part in (out / "README.md").read_text() for part in (card["made_by"], "`visible`", "| `monday` | no |"))
    cli("export", original, "--out", tmp_path / "again", "--config", out / "settings.yaml", "--workers", 1)
    for path in out.rglob("[!.]*.*"):
        assert path.read_bytes() == (tmp_path / "again" / path.relative_to(out)).read_bytes()


def test_namesakes_and_awkward_names_get_distinct_safe_sequence_names(cli, session, out):
    for path in ("north/monday", "=a,b%"):
        shutil.copytree(session, session.parent / path)
    card = cli("export", session.parent, "--out", out, "--no-images", "--json").json
    assert {each["name"] for each in card["sessions"]} == {"_a_b_", "data_monday", "north_monday"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--cameras", "door"), "There are: left, right, cctv"),
        (("--start", 100), "end at 4 s"),
        (("--start", 2, "--end", 1), "must be later"),
        (("--val-session", "friday"), "none of the exported sessions"),
        (("--format", "reid", "--no-images"), "nothing but pictures"),
        (("--every", 0), "every"),
    ],
)
def test_impossible_options_are_refused_and_leave_nothing(cli, original, tmp_path, out, options, message):
    assert message in cli("export", original, "--out", out, *options, status=1).err
    assert not list(tmp_path.iterdir())
