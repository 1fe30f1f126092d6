import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs the train extra")

from mmptrack.detection.depth.network import SHIPPED_WEIGHTS, Network  # noqa: E402
from mmptrack.geometry.shapes import support_of  # noqa: E402
from mmptrack.progress import silent  # noqa: E402
from mmptrack.training.depth.corrected import corrected_examples  # noqa: E402
from mmptrack.training.depth.fit import Pool, fit, mirrored  # noqa: E402
from mmptrack.training.depth.model import BodyNet  # noqa: E402
from mmptrack.training.depth.simulated import simulated_examples  # noqa: E402
from mmptrack.training.depth.weights import load_onnx  # noqa: E402


@pytest.fixture(scope="module")
def examples():
    return simulated_examples((5, 1, 2), None, None)


@pytest.mark.parametrize("choice", range(8))
def test_a_mirrored_crop_keeps_its_answers(choice):
    def batch(points):
        crop = np.histogram2d(points[:, 0], points[:, 1], 50, [(-0.5, 0.5)] * 2)[0]
        fields = crop[None], 1.0, [*points[:, :2].mean(axis=0), 0, 1], support_of(points, -1, 1)
        return tuple(torch.tensor(np.array([field])) for field in fields)

    points = np.random.default_rng(0).normal((0.1, 0.2, 0), (0.05, 0.1, 0.5), (300, 3))
    turned = points * (-1 if choice & 1 else 1, -1 if choice & 2 else 1, 1)
    for ours, expected in zip(
        mirrored(batch(points), choice), batch(turned[:, [1, 0, 2]] if choice & 4 else turned), strict=True
    ):
        assert ours.numpy() == pytest.approx(expected.numpy(), abs=1e-6)


def test_a_full_pool_keeps_its_hard_negatives_and_its_share_of_people(examples):
    pool = Pool(2 * len(examples.crops), torch.device("cpu"))
    pool.add(examples)
    pool.add(examples)
    hard = np.flatnonzero(examples.person == 0)[:10]
    pool.error[:] = 0
    pool.error[hard] = 0.9
    pool.add(examples)
    assert (pool.error[hard] > 0.8).all()
    assert pool.fields[1].sum() == 2 * examples.person.sum()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(
            (f"--model reid --{name} x", f"--{name} is not for --model reid")
            for name in ("furniture", "motions", "bodies")
        ),
        ("--model ground --start-from x", "--start-from is not for --model ground"),
        ("--motions x --bodies y", "only one of them"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(cli, tmp_path, options, message):
    assert message in cli("train", tmp_path, *options.split(), "--out", tmp_path / "new.onnx", status=1).err


def test_a_new_network_learns(examples):
    torch.manual_seed(0)
    pool, ticks = Pool(64, torch.device("cpu")), iter(range(1000))
    pool.add(examples)

    def trained(net, steps):
        return fit(net, pool, lambda: None, steps, 3e-3, silent, clock=lambda: next(ticks))

    first = trained(BodyNet(), 1)
    assert trained(trained(first.net, 40).net, 1).loss < 0.85 * first.loss


def test_stored_weights_load_back_into_the_same_network(examples):
    people = examples.crops[examples.person > 0]
    with torch.no_grad():
        body = load_onnx(SHIPPED_WEIGHTS)(torch.tensor(people))[1].numpy()
    assert np.median(np.abs(body - Network()(people).body)) < 0.01


def test_fine_tuning_learns_from_the_corrections_and_gives_weights_that_annotate(cli, tmp_path):
    take, weights = tmp_path / "take", tmp_path / "mine.onnx"
    cli("simulate", take, "--seed", 31, "--duration", 1, "--people", 3, "--cameras", 2, "--sensor", "NFOV_2X2BINNED")
    people = cli("annotate", take, "--json").json["sessions"][0]["people"]
    before = corrected_examples(take, 15, np.random.default_rng(0)).person.sum()
    cli("edit", take, "delete", 1)
    assert 0 < corrected_examples(take, 15, np.random.default_rng(0)).person.sum() < 0.85 * before
    cli("edit", take, "undo")

    cli("train", take, "--minutes", 0.02, "--out", weights, "--workers", 2)
    assert weights.read_bytes() != SHIPPED_WEIGHTS.read_bytes()
    assert cli("annotate", take, "--weights", weights, "--json").json["sessions"][0]["people"] == people
    assert "exists already" in cli("train", "--out", weights, status=1).err
