import pytest

from mmptrack.errors import MmptrackError
from mmptrack.simulation.rooms.catalogue import load_furniture

trimesh = pytest.importorskip("trimesh", reason="reading meshes needs the [train] extra")


def test_the_held_out_meshes_and_the_others_split_the_folder(tmp_path):
    (tmp_path / "box").mkdir()
    for n in range(1, 51):
        trimesh.creation.box((1, 1, n / 10)).export(tmp_path / "box" / f"box{n}.ply")
    kept, held = (
        {round(float(mesh.vertices[:, 2].max()) * 10) for mesh in load_furniture(tmp_path, held_out)["box"]}
        for held_out in (False, True)
    )
    assert kept ^ held == set(range(1, 51))
    assert 5 <= len(held) <= 15


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a mesh"),
        (b"a shopping list\n", "not a mesh"),
        (trimesh.creation.box().export(file_type="ply")[:-30], "not a mesh"),
        (trimesh.PointCloud([[0, 0, 0], [1, 1, 1]]).export(file_type="ply"), "not a mesh"),
        (trimesh.creation.box((500, 500, 900)).export(file_type="ply"), "in metres"),
    ],
    ids=["empty", "text", "cut short", "points", "millimetres"],
)
def test_a_bad_mesh_is_named(tmp_path, content, cause):
    (tmp_path / "chair").mkdir()
    (tmp_path / "chair" / "odd.ply").write_bytes(content)
    with pytest.raises(MmptrackError, match=rf"odd\.ply.*{cause}"):
        load_furniture(tmp_path, held_out=True)


def test_a_folder_without_meshes_is_refused(tmp_path):
    with pytest.raises(MmptrackError, match="no training furniture"):
        load_furniture(tmp_path)
