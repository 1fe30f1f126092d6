"""Train a `ground` network on annotated sessions, and score it on a part that it did not see."""

import shlex
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator

from mmptrack.annotations.pictures import check_recording
from mmptrack.detection.ground import layout
from mmptrack.errors import MmptrackError
from mmptrack.evaluation.metrics import Scores
from mmptrack.evaluation.trackers import evaluate_tracker
from mmptrack.export.dataset import Clip
from mmptrack.export.export import FORMATS
from mmptrack.export.labels import build_dataset
from mmptrack.export.takes import open_takes
from mmptrack.inference.track import track_span
from mmptrack.networks import Weights
from mmptrack.parallel import core_count, ordered_map
from mmptrack.progress import Progress, silent
from mmptrack.rows import spread_indices
from mmptrack.settings import Settings
from mmptrack.settings.export import ExportSettings
from mmptrack.settings.train import TrainingSettings
from mmptrack.training.export import Inputs, save, to_onnx
from mmptrack.training.ground.cameras import fit_cameras
from mmptrack.training.ground.floor import Mapped, fit_floor, mapped
from mmptrack.training.ground.footage import LabelledFrame, color_views, frames_of, read_view
from mmptrack.training.ground.model import CameraNet, FloorNet, GroundNet
from mmptrack.training.loop import Clock, best_device, check_request, device_name, seeded
from mmptrack.training.trunk import pretrained_resnet18

_MOST_PIXELS = 250e6  # of all the pictures that are held in memory: a gigabyte
_FRAMES_PER_S = 5
_HELD_OUT, _MOST_HELD_OUT_S, _GAP_S = 0.12, 60.0, 0.5
_CAMERA_SHARE, _MAPPING_SHARE, _FLOOR_SHARE = 0.62, 0.08, 0.3  # of the time
_RANGE_MARGIN_M = 1.5
_TYPICAL_FRAMES = 6


@dataclass(frozen=True)
class TrainedGround:
    weights: Path
    device: str
    frames: int
    pictures: int
    camera_steps: int
    floor_steps: int
    held_out_session: str
    held_out_s: tuple[float, float]
    held_out: Scores | None  # of `track` on the floor, against the labels

    @property
    def summary(self) -> str:
        part = f"{self.held_out_s[0]:.1f} to {self.held_out_s[1]:.1f} s of {self.held_out_session}"
        scores = f"Nobody is labelled in the held-out {part}, so there is no score."
        if (held := self.held_out) and held.mota is not None:
            scores = f"On the held-out {part}: floor MOTA {held.mota:.1f} and IDF1 {held.idf1:.1f} against its labels."
        use = f"mmptrack track SESSION --weights {shlex.quote(str(self.weights))} --out results"
        return f"Trained on {self.pictures:,} pictures. {scores}\nUse it with: {use}"


class _Part(NamedTuple):
    """Frames of one clip, by their index."""

    clip: Clip
    indices: range


def train(
    out: Path,
    settings: TrainingSettings,
    sessions: Sequence[Path] = (),
    workers: int | None = None,
    progress: Progress = silent,
    clock: Clock = time.monotonic,
) -> TrainedGround:
    check_request(out, settings)
    if not sessions:
        raise MmptrackError("Name the annotated sessions to learn from: mmptrack train SESSION --model ground")
    rng, device = seeded(settings.seed), best_device()
    torch.set_num_threads(core_count(workers))
    training, held_out = _split(_clips(sessions, workers))
    net = GroundNet(CameraNet(pretrained_resnet18(settings.trunk)), FloorNet())
    net.to(device, memory_format=torch.channels_last)
    frames = _read(training, settings.picture_px, workers, progress)
    card = {"model": "ground", "picture_px": settings.picture_px, "range_m": _range_m(frames, sessions)}

    cameras = fit_cameras(net.cameras, frames, rng, _CAMERA_SHARE * settings.seconds, progress, clock)
    examples = _map(net.cameras, frames, rng, _MAPPING_SHARE * settings.seconds, clock)
    floor = fit_floor(net.floor, examples, rng, _FLOOR_SHARE * settings.seconds, progress, clock)
    _save(net, out, card, [frames[n] for n in spread_indices(len(frames), _TYPICAL_FRAMES)])

    return TrainedGround(
        out,
        device_name(device),
        len(frames),
        sum(len(frame.shots) for frame in frames),
        cameras.steps,
        floor.steps,
        held_out.clip.take.name,
        *_score(held_out, out, workers, progress),
    )


def _clips(sessions: Sequence[Path], workers: int | None) -> list[Clip]:
    """The labels as an export has them, so with the corrections and the ignore regions."""
    options = ExportSettings(boxes="visible", images=False)
    clips = build_dataset(open_takes(sessions, workers), options, FORMATS["mot"], workers).clips
    for clip in clips:
        if not color_views(clip):
            raise MmptrackError(f"{clip.take.annotations.session_folder} has no colour pictures to learn from.")
        for view in color_views(clip):
            check_recording(view.camera)
    return list(clips)


