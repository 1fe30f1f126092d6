"""Whether the user's boxes are in pixels of another size than the intrinsics', as from a detector run on copies.

People may well keep to one part of a picture, so that alone proves nothing. A rival size must make the cameras agree
far better, or explain a false border or a crowd of giants.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.spans import Span
from mmptrack.calibration.mending.take import FALSE_ALARM
from mmptrack.detection.color.edges import edges_of
from mmptrack.detection.color.feeds import Boxes, TableFeed
from mmptrack.detection.color.fit import HEIGHT, MISFIT, X, Y, fit_groups
from mmptrack.detection.color.fusion import PRESENCE, Eye
from mmptrack.detection.color.grouping import Grouper
from mmptrack.errors import MmptrackError
from mmptrack.rows import join, spread_indices, take
from mmptrack.session.readers.detections import read_detections
from mmptrack.session.session import Session


@dataclass(frozen=True)
class SizeModel:
    frames: int = 30  # that are sampled
    fewest_boxes: int = 15
    log_odds: float = 2.0  # of every box that is used, so that a detector's scale of scores does not matter
    sound_support: float = 1.5  # the log-odds a box by which other cameras clear a size,
    rival_support: float = 1.2  # or prove a rival,
    advantage: float = 2.5  # if that is so many times the given size's,
    fewest_places: int = 8  # and in so many squares of the floor: people who stand may line up by chance
    place_m: float = 0.5
    chance_support: float = 0.2
    border_px: float = 1.5


SIZES = SizeModel()

Size = tuple[int, int]
_SHARES = (1 / 4, 1 / 3, 1 / 2, 2 / 3, 3 / 4, 4 / 3, 3 / 2, 2)
_WIDTHS = (320, 640, 800, 854, 960, 1024, 1280, 1600, 1920, 2560, 3840)
_STRETCHED = ((416, 416), (512, 512), (640, 640), (640, 480))  # the inputs of common detectors


class _Table(NamedTuple):
    eye: Eye
    xyxy: NDArray[np.float64]  # all its likely boxes
    sample: Boxes

    @property
    def size(self) -> Size:
        return self.eye.lens.width, self.eye.lens.height

    def scaled(self, size: Size) -> "_Table":
        """From pixels of that size."""
        xyxy = self.sample.xyxy * np.tile(np.divide(self.size, size), 2)
        return self._replace(sample=self.sample._replace(xyxy=xyxy))

    def shifted(self, size: Size) -> "_Table":
        """As far as `scaled` moves the boxes on average, which is all that a turn of the camera would do."""
        shift_px = (self.scaled(size).sample.xyxy - self.sample.xyxy).reshape(-1, 2).mean(axis=0)
        return self._replace(sample=self.sample._replace(xyxy=self.sample.xyxy + np.tile(shift_px, 2)))


class _Evidence(NamedTuple):
    """For each sampled box."""

    camera: NDArray[np.str_]
    alone: NDArray[np.float64]  # the fit of its own body
    support: NDArray[np.float64]  # its share of the log-odds that its group gains by agreeing
    place: NDArray[np.float64]  # its group's square of the floor


def check_box_sizes(session: Session, span: Span) -> None:
    tables = _tables(session, span)
    if not (rivals := {name: sizes for name, table in tables.items() if (sizes := _rival_sizes(table))}):
        return
    given = _evidence(tables)
    rivals = {name: sizes for name, sizes in rivals.items() if _support(given, [name]) < SIZES.sound_support}
    found = _by_agreement(tables, rivals, given)
    found = found or {name: size for name in rivals if (size := _by_itself(tables, name, rivals[name], given))}
    if found:
        facts = (
            f"The boxes of {', '.join(names)} seem to be in pixels of pictures of about {size[0]} x {size[1]}, but the "
            f"intrinsics are for {own[0]} x {own[1]}. "
            for (size, own), names in groupby(found, lambda name: (found[name], tables[name].size))
        )
        raise MmptrackError(
            f"{''.join(facts)}Was the detector run on resized or cropped copies? Give boxes in pixels of the "
            f"intrinsics' size. {FALSE_ALARM}"
        )


def _tables(session: Session, span: Span) -> dict[str, _Table]:
    """Sampled in the same frames."""
    likely = {}
    for name, camera in session.cameras.items():
        if camera.detections and camera.color is not None:
            table = read_detections(camera.detections)
            table = table._replace(features=table.features[:, :0])
            feed = TableFeed(table, span.detection.even_score, camera.color, session.timeline.color[name], 1)
            eye, boxes = Eye(camera.color.lens, span.calibration.world_from_color(camera)), feed.boxes(span.frames)
            likely[name] = eye, take(boxes, boxes.log_odds > 0)
    frames = np.unique(np.concatenate([[], *(boxes.frame for _, boxes in likely.values())]))
    frames = frames[spread_indices(len(frames), SIZES.frames)]
    tables = {name: _Table(eye, own.xyxy, take(own, np.isin(own.frame, frames))) for name, (eye, own) in likely.items()}
    return {name: table for name, table in tables.items() if len(table.sample.frame) >= SIZES.fewest_boxes}


def _rival_sizes(table: _Table) -> list[Size]:
    """Those that hold the boxes, some of which may overhang. A larger one only if the given size does not."""
    (width, height), reach = table.size, np.quantile(table.xyxy[:, 2:], 0.9, axis=0) / 1.05
    shares = (*_SHARES, *(each / width for each in _WIDTHS))
    sizes = sorted({*((round(share * width), round(share * height)) for share in shares), *_STRETCHED} - {table.size})
    fits = table.eye.lens.contains((table.xyxy[:, :2] + table.xyxy[:, 2:]) / 2).mean() > 0.98
    return [size for size in sizes if (reach <= size).all() and not (fits and size[0] > 0.9 * width)]


def _evidence(tables: Mapping[str, _Table]) -> _Evidence:
    counts = [len(table.sample.frame) for table in tables.values()]
    parts = [edges_of(own.sample.xyxy, np.ones(len(own.sample.frame)), *own.eye) for own in tables.values()]
    usable = np.isfinite((edges := join(parts)).planes).all(axis=(1, 2))
    edges, cameras = take(edges, usable), np.repeat(np.arange(len(tables)), counts)[usable]
    frames = np.concatenate([table.sample.frame for table in tables.values()])[usable]
    grouper = Grouper(edges, cameras, np.full(len(frames), SIZES.log_odds), len(tables))
    by_frame = (grouper.group(np.flatnonzero(frames == frame)) for frame in np.unique(frames))
    groups = np.concatenate([np.empty((0, len(tables)), np.int64), *by_frame])
    fits, members = fit_groups(edges, groups), groups >= 0
    support = (grouper.log_odds(groups, fits) / members.sum(axis=1) - SIZES.log_odds).clip(0)
    owners = members.nonzero()[0][np.argsort(groups[members])]
    alone = fit_groups(edges, np.arange(len(frames))[:, None])
    return _Evidence(np.array(list(tables))[cameras], alone, support[owners], fits[owners][:, [X, Y]] // SIZES.place_m)


def _support(evidence: _Evidence, names: Sequence[str]) -> float:
    own = np.isin(evidence.camera, names)
    return float(evidence.support[own].sum() / max(1, own.sum()))


def _by_agreement(tables: Mapping[str, _Table], rivals: Mapping[str, list[Size]], given: _Evidence) -> dict[str, Size]:
    """Each size is tried on each camera, and on all that it may be of."""
    trials: set[tuple[Size, tuple[str, ...]]] = {(size, (name,)) for name, sizes in rivals.items() for size in sizes}
    trials |= {(size, tuple(name for name in rivals if size in rivals[name])) for size, _ in trials}
    best, found = 0.0, {}
    for size, names in sorted(trials) if len(tables) > 1 else ():
        rival = _evidence({**tables, **{name: tables[name].scaled(size) for name in names}})
        places = np.unique(rival.place[np.isin(rival.camera, names) & (rival.support > SIZES.rival_support)], axis=0)
        support, needed = _support(rival, names), max(SIZES.rival_support, SIZES.advantage * _support(given, names))
        if support > needed and len(places) >= SIZES.fewest_places and rival.support.sum() > best:
            turned = _evidence({**tables, **{name: tables[name].shifted(size) for name in names}})
            if support > _support(turned, names):
                best, found = rival.support.sum(), dict.fromkeys(names, size)
    return found


def _by_itself(tables: Mapping[str, _Table], name: str, sizes: list[Size], given: _Evidence) -> Size | None:
    """Short bodies are no evidence: they may be children, or seated. Other cameras may only speak against a size."""

    def median_fit(evidence: _Evidence) -> NDArray[np.float64]:
        own = evidence.alone[evidence.camera == name]
        return np.median(own, axis=0) if len(own) else np.full(own.shape[1], np.nan)

    best, found = median_fit(given), None
    bordered = [size for size in sizes if _is_border(tables[name].xyxy, size)]
    for size in bordered or (sizes if best[HEIGHT] > PRESENCE.merged_m[1] else ()):
        fit = median_fit(rival := _evidence({**tables, name: tables[name].scaled(size)}))
        better = fit[HEIGHT] < PRESENCE.merged_m[0] and fit[MISFIT] < best[MISFIT]
        if better and _support(rival, [name]) >= _support(given, [name]) - SIZES.chance_support:
            best, found = fit, size
    return found


def _is_border(xyxy: NDArray[np.float64], size: Size) -> bool:
    """Many different boxes end at it, and none goes beyond."""
    beyond_px = xyxy[:, 2:] - size
    cut = np.unique(xyxy[(np.abs(beyond_px) <= SIZES.border_px).any(axis=1)].round(-1), axis=0)
    return bool(beyond_px.max() <= SIZES.border_px and len(cut) >= SIZES.fewest_boxes)
