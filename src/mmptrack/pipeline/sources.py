"""Which source observes a session."""

import logging
from pathlib import Path

from mmptrack.annotations.spans import Span
from mmptrack.depth.rig import DepthRig
from mmptrack.detection.color.detector import PersonDetector
from mmptrack.detection.color.network import ModelUnavailable
from mmptrack.detection.color.source import ColorSource, needs_detector
from mmptrack.detection.depth.source import DepthSource
from mmptrack.detection.source import Source
from mmptrack.errors import MmptrackError
from mmptrack.pipeline.rig_check import Backgrounds
from mmptrack.session.calibration import with_lenses
from mmptrack.session.session import Session
from mmptrack.settings.annotate import DetectionSettings

log = logging.getLogger(__name__)


def choose_color(session: Session, settings: DetectionSettings, answers: Path) -> DetectionSettings:
    """The settings that the run will use, and its result record: `color` as far as it can be had."""
    has_tables = any(camera.detections for camera in session.cameras.values())
    color = settings.color or ("label" if has_tables or not session.has_depth else "off")
    if color != "label" and not session.has_depth:
        raise MmptrackError(f"No camera of {session.folder} has depth, so --color {color} finds nobody. Use label.")
    if color == "check":
        log.warning("This version cannot check with colour, and the result records that. --color label uses colour.")
        color = "off"
    if color == "label" and (fault := _detector_fault(session, settings, answers)):
        if not has_tables and not session.has_depth:
            raise MmptrackError(f"{session.folder} has neither depth nor `detections`, so it needs a detector. {fault}")
        log.warning("Going on without the colour detector, and the result records that. %s", fault)
        return settings.model_copy(update={"color": "label" if has_tables else "off", "color_model": None})
    if color == "label" and all(camera.color is None for camera in session.cameras.values()):
        log.warning("No camera of %s has colour, so only depth is used.", session.folder)
        color = "off"
    return settings.model_copy(update={"color": color})


def _detector_fault(session: Session, settings: DetectionSettings, answers: Path) -> str | None:
    """Why the cameras that need the detector cannot have it."""
    try:
        if detector := open_detector(session, settings, answers):
            detector.load()
    except ModelUnavailable as error:
        return str(error)
    unused = not settings.color_model and any(map(needs_detector, session.cameras.values()))
    return "The setting detection.color_model names none." if unused else None


def open_detector(session: Session, settings: DetectionSettings, answers: Path) -> PersonDetector | None:
    wanted = settings.color_model and any(map(needs_detector, session.cameras.values()))
    return PersonDetector(settings, answers) if wanted else None


def open_source(session: Session, span: Span, backgrounds: Backgrounds, answers: Path) -> Source:
    """`answers` is the folder in which the colour detector keeps its own."""
    session, settings, depth = with_lenses(session, span.calibration).mended(span.mends), span.detection, None
    if session.has_depth:
        depth = DepthSource(DepthRig(session, span.calibration), backgrounds, settings, span.sampled)
    if depth and settings.color != "label":
        return depth
    return ColorSource(
        session, span.calibration, settings, span.sampled, open_detector(session, settings, answers), depth
    )
