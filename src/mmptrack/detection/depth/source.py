"""Depth as a source of observations."""

import hashlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

from mmptrack.appearance.color_bands import ColorBands
from mmptrack.depth.background import Background
from mmptrack.depth.rig import DepthRig
from mmptrack.detection.depth.background_model import BackgroundModel
from mmptrack.detection.depth.chunks import ChunkObserver
from mmptrack.detection.depth.network import Network
from mmptrack.detection.depth.sightings import SightingMeter
from mmptrack.detection.depth.sightlines import sample_pictures
from mmptrack.detection.keys import code_key, rounded, stream_key
from mmptrack.fusion.room import Room
from mmptrack.observations.chunks import chunks_with
from mmptrack.observations.observations import Observations
from mmptrack.parallel import core_count
from mmptrack.settings.annotate import DetectionSettings

_CODE = ("depth/*.py", "detection/depth/*.py", "fusion/*.py")
_SETTINGS = {"device", "range_m", "room_samples", "interval_s", "color_interval_s"}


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
        return chunks_with(self._rig.session.timeline.depth.values(), self._frames)

    @cached_property
    def key(self) -> str:
        session, calibration, digest = self._rig.session, self._rig.calibration, hashlib.sha256(self._network.digest)
        timeline, settings = session.timeline, self._settings.model_dump(include=_SETTINGS)
        digest.update(
            repr((self._frames, settings, list(session.cameras))).encode() + code_key(_CODE) + rounded(timeline.fps)
        )
        for name, camera in session.cameras.items():
            digest.update(rounded([calibration.world_from_depth(camera), calibration.color_from_depth(camera)]))
            digest.update(repr(camera.depth is not None and camera.depth.unit_m).encode())
            for stream, indices in ((camera.depth, timeline.depth), (camera.color, timeline.color)):
                digest.update(b"" if stream is None else stream_key(stream, indices[name]))
        return digest.hexdigest()[:16]

    def prepare(self, workers: int | None) -> None:
        rig, range_m = self._rig, self._settings.range_m
        cameras = list(rig.views.values()), [self._backgrounds[name] for name in rig.views]
        with ThreadPoolExecutor(core_count(workers)) as pool:
            built = pool.submit(Room.build, *cameras, range_m)
            samples = pool.submit(sample_pictures, rig, self._frames, workers)
            views = pool.submit(rig.viewpoints, self._backgrounds)
            model = pool.submit(BackgroundModel.of, room := built.result(), self._network, workers)
            self._meter = SightingMeter(rig, room, views.result(), samples.result(), workers)
            self._background = model.result()

    def observe(self, frames: range) -> Observations:
        return ChunkObserver(self._rig, self._background, self._meter, self._network, self._settings, frames).observe()
