import pytest
from bags import RealSenseCamera, RosCamera, copy_as_bags

from mmptrack.annotations.tables import read_tracks
from mmptrack.pipeline.annotate import annotate
from mmptrack.settings import Settings
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.recording import simulate


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    settings = SimulationSettings(
        seed=31, duration_s=2, people=3, cameras=2, sensor="structured-light", format="folders"
    )
    folder = simulate(tmp_path_factory.mktemp("folders") / "take", settings)
    annotate(folder, Settings(), workers=1)
    return folder


@pytest.mark.parametrize(
    ("container", "layout", "together"),
    [("bag", RealSenseCamera, False), ("db3-zstd-folder", RealSenseCamera, False), ("bag-lz4", RosCamera, True)],
)
def test_each_container_gives_the_tracks_of_the_folders(folders, tmp_path, cli, container, layout, together):
    take = copy_as_bags(folders, tmp_path / "take", container, layout=layout, together=together)
    assert "Warning" not in cli("annotate", take, "--workers", 2).err
    expected = read_tracks(folders / "annotations")
    assert len(expected) > 50 and read_tracks(take / "annotations").equals(expected)


def test_a_cluster_reads_bags_too(folders, tmp_path, cli):
    distributed = pytest.importorskip("distributed", reason="needs the cluster extra")
    take = copy_as_bags(folders, tmp_path / "take", "mcap-folder", together=True)
    with distributed.LocalCluster(n_workers=1, processes=False, dashboard_address=None) as cluster:
        cli("annotate", take, "--scheduler", cluster.scheduler_address)
    assert read_tracks(take / "annotations").equals(read_tracks(folders / "annotations"))
