import numpy as np
import pytest

from mmptrack.simulation.world import Floor, Seat


@pytest.fixture(scope="session")
def floor():
    """10 x 8 m, with two shelves, a bench, a bed and a closet that serves as the exit."""
    free = np.ones((200, 160), bool)
    free[40:52, 30:120] = free[80:92, 30:120] = False
    free[140:170, 60:70] = free[130:170, 4:22] = False
    free[176:180, 100:120] = free[176:180, 140:] = free[176:, 100:104] = False
    seats = (Seat(7.3, 3.25, np.pi / 2, 0.45), Seat(8.2, 3.25, np.pi / 2, 0.45), Seat(7.5, 0.65, 0, 0.5, lying=True))
    return Floor((0.0, 0.0), 0.05, free, seats, ((9.5, 7.5),))


@pytest.fixture(scope="session")
def on_free_floor(floor):
    def check(points):
        cells = np.floor(np.asarray(points)[..., :2] / floor.cell_m).astype(int)
        return np.pad(floor.free, 40)[cells[..., 0] + 40, cells[..., 1] + 40]

    return check
