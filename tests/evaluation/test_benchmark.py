"""Scores from an export alone."""

import json
import shutil

import polars as pl
import pytest
from export import rig

from mmptrack import api

ZONE = [[1.5, 0.5], [3.5, 0.5], [3.5, 2.8], [1.5, 2.8]]


def copy_labels(export, results, sessions=""):
    """A perfect tracker, whose ids start from 1 in each session."""
    (results / "floor").mkdir(parents=True)
    own = (pl.nth(1) - 1) % 3 + 1 if len(list(export.glob("floor/*"))) > 1 else pl.nth(1)
    for path in export.glob(f"*/{sessions}*/gt/gt.txt"):
        rows = pl.read_csv(path, has_header=False).filter(pl.nth(6) == 1)[:, :6].with_columns(own)
        rows.write_csv(results / f"{path.parts[-3]}.txt", include_header=False)
    for path in export.glob(f"floor/{sessions}*"):
        pl.read_csv(path).with_columns(own).write_csv(results / "floor" / path.name)
    return results


def perfect(part):
    return all(
        part[view][key] == pytest.approx(100) for view in ("floor", "images") for key in ("mota", "idf1", "hota")
    )


def test_a_perfect_tracker_scores_100_in_every_part_with_the_sessions_gone(cli, week, out, tmp_path):
    cli("export", week, "--out", out, "--no-images", "--test-share", 0.3, "--every", 2, "--scale", 0.5)
    shutil.rmtree(week)
    results = copy_labels(out, tmp_path / "mine")
    scores = cli("evaluate", out, "--results", results, "--json").json
    assert scores == api.evaluate(out, results)
    assert {name: list(split["environments"]) for name, split in scores["splits"].items()} == {
        "train": ["shop", "cafe"],
        "test": ["shop"],
    }
    assert all(
        map(
            perfect,
            [scores, *(part for key in ("splits", "environments", "sessions") for part in scores[key].values())],
        )
    )
    assert (scores["floor"]["true_ids"], len(scores["cameras"]), scores["radius_m"]) == (9, 9, 0.5)

    (results / "floor/tuesday.csv").write_text("")
    scores = cli("evaluate", out, "--results", results, "--json").json
    assert [part["floor"]["mota"] for part in scores["environments"].values()] == [100, 0]
    assert scores["splits"]["train"]["floor"]["mota"] == 50
    table = cli("evaluate", out, "--results", results, "--radius", 1).out.splitlines()
    assert table[0].split() == [
        "Top-down,",
        "within",
        "1",
        "m",
        *["IDF1", "MOTA", "FP", "FN", "IDs", "HOTA", "DetA", "AssA", "LocA"],
    ]
    assert [line.split()[:3:2] for line in table[2:5]] == [["train", "50.0"], ["shop", "100.0"], ["cafe", "0.0"]]


def test_ids_are_not_compared_between_the_splits_of_one_session(cli, original, out, tmp_path):
    cli("export", original, "--out", out, "--no-images", "--val-share", 0.4)
    results = copy_labels(out, tmp_path / "mine")
    for path in results.glob("monday_val*"):
        pl.read_csv(path, has_header=False).with_columns(pl.nth(1) + 1).write_csv(path, include_header=False)
    assert perfect(cli("evaluate", out, "--results", results, "--json").json)
    assert perfect(cli("evaluate", original, "--results", results, "--json", "--config", out / "settings.yaml").json)


@pytest.mark.parametrize(
    ("off_m", "radius", "recall"), [(0.48, 0.5, 100), (0.52, 0.5, 0), (0.48, 0.46, 0), (8, 0.5, 0)]
)
def test_the_radius_is_a_plain_distance_in_metres(cli, original, out, tmp_path, off_m, radius, recall):
    cli("export", original, "--out", out, "--no-images", "--end", 1)
    path = copy_labels(out, tmp_path / "mine") / "floor/monday.csv"
    pl.read_csv(path).with_columns(pl.col("x_m") + off_m).write_csv(path)
    assert cli("evaluate", out, "--results", path, "--radius", radius, "--json").json["floor"]["recall"] == recall


