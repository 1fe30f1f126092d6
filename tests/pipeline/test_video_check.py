"""Cameras without depth that were moved, mixed up or mistimed."""

import os
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml
from boxed import EYES, strollers, write_detections, write_session

from mmptrack.annotations.store import open_annotations
from mmptrack.annotations.tables import read_boxes, read_tracks
from mmptrack.calibration.video import faults
from mmptrack.geometry.poses import make_pose
from mmptrack.session.calibration import read_calibration, write_calibration
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.recording import simulate

ALARM = "does not show people"
PAN = make_pose(cv2.Rodrigues(np.radians([0, 8.0, 0]))[0], np.zeros(3))


def misplace(folder, change):
    """`change` gives the wrong poses from the right ones."""
    true = read_calibration(folder / "calibration.json")
    write_calibration(folder / "calibration.json", replace(true, poses=true.poses | change(true.poses)))


def offset_clock(folder, name, offset_s):
    description = yaml.safe_load((folder / "session.yaml").read_text())
    description["cameras"][name]["time_offset_s"] = offset_s
    (folder / "session.yaml").write_text(yaml.safe_dump(description))


def boxed_frames(folder, name):
    return set(read_boxes(folder / "annotations", name)["frame"])


@pytest.fixture(scope="module")
def mixed_rig(tmp_path_factory):
    """cam2 and cam3 have no depth."""
    rig = {"cameras": 2, "color_only_cameras": 2, "sensor": "structured-light", "size_m": (5, 6)}
    return simulate(tmp_path_factory.mktemp("mixed") / "take", SimulationSettings(duration_s=18, fps=4, **rig))


@pytest.fixture
def mixed(mixed_rig, tmp_path):
    folder = shutil.copytree(mixed_rig, tmp_path / "take", copy_function=os.symlink)
    for name in ("calibration.json", "session.yaml"):
        (folder / name).unlink()
        shutil.copy(mixed_rig / name, folder)
    return folder


def test_beside_depth_a_turned_video_gets_no_boxes_and_the_others_lose_nothing(cli, mixed):
    assert ALARM not in cli("annotate", mixed).err
    sound = {name: read_boxes(mixed / "annotations", name) for name in ("cam0", "cam2", "cam3")}
    assert len(sound.pop("cam2")) > 100
    misplace(mixed, lambda poses: {"cam2": poses["cam2"] @ PAN})
    said = cli("annotate", mixed).err
    assert said.count(ALARM) == 1 and f"cam2 {ALARM} where the others found them: it seems turned" in said
    assert not boxed_frames(mixed, "cam2")
    assert all(read_boxes(mixed / "annotations", name).equals(boxes) for name, boxes in sound.items())
    # Its pictures must not pass for ones with nobody in them.
    assert not len(open_annotations(mixed).pictures["cam2"])


def test_swapped_videos_are_named(cli, mixed):
    misplace(mixed, lambda poses: {"cam2": poses["cam3"], "cam3": poses["cam2"]})
    said = cli("annotate", mixed).err
    assert "mixed up with cam2" in said and "mixed up with cam3" in said
    assert not boxed_frames(mixed, "cam2") | boxed_frames(mixed, "cam3")


def test_a_video_that_no_pose_or_clock_explains_gets_no_boxes(cli, mixed):
    paths = sorted((mixed / "cam3" / "color").iterdir())
    for path, other in zip(paths, [path.resolve() for path in reversed(paths)], strict=True):
        path.unlink()
        path.symlink_to(other)
    assert "covered or turned away" in cli("annotate", mixed).err and not boxed_frames(mixed, "cam3")


def test_frozen_pictures_are_not_taken_for_a_misplaced_camera(cli, mixed):
    first, *later = sorted((mixed / "cam3" / "color").iterdir())
    for path in later:
        path.unlink()
        path.symlink_to(first)
    said = cli("annotate", mixed).err
    assert "cam3 is frozen" in said and ALARM not in said


def test_without_depth_a_bumped_camera_loses_only_the_time_since_it_was_last_seen_sound(cli, tmp_path):
    folder, bumped = write_session(tmp_path / "take", rows := strollers(180)), tmp_path / "bumped.csv"
    write_detections(folder / "cam1.csv", EYES[1], rows[: 3 * 90])
    write_detections(bumped, EYES[1]._replace(world_from_camera=EYES[1].world_from_camera @ PAN), rows[3 * 90 :])
    with (folder / "cam1.csv").open("a") as file:
        file.writelines(bumped.read_text().splitlines(keepends=True)[1:])
    said = cli("annotate", folder).err
    assert said.count(ALARM) == 1 and "earlier run" not in said
    assert set(range(60)) <= boxed_frames(folder, "cam1") <= set(range(90))
    assert len(boxed_frames(folder, "cam0")) == 180 and len(read_tracks(folder / "annotations")) == len(rows)
    assert not (folder / ".annotating").exists()


