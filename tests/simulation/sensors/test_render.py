import numpy as np
import pytest

from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import look_at
from mmptrack.simulation.sensors.devices import MAKES
from mmptrack.simulation.sensors.raster import FAR_M
from mmptrack.simulation.sensors.render import Renderer, Triangles
from mmptrack.simulation.shapes import Finish, box, solid
from mmptrack.simulation.world import Person, WorldState

GREY = Finish((128, 128, 128), 1.0)
PINHOLE = Lens(200, 100, 100, 100, 99.5, 49.5)


def cast_rays(rays, triangles):
    """Depth by solving for every ray and triangle, with no culling."""
    nearest = np.full(len(rays), FAR_M)
    for a, b, c in triangles:
        system = np.stack(np.broadcast_arrays(rays, a - b, a - c), axis=-1)
        z, s, t = np.linalg.solve(system, a).T
        nearest = np.where((s >= 0) & (t >= 0) & (s + t <= 1) & (z > 0.02), np.minimum(nearest, z), nearest)
    return nearest


@pytest.mark.parametrize("make", ["NFOV_UNBINNED", "WFOV_UNBINNED", "kinect-v2"])
def test_pictures_equal_plain_ray_casting_for_triangles_of_any_size_and_place(make):
    rng = np.random.default_rng(0)
    lens = MAKES[make](rng).depth_lens
    sizes = np.repeat([0.04, 0.2, 0.6, 4], [80, 100, 30, 4])[:, None, None]
    triangles = rng.uniform((-3, -3, -0.5), (3, 3, 3), (len(sizes), 1, 3)) + rng.normal(size=(len(sizes), 3, 3)) * sizes
    triangles[-4:, :, 2] += 3
    mesh = solid(triangles.reshape(-1, 3), np.arange(3 * len(sizes), dtype=np.int32).reshape(-1, 3), GREY)
    drawn = Renderer(lens, np.eye(4), Triangles.still(mesh)).room.z_m
    v, u = rng.permutation(np.argwhere(np.isfinite(lens.rays[..., 0])))[:8000].T
    expected = cast_rays(lens.rays[v, u].astype(float), mesh.vertices[mesh.faces].astype(float))
    assert (expected < FAR_M).mean() > 0.3
    np.testing.assert_allclose(drawn[v, u], expected, rtol=1e-5)


def test_a_closed_room_shows_no_cracks():
    lens = MAKES["NFOV_UNBINNED"](np.random.default_rng(0)).depth_lens
    view = Renderer(lens, look_at((1, 1, 2), (3, 4, 0)), Triangles.still(box((0, 5), (0, 6), (0, 3), GREY)))
    assert view.room.z_m.max() < 8


def test_extents_count_hidden_parts_and_visible_parts_apart():
    def board(xs, z):
        return box(xs, (-0.4, 0.4), (z, z), GREY)

    people = [Person(7, board((-0.4, 0.4), 2), 0, 0, "stand"), Person(3, board((-0.6, -0.2), 1), 0, 0, "stand")]
    people.append(Person(9, board((0, 1), -1), 0, 0, "stand"))
    view = Renderer(PINHOLE, np.eye(4), Triangles.still(board((0.1, 0.5), 1)))
    _, (far, near, behind) = view.render(Triangles.of(WorldState(tuple(people), (board((-0.2, -0.1), 1),))))
    assert far.tolist() == [[80, 30, 119, 69, 1600], [90, 30, 109, 69, 800]]
    assert near.tolist() == [[40, 10, 79, 89, 3200]] * 2
    assert behind[:, 4].tolist() == [0, 0]
    assert (view.room.z_m < FAR_M).sum() == 3200, "what moves must leave the room's picture alone"
