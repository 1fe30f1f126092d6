"""A session's depth cameras under one calibration."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mmptrack.depth.background import Background, sample_depth
from mmptrack.depth.health import DepthMonitor
from mmptrack.depth.live import LiveBackground, live_background
from mmptrack.depth.view import DepthView
from mmptrack.depth.viewpoint import Viewpoint, viewpoints
from mmptrack.rows import frames_with, indices_at_rate
from mmptrack.session.calibration import Calibration
from mmptrack.session.camera import DepthStream
from mmptrack.session.session import Session

GAP_S, _GAP_PERIODS = 0.5, 2.5  # a camera that misses more than both has paused, and not just dropped pictures
_SCREENING_RATE, _SCREENING_SAMPLES = 1.0, 24


@dataclass(frozen=True, eq=False)
class Running:
    """The frames from a camera's first picture to its last, less its long gaps."""

    flags: NDArray[np.bool_]

    @staticmethod
    def of(indices: NDArray[np.int32], fps: float) -> "Running":
        flags, own = indices >= 0, np.flatnonzero(indices >= 0)
        if len(gaps := np.diff(own)):
            flags[own[0] : own[-1]] |= np.repeat(gaps <= max(GAP_S * fps + 1, _GAP_PERIODS * np.median(gaps)), gaps)
        return Running(flags)

    def __contains__(self, frame: int) -> bool:
        return bool(self.flags[frame])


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
    def running(self) -> dict[str, Running]:
        timeline = self.session.timeline
        return {name: Running.of(indices, timeline.fps) for name, indices in timeline.depth.items()}

    def room_m(self, backgrounds: Mapping[str, Background]) -> dict[str, NDArray[np.float32]]:
        """Each camera's picture of the empty room, in metres."""
        return {name: each.depth * np.float32(self.streams[name].unit_m) for name, each in backgrounds.items()}

    def viewpoints(self, backgrounds: Mapping[str, Background]) -> dict[str, Viewpoint]:
        """Of every camera, with or without depth."""
        return viewpoints(self.session.cameras, self.calibration, self.room_m(backgrounds))

    def read(self, frame: int) -> list[NDArray[np.uint16] | None]:
        """Each camera's picture of that frame, if it has a sound one."""
        indices = (int(self.session.timeline.depth[name][frame]) for name in self.streams)
        return [None if n < 0 else stream.read(n) for n, stream in zip(indices, self.streams.values(), strict=True)]

    def sample(self, name: str, frames: NDArray[np.intp]) -> NDArray[np.uint16]:
        """One camera's pictures of those frames."""
        return sample_depth(self.streams[name], self.session.timeline.depth[name][frames].tolist())

    def frames_of(self, name: str, frames: range) -> NDArray[np.intp]:
        """Those in which that camera has a picture."""
        return frames_with(self.session.timeline.depth[name], frames)

    def background(self, name: str, frames: range, count: int) -> LiveBackground:
        """Learnt from that many of one camera's live pictures in those frames."""
        indices = self.session.timeline.depth[name][self.frames_of(name, frames)]
        return live_background(self.session.cameras[name], indices, count)

    def live_frames(self, name: str, frames: range) -> NDArray[np.intp]:
        """Those of `frames_of` that lie between wholly sound pictures, of which one a second is looked at."""
        stream, timeline, own = self.streams[name], self.session.timeline, self.frames_of(name, frames)
        monitor = DepthMonitor(stream, self.background(name, frames, _SCREENING_SAMPLES).background)
        screened = own[indices_at_rate(timeline.times_s[own], _SCREENING_RATE)]
        indices = timeline.depth[name][screened].tolist()
        dead = [(depth := stream.read(n)) is not None and bool(monitor.blind_tiles(n, depth)) for n in indices]
        return own[np.interp(own, screened, dead) == 0] if any(dead) else own
