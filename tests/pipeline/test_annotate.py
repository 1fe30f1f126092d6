import errno
import gc
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import polars as pl
import psutil
import pytest

from mmptrack import api
from mmptrack.annotations.store import open_annotations
from mmptrack.detection.depth.network import SHIPPED_WEIGHTS
from mmptrack.labelling.kinds import boxes_of_kind
from mmptrack.observations.chunks import CHUNK_FRAMES
from mmptrack.pipeline import annotate as pipeline
from mmptrack.pipeline import observe
from mmptrack.settings import Settings
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.recording import simulate

CONFIGS = Path(__file__).parents[2] / "configs"


def files(session):
    folder = session / "annotations"
    paths = (path for path in folder.rglob("*") if path.is_file() and "detections" not in path.parts)
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def detected(cli, *arguments):
    return cli("annotate", *arguments, "--json").json["sessions"][0]["frames_detected"]


@pytest.fixture(scope="module")
def expected(recorded, tmp_path_factory):
    copy = shutil.copytree(recorded, tmp_path_factory.mktemp("expected") / "take")
    pipeline.annotate(copy, Settings(), workers=1)
    return files(copy)


def test_the_result_does_not_depend_on_the_workers(take, expected, cli):
    cli("annotate", take, "--workers", 3)
    assert files(take) == expected
    assert expected[Path("tracks.csv")].startswith(b"frame,time_s,id,x_m,y_m,height_m\n0,0.0,1,")


def test_only_a_change_to_what_detection_uses_repeats_it(take, cli, tmp_path):
    assert detected(cli, take) == 120
    (tmp_path / "c.yaml").write_text("tracking: {smoothing_s: 0.3}")
    before = files(take)
    assert detected(cli, take, "--config", tmp_path / "c.yaml") == 0
    assert files(take)[Path("tracks.csv")] != before[Path("tracks.csv")]

    os.utime(take / "cam0.mkv")
    assert detected(cli, take) == 120
    calibration = json.loads((take / "calibration.json").read_text())
    calibration["cameras"]["cam0"]["world_from_color"][0][3] += 0.001
    (take / "calibration.json").write_text(json.dumps(calibration))
    assert detected(cli, take) == 120
    (tmp_path / "w.onnx").write_bytes(SHIPPED_WEIGHTS.read_bytes() + b"\x32\x01x")  # the same, with a description
    assert detected(cli, take, "--weights", tmp_path / "w.onnx") == 120


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
@pytest.mark.parametrize("stage", ["detecting", "writing"])
def test_an_interrupted_run_leaves_the_last_result_and_goes_on(take, expected, monkeypatch, fault, stage):
    pipeline.annotate(take, Settings(), end_s=2)
    previous, save = files(take), observe.save_chunk

    def fail(*arguments):
        if stage == "detecting" and arguments[1].frames.start == 0:
            return save(*arguments)
        raise fault

    with monkeypatch.context() as patch, pytest.raises(type(fault)):
        patch.setattr(*((observe, "save_chunk") if stage == "detecting" else (pipeline, "write_corrected")), fail)
        pipeline.annotate(take, Settings(), workers=1)
    assert files(take) == previous
    assert pipeline.annotate(take, Settings()).frames_detected == (120 - CHUNK_FRAMES if stage == "detecting" else 0)
    assert files(take) == expected
    assert not (take / ".annotating").exists()


def test_a_killed_run_goes_on(take, expected):
    with subprocess.Popen([sys.executable, "-m", "mmptrack", "annotate", take, "--workers", "1"]) as process:
        while process.poll() is None and not list(take.glob(".annotating/*/0*.npz")):
            time.sleep(0.005)
        process.kill()
    assert pipeline.annotate(take, Settings()).frames_detected < 120
    assert files(take) == expected


def test_a_kill_during_the_exchange_loses_nothing(take, expected):
    pipeline.annotate(take, Settings())
    (take / ".annotating").mkdir()
    (take / "annotations").rename(take / ".annotating" / "previous")
    assert pipeline.annotate(take, Settings()).frames_detected == 0
    assert files(take) == expected


def test_two_runs_at_once_share_the_work(take, expected):
    results = []
    runs = [threading.Thread(target=lambda: results.append(pipeline.annotate(take, Settings()))) for _ in range(2)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, runs))
    assert sorted(result.frames_detected for result in results) == [0, 120]
    assert files(take) == expected


def test_a_session_that_fails_does_not_stop_the_others(take, expected, cli, tmp_path):
    (tmp_path / "empty").mkdir()
    outcome = cli("annotate", tmp_path / "empty", take, status=1)
    assert "1 of 2 sessions failed" in outcome.err
    assert files(take) == expected


