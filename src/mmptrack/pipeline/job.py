"""What one `annotate` works on."""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mmptrack import __version__
from mmptrack.depth.view import DepthView
from mmptrack.detection.depth.network import Network
from mmptrack.errors import MmptrackError
from mmptrack.session.calibration import Calibration, load_calibration
from mmptrack.session.camera import DepthStream
from mmptrack.session.session import Session, open_session
from mmptrack.settings.annotate import DetectionSettings

STRETCH_FRAMES = 50


@dataclass(frozen=True, eq=False)
class Job:
    session: Session
    calibration: Calibration
    settings: DetectionSettings
    span: range  # of frames

    @staticmethod
    def open(
        folder: Path,
        calibration_path: Path | None,
        settings: DetectionSettings,
        start_s: float | None,
        end_s: float | None,
    ) -> "Job":
        session = open_session(folder)
        if all(camera.depth is None for camera in session.cameras.values()):
            raise MmptrackError(f"No camera of {session.folder} has depth, and people are found in depth.")
        times_s = session.timeline.times_s
        calibration = load_calibration(session, calibration_path)
        limits_s = np.array([start_s or 0, math.inf if end_s is None else end_s])
        span = range(*np.searchsorted(times_s, limits_s - 1e-4).tolist())
        if not span:
            raise MmptrackError(
                f"No frame lies between --start and --end. {session.folder} runs from 0 to {times_s[-1]:.2f} s."
            )
        return Job(session, calibration, settings, span)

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
    def network(self) -> Network:
        return Network(self.settings.weights, self.settings.device)

    def read_depths(self, frame: int) -> list[NDArray[np.uint16] | None]:
        """Each depth camera's picture of that frame, if it has a sound one."""
        indices = (int(self.session.timeline.depth[name][frame]) for name in self.streams)
        return [None if n < 0 else stream.read(n) for n, stream in zip(indices, self.streams.values(), strict=True)]

    @cached_property
    def stretches(self) -> list[range]:
        """Those with any depth, so that a pause in the recording costs nothing."""
        has_depth = np.any([indices >= 0 for indices in self.session.timeline.depth.values()], axis=0)
        numbers = np.unique(np.flatnonzero(has_depth[self.span.start : self.span.stop]) // STRETCH_FRAMES)
        return [self.span[n * STRETCH_FRAMES :][:STRETCH_FRAMES] for n in numbers.tolist()]

    @cached_property
    def running(self) -> dict[str, range]:
        """For each depth camera, the frames from its first picture to its last."""
        frames = {name: np.flatnonzero(indices >= 0) for name, indices in self.session.timeline.depth.items()}
        return {name: range(seen[0], seen[-1] + 1) if len(seen) else range(0) for name, seen in frames.items()}

    @property
    def duty(self) -> float:
        """The share of frames in which the slowest depth camera has a picture, while it runs."""
        depth = self.session.timeline.depth
        return min(int((depth[name] >= 0).sum()) / len(frames) for name, frames in self.running.items() if frames)

    @cached_property
    def key(self) -> str:
        """Differs whenever the detections may."""
        digest, timeline = hashlib.sha256(), self.session.timeline
        digest.update(self.network.digest)
        digest.update(
            repr((__version__, self.span, timeline.fps, self.settings.model_dump(exclude={"weights"}))).encode()
        )
        for name, view in self.views.items():
            camera = self.session.cameras[name]
            digest.update(view.world_from_depth.tobytes() + self.calibration.color_from_depth(camera).tobytes())
            for stream, frames in ((camera.depth, timeline.depth), (camera.color, timeline.color)):
                if stream is not None:
                    stats = ((path.name, path.stat()) for path in stream.files)
                    files = [(file, stat.st_size, stat.st_mtime_ns) for file, stat in stats]
                    digest.update(repr((name, stream.lens, view.unit_m, files)).encode() + frames[name].tobytes())
        return digest.hexdigest()[:16]
