import json
import shutil

import numpy as np
import polars as pl
import pytest
from export import rig
from scipy.spatial.transform import Rotation

from mmptrack.geometry.poses import make_pose, transform


@pytest.fixture
def truth(session):
    """The annotations' own files, to be spoilt by each test."""
    folder = session / "truth"
    shutil.copytree(session / "annotations" / "boxes", folder / "boxes")
    shutil.copy(session / "annotations" / "tracks.csv", folder)
    return folder


@pytest.fixture
def scores(cli, session, truth):
    return lambda *options: cli("evaluate", session, "--truth", truth, "--json", *options).json


def change(path, how):
    how(pl.read_csv(path)).write_csv(path)


def test_annotations_score_perfectly_against_themselves(scores):
    result = scores()
    for part in (result["floor"], result["images"], *result["cameras"].values()):
        assert [part[key] for key in ("precision", "recall", "f1", "mota", "idf1")] == pytest.approx([100] * 5)
        assert (part["id_switches"], part["ids"]) == (0, 3)
    assert list(result["cameras"]) == ["left", "right", "cctv"]
    assert result["floor"]["matches"] == 55
    assert result["images"]["mean_iou"] == pytest.approx(1)
    assert result["images"]["mean_visibility_error"] == pytest.approx(0)


def test_a_swap_a_miss_and_a_false_alarm_give_the_figures_worked_out_by_hand(scores, truth):
    swapped = pl.when(pl.col("frame") >= 15).then(pl.col("id").replace({1: 2, 2: 1})).otherwise("id").alias("id")
    extra = pl.DataFrame({"frame": [0, 1], "id": 9, "x_m": 3.0, "y_m": 2.0})
    change(
        truth / "tracks.csv",
        lambda t: pl.concat(
            [t.with_columns(swapped).filter((pl.col("id") != 5) | (pl.col("frame") > 5)), extra], how="diagonal_relaxed"
        ),
    )
    floor = scores()["floor"]
    assert [floor[key] for key in ("matches", "misses", "false_alarms", "id_switches")] == [52, 2, 3, 2]
    assert floor["mota"] == pytest.approx(100 * (1 - 7 / 54))
    assert floor["f1"] == pytest.approx(100 * 104 / 109)
    assert floor["idf1"] == pytest.approx(100 * 2 * (15 + 15 + 12) / 109)


def test_the_radius_decides_which_positions_match(scores, truth):
    change(truth / "tracks.csv", lambda t: t.with_columns(pl.col("x_m") + 0.3))
    assert scores()["floor"]["mean_distance_m"] == pytest.approx(0.3)
    assert scores("--radius", 0.25)["floor"]["recall"] == 0


def test_ids_that_differ_between_cameras_lower_only_the_shared_idf1(scores, truth):
    change(truth / "boxes" / "left.csv", lambda t: t.with_columns(pl.col("id").replace({1: 2, 2: 1})))
    result = scores()
    assert result["idf1_within_cameras"] == pytest.approx(100)
    assert result["images"]["mota"] == pytest.approx(100)
    assert result["images"]["idf1"] == pytest.approx(100 * (1 - 40 / result["images"]["matches"]))


@pytest.mark.parametrize("cameras", [["left"], ["left", "right"], list(rig.POSES)])
def test_worlds_are_aligned_through_any_number_of_cameras(scores, truth, cameras):
    moved = make_pose(Rotation.from_euler("z", 140, degrees=True).as_matrix(), [7, -2, 0])
    tracks = pl.read_csv(truth / "tracks.csv")
    points = transform(moved, tracks.select("x_m", "y_m", z=0.0).to_numpy())
    tracks.with_columns(x_m=points[:, 0], y_m=points[:, 1]).write_csv(truth / "tracks.csv")
    assert scores()["floor"]["recall"] == 0
    rig.write_poses(truth / "calibration.json", {name: moved @ rig.POSES[name] for name in cameras})
    floor = scores()["floor"]
    assert (floor["mota"], floor["mean_distance_m"]) == pytest.approx((100, 0), abs=1e-6)


