from typing import get_args

import numpy as np
import pytest
from scipy import ndimage

from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import look_at
from mmptrack.settings.simulate import RoomKind
from mmptrack.simulation.rooms.kinds import KINDS, make_room
from mmptrack.simulation.rooms.layout import HEADROOM_M, cell_centres, cells_of
from mmptrack.simulation.sensors.render import Renderer, Triangles

NARROW = Lens(9, 9, 60, 60, 4, 4)


def test_the_settings_offer_every_kind():
    assert set(get_args(RoomKind)) == set(KINDS)


@pytest.mark.parametrize("kind", KINDS)
def test_people_can_walk_from_the_room_to_every_exit(kind):
    for seed in range(3):
        room = make_room(kind, np.random.default_rng(seed))
        areas, _ = ndimage.label(ndimage.distance_transform_edt(room.floor.free) * room.floor.cell_m > 0.23)
        largest = np.bincount(areas[room.inside & (areas > 0)]).argmax()
        assert {areas[tuple(cells_of(room.floor, spot))] for spot in room.floor.exits} == {largest}


@pytest.mark.parametrize("kind", ["office", "home", "shop"])
def test_free_floor_has_nothing_on_it_up_to_head_height(kind):
    rng = np.random.default_rng(2)
    room = make_room(kind, rng, clutter=1)
    scene, spots = Triangles.still(room.mesh), cell_centres(room.floor, ndimage.binary_erosion(room.floor.free))
    for x, y in rng.choice(spots, 150):
        view = Renderer(NARROW, look_at((x, y, HEADROOM_M), (x, y, 0)), scene)
        assert view.room.z_m[4, 4] == pytest.approx(HEADROOM_M, abs=0.001)


def test_no_place_in_the_room_has_a_view_of_an_exit():
    rng = np.random.default_rng(0)
    room = make_room("bare", rng)
    scene = Triangles.still(room.mesh)
    for spot in room.floor.exits:
        head = np.array([*spot, 1.7])
        for eye in rng.uniform(0.1, (room.width_m - 0.1, room.length_m - 0.1, 2.7), (100, 3)):
            assert not Renderer(NARROW, look_at(eye, head), scene).sees(head[None])[0]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("size_m", [(2.5, 2.5), (2.5, 20)])
def test_every_kind_fits_the_smallest_sizes_allowed(kind, size_m):
    room = make_room(kind, np.random.default_rng(0), size_m)
    assert (room.floor.free & room.inside).sum() * room.floor.cell_m**2 > 2
