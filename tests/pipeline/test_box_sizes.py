"""Detections in pixels of another size than the intrinsics'."""

from dataclasses import replace

import cv2
import numpy as np
import polars as pl
import pytest
from boxed import EYES, LENS, strollers, write_session

from mmptrack.detection.color.fusion import Eye
from mmptrack.geometry.pairs import EDGES
from mmptrack.geometry.poses import look_at, make_pose
from mmptrack.session.calibration import read_calibration, write_calibration


def rewrite(folder, names, change):
    for name in names:
        change(pl.read_csv(folder / f"{name}.csv")).write_csv(folder / f"{name}.csv")


def resize(folder, names, width, height):
    across, down = pl.col("left", "right") * width / LENS.width, pl.col("top", "bottom") * height / LENS.height
    rewrite(folder, names, lambda table: table.with_columns(across, down))


@pytest.mark.parametrize(
    ("cameras", "names", "size"),
    [
        (4, ["cam0", "cam1", "cam2", "cam3"], (960, 540)),
        (4, ["cam0", "cam1", "cam2", "cam3"], (640, 640)),
        (4, ["cam2"], (640, 360)),
        (4, ["cam1", "cam2"], (640, 360)),
        (2, ["cam1"], (640, 360)),
    ],
)
def test_the_cameras_and_the_size_are_named(cli, tmp_path, cameras, names, size):
    resize(write_session(tmp_path, strollers(60), EYES[:cameras]), names, *size)
    said = cli("annotate", tmp_path, status=1).err
    assert f"boxes of {', '.join(names)} seem to be in pixels of pictures of about {size[0]} x {size[1]}," in said


def test_a_lone_camera_is_found_out_by_its_false_border(cli, tmp_path):
    write_session(tmp_path, strollers(60), [Eye(LENS, look_at((0, -2.8, 2.6), (0, 0, 1.6)))])
    cli("annotate", tmp_path)
    resize(tmp_path, ["cam0"], 960, 540)
    assert "about 960 x 540" in cli("annotate", tmp_path, status=1).err
    (tmp_path / "off.yaml").write_text("detection: {check_rig: false}")
    cli("annotate", tmp_path, "--config", tmp_path / "off.yaml")


def test_a_lone_camera_is_found_out_by_its_giants(cli, tmp_path):
    resize(write_session(tmp_path, strollers(60), EYES[:1]), ["cam0"], 640, 360)
    assert "seem to be in pixels" in cli("annotate", tmp_path, status=1).err


@pytest.mark.parametrize("cameras", [1, 2, 4])
@pytest.mark.parametrize("height_m", [1.1, 1.7])
def test_people_who_keep_to_the_top_left_are_sound(cli, tmp_path, cameras, height_m):
    places = ((-7, -5), (7, -5), (7, 5), (-7, 5))[:cameras]
    eyes = [Eye(LENS, look_at((x, y, 4), (x / 2 - y / 4, y / 2 + x / 4, 0))) for x, y in places]
    write_session(tmp_path, [(n, x / 2, y, height_m) for n, x, y, _ in strollers(60)], eyes)
    assert (pl.read_csv(tmp_path / "cam0.csv")[EDGES[2:]].max().to_numpy() < (640, 360)).all()
    assert cli("annotate", tmp_path, "--json").json["sessions"][0]["people"] == 3


def test_a_turned_camera_is_not_taken_for_resized_boxes(cli, real_session):
    calibration = read_calibration(path := (folder := real_session("walkers-10")) / "calibration.json")
    turned = calibration.poses["cam2"] @ make_pose(cv2.Rodrigues(np.radians([4, -12.0, 0]))[0], np.zeros(3))
    write_calibration(path, replace(calibration, poses=calibration.poses | {"cam2": turned}))
    assert "it seems turned" in cli("annotate", folder).err


def test_real_boxes_of_smaller_copies_are_refused(cli, real_session):
    rewrite(folder := real_session("walkers-10"), ["cam2"], lambda table: table.with_columns(pl.col(EDGES) * 2 / 3))
    assert "boxes of cam2 seem to be in pixels of pictures of about 1280 x 683" in cli("annotate", folder, status=1).err
