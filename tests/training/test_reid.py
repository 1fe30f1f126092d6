import itertools
import shutil

import cv2
import numpy as np
import polars as pl
import pytest
from export import rig

torch = pytest.importorskip("torch", reason="needs the train extra")

import timm  # noqa: E402
from safetensors.torch import save_file  # noqa: E402

from mmptrack.annotations.store import open_annotations  # noqa: E402
from mmptrack.appearance.market import crops_in, read_crop  # noqa: E402
from mmptrack.appearance.network import ReidNetwork  # noqa: E402
from mmptrack.detection.depth.network import SHIPPED_WEIGHTS  # noqa: E402
from mmptrack.progress import silent  # noqa: E402
from mmptrack.review.matches import Cast  # noqa: E402
from mmptrack.settings.train import TrainingSettings  # noqa: E402
from mmptrack.training.reid import train as training  # noqa: E402
from mmptrack.training.reid.crops import Crops, load_crops  # noqa: E402
from mmptrack.training.reid.fit import identity_loss, triplet_loss  # noqa: E402
from mmptrack.training.reid.model import load_weights  # noqa: E402


def write_crops(folder, people, seed):
    """Three garments each, before a wall of any colour, in two cameras."""
    rng = np.random.default_rng(seed)
    folder.mkdir(exist_ok=True)
    for person in range(1, people + 1):
        outfit = rng.integers(256, size=(3, 1, 3)).repeat(40, axis=0)
        for camera, frame in itertools.product((1, 2), range(3)):
            crop = np.full((128, 64, 3), rng.integers(256, size=3), np.uint8)
            crop[4:124, 16:48] = outfit
            cv2.imwrite(str(folder / f"{person:04d}_c{camera}s1_{frame:06d}_00.jpg"), crop)
    return folder


def train(out, folders, steps, **settings):
    clock = itertools.count().__next__
    return training.train(out, TrainingSettings(model="reid", minutes=steps / 60, **settings), folders, 1, clock=clock)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """From a random trunk, which needs no download."""
    folder = write_crops(tmp_path_factory.mktemp("reid"), 50, seed=0)
    torch.manual_seed(0)
    save_file(timm.models.resnet18().state_dict(), folder / "model.safetensors")
    return train(folder / "reid.onnx", [folder], 25, trunk=folder)


def test_weights_from_a_folder_of_crops_tell_other_people_apart(cli, trained, tmp_path):
    assert (trained.people, trained.crops, trained.held_out, trained.score.queries) == (45, 270, "people", 30)
    assert f"mAP {trained.score.map:.1f}" in trained.summary
    scores = cli("evaluate", write_crops(tmp_path, 20, seed=1), "--results", trained.weights, "--json").json["reid"]
    assert scores["queries"] == 120 and scores["map"] > 80


def test_adapting_starts_from_the_network_that_was_stored(trained, tmp_path, monkeypatch):
    crops = np.stack([read_crop(path) for path in crops_in(write_crops(tmp_path, 3, seed=2))])
    stored, adapted = load_weights(trained.weights).eval(), []
    with torch.no_grad():
        cosines = (stored(torch.tensor(crops)).numpy() * ReidNetwork(trained.weights).embed(crops)).sum(axis=1)
    assert cosines.min() > 0.95

    def save(net, out, _):
        adapted.append(net)
        shutil.copy(trained.weights, out)

    monkeypatch.setattr(training, "save_weights", save)
    train(tmp_path / "adapted.onnx", [tmp_path], 2, start_from=trained.weights)
    assert 0 < (adapted[0].stages[0][0].conv1.weight - stored.stages[0][0].conv1.weight).abs().max() < 1e-3


