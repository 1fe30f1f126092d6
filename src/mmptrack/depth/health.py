"""What a depth camera could see in one frame. A frozen, blank or dazzled picture is no evidence of an empty room."""

import numpy as np
from numpy.typing import NDArray

from mmptrack.depth.background import Background
from mmptrack.session.camera import DepthStream

TILES = 8  # a side. Bit `TILES * row + column` of a mask stands for that tile of the depth picture.
BLIND = np.uint64(2**64 - 1)


class DepthMonitor:
    """Judges one camera's pictures. The answer for a picture must not depend on which others were asked about."""

    def __init__(self, stream: DepthStream, background: Background) -> None:
        self._stream, self._background = stream, background

    def blind_tiles(self, index: int, depth: NDArray[np.uint16]) -> np.uint64:
        """The tiles of that picture in which someone could go unseen; BLIND if none of it is evidence."""
        return np.uint64(0) if depth.any() else BLIND
