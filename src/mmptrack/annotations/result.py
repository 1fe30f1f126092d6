"""Writing a new result. Its tables follow, from `writing`."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import yaml
from numpy.typing import NDArray

from mmptrack import __version__
from mmptrack.annotations.pictures import list_pictures
from mmptrack.annotations.raw import FRAME_TIME, RAW, RawResult
from mmptrack.annotations.spans import Span
from mmptrack.annotations.summary import SUMMARY, StoredCamera, StoredSpan, Summary
from mmptrack.files import write_text
from mmptrack.observations.people import TrackingResult
from mmptrack.rows import from_columns
from mmptrack.session.calibration import Calibration, write_calibration
from mmptrack.session.locate import CALIBRATION
from mmptrack.session.session import Session, description_digest
from mmptrack.settings import Settings

SETTINGS = "settings.yaml"


def write_result(
    folder: Path,
    session: Session,
    tracks: TrackingResult,
    frames: NDArray[np.int64],
    spans: Sequence[Span],
    backgrounds: Sequence[Mapping[str, NDArray[np.uint16]]],
    calibration: Calibration,
    settings: Settings,
    workers: int | None = None,
    zones: Sequence[NDArray[np.float64]] | None = None,
    mirrors: Sequence[NDArray[np.float64]] = (),
    reid_digest: str | None = None,
) -> None:
    """`frames` are those that get labels. `calibration` and `settings` are this run's own.

    `zones` are the session's in the world of the spans, where that has other axes.
    """
    times = from_columns(FRAME_TIME, len(frames), frame=frames, time_s=session.timeline.times_s[frames])
    raw = RawResult(tracks, times, list_pictures(session, spans, frames), spans, backgrounds)
    raw.save(folder / RAW, workers)
    write_calibration(folder / CALIBRATION, calibration)
    used = settings.model_dump(mode="json", include={"detection", "tracking", "boxes"})
    write_text(folder / SETTINGS, yaml.safe_dump(used, sort_keys=False))
    run = hashlib.sha256(repr(used).encode())
    for array in (tracks.people, raw.pictures, *(pose for span in spans for pose in span.calibration.poses.values())):
        run.update(np.ascontiguousarray(array).view(np.uint8).data)
    made_by = f"mmptrack {__version__}"
    summary = summarise(session, spans, session.timeline.fps, made_by, run.hexdigest()[:16], zones, mirrors)
    write_summary(folder, summary.model_copy(update={"reid_digest": reid_digest}))


def summarise(
    session: Session,
    spans: Sequence[Span],
    fps: float,
    made_by: str,
    run: str,
    zones: Sequence[NDArray[np.float64]] | None = None,
    mirrors: Sequence[NDArray[np.float64]] = (),
) -> Summary:
    return Summary(
        made_by=made_by,
        run=run,
        fps=fps,
        first_frame=spans[0].frames.start,
        end_frame=spans[-1].frames.stop,
        spans=[
            StoredSpan(
                frames=_ends(span.frames),
                sampled=_ends(span.sampled),
                detection=span.detection,
                mends=span.mends,
                moves=span.moves,
            )
            for span in spans
        ],
        cameras={name: StoredCamera.of(camera) for name, camera in session.cameras.items()},
        zones=[zone.tolist() for zone in zones or session.zones],
        written_zones=[zone.tolist() for zone in session.zones],
        mirrors=[zone.tolist() for zone in mirrors],
        description=description_digest(session.folder),
    )


def _ends(frames: range) -> tuple[int, int]:
    return frames.start, frames.stop


def write_summary(folder: Path, summary: Summary) -> None:
    write_text(folder / SUMMARY, summary.model_dump_json(indent=2) + "\n")
