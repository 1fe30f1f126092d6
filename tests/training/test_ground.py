"""`train --model ground` and `track`, on one small room. Training counts steps in place of seconds."""

import itertools
import shutil

import cv2
import numpy as np
import polars as pl
import pytest
import yaml

pytest.importorskip("torch", reason="needs the train extra")

from mmptrack import api
from mmptrack.annotations.tables import read_tracks
from mmptrack.detection.depth.network import SHIPPED_WEIGHTS
from mmptrack.evaluation.matching import compare_points
from mmptrack.evaluation.metrics import tally
from mmptrack.evaluation.scores import floor_scores
from mmptrack.inference.track import track
from mmptrack.progress import silent
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.settings.train import TrainingSettings
from mmptrack.simulation.recording import simulate
from mmptrack.training.ground import train as training

ROOM = {"seed": 5, "size_m": (5, 5), "people": 3, "cameras": 3, "sensor": "structured-light", "carts": 0}
STEPS = 400


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    folder = simulate(tmp_path_factory.mktemp("ground") / "taught", SimulationSettings(**ROOM, duration_s=10, fps=5))
    api.annotate(folder)
    return folder


@pytest.fixture(scope="module")
def trained(taught):
    settings = TrainingSettings(model="ground", minutes=STEPS / 60, picture_px=192)
    return training.train(taught.parent / "ground.onnx", settings, [taught], 1, clock=itertools.count().__next__)


@pytest.fixture(scope="module")
def other_people(taught):
    return simulate(taught.parent / "other", SimulationSettings(**ROOM, take=2, duration_s=4, fps=10))


@pytest.fixture
def take(other_people, tmp_path):
    return shutil.copytree(other_people, tmp_path / "other")


def floor_of(results):
    return pl.read_csv(results / "floor" / "other.csv")


def mota(take, results):
    return floor_scores([tally([compare_points(read_tracks(take / "truth"), floor_of(results), 0.5)])], 0.5).mota


def spoil(paths):
    paths = list(paths)
    assert paths
    for path in paths:
        path.write_bytes(b"not a picture")


def test_training_reports_its_score_on_the_end_that_it_held_out(trained):
    assert (trained.frames, trained.pictures, trained.held_out_s) == (42, 126, (8.8, 10.0))
    assert trained.held_out.mota > 60 and f"MOTA {trained.held_out.mota:.1f}" in trained.summary


def test_other_people_are_tracked_without_depth_and_evaluate_reads_the_results(cli, trained, take, tmp_path):
    cli("annotate", take)
    cli("export", take, "--out", tmp_path / "export", "--no-images")
    shutil.rmtree(take / "annotations")
    spoil(path for folder in take.glob("*/depth") for path in sorted(folder.iterdir())[1:])
    done = cli("track", take, "--weights", trained.weights, "--out", tmp_path / "results", "--json")
    assert done.json["frames"] == 40 and "depth" not in done.err and not (take / "annotations").exists()
    assert mota(take, tmp_path / "results") > 50  # two walk; so short a training does not find the third, who sits
    scores = cli("evaluate", tmp_path / "export", "--results", tmp_path / "results", "--json").json
    assert scores["floor"]["idf1"] > 65 and scores["images"]["f1"] > 55 and not scores["missing"]


@pytest.mark.parametrize("method", ["dmct", "dmct-td"])
def test_the_papers_methods_find_people_too(trained, take, tmp_path, method):
    api.track(take, trained.weights, tmp_path / "results", api.load_settings(track={"method": method}))
    assert mota(take, tmp_path / "results") > 20


def test_a_camera_may_be_missing_and_its_earlier_boxes_go(trained, take, tmp_path):
    api.track(take, trained.weights, tmp_path / "results", end_s=1)
    description = yaml.safe_load((take / "session.yaml").read_text())
    del description["cameras"]["cam1"]
    (take / "session.yaml").write_text(yaml.safe_dump(description))
    results = api.track(take, trained.weights, tmp_path / "results")
    assert mota(take, results) > 40
    assert sorted(path.name for path in results.glob("*.txt")) == ["other-cam0.txt", "other-cam2.txt"]


def test_a_camera_whose_clock_is_off_is_named_and_left_out(cli, trained, tmp_path):
    take = simulate(tmp_path / "other", SimulationSettings(**ROOM, take=2, duration_s=24, fps=4))
    arguments = "track", take, "--weights", trained.weights, "--out", tmp_path / "results"
    assert "does not show" not in cli(*arguments).err
    description = yaml.safe_load((take / "session.yaml").read_text())
    description["cameras"]["cam1"]["time_offset_s"] = 1.0
    (take / "session.yaml").write_text(yaml.safe_dump(description))
    said = cli(*arguments).err
    assert said.count("does not show") == 1 and "add about -1.0 to its time_offset_s" in said
    boxes = [len(path.read_text().splitlines()) for path in sorted((tmp_path / "results").glob("*.txt"))]
    assert boxes[1] == 0 and min(boxes[0], boxes[2]) > 50