def test_the_advice_mends_a_clock(cli, tmp_path):
    folder = write_session(tmp_path / "take", rows := strollers(120))
    write_detections(folder / "cam2.csv", EYES[2], [(n - 10, *rest) for n, *rest in rows if n >= 10])
    assert "add about +2.0 to its time_offset_s" in cli("annotate", folder).err and not boxed_frames(folder, "cam2")
    offset_clock(folder, "cam2", 2.0)
    assert ALARM not in cli("annotate", folder).err and len(boxed_frames(folder, "cam2")) == 110


def test_a_clock_that_slips_midway_needs_timestamps_and_no_offset(cli, tmp_path):
    folder = write_session(tmp_path / "take", rows := strollers(180))
    write_detections(folder / "cam2.csv", EYES[2], [(n - 10 * (n >= 100), *rest) for n, *rest in rows if n // 10 != 9])
    said = cli("annotate", folder).err
    assert "slip by about 2.0 s, as when images are lost; give it `timestamps`" in said and "time_offset_s" not in said
    assert set(range(60)) <= boxed_frames(folder, "cam2") <= set(range(90))


def take_turns(folder, rows, strides):
    for n, (eye, stride) in enumerate(zip(EYES, strides, strict=True)):
        write_detections(folder / f"cam{n}.csv", eye, [row for row in rows if row[0] % stride == n % stride])


@pytest.mark.parametrize("strides", [(2, 2, 2, 2), (3, 3, 3, 3), (1, 2, 3, 2)])
def test_cameras_that_look_in_different_frames_are_sound(cli, tmp_path, strides):
    take_turns(folder := write_session(tmp_path / "take", rows := strollers(120)), rows, strides)
    assert ALARM not in cli("annotate", folder).err
    assert read_tracks(folder / "annotations")["id"].n_unique() == 3


def test_among_cameras_that_look_in_different_frames_only_the_late_one_is_blamed(cli, tmp_path):
    take_turns(folder := write_session(tmp_path / "take", rows := strollers(120)), rows, (2, 2, 2, 2))
    offset_clock(folder, "cam2", 2.0)
    said = cli("annotate", folder).err
    assert said.count(ALARM) == 1 and f"cam2 {ALARM}" in said and "add about -2.0" in said


def test_a_rig_in_which_no_two_cameras_agree_is_refused(cli, tmp_path):
    folder = write_session(tmp_path / "take", rows := strollers(120))
    for n, eye in enumerate(EYES):
        write_detections(folder / f"cam{n}.csv", eye, [(frame, x, 1.1 * n - 1.5, h) for frame, x, _, h in rows[::3]])
    assert "The cameras do not agree on where people are" in cli("annotate", folder, status=1).err


def test_frames_too_few_to_check_are_judged_with_those_that_they_are_added_to(cli, tmp_path):
    offset_clock(folder := write_session(tmp_path / "take", strollers(140)), "cam2", 2.0)
    cli("annotate", folder, "--end", 24)
    assert ALARM in cli("annotate", folder, "--start", 24, "--end", 27).err and not boxed_frames(folder, "cam2")


def test_without_a_majority_the_rig_is_refused_unless_the_check_is_off(cli, tmp_path):
    folder = write_session(tmp_path / "take", strollers(120), EYES[:2])
    offset_clock(folder, "cam1", 2.0)
    assert "Too few cameras agree" in cli("annotate", folder, status=1).err
    (tmp_path / "off.yaml").write_text("detection: {check_rig: false}")
    assert ALARM not in cli("annotate", folder, "--config", tmp_path / "off.yaml").err


def test_unknown_furniture_that_hides_everyone_for_a_while_is_no_fault(cli, tmp_path):
    folder = write_session(tmp_path / "take", rows := strollers(240))
    write_detections(folder / "cam0.csv", EYES[0], [row for row in rows if not 60 <= row[0] < 150])
    assert ALARM not in cli("annotate", folder).err


def test_a_long_take_is_sampled(cli, tmp_path, monkeypatch):
    asked, masks = [], faults._masks
    monkeypatch.setattr(faults, "FAULT", replace(faults.FAULT, most_blocks=2))
    monkeypatch.setattr(faults, "_masks", lambda *given: asked.append(given[1]) or masks(*given))
    cli("annotate", write_session(tmp_path / "take", strollers(120), EYES[:3]))
    assert sorted(indices[0] // 30 for indices in asked) == [0, 0, 0, 3, 3, 3]


def test_in_a_real_crowd_only_the_turned_camera_is_left_out(cli, real_session):
    folder = real_session("walkers-10")
    assert ALARM not in cli("annotate", folder).err
    misplace(folder, lambda poses: {"cam1": poses["cam1"] @ PAN})
    done = cli("annotate", folder, "--json")
    assert done.err.count(ALARM) == 1 and not boxed_frames(folder, "cam1")
    assert done.json["sessions"][0]["people"] == 10
