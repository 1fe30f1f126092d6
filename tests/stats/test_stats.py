import base64
import re
import shutil

import boxed
import cv2
import numpy as np
import polars as pl
import pytest
import yaml
from export import rig
from results import mark_checked

from mmptrack import api


def name_zones(session, zones):
    description = yaml.safe_load((session / "session.yaml").read_text())
    (session / "session.yaml").write_text(yaml.safe_dump(description | {"zones": zones}, sort_keys=False))


def test_the_counts_are_those_of_the_export_for_each_split_and_environment(cli, week, out):
    cli("edit", week / "monday", "name", 1, "a")
    cli("edit", week / "tuesday", "name", 2, "a")
    options = "--no-images", "--json", "--test-share", 0.3, "--every", 2, "--camera", "right"
    card = cli("export", week, "--out", out, *options).json
    figures = cli("stats", week, "--config", out / "settings.yaml", "--json").json
    totals, counts = figures["totals"], card["counts"]
    assert [totals[key] for key in ("boxes", "hidden_boxes", "frames", "people")] == [
        counts[key] for key in ("boxes", "hidden_boxes", "frames", "people")
    ]
    assert (totals["people"], totals["pictures"]) == (8, counts["frames"] - counts["missing_pictures"])
    assert totals["minutes"] == pytest.approx(3 * 4 / 60)
    assert api.stats(week, api.load_settings(export={"every": 32}))["totals"]["minutes"] == pytest.approx(3 * 4 / 60)
    assert {name: own["sessions"] for name, own in figures["environments"].items()} == {"shop": 2, "cafe": 1}
    assert figures["splits"]["test"]["environments"]["shop"]["boxes"] == card["sequences"][-1]["boxes"]
    rows = np.concatenate([np.loadtxt(path, delimiter=",") for path in out.rglob("gt.txt")])
    assert figures["box_height_px"]["median"] == pytest.approx(np.median(rows[rows[:, 6] == 1, 5]), abs=0.02)
    assert (sum(figures["visibility"]["counts"]), figures["visibility"]["mean"]) == pytest.approx(
        (len(rows), rows[:, 8].mean()), abs=1e-3
    )


def test_the_page_stands_alone_keeps_names_as_text_and_needs_no_recording(cli, session):
    name_zones(session, {"<b>$门": {"polygon": [[1, -3], [4, -3], [4, -1], [1, -1]]}})
    for camera in rig.POSES:
        shutil.rmtree(session / camera)
    outcome = cli("stats", session, "--json")
    assert "has changed" not in outcome.err and outcome.json["sessions"] == api.stats(session)["sessions"]
    zone = outcome.json["sessions"]["monday"]["zones"]["<b>$门"]
    assert [(each["id"], round(each["start_s"], 6)) for each in zone["visits"]] == [(5, 0.6), (5, 2.4)]
    page = (session / "stats.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;$门" in page and "<script" not in page
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    pictures = [base64.b64decode(each.removeprefix("data:image/png;base64,")) for each in sources]
    assert len(pictures) == 2 and all(cv2.imdecode(np.frombuffer(each, np.uint8), 1).std() > 10 for each in pictures)


def test_only_an_earlier_page_is_replaced(cli, session):
    rig.annotate(session, rows=rig.people()[:0])
    assert [cli("stats", session, "--json").json["totals"]["people"] for _ in range(2)] == [0, 0]
    (session / "stats.html").write_text("mine")
    assert "did not write it" in cli("stats", session, status=1).err
    assert (session / "stats.html").read_text() == "mine"


def test_a_zone_is_either_counted_or_excluded(cli, session):
    name_zones(session, {"bar": {}})
    assert "either `polygon`" in cli("stats", session, status=1).err


def test_a_rig_with_neither_depth_nor_pictures_is_counted_exported_and_scored(cli, tmp_path, out):
    session = boxed.write_session(tmp_path / "take", boxed.two_walkers())
    cli("annotate", session)
    assert cli("stats", session, "--json").json["totals"]["people"] == 2
    assert "--no-images" in cli("export", session, "--out", out, "--format", "yolo", status=1).err
    cli("export", session, "--out", out, "--no-images")
    assert "no depth" in (out / "README.md").read_text()
    assert cli("evaluate", out, "--results", out / "floor/take.csv", "--json").json["floor"]["hota"] == pytest.approx(
        100
    )


def test_groups_are_exported_with_one_number_for_the_same_people(cli, week, out):
    people = rig.people()
    one, two = (people["id"] == id for id in (1, 2))
    people["x_m"][two], people["y_m"][two] = people["x_m"][one] - 0.7, people["y_m"][one]
    for day in ("monday", "tuesday", "wednesday"):
        mark_checked(rig.annotate(week / day, rows=people))
    for day, id in ((day, id) for day in ("monday", "tuesday") for id in (1, 2)):
        cli("edit", week / day, "name", id, f"person {id}")
    options = "--no-images", "--groups", "--every", 2, "--json"
    assert cli("export", week, "--out", out, *options).json["counts"]["groups"] == 2
    members = [pl.read_csv(out / f"groups/{day}.csv") for day in ("monday", "tuesday", "wednesday")]
    assert [set(each["group", "id"].rows()) for each in members] == [{(1, 1), (1, 2)}] * 2 + [{(2, 5), (2, 6)}]
    boxes = rig.stored_boxes(week / "monday", "left").filter(pl.col("id") < 3, frame=4)
    [row] = pl.read_csv(out / "groups/boxes/monday-left.csv").filter(index=2).to_dicts()
    assert (row["left"], row["right"], row["people"]) == pytest.approx(
        (boxes["left"].min(), boxes["right"].max(), 2), abs=0.01
    )
    cli("export", week, "--out", out, *options, "--test-session", "wednesday", "--withhold", out.with_name("key"))
    assert not list(out.glob("groups/**/wednesday*")) and (out.with_name("key") / "groups/wednesday.csv").exists()
