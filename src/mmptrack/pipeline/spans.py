"""Which frames a run annotates, and which it keeps from earlier runs."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mmptrack.annotations.spans import Span
from mmptrack.calibration.poses.worlds import UNMOVED_M, common_world, misplacement_m
from mmptrack.errors import MmptrackError
from mmptrack.rows import runs
from mmptrack.session.calibration import Calibration
from mmptrack.session.session import Session
from mmptrack.settings.annotate import DetectionSettings

log = logging.getLogger(__name__)


def asked_span(
    session: Session, calibration: Calibration, settings: DetectionSettings, start_s: float | None, end_s: float | None
) -> Span:
    times_s = session.timeline.times_s
    limits_s = np.array([start_s or 0, math.inf if end_s is None else end_s])
    frames = range(*np.searchsorted(times_s, limits_s - 1e-4).tolist())
    if not frames:
        raise MmptrackError(
            f"No frame lies between --start and --end. {session.folder} runs from 0 to {times_s[-1]:.2f} s."
        )
    model = settings.color_model
    model = str(Path(model).resolve()) if model and Path(model).is_dir() else model
    files = {key: path.resolve() for key in ("weights", "reid") if (path := getattr(settings, key))}
    settings = settings.model_copy(update={**files, "color_model": model})
    return Span(frames, frames, calibration, settings)


def add_span(session: Session, earlier: Sequence[Span], new: Span) -> tuple[Span, list[Span]]:
    """The new span in the world of the earlier ones, and all spans in order.

    It replaces the spans that lie within it, and its part of any other that was made differently.
    """
    kept = [span for span in earlier if span.frames.start < new.frames.start or span.frames.stop > new.frames.stop]
    if not kept:
        return new, [new]
    _check_kept(session, kept)
    if any(span.calibration.lenses != new.calibration.lenses for span in kept):
        raise MmptrackError(
            f"The earlier frames of {session.folder} were annotated with another estimate of a video's lens, and so "
            "cannot be kept. Give their calibration, or annotate all of it again, without --start and --end."
        )
    new = replace(new, calibration=_in_world_of(kept[0].calibration, new.calibration, session))
    owners = np.full(len(session.timeline), -1)
    for number, span in enumerate(kept):
        owners[span.frames.start : span.frames.stop] = number
    alike = [
        number
        for number, span in enumerate(kept)
        if span.detection == new.detection and span.calibration.agrees_with(new.calibration, session.cameras.values())
    ]
    asked = owners[new.frames.start : new.frames.stop]
    asked[~np.isin(asked, alike)] = len(kept)
    # Someone who stands through a short span would pass for background, so it is learnt from its neighbours too.
    sampled = next(run for run in runs(np.isin(owners, [*alike, len(kept)])) if new.frames.start in run)
    new = replace(new, sampled=sampled)
    spans = [*kept, new]
    return new, [replace(spans[owners[run.start]], frames=run) for run in runs(owners) if owners[run.start] >= 0]


def _check_kept(session: Session, kept: Sequence[Span]) -> None:
    added = [name for name in session.cameras if any(name not in span.calibration.poses for span in kept)]
    if added or kept[-1].frames.stop > len(session.timeline):
        change = f"was annotated without the camera {added[0]}" if added else "is shorter than when it was annotated"
        raise MmptrackError(
            f"{session.folder} {change}, so the frames annotated earlier cannot be kept. Restore it, or annotate all "
            "of it again, without --start and --end."
        )


def _in_world_of(earlier: Calibration, calibration: Calibration, session: Session) -> Calibration:
    """A rig that is calibrated again may get another origin and other axes. The cameras that stayed put tell which."""
    poses = [(earlier.world_from_depth(each), calibration.world_from_depth(each)) for each in session.cameras.values()]
    if min(misplacement_m(*pair) for pair in poses) < UNMOVED_M:
        return calibration
    log.info("The calibration is moved into the world of the frames that were annotated earlier.")
    return calibration.moved(common_world(poses))
