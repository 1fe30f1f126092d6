"""Coverage frame by frame: it shrinks while a camera's depth is frozen, blank, dazzled or stopped."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.spans import Span
from mmptrack.annotations.store import Annotations
from mmptrack.depth.thumbnails import BLIND
from mmptrack.geometry.lens import Lens
from mmptrack.labelling.coverage import Coverage, coarse_lens
from mmptrack.observations.people import Blindness
from mmptrack.rows import runs
from mmptrack.session.camera import Camera
from mmptrack.session.problems import Problem, Severity, named_times, warn
from mmptrack.session.timeline import Timeline

_BRIEF_S = 0.2  # a shorter loss is bridged like a dropped picture
_MARGIN_S = 0.3  # a freeze takes a moment to show, and a track to begin
_MOST_PATCHES = 8  # distinct sets of one camera's tiles


class FrameMasks(NamedTuple):
    """Coarse masks of where one camera could show a person without a label."""

    masks: tuple[NDArray[np.bool_], ...]  # the distinct ones, which are few
    numbers: NDArray[np.intp]  # which of them each frame has

    @property
    def share(self) -> float:
        """Of the view, on average."""
        return float(np.array([mask.mean() for mask in self.masks])[self.numbers].mean())


class TakeCoverage:
    """Remembers each coverage that it works out, so keep one for all the cameras of a result."""

    def __init__(self, annotations: Annotations) -> None:
        self._annotations, summary = annotations, annotations.summary
        self._tiles = np.column_stack([steady_tiles(own, summary.fps) for own in _tiles_by_camera(annotations)])
        self._sound: dict[Span, Coverage] = {}
        self._coverages: dict[tuple[Span, tuple[int, ...]], Coverage] = {}

    def masks(self, camera: Camera, frames: NDArray[np.integer], lens: Lens) -> FrameMasks:
        """For that camera's pictures, as seen through `lens`.

        Where colour has checked one, its mask is empty, and `ignored.ignore_boxes` marks the people themselves.
        """
        annotations = self._annotations
        states = np.column_stack([annotations.span_numbers(frames).astype(np.uint64) + 1, self._tiles[frames]])
        states[annotations.witness.has_checked(annotations.camera_number(camera.name), frames)] = 0
        changes = np.r_[True, (states[1:] != states[:-1]).any(axis=1)]
        distinct, numbers = np.unique(states[changes], axis=0, return_inverse=True)
        masks = []
        for number, *tiles in distinct.tolist():
            if number:
                span = annotations.spans[number - 1]
                pose = span.calibration.world_from_labelled(camera)
                masks.append(self._coverage(span, tuple(tiles)).in_view(lens, pose))
            else:
                masks.append(np.zeros(coarse_lens(lens).rays.shape[:2], bool))
        return FrameMasks(tuple(masks), numbers.ravel()[changes.cumsum() - 1])

    def _coverage(self, span: Span, state: tuple[int, ...]) -> Coverage:
        if span not in self._sound:
            self._sound[span] = Coverage.of_span(self._annotations, span)
        blind = dict(zip(self._annotations.summary.cameras, state, strict=True))
        return self._coverages.setdefault((span, state), self._sound[span].without(blind))


def _tiles_by_camera(annotations: Annotations) -> NDArray[np.uint64]:
    """The lost tiles, (cameras, frames)."""
    rows: NDArray[Blindness] = annotations.raw.blind
    tiles = np.zeros((len(annotations.summary.cameras), annotations.summary.end_frame), np.uint64)
    for start, end, camera, lost in rows[["frame", "end_frame", "camera", "tiles"]].tolist():
        tiles[camera, start:end] = lost
    return tiles


def steady_tiles(tiles: NDArray[np.uint64], fps: float) -> NDArray[np.uint64]:
    """One camera's lost tiles in each frame, with margins in time, and so that they seldom change."""
    steady = np.zeros_like(tiles)
    for episode in _episodes(tiles != 0, fps):
        steady[episode] = np.bitwise_or.reduce(tiles[episode], where=tiles[episode] != BLIND)
    if len(np.unique(steady)) > _MOST_PATCHES:
        steady[steady != 0] = np.bitwise_or.reduce(steady)
    for episode in _episodes(tiles == BLIND, fps):
        steady[episode] = BLIND
    return steady


def _episodes(lost: NDArray[np.bool_], fps: float) -> list[slice]:
    """The runs of those flags with their margins, joined where these meet. Brief ones are left out."""
    margin = int(_MARGIN_S * fps)
    wide = np.convolve(lost, np.ones(2 * margin + 1))[margin:][: len(lost)] > 0
    found = (np.s_[run.start : run.stop] for run in runs(wide))
    return [episode for episode in found if np.count_nonzero(lost[episode]) > _BRIEF_S * fps]


def warn_of_lost_depth(annotations: Annotations, timeline: Timeline) -> None:
    """A late start, an early stop and a camera that was left out have their own warnings."""
    fps, problems = annotations.summary.fps, []
    for name, tiles in zip(annotations.summary.cameras, _tiles_by_camera(annotations), strict=True):
        if not tiles.any() or not len(recorded := np.flatnonzero(timeline.depth[name] >= 0)):
            continue
        lost = tiles != 0
        lost[: recorded[0]] = lost[recorded[-1] + 1 :] = False
        for span in annotations.spans:
            if name in span.mends and not range(*span.mends[name].usable):
                lost[span.frames.start : span.frames.stop] = False
        ends = [each.start + np.flatnonzero(lost[each])[[0, -1]] + (0, 1) for each in _episodes(lost, fps)]
        if ends:
            extent = "all" if (tiles[lost] == BLIND).all() else "some of"
            fact = f"{name} lost {extent} its depth {named_times([tuple(annotations.times_s(each)) for each in ends])}"
            advice = (
                "Where no other camera sees, exports ignore that time or leave it out. "
                "`mmptrack inspect` names the fault."
            )
            problems.append(Problem(Severity.LOST, fact, advice, lost.sum()))
    warn(problems)
