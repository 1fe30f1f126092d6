"""A quick part of the first table in docs/measurements.md. These floors may rise, and may not fall."""

import pytest

from mmptrack import api


def scores(cli, folder, kind):
    return cli("evaluate", folder, "--truth", folder / "truth", "--boxes", kind, "--json").json


def test_the_three_lines_label_a_simulated_rig(cli, tmp_path, monkeypatch):
    rig = ["--room", "cafe", "--people", 7, "--still", 1, "--dropped", 0.02, "--duration", 10, "--seed", 909]
    cli("simulate", tmp_path / "rig", "--layout", "project", *rig)
    monkeypatch.chdir(tmp_path / "rig")
    cli("calibrate")
    assert "calibration.json" in cli("annotate", "data/take").err
    cli("export", "--format", "mot", "--no-images")
    assert len(list((tmp_path / "rig").glob("export/mot/*/take-cam?/gt/gt.txt"))) == 4
    result = scores(cli, tmp_path / "rig" / "data" / "take", "full")
    assert min(result["floor"]["mota"], result["floor"]["idf1"]) >= 99.5
    assert result["images"]["f1"] >= 98
    assert result["images"]["mean_iou"] >= 0.86
    assert result["images"]["mean_visibility_error"] <= 0.07


@pytest.mark.parametrize(
    ("name", "f1", "idf1"), [("classroom", 95, 88), ("classroom-seated", 92, 92), ("corridor", 93, 90)]
)
def test_real_people_among_furniture(cli, real_session, name, f1, idf1):
    folder = real_session(name)
    if not (folder / "calibration.json").exists():
        cli("calibrate", folder)
    cli("annotate", folder)
    images = scores(cli, folder, "visible")["images"]
    assert images["f1"] >= f1
    assert images["idf1"] >= idf1


@pytest.mark.parametrize("number", [1, 2, 3])
def test_one_frame_of_eight_real_kinects(cli, real_session, number):
    folder = real_session(f"kinect-ring-{number}")
    cli("annotate", folder)
    images = scores(cli, folder, "full")["images"]
    assert (images["ids"], images["f1"]) == (1, 100)
    assert images["mean_iou"] >= 0.88


def test_a_real_camera_that_looks_straight_down(cli, real_session):
    folder = real_session("overhead")
    cli("annotate", folder)
    floor = scores(cli, folder, "full")["floor"]
    assert floor["ids"] == 1
    assert floor["mota"] >= 99


@pytest.mark.parametrize(("name", "people"), [("five-people", 5), ("empty-office", 0)])
def test_real_people_are_counted(real_session, name, people):
    folder = real_session(name)
    api.annotate(folder)
    assert api.read_annotations(folder).tracks["id"].n_unique() == people