def test_online_results_do_not_depend_on_later_frames(trained, take, tmp_path):
    def first_rows(name, end_s, online):
        settings = api.load_settings(track={"online": online})
        return floor_of(api.track(take, trained.weights, tmp_path / name, settings, end_s=end_s)).filter(
            pl.col("frame") < 21
        )

    assert len(online := first_rows("a", None, True)) > 20 and online.equals(first_rows("b", 2.1, True))
    assert not first_rows("c", None, False).equals(first_rows("d", 2.1, False))


def test_an_interrupted_run_goes_on_and_gives_the_same(trained, take, tmp_path):
    def interrupt(title, done, total):
        if done:
            raise KeyboardInterrupt

    settings = api.load_settings(track={"interval_s": 0})
    with pytest.raises(KeyboardInterrupt):
        track(take, trained.weights, tmp_path / "a", settings, workers=1, progress=interrupt)
    assert not list((tmp_path / "a").glob("*.txt"))
    assert 0 < track(take, trained.weights, tmp_path / "a", settings).frames_detected <= 30
    assert floor_of(tmp_path / "a").equals(floor_of(track(take, trained.weights, tmp_path / "b", settings).folder))


def test_the_kind_of_box_that_annotate_is_set_to_does_not_reach_track(trained, take, tmp_path):
    usual = api.track(take, trained.weights, tmp_path / "usual")
    other = track(take, trained.weights, tmp_path / "other", api.load_settings(boxes={"volume": "cube"})).folder
    assert [path.read_text() for path in sorted(other.glob("*.txt"))] == [
        path.read_text() for path in sorted(usual.glob("*.txt"))
    ]


def test_damaged_and_blank_pictures_are_counted_and_passed_over(cli, trained, take, tmp_path):
    spoil(sorted((take / "cam0" / "color").iterdir())[10:14])
    for path in sorted((take / "cam1" / "color").iterdir())[:10]:
        cv2.imwrite(path, 0 * cv2.imread(path))
    done = cli("track", take, "--weights", trained.weights, "--out", tmp_path / "results", "--json")
    assert done.json["damaged_pictures"] == 2 + 5 and "cam1 had 5 blank" in done.err


def test_results_are_scored_in_the_frames_and_pixels_of_any_export(cli, trained, take, tmp_path):
    def scored(*options, status=0):
        cli("export", take, "--out", tmp_path / "export", "--no-images", *options)
        return cli("evaluate", tmp_path / "export", "--results", results, "--json", status=status)

    cli("annotate", take)
    results = api.track(take, trained.weights, tmp_path / "results", start_s=1)
    same, whole = scored("--start", 1).json["images"], scored()
    assert same["f1"] > 50 and "other 10 frames counts as missed" in whole.err
    assert whole.json["images"]["false_alarms"] == same["false_alarms"]
    for options in (["--every", 3, "--scale", 0.5], ["--test-share", 0.4]):
        assert scored("--start", 1, *options).json["images"]["f1"] == pytest.approx(same["f1"], abs=10)
    assert "one --boxes" in scored("--boxes", "visible", status=1).err
    namesake = shutil.copytree(take, tmp_path / "elsewhere" / take.name)
    assert "another folder" in cli("track", namesake, "--weights", trained.weights, "--out", results, status=1).err


def test_training_takes_the_corrections_and_ignore_regions(cli, taught, tmp_path):
    def moments():
        return training._read(training._split(training._clips([take], 1))[0], 192, 1, silent)

    take = shutil.copytree(taught, tmp_path / "take")
    before = moments()
    cli("edit", take, "delete", 1)
    cli("edit", take, "ignore", "--camera", "cam0", "--box", 0, 0, 639, 479, "--from", 0, "--to", 49)
    after = moments()
    assert sum(len(each.bodies) for each in after) < 0.8 * sum(len(each.bodies) for each in before)
    counted = [np.mean([each.shots[0].counted for each in own]) for own in (before, after)]
    assert counted[0] > 0.6 and counted[1] < 0.3


def test_refusals_name_their_cause(cli, trained, taught, take, tmp_path):
    def refusal(*arguments):
        return " ".join(cli(*arguments, status=1).err.split())

    assert "exists already" in refusal("train", taught, "--model", "ground", "--out", trained.weights)
    assert "Name the annotated sessions" in refusal("train", "--model", "ground", "--out", tmp_path / "new.onnx")
    assert "annotate" in refusal("train", take, "--model", "ground", "--out", tmp_path / "new.onnx")
    assert "holds depth weights" in refusal("track", take, "--weights", SHIPPED_WEIGHTS, "--out", tmp_path / "out")
    assert "holds ground weights" in refusal("annotate", take, "--weights", trained.weights)
    assert "is for labels" in refusal("track", take, "--weights", trained.weights, "--out", taught / "annotations")
