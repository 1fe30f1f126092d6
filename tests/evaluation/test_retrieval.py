import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import cdist

from mmptrack import api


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
