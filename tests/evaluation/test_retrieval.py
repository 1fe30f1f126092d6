import numpy as np
import polars as pl
import pytest
from export import rig
from scipy.spatial.distance import cdist

from mmptrack import api
from mmptrack.appearance.market import ROOT
from mmptrack.errors import MmptrackError
from mmptrack.evaluation.retrieval import read_features


@pytest.fixture(scope="module")
def crops(original, tmp_path_factory):
    """The export, and its queries and gallery."""
    settings = api.load_settings(export={"format": "reid", "every": 1, "val_share": 0.6})
    out = api.export(original, tmp_path_factory.mktemp("reid") / "out", settings)
    return out, *(sorted(out.glob(f"*/*/{part}/*.jpg")) for part in ("query", "bounding_box_test"))


@pytest.mark.parametrize(("distance", "suffix"), [("euclidean", ".npz"), ("cosine", ".csv")])
def test_map_and_ranks_are_torchreids(cli, crops, readers, tmp_path, distance, suffix):
    out, queries, gallery = crops
    paths, file = [*queries, *gallery], tmp_path / f"features{suffix}"
    people, cameras = np.array([(int(path.name[:4]), int(path.name[6])) for path in paths]).T
    features = np.random.default_rng(0).normal(0, 1, (len(paths), 12)) + 0.15 * people[:, None]
    if suffix == ".npz":
        np.savez(file, names=[str(path) for path in paths[::-1]], features=features[::-1])
    else:
        table = pl.DataFrame(features, [f"feature_{n}" for n in range(12)])
        table.with_columns(name=pl.Series([path.name for path in paths])).write_csv(file)
    (tmp_path / "settings.yaml").write_text(f"evaluation: {{reid_distance: {distance}}}")
    ours = cli("evaluate", out, "--results", file, "--json", "--config", tmp_path / "settings.yaml").json["reid"]
    arrays = (
        cdist(*np.split(features, [len(queries)]), distance),
        *np.split(people, [len(queries)]),
        *np.split(cameras, [len(queries)]),
    )
    curve, mean_precision = readers("torchreid_ranking", *(array.tolist() for array in arrays[:5]), 20)
    assert ours["map"] == pytest.approx(100 * mean_precision) and 30 < ours["map"] < 90
    assert ours["ranks"] == pytest.approx({str(rank): 100 * curve[rank - 1] for rank in (1, 5, 10, 20)})
    assert "Rank-1" in cli("evaluate", out, "--results", file).out


def test_equal_features_gain_nothing_and_missing_or_broken_ones_are_refused(cli, crops, tmp_path):
    out, queries, gallery = crops
    names, file = [path.name for path in (*queries, *gallery)], tmp_path / "features.npz"
    np.savez(file, names=names, features=np.ones((len(names), 4)))
    assert api.evaluate(out, file)["reid"]["ranks"][1] == 0
    for arrays, message in (
        ({"names": names[1:], "features": np.ones((len(names) - 1, 4))}, f"such as {names[0]}"),
        ({"names": names, "features": np.full((len(names), 4), np.nan)}, "finite numbers"),
        ({"features": np.ones((len(names), 4))}, "needs the arrays"),
    ):
        np.savez(file, **arrays)
        assert message in cli("evaluate", out, "--results", file, status=1).err


def test_features_that_unpack_to_more_than_the_limit_are_refused(tmp_path, monkeypatch):
    np.savez_compressed(tmp_path / "features.npz", names=["a"], features=np.ones((1, 1000)))
    monkeypatch.setattr("mmptrack.evaluation.retrieval.MAX_TABLE_BYTES", 4000)
    with pytest.raises(MmptrackError, match="more than the limit"):
        read_features(tmp_path / "features.npz")


def test_withheld_crops_name_nobody_and_only_the_private_folder_scores_them(cli, original, readers, tmp_path):
    public, private, file = tmp_path / "public", tmp_path / "private", tmp_path / "features.npz"
    options = "--format", "reid", "--every", 2, "--groups", "--out", public, "--withhold", private
    assert "no test labels" in cli("export", original, *options, "--val-share", 0, status=1).err
    cli("export", original, *options, "--val-share", 0.6)
    people = {path.read_bytes(): int(path.name[:4]) for path in private.rglob("*.jpg")}
    trained, tested = ([path for path in public.rglob("*.jpg") if ("train" in path.parent.name) == t] for t in (1, 0))
    assert trained and all(int(path.name[:4]) == people[path.read_bytes()] for path in trained)
    assert {path.name[:4] for path in tested} == {"0000"} and not (public / "groups").exists()
    assert len({path.name[9:] for path in tested}) == len(tested)  # nor do two of one frame share a number
    assert len(readers("datumaro_items", public / ROOT, "market1501")) == len(trained + tested)
    np.savez(file, names=[path.name for path in tested], features=[[people[path.read_bytes()]] for path in tested])
    assert api.evaluate(private, file)["reid"]["map"] == 100
    assert "are withheld" in cli("evaluate", public, "--results", file, status=1).err


def test_groups_are_as_near_as_the_best_matching_of_their_members(cli, tmp_path):
    """Only the last beats its own. By their means the second would tie, and by the nearest pair the third win."""
    gallery = [12, -2], [5, 5], [0, 40], [1, 9]
    pictures = [("query", 1, [0, 10]), *(("bounding_box_test", *each) for each in enumerate(gallery, 1))]
    rows = []
    for picture, (part, group, features) in enumerate(pictures):
        (tmp_path / part).mkdir(exist_ok=True)
        for member, feature in enumerate(features):
            name = f"{10 * group + member:04d}_c{1 + (part != 'query')}s1_000000_00.jpg"
            (tmp_path / part / name).touch()
            rows.append((name, group, picture, feature))
    table = pl.DataFrame(rows, ["name", "group", "picture", "feature_0"], orient="row")
    (tmp_path / "groups").mkdir()
    table.drop("feature_0").write_csv(tmp_path / "groups/crops.csv")
    table.select("name", "feature_0").write_csv(file := tmp_path / "features.csv")
    scores = api.evaluate(tmp_path, file)["groups"]
    assert (scores["queries"], scores["gallery"], scores["map"]) == (1, 4, 50)
    assert (scores["ranks"][1], scores["ranks"][5]) == (0, 100)
    assert "1 queries against 4 pictures of groups" in cli("evaluate", tmp_path, "--results", file).out


def test_a_reid_export_lists_the_crops_of_its_groups(cli, session, out, tmp_path):
    people = rig.people()
    five = people["id"] == 5
    people["x_m"][five], people["y_m"][five] = -0.4, -2.0 + 0.21 * people["frame"][five]  # beside 1
    rig.annotate(session, rows=people)
    cli("export", session, "--out", out, "--format", "reid", "--groups", "--every", 1, "--val-share", 0.6)
    table = pl.read_csv(out / "groups/crops.csv")
    exported = {path.name for path in out.glob("*/*/*/*.jpg")}
    assert set(table["name"]) <= exported and set(table["name"].str.slice(0, 4)) == {"0001", "0005"}
    assert table.group_by("picture").agg(pl.col("name").str.slice(4).n_unique())["name"].max() == 1
    names = sorted(exported)
    np.savez(tmp_path / "features.npz", names=names, features=[[float(name[:4])] for name in names])
    assert api.evaluate(out, tmp_path / "features.npz")["groups"]["map"] == 100
