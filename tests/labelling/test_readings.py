import numpy as np

from mmptrack.depth.background import learn_background
from mmptrack.depth.view import DepthView
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import look_at
from mmptrack.geometry.shapes import FIGURE
from mmptrack.labelling.readings import owned_points, without_still_people

VIEW = DepthView(Lens(80, 60, 100, 100, 40, 30), look_at((0, -3, 1.2), (0, 0, 1.2)))
HERE, AWAY = (np.array([[x_m, 0, 0, 1.8]]) for x_m in (0.0, 2.0))


def test_what_the_background_holds_is_a_person_only_if_it_never_shows_without_them():
    depth = np.full((60, 80), 4000, np.uint16)
    depth[25:40, 37:43] = 2900
    background = learn_background(depth[None], 0.001)

    def owned(*places):
        room = without_still_people(VIEW, background, [(depth, bodies, FIGURE[None]) for bodies in places])
        return np.count_nonzero(owned_points(VIEW, room, depth, HERE, FIGURE[None]).owners == 0)

    assert owned(HERE, HERE, HERE) == 15 * 6
    assert owned(HERE, HERE, AWAY) == 0
