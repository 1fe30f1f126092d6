"""One camera's own times and pictures, against the frame numbers of one run."""

import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.pictures import UNKNOWN, PictureRow
from mmptrack.editing.anchors import Moment
from mmptrack.session.camera import stand_in_index

_FAR_S = 1e6


class CameraClock:
    """Exact where the camera has a picture, and even in between."""

    def __init__(self, camera: str, pictures: NDArray[PictureRow], fps: float) -> None:
        self._camera = camera
        self._shown, self._fingerprints = pictures["frame"].astype(np.int64), pictures["fingerprint"].copy()
        self._indices = pictures["index"].copy()
        rising = np.diff(np.maximum.accumulate(pictures["time_s"]), prepend=-np.inf) > 0
        frames, times_s = self._shown[rising], pictures["time_s"][rising]
        self._frames = np.r_[frames[:1] - _FAR_S * fps, frames, frames[-1:] + _FAR_S * fps]
        self._times_s = np.r_[times_s[:1] - _FAR_S, times_s, times_s[-1:] + _FAR_S]

    def picture(self, frame: int) -> str | None:
        row = min(int(self._shown.searchsorted(frame)), len(self._shown) - 1)
        known = self._shown[row] == frame and self._fingerprints[row] != UNKNOWN
        return f"{self._fingerprints[row]:016x}" if known else None

    def moment(self, frame: int) -> Moment:
        time_s = round(_interpolate(frame, self._frames, self._times_s), 6)
        return Moment(camera=self._camera, time_s=time_s, picture=self.picture(frame))

    def frame(self, moment: Moment) -> int:
        """That of its picture if the run has it, since times that count pictures shift when earlier ones arrive."""
        if (frame := self.frame_of_picture(moment)) is not None:
            return frame
        if moment.picture and (index := stand_in_index(int(moment.picture, 16))) is not None:
            return int(next(iter(self._shown[self._indices == index]), self.frame_of_time(moment)))
        return self.frame_of_time(moment)

    def frame_of_time(self, moment: Moment) -> int:
        return round(_interpolate(moment.time_s, self._times_s, self._frames))

    def frame_of_picture(self, moment: Moment) -> int | None:
        if moment.picture is None:
            return None
        if moment.picture == self.picture(frame := self.frame_of_time(moment)):
            return frame
        same = self._shown[self._fingerprints == int(moment.picture, 16)]
        return int(same[np.abs(same - frame).argmin()]) if len(same) else None

    def is_replaced(self, moment: Moment) -> bool:
        """Whether its picture is gone, and another one has its time. Adding or removing all pictures replaces none."""
        pictures = moment.picture, self.picture(self.frame_of_time(moment))
        real = all(picture and stand_in_index(int(picture, 16)) is None for picture in pictures)
        return real and self.frame_of_picture(moment) is None


def _interpolate(x: float, xs: NDArray[np.float64], ys: NDArray[np.float64]) -> float:
    start = max(int(xs.searchsorted(float(x))) - 1, 0)
    return float(np.interp(x, xs[start : start + 2], ys[start : start + 2]))
