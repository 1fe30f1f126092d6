"""`annotate` with boxes: rigs without depth, and mixed ones."""

import json
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import yaml
from boxed import EYES, INTRINSICS, LENS, two_walkers, write_detections, write_session

from mmptrack.annotations.store import open_annotations
from mmptrack.annotations.tables import read_boxes, read_tracks
from mmptrack.detection.color.fusion import Eye
from mmptrack.detection.color.network import HubModel
from mmptrack.geometry.pairs import EDGES
from mmptrack.geometry.poses import look_at
from mmptrack.observations.witness import Basis
from mmptrack.session.calibration import read_calibration, write_calibration


@pytest.mark.parametrize("cameras", [1, 4])
def test_detections_alone_give_tracks_and_the_boxes_that_were_detected(cli, tmp_path, cameras):
    folder = write_session(tmp_path / "take", rows := two_walkers(), EYES[:cameras])
    (result,) = cli("annotate", folder, "--json").json["sessions"]
    assert (result["people"], result["color"]) == (2, "label")
    tracks = read_tracks(folder / "annotations").sort("frame", "y_m")
    assert np.abs(tracks["x_m", "y_m", "height_m"].to_numpy() - np.array(rows)[:, 1:]).max() < 0.2
    given, labelled = pl.read_csv(folder / "cam0.csv"), read_boxes(folder / "annotations", "cam0")
    given, labelled = (table.sort("frame", "top").select(EDGES).to_numpy() for table in (given, labelled))
    assert labelled == pytest.approx(given, abs=0.06)


@pytest.mark.parametrize("phases", [(0, 0, 0, 0), (0, 1, 2, 1)])
def test_detections_of_every_third_picture_give_labels_in_all(cli, tmp_path, phases):
    folder = write_session(tmp_path / "take", rows := two_walkers(31))
    for number, phase in enumerate(phases):
        write_detections(folder / f"cam{number}.csv", EYES[number], [row for row in rows if row[0] % 3 == phase])
    cli("annotate", folder)
    tracks = read_tracks(folder / "annotations").sort("frame", "y_m")
    assert tracks["id"].n_unique() == 2 and len(read_boxes(folder / "annotations", "cam1")) == len(rows)
    assert np.abs(tracks["x_m", "y_m"].to_numpy() - np.array(rows)[:, 1:3]).max() < 0.2


def test_without_pictures_edits_and_labels_work_and_pictures_are_refused(cli, tmp_path):
    folder = write_session(tmp_path / "take", two_walkers())
    cli("annotate", folder)
    cli("edit", folder, "delete", 2)
    assert set(read_tracks(folder / "annotations")["id"]) == {1}
    assert "detections but no pictures" in cli("export", folder, status=1).err
    cli("export", folder, "--no-images")
    assert [len(path.read_text().splitlines()) for path in (folder / "export").rglob("gt.txt")] == [30] * 4
    assert "Use label" in cli("annotate", folder, "--color", "off", status=1).err


def test_corrections_follow_cameras_without_pictures_that_trade_names(cli, tmp_path):
    cli("annotate", folder := write_session(tmp_path / "take", two_walkers()))
    cli("edit", folder, "box", 1, "--camera", "cam0", "--frame", 10, "--box", 100, 100, 200, 300)
    cli("edit", folder, "delete", 2)
    for path in (folder / "session.yaml", folder / "calibration.json"):
        document = (json.loads if path.suffix == ".json" else yaml.safe_load)(path.read_text())
        document["cameras"] = {f"cam{(int(name[-1]) + 1) % 4}": own for name, own in document["cameras"].items()}
        path.write_text(json.dumps(document))
    cli("annotate", folder)
    assert cli("edit", folder, "list").out.count(" applied ") == 2
    assert read_boxes(folder / "annotations", "cam1").filter(frame=10)[EDGES].rows() == [(100, 100, 200, 300)]


def test_a_cluster_gives_the_same_tracks(cli, tmp_path):
    distributed = pytest.importorskip("distributed", reason="needs the cluster extra")
    here, there = (write_session(tmp_path / name, two_walkers()) for name in ("here", "there"))
    cli("annotate", here)
    with distributed.LocalCluster(n_workers=1, processes=False, dashboard_address=None) as cluster:
        cli("annotate", there, "--scheduler", cluster.scheduler_address)
    assert read_tracks(there / "annotations").equals(read_tracks(here / "annotations"))