def test_one_session_of_an_export_is_scored_with_its_options_and_otherwise_with_a_hint(
    cli, week, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    cli("export", week / "monday", week / "tuesday", "--no-images", "--every", 2, "--val-session", "tuesday")
    results = copy_labels(tmp_path / "export/mot", tmp_path / "mine", "monday")
    assert perfect(cli("evaluate", "export/mot", "--results", results, "--json").json)
    assert perfect(cli("evaluate", week / "monday", "--results", results, "--json").json)
    shutil.move("export/mot", "elsewhere")
    assert perfect(
        cli("evaluate", week / "monday", "--results", results, "--json", "--config", "elsewhere/settings.yaml").json
    )
    assert "name that export" in cli("evaluate", week / "monday", "--results", results).err


def test_only_the_private_folder_scores_the_test(cli, week, out, tmp_path):
    cli("export", week, "--out", out, "--no-images", "--test-session", "tuesday", "--withhold", tmp_path / "key")
    results = copy_labels(tmp_path / "key", tmp_path / "mine", "tuesday")
    assert "are withheld" in cli("evaluate", out, "--results", results, status=1).err
    outcome = cli("evaluate", tmp_path / "key", "--results", results, "--json")
    assert perfect(outcome.json) and list(outcome.json["splits"]) == ["test"] and not outcome.err


def test_someone_in_an_ignore_region_costs_nothing_and_a_ghost_elsewhere_does(cli, session, out, tmp_path):
    rig.exclude_zone(session, ZONE)
    cli("export", session, "--out", out, "--no-images")
    results = copy_labels(out, tmp_path / "mine")
    for id, (x, y) in ((8, (2.5, 1.6)), (9, (-2, -1))):
        (u, top), (_, bottom) = rig.pixels("left", [[x, y, 1.7], [x, y, 0.3 * (id == 9)]])
        with (results / "monday-left.txt").open("a") as boxes, (results / "floor/monday.csv").open("a") as floor:
            boxes.write(f"1,{id},{u - 6},{top},12,{bottom - top}\n")
            floor.write(f"0,{id},{x},{y}\n")
    for options, expected in ((), [1, 1, 2]), (("--no-regions",), [2, 2, 0]):
        scores = cli("evaluate", out, "--results", results, "--json", *options).json
        assert [scores["images"]["false_alarms"], scores["floor"]["false_alarms"], scores["excused"]] == expected


def test_two_people_in_one_ignore_box_and_a_whole_body_under_it_cost_nothing(cli, session, out, tmp_path):
    cli("edit", session, "ignore", "--camera", "left", "--box", 20, 140, 70, 180)
    cli("export", session, "--out", out, "--no-images")
    results = copy_labels(out, tmp_path / "mine")
    with (results / "monday-left.txt").open("a") as file:
        file.write("1,7,22,142,20,36\n1,8,48,142,20,36\n2,7,30,141,30,90\n")
    scores = [cli("evaluate", out, "--results", results, "--json", flag).json for flag in ("--regions", "--no-regions")]
    assert [each["images"]["false_alarms"] for each in scores] == [0, 3]


def test_an_export_of_the_first_release_is_scored(cli, original, out, tmp_path):
    cli("export", original, "--out", out, "--no-images")
    results, card = copy_labels(out, tmp_path / "mine"), json.loads((out / "card.json").read_text())
    for each in card["sequences"] + card["sessions"]:
        for key in ("environment", "withheld", "excluded_zones_m"):
            each.pop(key, None)
    (out / "card.json").write_text(json.dumps(card))
    pl.read_csv(out / "frames.csv").drop("unlabelled").write_csv(out / "frames.csv")
    shutil.rmtree(out / "floor")
    assert "export again" in cli("evaluate", out, "--results", results, status=1).err
    shutil.rmtree(results / "floor")
    assert cli("evaluate", out, "--results", results, "--json").json["images"]["hota"] == pytest.approx(100)


def test_a_damaged_export_or_one_of_another_format_is_refused(cli, original, out, tmp_path):
    cli("export", original, "--out", out, "--no-images")
    results = copy_labels(out, tmp_path / "mine")
    (out / "MOT17-train/monday-left/gt/gt.txt").write_text("1,2,three\n")
    assert "gt.txt is missing, or is not as" in cli("evaluate", out, "--results", results, status=1).err
    cli("export", original, "--out", tmp_path / "coco", "--no-images", "--format", "coco")
    assert "scored on a mot export" in cli("evaluate", tmp_path / "coco", "--results", results, status=1).err