def _split(clips: Sequence[Clip]) -> tuple[list[_Part], _Part]:
    """The end of the longest clip is held out."""
    longest = max(clips, key=lambda clip: len(clip.frames))
    count = len(longest.frames)
    first = count - max(1, round(min(_HELD_OUT * count, _MOST_HELD_OUT_S * longest.fps)))
    end = max(1, first - round(_GAP_S * longest.fps))
    training = [_Part(clip, range(end if clip is longest else len(clip.frames))) for clip in clips]
    return training, _Part(longest, range(first, count))


def _read(parts: Sequence[_Part], picture_px: int, workers: int | None, progress: Progress) -> list[LabelledFrame]:
    """Evenly spread frames, as many as memory allows."""
    rates = [min(1, _FRAMES_PER_S / clip.fps) for clip, _ in parts]
    lenses = [[layout.small_lens(view.lens, picture_px) for view in color_views(clip)] for clip, _ in parts]
    frame_px = np.array([sum(lens.width * lens.height for lens in own) for own in lenses])
    counts = np.multiply(rates, [len(indices) for _, indices in parts])
    counts = np.ceil(counts * min(1, _MOST_PIXELS / (counts @ frame_px))).astype(int)
    frames: list[LabelledFrame] = []
    for number, ((clip, indices), count) in enumerate(zip(parts, counts.tolist(), strict=True)):
        progress("Reading the sessions", number, len(parts))
        chosen = spread_indices(len(indices), count)
        views = ordered_map(partial(read_view, clip, chosen, picture_px), color_views(clip), workers)
        frames += frames_of(clip, list(views))
    progress("Reading the sessions", len(parts), len(parts))
    return frames


def _range_m(frames: Sequence[LabelledFrame], sessions: Sequence[Path]) -> float:
    """A little more than anyone was from the nearest camera that showed them."""
    nearest_m = [np.empty(0)]
    for frame in frames:
        eyes_m = np.array([shot.eye.world_from_camera[:2, 3] for shot in frame.shots])
        shown = np.array([np.isfinite(shot.boxes[:, 0]) for shot in frame.shots])
        distances_m = np.linalg.norm(eyes_m[:, None] - frame.bodies[:, :2], axis=2)
        nearest_m.append(distances_m.min(axis=0, where=shown, initial=np.inf)[shown.any(axis=0)])
    if not len(known := np.concatenate(nearest_m)):
        names = ", ".join(map(str, sessions))
        raise MmptrackError(f"No colour picture of {names} shows a labelled person, so there is nothing to learn from.")
    return round(float(np.quantile(known, 0.999)) + _RANGE_MARGIN_M, 1)


def _map(net: CameraNet, frames: Sequence[LabelledFrame], rng: Generator, seconds: float, clock: Clock) -> list[Mapped]:
    """As many frames as the time allows, each at most twice."""
    start, examples = clock(), []
    for n in np.tile(rng.permutation(len(frames)), 2):
        examples.append(mapped(net, frames[n], rng))
        if clock() - start > seconds:
            break
    return examples


def _save(net: GroundNet, out: Path, card: dict[str, object], typical: Sequence[LabelledFrame]) -> None:
    """Only the camera network is quantised, apart from its last layer."""
    batches = [_inputs(frame) for frame in typical]
    model = to_onnx(net, batches[0], layout.OUTPUTS, [[0, 1, 2], [0, 2, 3], [0, 2, 3]], card)
    nodes = list(model.graph.node)
    last = next(n for n, node in enumerate(nodes) if "cameras.out.weight" in node.input)
    exact = {node.name for node in nodes[last:]}
    save(model, out, batches, lambda node: node.name in exact)


def _inputs(frame: LabelledFrame) -> Inputs:
    """Of two cameras or more, since the exporter takes a size of 1 to be fixed."""
    shots = frame.shots * (2 if len(frame.shots) == 1 else 1)
    shape, cells_m = layout.padded_shape([shot.eye.lens for shot in shots]), layout.floor_cells([shots[0].eye], 2)
    places, views = zip(*(layout.lookups(cells_m, shot.eye, shape) for shot in shots), strict=True)
    pictures = layout.batch_of([shot.picture for shot in shots], shape)
    return {"pictures": pictures, "places": np.stack(places), "views": np.stack(views)}


def _score(
    part: _Part, weights: Path, workers: int | None, progress: Progress
) -> tuple[tuple[float, float], Scores | None]:
    """Run the saved weights as `track` does, and score them as `evaluate` does."""
    annotations, frames = part.clip.take.annotations, part.clip.frames[part.indices]
    span = annotations.span_at(int(frames[-1]))
    span = replace(span, frames=range(max(int(frames[0]), span.frames.start), int(frames[-1]) + 1))
    start_s, end_s = (frame / annotations.summary.fps for frame in (span.frames.start, span.frames.stop))
    settings = Settings(export=ExportSettings(start_s=start_s, end_s=end_s))
    with tempfile.TemporaryDirectory() as results:
        session, network = annotations.recordings.session, Weights(weights, "ground")
        track_span(session, span, network, Path(results), settings, workers, progress)
        scores = evaluate_tracker(annotations.session_folder, Path(results), settings).floor
    return (round(start_s, 3), round(end_s, 3)), scores
