"""Read, fuse and detect one chunk of frames."""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.appearance.color_bands import DESCRIPTOR_LENGTH
from mmptrack.appearance.describe import describe_people
from mmptrack.depth.health import DepthMonitor
from mmptrack.depth.rig import DepthRig
from mmptrack.depth.thumbnails import BLIND, tile_flags
from mmptrack.depth.visibility import FIGURES
from mmptrack.detection.depth.background_model import BackgroundModel
from mmptrack.detection.depth.detector import NOBODY, Detector, FrameBodies
from mmptrack.detection.depth.interpolation import interpolate, pair_up
from mmptrack.detection.depth.network import Network
from mmptrack.detection.depth.sightings import FrameDetections, SightingMeter, summarise
from mmptrack.detection.depth.uncertainty import best_cameras, floor_covariances_m2
from mmptrack.geometry.shapes import BASE, SLICES, TOP, X, Y, pack
from mmptrack.observations.chunks import key_step
from mmptrack.observations.observations import DAMAGE, DETECTION, VIEW, Observations, SourceKind, unmeasured
from mmptrack.rows import from_columns, join, take
from mmptrack.settings.annotate import DetectionSettings

_DESCRIBED_WIDTH_PX = 320  # colour pictures are decoded no smaller than this
_TORSO = slice(SLICES // 2, SLICES - 2)


class _Described(NamedTuple):
    """One row for each view."""

    frame: NDArray[np.int64]
    person: NDArray[np.int64]  # among those of the frame
    camera: NDArray[np.int64]
    descriptor: NDArray[np.float32]


class _Measured(NamedTuple):
    people: FrameBodies
    figures: NDArray[np.float64]  # from `SightingMeter.measure`


class _Between(NamedTuple):
    """The key frames round one that is interpolated, and its people's rows in them."""

    first: int
    last: int
    pairs: NDArray[np.int64]


class ChunkObserver:
    """Detects in key frames, and in those between only where the keys leave any doubt about them."""

    def __init__(
        self,
        rig: DepthRig,
        background: BackgroundModel,
        meter: SightingMeter,
        network: Network,
        settings: DetectionSettings,
        frames: range,
    ) -> None:
        self._rig, self._timeline, self._frames, self._background = rig, rig.session.timeline, frames, background
        self._detector, self._meter = Detector(network, background.still), meter.copy()
        self._key_step = key_step(settings.interval_s, self._timeline.fps)
        self._color_period = max(1, round(settings.color_interval_s * self._timeline.fps * len(rig.streams)))
        self._turns = [self._turn(n, frames.start - 1) if frames.start else -2 for n in range(len(rig.streams))]
        # Cameras are numbered among the depth cameras until the end.
        self._observed = np.column_stack([self._timeline.depth[name][frames] >= 0 for name in rig.streams])
        self._blind = np.zeros(self._observed.shape, np.uint64)
        self._monitors = list(map(DepthMonitor, rig.streams.values(), background.room.backgrounds))
        self._damage = np.zeros(len(rig.streams), DAMAGE)
        self._found: dict[int, _Measured] = {}
        none = np.empty(0, np.int64)
        self._described = [_Described(none, none, none, np.empty((0, DESCRIPTOR_LENGTH), np.float32))]

    def observe(self) -> Observations:
        keys = sorted({*self._frames[:: self._key_step], self._frames[-1]})
        skipped: dict[int, _Between] = {}
        self._detect(keys[0])
        for first, last in itertools.pairwise(keys):
            self._detect(last)
            ends = self._found[first].people, self._found[last].people
            if self._may_skip(first, last) and (pairs := pair_up(*ends)) is not None:
                skipped |= dict.fromkeys(range(first + 1, last), _Between(first, last, pairs))
                between = slice(first + 1 - self._frames.start, last - self._frames.start)
                self._blind[between] = self._blind[between.stop]
                self._observed[between] &= self._blind[between] != BLIND
            else:
                for frame in range(first + 1, last):
                    self._detect(frame)
        return self._observations(*self._every_frame(skipped), list(skipped))

    def _every_frame(self, skipped: dict[int, _Between]) -> tuple[NDArray[np.int64], FrameDetections]:
        """The frames and the people of the whole chunk at once, which is far quicker than frame by frame."""
        people, figures = zip(*self._found.values(), strict=True)
        starts = dict(zip(self._found, itertools.accumulate(map(len, figures), initial=0), strict=False))
        frames, rows, shares = [], [], []
        for frame in self._frames:
            if frame in skipped:
                first, last, pairs = skipped[frame]
            else:
                first, last, pairs = frame, frame, np.arange(len(self._found[frame].figures))[:, None]
            rows.append(pairs + np.array([starts[first], starts[last]]))
            frames += [frame] * len(pairs)
            shares += [(frame - first) / max(1, last - first)] * len(pairs)
        measured, (before, after) = summarise(join(people), np.concatenate(figures)), np.concatenate(rows).T
        return np.array(frames, np.int64), interpolate(take(measured, before), take(measured, after), np.array(shares))

    def _detect(self, frame: int) -> None:
        depths = self._read(frame)
        if not self._observed[frame - self._frames.start].any():
            self._found[frame] = _Measured(NOBODY, np.empty((0, len(self._rig.session.cameras), FIGURES)))
            return
        scene = self._background.scene
        scene.fuse(depths)
        found = self._detector.detect(scene, frame / self._timeline.fps)
        self._found[frame] = _Measured(found, self._meter.measure(frame, scene, found))
        for number, (name, depth) in enumerate(zip(self._rig.streams, depths, strict=True)):
            if depth is not None and len(found.score) and self._turn(number, frame) > self._turns[number]:
                self._describe(frame, number, name, depth, found)

    def _read(self, frame: int) -> list[NDArray[np.uint16] | None]:
        """Each camera's picture, as far as it is evidence. Records what the cameras could see."""
        depths, row = self._rig.read(frame), frame - self._frames.start
        for number, (name, stream) in enumerate(self._rig.streams.items()):
            if (depth := depths[number]) is not None:
                index = int(self._timeline.depth[name][frame])
                self._blind[row, number] = self._monitors[number].blind_tiles(index, depth)
            elif frame not in self._rig.running[name]:
                self._blind[row, number] = BLIND
            else:
                self._damage["depth"][number] += self._observed[row, number]
            self._observed[row, number] &= depth is not None and self._blind[row, number] != BLIND
            if self._blind[row, number] == BLIND:
                # What only that camera saw, such as someone who never moved, is no longer known to be there.
                depths[number] = np.zeros((stream.lens.height, stream.lens.width), np.uint16)
            elif depth is not None and self._blind[row, number]:
                depths[number] = depth * ~tile_flags(self._blind[row, number], depth.shape)
        return depths

    def _may_skip(self, first: int, last: int) -> bool:
        """Whether both keys have every camera that the frames between have, and no fault there would go unsaid."""
        keys = np.subtract([first, last], self._frames.start)
        if not self._observed[keys].any(axis=1).all() or np.not_equal(*self._blind[keys]).any():
            return False
        for name, stream in self._rig.streams.items():
            indices = self._timeline.depth[name][first : last + 1].tolist()
            between = [index for index in indices[1:-1] if index >= 0]
            if between and (min(indices[0], indices[-1]) < 0 or not all(map(stream.is_whole, between))):
                return False
        return True

    def _turn(self, camera: int, frame: int) -> int:
        """Round robin among the cameras, since decoding one colour picture costs as much as a whole frame's depth."""
        return (frame - camera * self._color_period // len(self._rig.streams)) // self._color_period

    def _describe(self, frame: int, number: int, name: str, depth: NDArray[np.uint16], found: FrameBodies) -> None:
        camera = self._rig.session.cameras[name]
        if camera.color is None or (index := int(self._timeline.color[name][frame])) < 0:
            return
        self._turns[number] = self._turn(number, frame)
        if (picture := camera.color.read(index, camera.color.reduction_for(_DESCRIBED_WIDTH_PX))) is None:
            self._damage["color"][number] += 1
            return
        colored = picture, camera.color.lens, self._rig.calibration.color_from_depth(camera)
        descriptors = describe_people(depth, self._rig.views[name], *colored, found.bodies, found.support)
        seen = np.flatnonzero(~np.isnan(descriptors).all(axis=1))
        self._described.append(
            _Described(np.full_like(seen, frame), seen, np.full_like(seen, number), descriptors[seen])
        )

    def _observations(
        self, frames: NDArray[np.int64], people: FrameDetections, interpolated: list[int]
    ) -> Observations:
        room, cameras = self._background.room, list(self._rig.session.cameras)
        numbers = np.array([cameras.index(name) for name in self._rig.streams])
        best = best_cameras(people.bodies, self._observed[frames - self._frames.start], room.views, room.backgrounds)
        covariances_m2 = floor_covariances_m2(people.bodies, room.eyes_m[best])
        detections = from_columns(
            DETECTION,
            len(frames),
            frame=frames,
            x_m=people.bodies[:, X],
            y_m=people.bodies[:, Y],
            variance_x_m2=covariances_m2[:, X, X],
            variance_y_m2=covariances_m2[:, Y, Y],
            covariance_m2=covariances_m2[:, X, Y],
            base_m=people.bodies[:, BASE],
            height_m=people.bodies[:, TOP],
            girth_m=people.support[:, _TORSO].mean(axis=(1, 2)),
            score=people.score,
            foreground=people.foreground,
            own_m2=people.own_m2,
            hollow=people.hollow,
            camera=numbers[best],
            source=SourceKind.DEPTH,
            interpolated=np.isin(frames, interpolated),
        )
        described = join(self._described)
        viewed = np.searchsorted(frames, described.frame) + described.person
        views = from_columns(VIEW, len(viewed), detection=viewed, camera=numbers[described.camera], xyxy=np.nan)
        order = np.argsort(viewed, kind="stable")
        observed, damage = np.zeros((len(self._frames), len(cameras)), bool), np.zeros(len(cameras), DAMAGE)
        observed[:, numbers], damage[numbers] = self._observed, self._damage
        damage["mismatched"] = self._meter.mismatched
        descriptors = described.descriptor[order].astype(np.float16)
        blind = np.zeros(observed.shape, np.uint64)
        blind[:, numbers] = self._blind
        sightings = unmeasured(len(frames), len(cameras)).copy()
        sightings["visibility"], sightings["visible"] = people.sightings[..., 0], people.sightings[..., 1:]
        measured = pack(people.support), sightings
        return Observations(self._frames, observed, blind, detections, *measured, views[order], descriptors, damage)