def test_truth_may_hold_only_tracks_or_only_some_cameras(scores, truth):
    (truth / "tracks.csv").rename(truth / "aside")
    (truth / "boxes" / "left.csv").unlink()
    result = scores()
    assert (result["floor"], list(result["cameras"])) == (None, ["right", "cctv"])
    (truth / "aside").rename(truth / "tracks.csv")
    shutil.rmtree(truth / "boxes")
    result = scores()
    assert (result["images"], result["floor"]["f1"]) == (None, 100)


def test_only_the_annotated_span_is_scored(scores, session, truth):
    change(truth / "tracks.csv", lambda t: pl.concat([t, t.with_columns(pl.col("frame") + rig.FRAMES)]))
    assert scores()["floor"]["misses"] == 0


def test_truth_that_lists_its_frames_is_scored_only_on_those(scores, session, truth):
    shutil.copy(session / "annotations" / "frames.csv", truth)
    for path in truth.rglob("*.csv"):
        change(path, lambda t: t.filter(pl.col("frame") % 5 == 0))
    result = scores()
    assert (result["floor"]["matches"], result["floor"]["f1"], result["images"]["f1"]) == (10, 100, 100)


def test_visible_boxes_are_compared_with_the_visible_ones_of_a_truth_that_has_both(scores, session):
    right = scores("--boxes", "visible")["cameras"]["right"]
    boxes = rig.stored_boxes(session, "right")
    assert right["matches"] == len(boxes.filter(pl.col("visibility") > 0)) < len(boxes)
    assert (right["f1"], right["mean_iou"]) == pytest.approx((100, 1))


def test_the_visibility_error_is_the_mean_over_matched_boxes(scores, truth):
    change(truth / "boxes" / "left.csv", lambda t: t.with_columns(visibility=(pl.col("visibility") + 0.5) % 1))
    assert scores()["cameras"]["left"]["mean_visibility_error"] == pytest.approx(0.5)


def test_an_empty_truth_gives_no_recall_rather_than_nan(scores, truth):
    change(truth / "tracks.csv", lambda t: t.clear())
    floor = scores()["floor"]
    assert (floor["precision"], floor["recall"], floor["mota"], floor["false_alarms"]) == (0, None, None, 55)


def test_the_table_states_the_radius_and_the_overlap(cli, session, truth):
    out = cli("evaluate", session).out
    assert all(part in out for part in ("within 0.5 m", "IoU 0.5", "cctv", "100.0"))


def test_truth_of_other_cameras_or_of_nothing_is_refused(cli, session, truth):
    (truth / "calibration.json").write_text(json.dumps({"cameras": {"door": {"world_from_color": np.eye(4).tolist()}}}))
    assert "none of this session's cameras" in cli("evaluate", session, status=1).err
    (truth / "boxes" / "left.csv").rename(truth / "boxes" / "door.csv")
    assert "door.csv is of no camera" in cli("evaluate", session, status=1).err
    assert "neither tracks.csv nor" in cli("evaluate", session, "--truth", session / "left", status=1).err


@pytest.mark.parametrize("kind", ["full", "visible"])
def test_positive_boxes_on_someone_hidden_are_counted_though_that_row_is_unscored(cli, session, scores, truth, kind):
    path, hidden = truth / "boxes" / "left.csv", pl.col("id") == 1
    positive = pl.read_csv(path).filter(pl.col("visibility") >= 0.25)
    assert scores("--boxes", kind)["images"]["positives_on_hidden"] == 0
    unseen = pl.when(~hidden).then(pl.col("^visible_.*$"))
    change(path, lambda t: t.with_columns(unseen, visibility=pl.col("visibility") * ~hidden, scored=1 - hidden))
    result, wrong = scores("--boxes", kind), len(positive.filter(hidden))
    left, images = result["cameras"]["left"], result["images"]
    assert wrong > 10
    assert (left["positives"], left["positives_on_hidden"], left["precision"]) == (len(positive), wrong, 100)
    assert images["positives_on_hidden_percent"] == pytest.approx(100 * wrong / images["positives"])
    assert f"{wrong} of {images['positives']} positive boxes" in cli("evaluate", session, "--truth", truth).out


def test_truth_without_visibility_gives_no_count_of_positives(scores, truth):
    for path in (truth / "boxes").iterdir():
        change(path, lambda t: t.drop("visibility"))
    assert scores()["images"]["positives_on_hidden"] is None
