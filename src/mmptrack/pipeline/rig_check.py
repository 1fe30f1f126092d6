"""Checking that the cameras stand where the calibration says. The same samples give each camera's background."""

from mmptrack.annotations.spans import Span
from mmptrack.calibration.room.drift import check_camera, check_views
from mmptrack.calibration.room.overlap import StaticView
from mmptrack.depth.background import Background, learn_background
from mmptrack.depth.rig import DepthRig
from mmptrack.errors import MmptrackError
from mmptrack.parallel import ordered_map
from mmptrack.session.session import Session

Backgrounds = dict[str, Background]  # by depth camera


def check_rig(session: Session, span: Span, workers: int | None = None) -> Backgrounds:
    rig, settings = DepthRig(session, span.calibration), span.detection

    def sample(name: str) -> tuple[Background, StaticView | None, bool]:
        times_s, samples = rig.sample(name, span.sampled, settings.room_samples)
        checked = settings.check_rig and len(samples)
        view = check_camera(session.cameras[name], span.calibration, times_s, samples) if checked else None
        return learn_background(samples, rig.streams[name].unit_m), view, bool(samples[:, ::4, ::4].any())

    backgrounds, views, readings = zip(*ordered_map(sample, rig.streams, workers), strict=True)
    if not any(readings):
        raise MmptrackError(f"No depth picture of {session.folder} has a reading. Run `mmptrack inspect` on it.")
    check_views({name: view for name, view in zip(rig.streams, views, strict=True) if view is not None})
    return dict(zip(rig.streams, backgrounds, strict=True))
