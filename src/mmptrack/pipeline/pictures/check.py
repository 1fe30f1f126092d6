"""The checks of the pictures, in order: a frozen camera would also fail the later ones."""

from collections.abc import Sequence

from mmptrack.annotations.spans import Span
from mmptrack.calibration.mending.take import CheckedSpan
from mmptrack.observations.observations import Observations
from mmptrack.observations.people import TrackingResult
from mmptrack.pipeline.pictures.frozen_color import without_frozen_color
from mmptrack.session.session import Session


class PictureCheck:
    """Ask it after each pass of a run, until it finds nothing."""

    def __init__(self, session: Session, asked: Span, workers: int | None) -> None:
        self._session, self._asked, self._workers = session, asked, workers
        self._videos_unchecked = any(camera.depth is None for camera in session.cameras.values())

    def without_wrong(
        self, checked: Sequence[CheckedSpan], observations: Observations, tracks: TrackingResult
    ) -> list[CheckedSpan] | None:
        """The spans without the pictures that are wrong; None if there are none."""
        session, suspects = self._session, observations.damage["mismatched"]
        mended = without_frozen_color(session, checked, tracks)
        if not mended and suspects.any():
            from mmptrack.pipeline.pictures.color_lag import without_lagging_color  # slow to import

            mended = without_lagging_color(session, checked, suspects, tracks.people)
        if not mended and self._videos_unchecked:
            from mmptrack.pipeline.pictures.video_check import without_wrong_videos  # slow to import

            mended = without_wrong_videos(session, checked, self._asked, observations, tracks.people, self._workers)
            self._videos_unchecked = False
        return mended