def test_start_and_end_keep_the_frame_numbers(take, cli):
    cli("annotate", take, "--start", 2, "--end", 4)
    labels = api.read_annotations(take)
    assert labels.frames["frame"].unique().to_list() == labels.tracks["frame"].unique().to_list() == list(range(30, 60))
    assert "runs from 0 to 7.93 s" in cli("annotate", take, "--start", 20, status=1).err


def test_the_papers_settings_give_cubes(take, cli):
    cli("annotate", take, "--config", CONFIGS / "paper.yaml")
    stored = api.read_annotations(take).boxes["cam0"]
    assert cli("evaluate", take, "--truth", take / "truth", "--boxes", "visible", "--json").json["floor"]["mota"] > 90
    cli("annotate", take)
    cubes = boxes_of_kind(open_annotations(take), "cam0", "cube")
    width = (pl.col("right") - pl.col("left")).median()
    assert stored.select(width).item() == pytest.approx(cubes.select(width).item(), rel=0.05)
    assert stored.select(width).item() > 1.8 * api.read_annotations(take).boxes["cam0"].select(width).item()


def test_a_zone_in_session_yaml_excludes_its_floor(take, cli):
    with (take / "session.yaml").open("a") as file:
        file.write("zones: {everywhere: {exclude: [[-50, -50], [50, -50], [50, 50], [-50, 50]]}}\n")
    assert "Found nobody" in cli("annotate", take).err


def test_a_session_with_nobody_gives_valid_empty_files(tmp_path, cli):
    settings = SimulationSettings(seed=3, duration_s=1, people=0, cameras=1, sensor="NFOV_2X2BINNED")
    take = simulate(tmp_path / "take", settings)
    assert "Found nobody" in cli("annotate", take).err
    labels = api.read_annotations(take)
    assert (len(labels.frames), len(labels.tracks), len(labels.boxes["cam0"])) == (15, 0, 0)
    assert "labels are empty" in cli("export", take, "--format", "mot").err


def test_a_colour_only_camera_gets_boxes_and_a_word_on_its_blind_part(tmp_path, cli):
    settings = SimulationSettings(seed=4, duration_s=1, cameras=1, color_only_cameras=1, sensor="NFOV_2X2BINNED")
    take = simulate(tmp_path / "take", settings)
    assert "cam1 has no depth" in cli("annotate", take).err
    assert len(api.read_annotations(take).boxes["cam1"]) > 15


def test_someone_elses_annotations_folder_is_not_replaced(take, cli):
    (take / "annotations").mkdir()
    (take / "annotations" / "mine.xml").write_text("work")
    assert "not made by mmptrack" in cli("annotate", take, status=1).err
    assert (take / "annotations" / "mine.xml").read_text() == "work"


@pytest.mark.parametrize("command", ["annotate", "export"])
def test_the_result_of_a_newer_version_is_neither_read_nor_replaced(take, cli, command):
    cli("annotate", take, "--end", 1)
    summary = take / "annotations" / "annotations.json"
    summary.write_text(summary.read_text().replace('"version": 2', '"version": 3'))
    assert "newer" in cli(command, take, status=1).err
    assert '"version": 3' in summary.read_text()


def test_cuda_without_its_runtime_names_the_remedy(take, cli):
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        pytest.skip("this ONNX Runtime has CUDA")
    assert "onnxruntime-gpu" in cli("annotate", take, "--device", "cuda", status=1).err


def test_a_cluster_gives_the_same_files_though_a_worker_is_killed(take, expected, cli):
    distributed = pytest.importorskip("distributed", reason="needs the cluster extra")
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        scheduler, killed = cluster.scheduler, []

        def kill_a_busy_worker():
            deadline = time.monotonic() + 120
            while not killed and time.monotonic() < deadline:
                for nanny in cluster.workers.values():
                    if not killed and scheduler.workers[nanny.worker_address].processing:
                        killed.append(nanny.pid)
                        psutil.Process(nanny.pid).kill()
                time.sleep(0.01)

        killer = threading.Thread(target=kill_a_busy_worker)
        killer.start()
        cli("annotate", take, "--scheduler", cluster.scheduler_address)
        killer.join()
    assert killed
    assert files(take) == expected


