"""`--start` and `--end` add to what is annotated."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
from scipy.spatial.transform import Rotation

from mmptrack import api
from mmptrack.geometry.poses import make_pose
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
