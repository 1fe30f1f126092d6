"""What a camera needs from a bag, whichever program laid out its topics."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.documents import validate
from mmptrack.errors import MmptrackError
from mmptrack.geometry.fisheye import equidistant_lens, ftheta_lens
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import Pose, make_pose
from mmptrack.session.description import Intrinsics
from mmptrack.session.readers.bags.bag import Bag, Topic
from mmptrack.session.readers.bags.index import PICTURE_TYPES
from mmptrack.session.readers.bags.pictures import COLOR_TYPES, DEPTH_TYPES, Picture, picture_of
from mmptrack.session.readers.decoding import TRIED_ON_OPENING, DamagedPicture

# The RealSense SDK's inverse and modified models project as OpenCV's does, within 0.02 px for a D455.
_OPENCV_MODELS = {"", "plumbbob", "rationalpolynomial", "radtan", "brownconrady"}
_OPENCV_MODELS |= {"inversebrownconrady", "modifiedbrownconrady"}
_FISHEYES = {
    **dict.fromkeys(("equidistant", "fisheye", "kannalabrandt"), equidistant_lens),
    **dict.fromkeys(("ftheta", "fov"), ftheta_lens),
}


class PictureTopic(NamedTuple):
    """A topic of pictures, as its first whole one shows it."""

    topic: Topic
    kind: str  # depth or color; empty if it cannot be read
    encoding: str  # or else what is wrong with it
    size: tuple[int, int]
    frame: str

    @property
    def is_float(self) -> bool:
        return self.encoding.endswith("fc1")


@dataclass
class Group:
    """One camera's topics, the best first. Several of a kind are forms of the same pictures."""

    depth: list[PictureTopic] = field(default_factory=list)
    color: list[PictureTopic] = field(default_factory=list)


class BagLayout(ABC):
    def __init__(self, bag: Bag) -> None:
        self.bag = bag

    def message(self, topic: Topic, index: int) -> Any:
        return topic.parse(topic.raw(index))

    def picture(self, topic: Topic, index: int) -> Picture:
        return picture_of(self.message(topic, index))

    @cached_property
    def feeds(self) -> dict[str, PictureTopic]:
        return {topic.name: self._feed(topic) for topic in self.bag.of_type(*PICTURE_TYPES)}

    def _feed(self, topic: Topic) -> PictureTopic:
        faults = []
        for index in range(min(len(topic), TRIED_ON_OPENING)):
            try:
                picture = picture_of(message := self.message(topic, index))
            except DamagedPicture as fault:
                faults.append(f"its first picture {fault}")
                continue
            kind = "depth" if picture.encoding in DEPTH_TYPES else "color" if picture.encoding in COLOR_TYPES else ""
            size, frame = (picture.width, picture.height), message.header.frame_id.strip("/")
            return PictureTopic(topic, kind, picture.encoding[:40], size, frame)
        return PictureTopic(topic, "", faults[0], (0, 0), "")

    @property
    @abstractmethod
    def groups(self) -> dict[str, Group]:
        """By a name for each camera."""

    @abstractmethod
    def lens(self, feed: PictureTopic) -> Lens | None: ...

    @abstractmethod
    def color_from_depth(self, depth: PictureTopic, color: PictureTopic) -> Pose | None: ...

    def check_groups(self) -> None:  # noqa: B027
        """Raise unless each group is surely a camera of its own."""

    def unit_m(self, feed: PictureTopic) -> float:
        """Of the stored values."""
        return 1.0 if feed.is_float else 0.001

    def times_s(self, feed: PictureTopic) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Each picture's stamp, or 0, and when it arrived."""
        return feed.topic.stamps_s, feed.topic.arrivals_s

    def serial(self, feed: PictureTopic) -> str | None:
        return None

    def stated_fps(self, feed: PictureTopic) -> float | None:
        return None

    def build_lens(
        self, feed: PictureTopic, pinhole: dict[str, Any], model: str, coefficients: Sequence[float]
    ) -> Lens:
        """`pinhole` has the keys of `Intrinsics`."""
        source, key = f"{self.bag.path}, the intrinsics of {feed.topic.name}", re.sub(r"[^a-z]", "", model.lower())
        plain = key in _OPENCV_MODELS and any(coefficients)
        lens = validate(Intrinsics, pinhole | {"distortion": list(coefficients) * plain}, source).lens
        remedy = f"In session.yaml, give the camera `{feed.kind}_intrinsics`."
        if key in _FISHEYES:
            if fitted := _FISHEYES[key](lens, [*coefficients, 0, 0, 0, 0]):
                return fitted
            raise MmptrackError(f"{source}: the coefficients describe no fisheye. {remedy}")
        if any(coefficients) and not plain and key != "none":
            raise MmptrackError(f"{source}: the distortion model {model[:40]!r} is unknown. {remedy}")
        return lens


def pose_of_transform(transform: Any) -> Pose:
    """Of a Transform message; NaN if its quaternion is zero."""
    q, t = transform.rotation, transform.translation
    with np.errstate(all="ignore"):
        x, y, z, w = np.array([q.x, q.y, q.z, q.w]) / np.linalg.norm([q.x, q.y, q.z, q.w])
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return make_pose(np.eye(3) + 2 * w * cross + 2 * cross @ cross, [t.x, t.y, t.z])
