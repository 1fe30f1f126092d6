"""The command, on files."""

import json
import re
import shutil

import numpy as np
import pytest
import yaml

from mmptrack.calibration.poses.sizes import StatedSizes
from mmptrack.calibration.solve import solve
from mmptrack.calibration.survey import survey_session
from mmptrack.geometry.planes import fit_plane, height
from mmptrack.geometry.poses import angle_between_deg, invert
from mmptrack.progress import silent
from mmptrack.session.calibration import read_calibration
from mmptrack.session.session import open_session
from mmptrack.settings.calibrate import CalibrationSettings
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.recording import simulate


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rig")
    simulate(folder, SimulationSettings(room="bare", cameras=3, people=0, duration_s=0.2, moved_furniture=0), workers=1)
    for name in ("calibration.json", "session.yaml"):
        (folder / name).unlink()
    return folder


def edit_description(folder, change):
    description = yaml.safe_load((folder / "session.yaml").read_text())
    change(description)
    (folder / "session.yaml").write_text(yaml.safe_dump(description, sort_keys=False))


def assert_same_rig(path, truth_path, m, deg):
    found, true = read_calibration(path).poses, read_calibration(truth_path).poses
    for a in true:
        for b in true:
            pose, expected = invert(found[a]) @ found[b], invert(true[a]) @ true[b]
            assert np.linalg.norm(pose[:3, 3] - expected[:3, 3]) < m
            assert angle_between_deg(pose, expected) < deg


def test_bare_kinect_files_calibrate_from_the_project_folder(cli, recording, tmp_path, monkeypatch):
    shutil.copytree(recording, tmp_path / "data" / "calibration")
    monkeypatch.chdir(tmp_path)
    figures = cli("calibrate", "--json").json
    assert_same_rig(tmp_path / "calibration.json", recording / "truth" / "calibration.json", m=0.005, deg=0.1)
    assert figures["dictionary"].startswith("DICT_6X6_")
    assert np.median(list(figures["marker_sizes_m"].values())) == pytest.approx(0.3, abs=0.001)
    assert figures["cameras"]["cam1"]["cloud_distance_cm"] < 0.5
    assert set(read_calibration(tmp_path / "calibration.json").extras["cam0"]) == {"serial", "room"}
    page = (tmp_path / "calibration.html").read_text()
    assert len(re.findall('src="data:image/', page)) == page.count("src=") == 3 + 3
    assert "http" not in re.sub('"data:[^"]*"', "", page)


def test_failure_replaces_nothing_and_leaves_a_report(cli, recording, tmp_path):
    folder = shutil.copytree(recording, tmp_path / "a <b> rig")
    (folder / "calibration.json").write_text("the last one")
    error = cli("calibrate", folder, "--marker-size", 0.25, "--dictionary", "6x6_250", status=1).err
    assert "measures the markers at 0.300 m" in error
    assert (folder / "calibration.json").read_text() == "the last one"
    assert [path.name for path in sorted(folder.glob("calibration*"))] == [
        "calibration-failed.html",
        "calibration.json",
    ]
    assert "Calibration of a &lt;b&gt; rig" in (folder / "calibration-failed.html").read_text()


def test_classroom_needs_no_options_and_every_earlier_calibration_is_kept(cli, real_session):
    folder = real_session("classroom")
    (folder / "calibration.json").write_text("newer")
    (folder / "calibration.backup-1.json").write_text("older")
    assert cli("calibrate", folder, "--json").json["cameras"]["cam0"]["height_m"] == pytest.approx(2.37, abs=0.05)
    assert [(folder / f"calibration.backup-{number}.json").read_text() for number in (1, 2)] == ["older", "newer"]
    assert json.loads((folder / "calibration.json").read_text())["version"] == 1


def test_real_kinects_agree_with_their_reference_above_the_desk(cli, real_session):
    folder = real_session("markers-kinects")
    cameras = cli("calibrate", folder, "--json").json["cameras"]
    assert_same_rig(folder / "calibration.json", folder / "truth" / "calibration.json", m=0.01, deg=1)
    assert all(0.2 < camera["height_m"] < 0.4 for camera in cameras.values())


def test_real_table_solves_with_its_markers_in_one_plane(shared_data):
    session, settings = open_session(shared_data / "sessions" / "markers-table"), CalibrationSettings()
    outcome = solve(session.cameras, survey_session(session, settings, silent), StatedSizes(0.03, {}), settings)
    assert (outcome.faults, len(outcome.world_from_color), len(outcome.rig.markers)) == ([], 15, 11)
    corners = np.concatenate([marker.corners for marker in outcome.rig.markers])
    assert np.abs(height(fit_plane(corners, np.array([0, 0, 1])), corners)).max() < 0.003
    assert np.abs(corners[:, 2]).max() < 0.004


def test_real_views_with_no_marker_in_common_are_named(cli, real_session):
    folder = real_session("markers-table")
    names = [f"view{number}" for number in (0, 1, 2, 10, 11)]
    edit_description(folder, lambda d: d.update(cameras={name: d["cameras"][name] for name in names}))
    error = cli("calibrate", folder, status=1).err
    assert "view0, view1, view2 (markers 6, 7, 8)" in error
    assert "view10, view11 (markers 9, 10, 11)" in error
    assert not (folder / "calibration.json").exists()


def test_intrinsics_of_another_image_size_are_named(cli, real_session):
    folder = real_session("markers-kinects")

    def change(description):
        description["cameras"]["sub1"]["color_intrinsics"].update(fx=919.5, fy=919.5, cx=960, cy=540)

    edit_description(folder, change)
    (folder / "few.yaml").write_text("calibration: {max_moments: 2}")
    error = cli("calibrate", folder, "--config", folder / "few.yaml", status=1).err
    assert "sub1: its color_intrinsics look like those of another image size, about 1920 x 1080" in error


def test_folder_that_cannot_be_written_is_said_at_once(cli, recording, monkeypatch):
    def refuse(**_):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("tempfile.TemporaryFile", refuse)
    assert "Permission denied. Make it writable" in cli("calibrate", recording, status=1).err


def test_misstated_colour_sensor_is_stored_as_measured(cli, tmp_path):
    settings = SimulationSettings(room="bare", cameras=3, people=0, duration_s=0.1, misalignment_m=0.02)
    cameras = open_session(simulate(tmp_path / "rig", settings, workers=1)).cameras.values()
    cli("calibrate", tmp_path / "rig")
    found, true = (read_calibration(tmp_path / "rig" / part / "calibration.json") for part in (".", "truth"))
    assert found.of_depth == {camera.name for camera in cameras}
    for camera in cameras:
        assert found.world_from_color(camera)[2] == pytest.approx(true.world_from_color(camera)[2], abs=0.005)


def test_unknown_dictionary_is_refused_with_the_choices(cli, recording):
    assert "DICT_4X4_50" in cli("calibrate", recording, "--dictionary", "6x7", status=1).err
