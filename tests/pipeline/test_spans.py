"""`--start` and `--end` add to what is annotated."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
import yaml
from scipy.spatial.transform import Rotation

from mmptrack import api
from mmptrack.annotations.store import open_annotations
from mmptrack.geometry.poses import make_pose, transform
from mmptrack.session.calibration import read_calibration, write_calibration


def annotate(cli, take, *options):
    return cli("annotate", take, *options, "--json").json["sessions"][0]


def frames(take):
    return api.read_annotations(take).frames["frame"].unique().to_list()


def test_a_second_span_is_added_and_people_keep_their_ids_and_corrections(take, cli):
    annotate(cli, take, "--end", 4)
    cli("edit", take, "name", 2, "Ann")
    first = api.read_annotations(take).boxes["cam0"].filter(pl.col("frame") < 50)
    result = annotate(cli, take, "--start", 4)
    assert (result["frames"], result["frames_detected"], result["people"]) == (120, 60, 3)
    labels = api.read_annotations(take)
    assert frames(take) == list(range(120)) and labels.names == {2: "Ann"}
    assert labels.boxes["cam0"].filter(pl.col("frame") < 50).equals(first)
    assert cli("evaluate", take, "--json").json["floor"]["idf1"] > 99
    assert cli("export", take, "--no-images", "--json").json["counts"]["sequences"] == 2


def test_the_frames_between_two_spans_are_neither_labelled_nor_scored_nor_exported(take, cli):
    def true_rows():
        floor = cli("evaluate", take, "--json").json["floor"]
        return floor["matches"] + floor["misses"]

    annotate(cli, take, "--start", 5, "--end", 7)
    annotate(cli, take, "--end", 4)
    wanted = [*range(60), *range(75, 105)]
    assert frames(take) == api.read_annotations(take).tracks["frame"].unique().to_list() == wanted
    assert true_rows() == len(pl.read_csv(take / "truth/tracks.csv").filter(pl.col("frame").is_in(wanted), scored=1))
    for format in ("mot", "mmptrack"):
        sequences = cli("export", take, "--format", format, "--no-images", "--json").json["sequences"]
        assert [(each["name"], each["frames"]) for each in sequences[::2]] == [
            ("take_part1-cam0", 60),
            ("take_part2-cam0", 30),
        ]
    assert len(list(take.glob("export/mmptrack/*/calibrations/*"))) == 2
    assert "Wrote 90 frames" in cli("render", take, "--width", 640).err


def test_a_span_that_is_annotated_already_changes_nothing_unless_it_is_made_differently(take, cli, tmp_path):
    annotate(cli, take)
    whole = api.read_annotations(take).boxes["cam0"]
    assert annotate(cli, take, "--start", 1, "--end", 2)["frames_detected"] == 0
    assert api.read_annotations(take).boxes["cam0"].equals(whole)
    (tmp_path / "c.yaml").write_text("detection: {interval_s: 0}")
    assert annotate(cli, take, "--start", 1, "--end", 2, "--config", tmp_path / "c.yaml")["frames_detected"] == 15
    boxes, late = api.read_annotations(take).boxes["cam0"], pl.col("frame") > 45
    assert frames(take) == list(range(120)) and not boxes.equals(whole)
    assert boxes.filter(late).equals(whole.filter(late))
    annotate(cli, take)
    assert api.read_annotations(take).boxes["cam0"].equals(whole)


def test_a_span_keeps_its_own_calibration_and_all_share_one_world(take, cli, tmp_path):
    annotate(cli, take, "--start", 2)
    first = api.read_annotations(take).boxes["cam1"].filter(pl.col("frame") > 45)
    calibration = read_calibration(take / "calibration.json")
    height_m = calibration.poses["cam1"][2, 3]
    calibration.poses["cam1"][2, 3] += 0.02
    other_world = make_pose(Rotation.from_euler("z", 70, degrees=True).as_matrix(), (3, -1, 0))
    write_calibration(tmp_path / "later.json", calibration.moved(other_world))
    annotate(cli, take, "--end", 2, "--calibration", tmp_path / "later.json")
    assert api.read_annotations(take).boxes["cam1"].filter(pl.col("frame") > 45).equals(first)
    floor = cli("evaluate", take, "--json").json["floor"]
    assert (floor["ids"], floor["id_switches"], floor["false_alarms"]) == (3, 0, 0)
    sequences = cli("export", take, "--no-images", "--cameras", "cam1", "--json").json["sequences"]
    assert [each["world_from_camera"][2][3] - height_m for each in sequences] == pytest.approx([0.02, 0])
    np.testing.assert_allclose(*(np.array(each["world_from_camera"])[:2] for each in sequences), atol=1e-6)


def test_an_earlier_span_is_detected_again_if_its_chunks_are_gone(take, cli):
    annotate(cli, take, "--end", 2)
    shutil.rmtree(take / "annotations" / "detections")
    assert annotate(cli, take, "--start", 2, "--end", 3)["frames_detected"] == 45


def test_spans_that_cannot_be_kept_are_not_dropped_in_silence(take, cli):
    annotate(cli, take, "--end", 2)
    summary = take / "annotations" / "annotations.json"
    summary.write_text(json.dumps(json.loads(summary.read_text()) | {"spans": "lost"}))
    assert "Cannot add to the annotations" in cli("annotate", take, "--start", 2, status=1).err


def describe(take, change):
    description = yaml.safe_load((take / "session.yaml").read_text())
    change(description)
    (take / "session.yaml").write_text(yaml.safe_dump(description, sort_keys=False))


def test_a_new_zone_moves_with_its_calibration_and_an_earlier_one_stays(take, cli, tmp_path):
    outside = [[40, 40], [41, 40], [41, 41]]
    describe(take, lambda session: session.update(zones={"outside": {"exclude": outside}}))
    annotate(cli, take, "--end", 4)
    centre = api.read_annotations(take).tracks.filter(frame=30).select("x_m", "y_m").row(0)
    square = centre + 0.4 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    other_world = make_pose(Rotation.from_euler("z", 90, degrees=True).as_matrix(), (1, 2, 0))
    write_calibration(tmp_path / "later.json", read_calibration(take / "calibration.json").moved(other_world))
    written = transform(other_world, np.column_stack([square, np.zeros(4)]))[:, :2].tolist()
    describe(take, lambda session: session["zones"].update(desk={"exclude": written}))
    for options in (("--start", 4, "--end", 6, "--calibration", tmp_path / "later.json"), ("--start", 6)):
        annotate(cli, take, *options)
        for zone, expected in zip(open_annotations(take).zones, (outside, square), strict=True):
            np.testing.assert_allclose(zone, expected, atol=1e-4)
        assert np.abs(api.read_annotations(take).tracks["x_m", "y_m"].to_numpy() - centre).max(axis=1).min() > 0.39


@pytest.mark.parametrize(
    "change", [lambda cameras: cameras["cam1"].update(time_offset_s=-1.0), lambda cameras: cameras.pop("cam1")]
)
def test_frames_that_have_other_pictures_now_are_not_added_to(take, cli, change):
    annotate(cli, take, "--end", 2)
    before = api.read_annotations(take).frames
    describe(take, lambda session: change(session["cameras"]))
    assert "no longer has the picture of" in cli("annotate", take, "--start", 7, status=1).err
    assert api.read_annotations(take).frames.equals(before)
    assert annotate(cli, take, "--end", 2)["frames"] == 30


def test_a_gap_between_spans_is_named_by_whatever_would_work_in_it(take, cli):
    annotate(cli, take, "--end", 3)
    annotate(cli, take, "--start", 5)
    tracks = api.read_annotations(take).tracks
    id = min(set(tracks.filter(frame=44)["id"]) & set(tracks.filter(frame=75)["id"]))
    for edit in (("fill", id), ("place", id, "--at", 1, 1), ("place", "--at", 1, 1)):
        assert "0 to 44, 75 to 119" in cli("edit", take, *edit, "--frame", 60, status=1).err
    assert not (take / "corrections.jsonl").exists()
    assert "a gap from 3.0 s to 5.0 s" in cli("render", take, "--start", 3.5, "--end", 4.5, status=1).err
