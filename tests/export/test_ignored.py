"""Every format honours both kinds of ignore region: the mask of an excluded zone, and a box on someone in `left`."""

import json
import shutil
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from export import rig
from results import mark_checked

from mmptrack.export.grey import GREY
from mmptrack.export.mask_codes import decode
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.pairs import EDGES
from mmptrack.observations.witness import Basis

BOX, FRAMES = (30, 130, 60, 200), range(2, 5)


@pytest.fixture(scope="module")
def zoned(original, tmp_path_factory):
    session = shutil.copytree(original, tmp_path_factory.mktemp("zoned") / "monday")
    rig.exclude_zone(session, [[1.5, 0.5], [3.5, 0.5], [3.5, 2.8], [1.5, 2.8]])
    return session


@pytest.fixture
def session(zoned, tmp_path, cli):
    session = shutil.copytree(zoned, tmp_path / "monday")
    cli("edit", session, "ignore", "--camera", "left", "--box", *BOX, "--from", FRAMES[0], "--to", FRAMES[-1])
    return session


@pytest.fixture
def exported(cli, session, tmp_path):
    def export(format, *options, name="out"):
        cli(
            "export",
            session,
            "--out",
            tmp_path / name,
            "--format",
            format,
            "--val-share",
            0,
            "--camera",
            "left",
            *options,
        )
        return tmp_path / name

    return export


def pictures(out):
    paths = sorted(
        path for path in out.rglob("*") if path.suffix in (".jpg", ".png") and "unlabelled" not in path.parts
    )
    return np.array([cv2.imread(str(path)) for path in paths], int)


@pytest.mark.parametrize("format", [["yolo"], ["mmptrack"], ["wildtrack"], ["aicity"], ["mot", "--grey"]], ids=str)
def test_where_nothing_can_be_ignored_both_kinds_are_grey_whatever_the_labels(cli, session, exported, format):
    out = exported(*format, "--every", 3)
    before, mask = pictures(out), cv2.imread(str(out / "unlabelled/monday-left.png"), 0)
    grey = np.abs(before - GREY).max(axis=3) < 6
    assert 0.02 < (mask > 0).mean() < 0.5 and grey[:, cv2.erode(mask, np.ones((9, 9))) > 0].mean() > 0.995
    lens = Lens(**rig.COLOR, distortion=tuple(rig.DISTORTION["left"]))
    exported_lens = Lens(**json.loads((out / "card.json").read_text())["sequences"][0]["lens"])
    u, v = exported_lens.project(lens.unproject(np.reshape(BOX, (2, 2)).astype(float))).round().astype(int).T
    assert grey[:, v, u].all(axis=1).tolist() == [frame in FRAMES for frame in range(0, rig.FRAMES, 3)]
    cli("edit", session, "delete", 1)
    assert (pictures(exported(*format, "--every", 3, name="again")) == before).all()


@pytest.mark.parametrize("format", ["yolo", "mot"])
def test_no_correction_of_a_label_moves_the_paint(cli, session, exported, format):
    """Colour saw 1, who is then deleted; and someone without a label, on whom a box is then drawn."""
    labels = rig.stored_boxes(session, "left").filter(id=1).select("frame", *EDGES).rows()
    stranger = 250, 10, 300, 80
    seen = [(0, 9, 0, basis, stranger) for basis in (Basis.DETECTED, Basis.FOLLOWED)]
    mark_checked(session, [*seen, *((frame, frame + 1, 0, Basis.DETECTED, box) for frame, *box in labels)], [1])
    before = pictures(exported(format, "--every", 3))
    cli("edit", session, "delete", 1)
    cli("edit", session, "box", 2, "--camera", "left", "--frame", 3, "--box", *stranger)
    assert (pictures(exported(format, "--every", 3, name="again")) == before).all()
    said = cli("export", session, "--format", format, "--camera", "left", "--every", 10).err
    assert ("not painted over" in said) == (format == "yolo")  # mot has a distractor there


