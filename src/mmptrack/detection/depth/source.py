"""Depth as a source of observations."""

import hashlib
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

import mmptrack
from mmptrack.appearance.color_bands import ColorBands
from mmptrack.depth.background import Background
from mmptrack.depth.rig import DepthRig
from mmptrack.detection.depth.background_model import BackgroundModel
from mmptrack.detection.depth.chunks import ChunkObserver
from mmptrack.detection.depth.network import Network
from mmptrack.detection.depth.sightings import SightingMeter
from mmptrack.observations.chunks import CHUNK_FRAMES
from mmptrack.observations.observations import Observations
from mmptrack.settings.annotate import DetectionSettings

_CODE = (
    "appearance/changes.py",
    "appearance/describe.py",
    "depth/*.py",
    "detection/depth/*.py",
    "fusion/*.py",
    "geometry/silhouette.py",
    "observations/observations.py",
)


class DepthSource:
    appearance = ColorBands()

    def __init__(
        self, rig: DepthRig, backgrounds: Mapping[str, Background], settings: DetectionSettings, frames: range
    ) -> None:
        """The backgrounds are those of these frames."""
        self._rig, self._backgrounds, self._settings, self._frames = rig, backgrounds, settings, frames
        self._network = Network(settings.weights, settings.device)

    @cached_property
    def chunks(self) -> list[range]:
        """Only those in which some camera has depth, so that a pause in the recording costs nothing."""
        frames = self._frames
        has_depth = np.any(
            [each[frames.start : frames.stop] >= 0 for each in self._rig.session.timeline.depth.values()], 0
        )
        numbers = np.unique(np.flatnonzero(has_depth) // CHUNK_FRAMES)
        return [frames[n * CHUNK_FRAMES :][:CHUNK_FRAMES] for n in numbers.tolist()]

    @cached_property
    def key(self) -> str:
        session, calibration, digest = self._rig.session, self._rig.calibration, hashlib.sha256(self._network.digest)
        timeline, settings = session.timeline, self._settings.model_dump(exclude={"weights"})
        digest.update(repr((mmptrack.__version__, self._frames, settings, list(session.cameras))).encode())
        digest.update(_rounded(timeline.fps))
        for pattern in _CODE:  # so that a change to the detector between releases is noticed too
            for path in sorted(Path(mmptrack.__file__).parent.glob(pattern)):
                digest.update(path.read_text(encoding="utf-8").encode())
        for name, camera in session.cameras.items():
            digest.update(_rounded([calibration.world_from_depth(camera), calibration.color_from_depth(camera)]))
            digest.update(repr(camera.depth is not None and camera.depth.unit_m).encode())
            for stream, indices in ((camera.depth, timeline.depth), (camera.color, timeline.color)):
                if stream is not None:
                    stats = ((path.name, path.stat()) for path in stream.files)
                    files = [(file, stat.st_size, stat.st_mtime_ns) for file, stat in stats]
                    digest.update(repr((name, stream.lens, files)).encode() + indices[name].tobytes())
        return digest.hexdigest()[:16]

    def prepare(self, workers: int | None) -> None:
        views, backgrounds = list(self._rig.views.values()), [self._backgrounds[name] for name in self._rig.views]
        self._background = BackgroundModel.build(views, backgrounds, self._settings.range_m, self._network, workers)
        self._meter = SightingMeter(self._rig, self._background, self._frames, workers)

    def observe(self, frames: range) -> Observations:
        return ChunkObserver(self._rig, self._background, self._meter, self._network, self._settings, frames).observe()


def _rounded(values: ArrayLike) -> bytes:
    """To about a millionth. Linear algebra differs in its last bits from one processor to another."""
    return np.rint(np.multiply(values, 2**20)).astype("<i8").tobytes()
