"""A session's depth cameras under one calibration."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mmptrack.depth.background import sample_depth
from mmptrack.depth.view import DepthView
from mmptrack.rows import spread_indices
from mmptrack.session.calibration import Calibration
from mmptrack.session.camera import DepthStream
from mmptrack.session.session import Session


@dataclass(frozen=True, eq=False)
class DepthRig:
    session: Session
    calibration: Calibration

    @cached_property
    def streams(self) -> dict[str, DepthStream]:
        return {name: camera.depth for name, camera in self.session.cameras.items() if camera.depth is not None}

    @cached_property
    def views(self) -> dict[str, DepthView]:
        return {
            name: DepthView(stream.lens, self.calibration.world_from_depth(self.session.cameras[name]), stream.unit_m)
            for name, stream in self.streams.items()
        }

    @cached_property
    def running(self) -> dict[str, range]:
        """For each camera, the frames from its first picture to its last."""
        frames = {name: np.flatnonzero(indices >= 0) for name, indices in self.session.timeline.depth.items()}
        return {name: range(seen[0], seen[-1] + 1) if len(seen) else range(0) for name, seen in frames.items()}

    def read(self, frame: int) -> list[NDArray[np.uint16] | None]:
        """Each camera's picture of that frame, if it has a sound one."""
        indices = (int(self.session.timeline.depth[name][frame]) for name in self.streams)
        return [None if n < 0 else stream.read(n) for n, stream in zip(indices, self.streams.values(), strict=True)]

    def sample(self, name: str, frames: NDArray[np.intp]) -> NDArray[np.uint16]:
        """One camera's pictures of those frames."""
        return sample_depth(self.streams[name], self.session.timeline.depth[name][frames].tolist())

    def frames_of(self, name: str, frames: range) -> NDArray[np.intp]:
        """Those in which that camera has a picture."""
        return frames.start + np.flatnonzero(self.session.timeline.depth[name][frames.start : frames.stop] >= 0)

    def spread(self, name: str, frames: range, count: int) -> NDArray[np.intp]:
        """At most that many of one camera's frames, evenly spread."""
        own = self.frames_of(name, frames)
        return own[spread_indices(len(own), count)]