def test_what_cannot_be_trained_on_is_refused_and_no_file_is_overwritten(cli, trained, tmp_path):
    def refusal(*arguments, out=tmp_path / "new.onnx"):
        return cli("train", *arguments, "--model", "reid", "--out", out, status=1).err

    start = "--start-from", trained.weights
    assert "exists already" in refusal(tmp_path, out=trained.weights)
    assert "Name the annotated sessions" in refusal()
    assert "holds depth weights" in refusal(tmp_path, "--start-from", SHIPPED_WEIGHTS)
    assert "0001_c1s1" in refusal(tmp_path, *start)
    assert "two or more" in refusal(write_crops(tmp_path, 1, seed=0), *start)
    (tmp_path / "0002_c1s1_000000_00.jpg").write_text("not a picture")
    assert "0002_c1s1_000000_00.jpg is damaged" in refusal(tmp_path, *start)
    assert not (tmp_path / "new.onnx").exists()


def test_crops_of_sessions_follow_the_corrections_and_the_names(cli, tmp_path):
    monday = rig.make_session(tmp_path / "monday")
    tuesday = shutil.copytree(monday, tmp_path / "tuesday")
    for day in (monday, tuesday):
        cli("edit", day, "delete", 5)
        cli("edit", day, "name", 1, "Red" if day == monday else "red")
    crops, strangers = load_crops([tmp_path], 1, silent)
    paints = [tuple(np.median(crops.pictures[crops.person == n, 64, 32], axis=0).round(-2) > 0) for n in range(3)]
    red = paints.index((False, False, True))
    assert len(strangers) == 3 and paints.count((False, True, False)) == 2
    assert strangers.sum() == 4 and strangers[red].sum() == 2  # the two in green may be one person


def test_people_who_may_be_one_are_not_pushed_apart():
    features, people = torch.eye(2)[[0, 0, 0, 0]], torch.tensor([0, 0, 1, 1])
    unknown, rivals = torch.zeros(2, 2, dtype=bool), ~torch.eye(2, dtype=bool)
    assert identity_loss(features, features[:2], people, unknown) == triplet_loss(features, people, unknown) == 0
    assert identity_loss(features, features[:2], people, rivals) == pytest.approx(np.log(2))
    assert triplet_loss(features, people, rivals) == pytest.approx(np.log(2))


def test_time_is_held_out_where_an_unseen_id_may_be_a_seen_person():
    crops = Crops(None, np.arange(60).repeat(10), np.zeros(600, int))
    strangers = np.kron(np.eye(2), np.ones((30, 30))) > np.eye(60)
    kind, held = training.hold_out(crops, strangers, np.random.default_rng(0))
    assert kind == "time" and (held.reshape(60, 10) == (np.arange(10) >= 8)).all()


def test_the_weights_describe_people_for_the_tracker_and_for_other_sessions(cli, trained, tmp_path):
    plain = tmp_path / "data" / "plain"
    options = "--seed", 31, "--duration", 2, "--fps", 5, "--people", 3, "--cameras", 2, "--sensor", "NFOV_2X2BINNED"
    cli("simulate", plain, *options)
    assert "holds depth weights" in cli("annotate", plain, "--reid", SHIPPED_WEIGHTS, status=1).err
    cli("annotate", plain)
    described = shutil.copytree(plain, plain.with_name("described"))
    assert "same --color and --reid" in cli("annotate", plain, "--reid", trained.weights, "--start", 1, status=1).err
    cli("annotate", described, "--reid", trained.weights)
    assert pl.read_csv(described / "annotations/tracks.csv").equals(pl.read_csv(plain / "annotations/tracks.csv"))

    with_weights, without = (Cast(open_annotations(folder)) for folder in (described, plain))
    by_color = without.log_odds(without)
    assert with_weights.log_odds(without) == pytest.approx(by_color, abs=0.01)
    gains = with_weights.log_odds(with_weights) - by_color
    assert len(gains) == 3 and (gains.diagonal() > 6).all() and (gains.argmax(axis=1) == range(3)).all()
    assert gains[~np.eye(3, dtype=bool)].max() < 5.5
