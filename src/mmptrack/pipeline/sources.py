"""Which source observes a session."""

import logging
import os
from importlib.util import find_spec
from pathlib import Path
from typing import cast, get_args

from mmptrack.annotations.spans import Span
from mmptrack.appearance.network import ReidNetwork
from mmptrack.depth.rig import DepthRig
from mmptrack.detection.color.detector import PersonDetector
from mmptrack.detection.color.network import ModelUnavailable
from mmptrack.detection.depth.source import DepthSource
from mmptrack.detection.reid import ReidSource
from mmptrack.detection.source import Source
from mmptrack.errors import MmptrackError
from mmptrack.pipeline.rig_check import Backgrounds
from mmptrack.session.calibration import with_lenses
from mmptrack.session.session import Session
from mmptrack.settings.annotate import ColorUse, DetectionSettings

log = logging.getLogger(__name__)

_DEFAULT_VARIABLE = "MMPTRACK_COLOR"


def choose_color(session: Session, settings: DetectionSettings, answers: Path) -> DetectionSettings:
    """The settings that the run will use, and its result record: `color` as far as it can be had."""
    has_tables = any(camera.detections for camera in session.cameras.values())
    color = settings.color or ("label" if has_tables or not session.has_depth else _default_with_depth(settings))
    if color != "label" and not session.has_depth:
        raise MmptrackError(f"No camera of {session.folder} has depth, so --color {color} finds nobody. Use label.")
    if color != "off" and all(camera.color is None for camera in session.cameras.values()):
        if settings.color:
            log.warning("No camera of %s has colour, so only depth is used.", session.folder)
        color = "off"
    settings = settings.model_copy(update={"color": color})
    if settings.reid and not _has_pictures(session):
        log.warning(
            "No camera of %s has colour pictures, so the weights %s are not used.", session.folder, settings.reid
        )
        settings = settings.model_copy(update={"reid": None})
    if color != "off" and (fault := _detector_fault(session, settings, answers)):
        if not has_tables and not session.has_depth:
            raise MmptrackError(f"{session.folder} has neither depth nor `detections`, so it needs a detector. {fault}")
        log.warning("Going on without the colour detector, and the result records that. %s", fault)
        color = "label" if has_tables and color == "label" else "off"
        return settings.model_copy(update={"color": color, "color_model": None})
    return settings


def _default_with_depth(settings: DetectionSettings) -> ColorUse:
    if chosen := os.environ.get(_DEFAULT_VARIABLE):
        if chosen not in get_args(ColorUse):
            raise MmptrackError(f"The environment variable {_DEFAULT_VARIABLE} must be off, check or label.")
        return cast("ColorUse", chosen)
    return "check" if settings.color_model and has_color_extra() else "off"


def has_color_extra() -> bool:
    return all(map(find_spec, ("torch", "transformers")))


def _detector_fault(session: Session, settings: DetectionSettings, answers: Path) -> str | None:
    """Why the cameras that need the detector cannot have it."""
    try:
        if detector := open_detector(session, settings, answers):
            detector.load()
    except ModelUnavailable as error:
        return str(error)
    unused = not settings.color_model and _wants_detector(session, settings)
    return "The setting detection.color_model names none." if unused else None


def _wants_detector(session: Session, settings: DetectionSettings) -> bool:
    """Where it checks depth by default, it checks the user's detections too."""
    if settings.color == "check" or _default_with_depth(settings) != "off":
        return _has_pictures(session)
    return _lacks_detections(session)


def _lacks_detections(session: Session) -> bool:
    return any(camera.color is not None and camera.detections is None for camera in session.cameras.values())


def _has_pictures(session: Session) -> bool:
    return any(camera.color is not None and camera.color.has_pictures for camera in session.cameras.values())


def open_detector(session: Session, settings: DetectionSettings, answers: Path) -> PersonDetector | None:
    return PersonDetector(settings, answers) if settings.color_model and _wants_detector(session, settings) else None


def open_source(session: Session, span: Span, backgrounds: Backgrounds, answers: Path) -> Source:
    """`answers` is the folder in which the colour detector keeps its own."""
    session, settings = with_lenses(session, span.calibration).mended(span.mends), span.detection
    source = _finder(session, span, backgrounds, answers)
    if not settings.reid:
        return source
    network = ReidNetwork(settings.reid, settings.device)
    return ReidSource(source, network, session.cameras, session.timeline, span.calibration, settings.color_interval_s)


def _finder(session: Session, span: Span, backgrounds: Backgrounds, answers: Path) -> Source:
    settings, depth = span.detection, None
    if session.has_depth:
        depth = DepthSource(DepthRig(session, span.calibration), backgrounds, settings, span.sampled)
    if depth and settings.color != "label":
        return depth
    from mmptrack.detection.color.source import ColorSource  # slow to import

    detector = open_detector(session, settings, answers) if _lacks_detections(session) else None
    return ColorSource(session, span.calibration, settings, span.sampled, detector, depth)
