import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from mmptrack.annotations.tables import read_boxes, read_frames, read_tracks
from mmptrack.geometry.poses import invert, transform
from mmptrack.session.calibration import read_calibration
from mmptrack.session.locate import find_marker_session
from mmptrack.session.session import open_session
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.recording import simulate

TINY = "--room bare --cameras 1 --people 1 --duration 0.1 --color OFF --sensor NFOV_2X2BINNED"
RIGS = {
    "mkv": {"color_only_cameras": 1},
    "kinect folders": {"format": "folders", "sensor": "WFOV_2X2BINNED", "color_only_cameras": 1},
    "depth only": {"sensor": "kinect-v2", "color": "OFF"},
}


@pytest.fixture(scope="module", params=RIGS)
def made(request, tmp_path_factory):
    common = {"cameras": 2, "people": 4, "duration_s": 2, "fps": 5, "dropped": 0.25, "calibration_error_m": 0.02}
    folder = simulate(tmp_path_factory.mktemp("made"), SimulationSettings(room="bare", **common, **RIGS[request.param]))
    truth = folder / "truth"
    return SimpleNamespace(
        session=open_session(folder), truth=truth, poses=read_calibration(truth / "calibration.json")
    )


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_truth_has_the_groups_and_another_take_has_the_same_rig(tmp_path):
    options = {"room": "bare", "duration_s": 0.1, "fps": 10, "people": 3, "cameras": 1, "sensor": "NFOV_2X2BINNED"}
    one, two = (
        simulate(tmp_path / str(n), SimulationSettings(take=n, groups=1, color="OFF", **options)) for n in (1, 2)
    )
    assert (one / "truth/groups.csv").read_text() == "frame,id,group\n0,2,1\n0,3,1\n"
    assert (one / "calibration.json").read_text() == (two / "calibration.json").read_text()
    assert (one / "truth/tracks.csv").read_text() != (two / "truth/tracks.csv").read_text()


def test_truth_and_the_reader_agree_on_which_picture_is_which_frame(made):
    timeline, frames = made.session.timeline, read_frames(made.truth)
    read = {(f, name, i) for name, indices in timeline.labelled.items() for f, i in enumerate(indices) if i >= 0}
    assert read == set(frames.select("frame", "camera", "source_index").rows())
    assert len(timeline) == 10
    assert len(read) < 10 * len(made.session.cameras)


def test_recorded_depth_puts_the_floor_at_zero_and_bodies_on_their_tracks(made):
    clouds = []
    for camera in made.session.cameras.values():
        if camera.depth:
            depth_mm = camera.depth.read(0)
            points = camera.depth.lens.rays[depth_mm > 0] * depth_mm[depth_mm > 0][:, None] / 1000
            clouds.append(transform(made.poses.world_from_depth(camera), points))
            assert np.median(clouds[-1][np.abs(clouds[-1][:, 2]) < 0.1, 2]) == pytest.approx(0, abs=0.001)
    cloud = np.concatenate(clouds)
    for x, y, height in read_tracks(made.truth).filter(frame=0, scored=1).select("x_m", "y_m", "height_m").rows():
        near = np.hypot(cloud[:, 0] - x, cloud[:, 1] - y) < 0.3
        assert (near & (np.abs(cloud[:, 2] / height - 0.7) < 0.2)).sum() > 50


def test_each_box_holds_its_persons_middle_and_its_visible_part(made):
    checked = 0
    for name, camera in made.session.cameras.items():
        camera_from_world = invert(made.poses.world_from_labelled(camera))
        for row in read_boxes(made.truth, name).join(read_tracks(made.truth), on=("frame", "id")).rows(named=True):
            middle = transform(camera_from_world, (row["x_m"], row["y_m"], row["height_m"] * 0.65))
            u, v = pixel = camera.labelled.lens.project(middle)
            if camera.labelled.lens.contains(pixel) and row["visibility"]:
                assert row["left"] - 1 < u < row["right"] + 1
                assert row["top"] - 1 < v < row["bottom"] + 1
                assert row["left"] <= row["visible_left"] < row["visible_right"] <= row["right"]
                checked += 1
    assert checked > 25


def test_the_sessions_own_calibration_is_off_as_asked(made):
    written = read_calibration(made.session.folder / "calibration.json")
    for name, pose in made.poses.poses.items():
        off = transform(written.poses[name], (0, 0, 3)) - transform(pose, (0, 0, 3))
        assert np.linalg.norm(off) == pytest.approx(0.02, rel=0.02)


def test_files_depend_on_the_seed_but_not_on_the_workers(cli, tmp_path):
    for name, seed, workers in (("a", 1, 1), ("b", 1, 3), ("c", 2, 1)):
        cli("simulate", tmp_path / name, *TINY.split(), "--duration", 0.6, "--seed", seed, "--workers", workers)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert (tmp_path / "a" / "cam0.mkv").read_bytes() != (tmp_path / "c" / "cam0.mkv").read_bytes()


def test_a_project_has_an_empty_marker_recording_and_leaves_calibrating_to_the_user(cli, tmp_path):
    cli("simulate", tmp_path, *TINY.split(), "--color", "720P", "--layout", "project")
    markers, take = find_marker_session(tmp_path), tmp_path / "data" / "take"
    assert open_session(markers).markers.size_m == 0.3
    assert (len(read_tracks(markers / "truth")), len(read_tracks(take / "truth"))) == (0, 2)
    assert {path.parent.name for path in tmp_path.rglob("calibration.json")} == {"truth"}


def test_a_second_run_replaces_its_own_files_only(cli, tmp_path):
    cli("simulate", tmp_path, *TINY.split(), "--cameras", 2)
    (tmp_path / "notes.txt").write_text("mine")
    cli("simulate", tmp_path, *TINY.split())
    assert not list(tmp_path.rglob("cam1*"))
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["cam0.mkv", "simulation.json"])
def test_a_folder_of_someone_elses_is_left_alone(cli, tmp_path, name):
    (tmp_path / name).write_text('{"version": 1}')
    before = contents(tmp_path)
    assert "did not write it" in cli("simulate", tmp_path, *TINY.split(), status=1).err
    assert contents(tmp_path) == before


def test_a_corrected_session_is_left_alone(cli, tmp_path):
    cli("simulate", tmp_path, *TINY.split())
    (tmp_path / "corrections.jsonl").write_text("{}\n")
    before = contents(tmp_path)
    assert "corrections.jsonl" in cli("simulate", tmp_path, *TINY.split(), "--seed", 5, status=1).err
    assert contents(tmp_path) == before


def test_a_session_too_large_for_the_disk_is_refused_and_the_last_one_kept(cli, tmp_path, monkeypatch):
    cli("simulate", tmp_path, *TINY.split())
    before = contents(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    assert "GB free" in cli("simulate", tmp_path, *TINY.split(), "--duration", 2, status=1).err
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("--room attic", "room"),
        ("--people 5000", "people"),
        ("--size 700 600", "size_m"),
        ("--sensor stereo --format mkv", "only Azure Kinects"),
        ("--furniture nowhere", "nowhere"),
        ("--bodies nowhere.npz", "nowhere.npz"),
        ("--room bare --size 2.5 2.5 --people 200", "people"),
    ],
)
def test_bad_options_are_named_and_write_nothing(cli, tmp_path, options, named):
    assert named in cli("simulate", tmp_path / "new", *options.split(), status=1).err
    assert not (tmp_path / "new").exists()
