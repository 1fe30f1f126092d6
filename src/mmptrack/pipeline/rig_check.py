"""The first stage: the cameras' poses and clocks are checked. The same pictures give each camera's background."""

from collections.abc import Sequence

from mmptrack.annotations.spans import Span
from mmptrack.calibration.mending.take import CheckedSpan, TakeCheck
from mmptrack.depth.background import Background
from mmptrack.depth.rig import DepthRig
from mmptrack.errors import MmptrackError
from mmptrack.parallel import ordered_map
from mmptrack.session.session import Session

Backgrounds = dict[str, Background]  # by depth camera


def check_rig(session: Session, spans: Sequence[Span], asked: Span, workers: int | None = None) -> list[CheckedSpan]:
    """Those of the spans that are not from `asked` were checked by an earlier run."""
    if asked.detection.check_rig and asked.detection.color == "label":
        from mmptrack.pipeline.box_sizes import check_box_sizes  # slow to import

        check_box_sizes(session, asked)
    if not session.has_depth:
        return [CheckedSpan(span, {}) for span in spans]
    checked = []
    for span in spans:
        if span.calibration is asked.calibration and span.detection.check_rig:
            checked += TakeCheck(session, span, workers).mended()
        else:
            checked.append(CheckedSpan(span, learn_backgrounds(session, span, workers)))
    if not any(background.depth.any() for each in checked for background in each.backgrounds.values()):
        raise MmptrackError(f"No depth picture of {session.folder} has a reading. Run `mmptrack inspect` on it.")
    return checked


def learn_backgrounds(session: Session, span: Span, workers: int | None = None) -> Backgrounds:
    if not session.has_depth:
        return {}
    rig = DepthRig(session.mended(span.mends), span.calibration)

    def learn(name: str) -> Background:
        return rig.background(name, span.sampled, span.detection.room_samples).background

    return dict(zip(rig.streams, ordered_map(learn, rig.streams, workers), strict=True))