def test_a_changed_table_is_observed_again(cli, tmp_path):
    cli("annotate", folder := write_session(tmp_path / "take", two_walkers()))
    assert cli("annotate", folder, "--json").json["sessions"][0]["frames_detected"] == 0
    write_session(folder, two_walkers()[::2])
    assert cli("annotate", folder, "--json").json["sessions"][0]["people"] == 1


@pytest.mark.parametrize("length", [8, 512])
def test_features_tell_who_returns(cli, tmp_path, length):
    """Three of one height leave, and come back in other lanes."""
    random, visits = np.random.default_rng(0), [(0, (-1, 0, 1)), (120, (0, 1, -1))]
    rows = [(start + n, 0.06 * n - 1.8, lane, 1.7) for start, lanes in visits for n in range(60) for lane in lanes]
    features = 5 + np.tile(random.normal(size=(3, length)), (120, 1)) + random.normal(0, 0.3, (360, length))
    cli("annotate", folder := write_session(tmp_path / "take", rows, features=features))
    tracks = read_tracks(folder / "annotations").sort("y_m")
    first, last = (tracks.filter(frame=frame)["id"].to_list() for frame in (0, 179))
    assert last == [first[2], first[0], first[1]]


def written(path, **content):
    path.write_text(yaml.safe_dump(content))
    return path


def test_in_a_mixed_rig_people_keep_their_ids_beyond_the_range_of_depth(cli, take):
    truth, calibration = read_tracks(take / "truth"), read_calibration(take / "truth" / "calibration.json")
    middle = truth["x_m", "y_m"].mean().row(0)
    eye = Eye(LENS, look_at((middle[0] - 5, middle[1] - 5, 6), (*middle, 0.8)))
    write_detections(take / "wide.csv", eye, truth["frame", "x_m", "y_m", "height_m"].rows())
    calibration.poses["wide"] = eye.world_from_camera
    for folder in (take, take / "truth"):
        write_calibration(folder / "calibration.json", calibration)
    shutil.rmtree(take / "truth" / "boxes")
    wide = {"detections": "wide.csv", "color_intrinsics": INTRINSICS, "fps": 15, "time_offset_s": 0}
    written(take / "session.yaml", cameras={"cam0": {"recording": "cam0.mkv"}, "wide": wide})
    config = written(take / "near.yaml", detection={"range_m": 3, "color_model": None})

    cli("annotate", take, "--config", config, "--color", "off")
    assert cli("evaluate", take, "--json").json["floor"]["recall"] < 80
    cli("annotate", take, "--config", config)
    floor = cli("evaluate", take, "--json").json["floor"]
    assert floor["idf1"] > 97 and floor["ids"] == floor["true_ids"]
    assert np.isnan(open_annotations(take).raw.sightings["xyxy"][:, -1, 0]).mean() < 0.2


def test_without_the_model_depth_goes_on_and_the_result_says_so(cli, take):
    (take / "empty").mkdir()
    config = written(take / "model.yaml", detection={"color_model": str(take / "empty")})
    assert "without the colour detector" in cli("annotate", take, "--color", "label", "--config", config).err
    assert open_annotations(take).summary.color == "off"


def test_depth_alone_does_not_import_torch(take):
    code = f"import sys, mmptrack.api as m; m.annotate({str(take)!r}); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_annotate_starts_without_the_slow_parts_of_scipy():
    slow = {"scipy.optimize", "scipy.sparse", "scipy.special", "scipy.ndimage"}
    code = f"import sys, mmptrack.pipeline.annotate; sys.exit(sorted(sys.modules.keys() & {slow}) or None)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_detector_s_answers_outlast_a_change_of_settings(cli, real_session, monkeypatch):
    pytest.importorskip("transformers")
    street = real_session("street")
    assert cli("annotate", street, "--end", 0.4, "--json").json["sessions"][0]["people"] == 3
    monkeypatch.delattr(HubModel, "detect")
    config = written(street / "other.yaml", detection={"even_score": 0.8})
    (again,) = cli("annotate", street, "--end", 0.4, "--config", config, "--json").json["sessions"]
    assert (again["people"], again["frames_detected"]) == (3, 3)
    seen = open_annotations(street).witness.seen
    assert (np.bincount(seen["frame"][seen["basis"] == Basis.FUSED], minlength=3) >= 3).all()


@pytest.mark.parametrize("name", ["walkers-3", "walkers-10"])
def test_real_walkers_are_followed(cli, real_session, name):
    cli("annotate", folder := real_session(name))
    floor = cli("evaluate", folder, "--json").json["floor"]
    assert min(floor["mota"], floor["idf1"]) >= 99
