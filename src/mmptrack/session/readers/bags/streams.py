"""A topic's pictures as a stream."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from mmptrack.geometry.lens import Lens
from mmptrack.session.camera import ColorStream, DepthStream, Stream
from mmptrack.session.readers.bags.layout import BagLayout, PictureTopic
from mmptrack.session.readers.bags.pictures import Picture, color_of, depth_of
from mmptrack.session.readers.bags.times import own_times_s
from mmptrack.session.readers.decoding import DamagedPicture, upright_jpeg

T = TypeVar("T")


class _Pictures(Stream):
    def __init__(self, layout: BagLayout, feed: PictureTopic, lens: Lens) -> None:
        self._layout, self._topic, self.lens = layout, feed.topic, lens
        self.files, self.stated_fps = layout.bag.paths, layout.stated_fps(feed)
        # A picture may come late, or twice.
        self.times_s, self._messages = np.unique(own_times_s(layout, feed), return_index=True)

    def _decoded(self, index: int, decode: Callable[[Picture], T]) -> T | None:
        try:
            return decode(self._layout.picture(self._topic, self._messages[index]))
        except DamagedPicture as damage:
            self.skip(index, f"{self._layout.bag.path}: picture {index} of {self._topic.name} {damage}")
            return None


class BagDepth(_Pictures, DepthStream):
    def __init__(
        self, layout: BagLayout, feed: PictureTopic, lens: Lens, stored_unit_m: float, float_step_m: float = 0.001
    ) -> None:
        """Floating-point depth is rounded to that step."""
        super().__init__(layout, feed, lens)
        self.unit_m = float_step_m if feed.is_float else stored_unit_m
        self._steps_a_unit = stored_unit_m / self.unit_m

    def read(self, index: int) -> NDArray[np.uint16] | None:
        return self._decoded(index, lambda picture: depth_of(picture, self.lens, self._steps_a_unit))


class BagColor(_Pictures, ColorStream):
    def read(self, index: int, reduction: int = 1) -> NDArray[np.uint8] | None:
        return self._decoded(index, lambda picture: color_of(picture, self.lens, reduction))

    def signatures(self, indices: NDArray[np.integer]) -> NDArray[np.int64] | None:
        return self._topic.signatures(self._messages[indices])

    def jpeg(self, index: int) -> bytes | None:
        def stored(picture: Picture) -> bytes | None:
            is_file = picture.codec == "file" and picture.encoding == "bgr8"
            return upright_jpeg(picture.data.tobytes(), self.lens) if is_file else None

        return self._decoded(index, stored)
