"""Which source observes a session."""

from mmptrack.annotations.spans import Span
from mmptrack.depth.rig import DepthRig
from mmptrack.detection.depth.source import DepthSource
from mmptrack.detection.source import Source
from mmptrack.errors import MmptrackError
from mmptrack.pipeline.rig_check import Backgrounds
from mmptrack.session.session import Session


def require_source(session: Session) -> None:
    if all(camera.depth is None for camera in session.cameras.values()):
        raise MmptrackError(f"No camera of {session.folder} has depth, and people are found in depth.")


def open_source(session: Session, span: Span, backgrounds: Backgrounds) -> Source:
    return DepthSource(
        DepthRig(session.mended(span.mends), span.calibration), backgrounds, span.detection, span.sampled
    )