def test_someone_under_the_grey_has_no_label(exported):
    def labels(out):
        found = []
        for path, picture in zip(sorted(out.glob("labels/train/*")), pictures(out), strict=True):
            for line in path.read_text().splitlines():
                x, y, w, h = np.array(line.split()[1:], float) * [320, 240, 320, 240]
                found.append(picture[round(y - h / 2) : round(y + h / 2), round(x - w / 2) : round(x + w / 2)])
        return found

    greyed = labels(exported("yolo"))
    assert 20 < len(greyed) < len(labels(exported("yolo", "--no-grey", name="plain")))
    assert max((np.abs(crop - GREY).max(axis=2) < 6).mean() for crop in greyed) < 0.8


def test_trackeval_excuses_a_result_on_an_ignore_box(exported, readers, tmp_path):
    out, data = exported("mot", "--scale", 0.5, "--no-images"), tmp_path / "trackers/MOT17-train/mine/data"
    data.mkdir(parents=True)
    (data / "monday-left.txt").write_text("".join(f"{frame},9,16,66,15,35,1\n" for frame in range(1, 8)))
    assert readers("trackeval_scores", out, tmp_path / "trackers")["monday-left"]["CLR_FP"] == 7 - len(FRAMES)


def test_a_session_is_scored_as_the_painted_export_that_the_tracker_ran_on(cli, session, exported, tmp_path):
    out = exported("mot", "--grey")
    rows = np.loadtxt(next(out.rglob("gt.txt")), delimiter=",")
    np.savetxt(results := tmp_path / "monday-left.txt", rows[rows[:, 6] == 1, :7], "%g", ",")
    options = "--results", results, "--json"
    assert cli("evaluate", session, "--config", out / "settings.yaml", *options).json["images"]["mota"] == 100
    assert cli("evaluate", session, *options).json["images"]["mota"] < 100  # as if it had seen the recording


def test_someone_whom_only_colour_saw_is_a_distractor_and_is_painted_over(session, exported):
    mark_checked(session, [(9, 10, 0, Basis.DETECTED, (250, 10, 270, 50))])
    rows = np.loadtxt(next(exported("mot", "--no-images").rglob("gt.txt")), delimiter=",")
    assert rows[rows[:, 2] == 251][:, [0, 6, 7]].tolist() == [[10, 0, 8]]
    shades = pictures(exported("yolo", "--every", 9, name="yolo"))[:, 30, 260, 0]
    assert shades == pytest.approx([rig.shade(0), GREY, rig.shade(18)], abs=2)


def test_coco_has_crowds_for_its_scorer_and_a_second_class_for_supervision(exported, readers):
    out = exported("coco")
    rows = json.loads((out / "annotations/instances_train.json").read_text())["annotations"]
    on_box = [row for row in rows if row["bbox"] == [30.5, 130.5, 30, 70]]
    assert [(row["image_id"] - 1, row["iscrowd"], row["category_id"]) for row in on_box] == [(f, 1, 1) for f in FRAMES]
    crowds = sum(row["iscrowd"] for row in rows)
    classes = readers("supervision_classes", out / "images/train", out / "two_classes/train.json")
    assert classes == {"person": len(rows) - crowds, "ignore": crowds}


def test_cvat_shows_the_box_in_its_frames(exported):
    polygons = ElementTree.parse(next(exported("cvat", "--no-images").rglob("*.xml"))).iter("polygon")
    found = [(int(p.get("frame")), p.get("outside")) for p in polygons if p.get("points").startswith("30.5,130.5;")]
    assert found == [*((frame, "0") for frame in FRAMES), (FRAMES.stop, "1")]


def test_the_ignore_region_of_mots_holds_the_box(exported):
    lines = next(exported("mots", "--every", 3, "--end", 1.4, "--no-images").rglob("gt.txt")).read_text().splitlines()
    held = []
    for mask in (decode(line.split()[-1], Lens(**rig.COLOR)) for line in lines if line.split()[1] == "10000"):
        pixels = np.zeros((240, 320), bool)
        pixels[mask.window] = mask.pixels
        held.append(pixels[130:201, 30:61].all())
    assert held == [False, True, False]
