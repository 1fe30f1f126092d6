import numpy as np

from mmptrack.depth.background import learn_background
from mmptrack.depth.view import DepthView
from mmptrack.detection.depth.crops import CHANNELS, CROP, cut_crops
from mmptrack.fusion.room import Room
from mmptrack.fusion.scene import Scene
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import look_at

OVERHEAD = DepthView(Lens(320, 240, 300, 300, 159.5, 119.5), look_at((0, 0, 4.01), (0, 0, 0)))
MIDDLE = CROP // 2


def floor(slab_m=0.0):
    """With a slab over the origin, a centimetre above that height."""
    depth = np.full((240, 320), 4000, np.uint16)
    depth[100:140, 140:180] = 4000 - round(1000 * slab_m)
    return depth


def crops_of(before, now, shifts=((0, 0),)):
    scene = Scene(Room.build([OVERHEAD], [learn_background(before[None], 0.001)], 10))
    scene.fuse([now])
    return cut_crops(scene, scene.room.grid.cells(np.array([[0.01, 0.01]])) + shifts)


def middle_of(before, now):
    """The channels that are not 0."""
    return {channel: value for channel, value in enumerate(crops_of(before, now)[0, :, MIDDLE, MIDDLE]) if value}


def test_something_new_shows_in_both_height_maps_and_in_its_bands():
    assert middle_of(floor(), floor(1.5)) == {0: 76, 1: 76, 9: 1, 15: 1}


def test_furniture_shows_only_in_the_channels_of_the_whole_scene():
    assert middle_of(floor(0.7), floor(0.7)) == {0: 36, 4: 1}


def test_furniture_that_was_taken_away_is_not_in_the_crop():
    assert middle_of(floor(0.7), floor()) == {}


def test_what_hangs_under_the_ceiling_is_left_out():
    assert middle_of(floor(), floor(2.22))[0] == 112
    assert middle_of(floor(), floor(2.24)) == {}


def test_each_crop_is_centred_on_its_cell_with_x_down_the_rows():
    crops = crops_of(floor(), floor(1.5), [(0, 0), (10, -4)])
    assert crops.shape == (2, CHANNELS, CROP, CROP)
    centres = [np.argwhere(crop[1]).mean(axis=0) + 0.5 for crop in crops]
    np.testing.assert_allclose(centres, [(MIDDLE, MIDDLE), (MIDDLE - 10, MIDDLE + 4)], atol=0.4)
