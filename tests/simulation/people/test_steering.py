import numpy as np

from mmptrack.simulation.people.ground import Ground
from mmptrack.simulation.people.steering import Crowd


def crowd_at(floor, *places):
    crowd = Crowd(Ground(floor), len(places))
    crowd.position[:], crowd.present[:] = places, True
    return crowd


def test_two_people_head_on_pass_each_other(floor):
    crowd = crowd_at(floor, (5.8, 2), (5.8, 6))
    crowd.wish[:] = (0, 1), (0, -1)
    for _ in range(45):
        crowd.step()
        assert np.linalg.norm(crowd.position[0] - crowd.position[1]) > 0.42
    assert crowd.position[0, 1] > 5.5
    assert crowd.position[1, 1] < 2.5


def test_a_cart_stops_at_a_shelf(floor):
    crowd = crowd_at(floor, (0.4, 4))
    crowd.cart[0], crowd.ahead_m[0], crowd.front_radius_m[0], crowd.wish[0] = True, 0.8, 0.38, (1, 0)
    for _ in range(40):
        crowd.step()
    assert 1.9 < crowd.position[0, 0] + 0.8 + 0.38 < 2.03
