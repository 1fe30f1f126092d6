import numpy as np

from mmptrack.depth.background import learn_background


def test_someone_who_lingers_where_the_room_gives_no_reading_is_not_the_room_but_a_flickering_monitor_is():
    samples = np.zeros((24, 240, 320), np.uint16)
    samples[:14, 60:200, 40:90] = 6000
    samples[::2, 100:124, 200:232] = 3000
    depth = learn_background(samples, 0.001).depth
    assert not depth[:, :150].any()
    assert (depth[100:124, 200:232] == 3000).all()