def test_a_trial_with_other_options_keeps_an_interrupted_runs_work(take, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(pipeline, "write_corrected", lambda *_: 1 / 0)
        pipeline.annotate(take, Settings())
    pipeline.annotate(take, Settings(), end_s=0.2)
    assert pipeline.annotate(take, Settings()).frames_detected == 0


def test_a_result_that_was_copied_only_in_part_is_made_again(take, expected):
    pipeline.annotate(take, Settings())
    for path in (take / "annotations" / "annotations.json", *take.glob("annotations/detections/*/000000000.npz")):
        path.write_bytes(path.read_bytes()[:20])
    assert pipeline.annotate(take, Settings()).frames_detected == CHUNK_FRAMES
    assert files(take) == expected
    (chunk,) = take.glob("annotations/detections/*/000000000.npz")
    stored = chunk.read_bytes()
    chunk.write_bytes(stored[:500] + bytes(500) + stored[1000:])
    assert pipeline.annotate(take, Settings()).frames_detected == CHUNK_FRAMES
    assert files(take) == expected


def test_frames_without_depth_do_not_pass_for_empty_ones(tmp_path, cli):
    settings = SimulationSettings(seed=4, duration_s=5, fps=4, cameras=1, sensor="NFOV_2X2BINNED", format="folders")
    take = simulate(tmp_path / "take", settings)
    pictures = sorted(take.glob("cam0/depth/*.png"))
    for path in (pictures[2], *pictures[6:16]):
        path.write_bytes(path.read_bytes()[:100])
    said = cli("annotate", take).err
    assert "skipped 11 damaged depth" in said and "no depth: 10 of 20 frames" in said
    labels, kept = api.read_annotations(take), [*range(6), *range(16, 20)]
    assert labels.frames["frame"].to_list() == labels.tracks["frame"].unique().to_list() == kept

    previous = files(take)
    for path in pictures:
        path.write_bytes(path.read_bytes()[:100])
    cli("annotate", take, status=1)
    for path in pictures:
        cv2.imwrite(str(path), np.zeros((288, 320), np.uint16))
    assert "has a reading" in cli("annotate", take, status=1).err
    assert files(take) == previous


def test_damage_is_counted_also_in_a_frame_that_would_be_interpolated(tmp_path, cli):
    settings = SimulationSettings(seed=3, duration_s=1, people=0, cameras=1, sensor="NFOV_2X2BINNED", format="folders")
    take = simulate(tmp_path / "take", settings)
    pictures = sorted(take.glob("cam0/depth/*.png"))
    pictures[3].write_bytes(pictures[3].read_bytes()[:-3000])
    pictures[7].write_bytes(pictures[7].read_bytes()[:2000] + bytes(500) + pictures[7].read_bytes()[2500:])
    assert "skipped 2 damaged depth" in cli("annotate", take).err


@pytest.fixture
def files_in_use():
    """Lists those in a folder. The garbage collector is off, or it would close some by chance."""
    if sys.platform != "linux":
        pytest.skip("lists the mapped files as Linux does")

    def within(folder):
        used = [each.path for each in (*psutil.Process().memory_maps(), *psutil.Process().open_files())]
        return [each for each in used if Path(each).is_relative_to(folder)]

    gc.disable()
    yield within
    gc.enable()


def test_no_file_is_in_use_when_it_is_moved_or_deleted_since_windows_would_refuse(take, cli, monkeypatch, files_in_use):
    busy = []

    def watched(action):
        def act(path, *arguments, **options):
            if Path(path).is_absolute() and Path(path).suffix != ".lease":  # filelock has its own way on Windows
                busy.extend(files_in_use(path))
            return action(path, *arguments, **options)

        return act

    for owner, name in ((Path, "rename"), (Path, "replace"), (Path, "unlink"), (shutil, "rmtree")):
        monkeypatch.setattr(owner, name, watched(getattr(owner, name)))
    for id in (1, 2):
        cli("annotate", take, "--end", 1)
        cli("edit", take, "delete", id)
        cli("export", take, "--no-images")
    assert not busy


def test_no_command_leaves_a_file_of_the_session_in_use(take, cli, files_in_use):
    for arguments in (
        ["inspect", take],
        ["annotate", take, "--end", 1],
        ["edit", take, "delete", 1],
        ["edit", take, "undo"],
        ["export", take, "--format", "coco", "--masks", "--every", 15],
        ["export", take, "--format", "reid"],
        ["render", take, "--masks"],
        ["stats", take],
        ["evaluate", take],
    ):
        cli(*arguments)
        assert not files_in_use(take), arguments[0]


def test_finished_work_is_reused_although_the_last_bits_of_a_pose_differ_as_between_processors(take, cli):
    assert detected(cli, take) == 120
    calibration = json.loads((take / "calibration.json").read_text())
    for camera in calibration["cameras"].values():
        camera["world_from_color"][:3] = np.nextafter(camera["world_from_color"][:3], 10).tolist()
    (take / "calibration.json").write_text(json.dumps(calibration))
    assert detected(cli, take) == 0
