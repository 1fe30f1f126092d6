"""The topics of ordinary ROS drivers: pictures, a CameraInfo beside each, and tf."""

import itertools
import re
from functools import cached_property
from typing import Any

import numpy as np

from mmptrack.errors import MmptrackError
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import Pose, invert, make_pose
from mmptrack.session.readers.bags.bag import TF_TYPES, Topic, info_field
from mmptrack.session.readers.bags.layout import BagLayout, Group, PictureTopic, pose_of_transform

# Words in a topic's name that tell which of a camera's pictures it has. The others tell which camera.
_FORM = "images?|img|raw|data|compressed(?:depth)?|info|zstd"
_STREAM = "depth|colou?r|rgb|mono|stereo|rect|rectified|aligned|registered|hw|sw|to"
_OTHER = "ir|infra|infrared|nir|confidence|disparity|amplitude|intensity|colori[sz]ed|mask|segmentation|semantic"
_TRANSPORT = re.compile(r"/(compressed|compressedDepth|zstd)$")
_ONE_DEVICE_M = 0.2
_SAME_POSE = 1e-4  # metres, and radians


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{pattern})(?![a-z])", re.IGNORECASE)


def _has(feed: PictureTopic, pattern: str) -> bool:
    return bool(_words(pattern).search(feed.topic.name))


def _without(name: str, pattern: str) -> tuple[str, ...]:
    """The parts of a topic's name that are left, each once."""
    parts = _words(f"camera_info|{pattern}").sub("", name).split("/")
    return tuple(dict.fromkeys(filter(None, ("_".join(re.findall(r"[^\W_]+", part)) for part in parts))))


def _camera_of(topic: Topic) -> tuple[str, ...]:
    return _without(topic.name, f"{_FORM}|{_STREAM}")


def _preference(feed: PictureTopic) -> tuple[bool, bool, bool, int, bool]:
    """The sensor's own pictures, in colour, and of those the fullest and least compressed."""
    resampled = _has(feed, "aligned|registered|to")
    topic = feed.topic
    return (
        resampled,
        feed.encoding == "mono8",
        _has(feed, "rect"),
        -round(np.log(len(topic)) * 5),
        "Compr" in topic.type,
    )


def _ambiguity(a: PictureTopic, b: PictureTopic) -> MmptrackError:
    return MmptrackError(f"{a.topic.name} and {b.topic.name} may be of one camera or of two")


class Ros(BagLayout):
    @cached_property
    def _by_camera(self) -> dict[tuple[str, ...], Group]:
        groups: dict[tuple[str, ...], Group] = {}
        for feed in sorted(self.feeds.values(), key=_preference):
            is_infrared = feed.encoding == "mono16" and not _has(feed, "depth")
            if feed.kind and not is_infrared and not _has(feed, _OTHER):
                getattr(groups.setdefault(_camera_of(feed.topic), Group()), feed.kind).append(feed)
        # A program's own pictures, such as a detector's, keep the frame of the camera's and have no CameraInfo.
        filmed = {feed.frame for group in groups.values() for feed in group.color if self._info(feed)} - {""}
        groups = {
            key: group
            for key, group in sorted(groups.items())
            if group.depth or any(self._info(feed) or feed.frame not in filmed for feed in group.color)
        }
        depths, colors = ([key for key in groups if not getattr(groups[key], other)] for other in ("color", "depth"))
        if len(depths) == len(colors) == 1 and self._are_a_pair(groups[depths[0]].depth[0], groups[colors[0]].color[0]):
            groups[depths[0]].color = groups.pop(colors[0]).color
        return groups

    def _are_a_pair(self, depth: PictureTopic, color: PictureTopic) -> bool:
        """Whatever their names. One frame proves little, since two drivers may use the same default."""
        if depth.frame != color.frame:
            pose = self.color_from_depth(depth, color)
            return pose is not None and bool(np.linalg.norm(pose[:3, 3]) < _ONE_DEVICE_M)
        a, b = self._info(depth), self._info(color)
        return bool(depth.frame and a and b) and np.array_equal(info_field(a, "K"), info_field(b, "K"))

    @cached_property
    def groups(self) -> dict[str, Group]:
        """Named by the parts of their topics that they do not all share."""
        shared = set.intersection(*map(set, self._by_camera)) if len(self._by_camera) > 1 else set()
        names = ["_".join(part for part in key if part not in shared) for key in self._by_camera]
        if not all(names) or len(set(names)) < len(names):
            names = ["-".join(key) or "camera" for key in self._by_camera]
        return dict(zip(names, self._by_camera.values(), strict=True))

    def check_groups(self) -> None:
        for feeds in (each for group in self._by_camera.values() for each in (group.depth, group.color)):
            for feed in feeds[1:]:  # as of /stereo_camera beside /camera
                if feed.frame != feeds[0].frame and _preference(feed)[:2] == _preference(feeds[0])[:2]:
                    raise _ambiguity(feeds[0], feed)
        for (a, first), (b, second) in itertools.combinations(self._by_camera.items(), 2):
            frames = [{feed.frame for feed in (*group.depth, *group.color)} - {""} for group in (first, second)]
            is_within = b[: len(a)] == a
            are_halves = len(self._by_camera) == 2 and not (first.depth and second.depth) and frames[0] & frames[1]
            if is_within or are_halves or (a[:-1] and a[:-1] == b[:-1] and frames[0] & frames[1]):
                raise _ambiguity(*((group.depth or group.color)[0] for group in (first, second)))

    def _info(self, feed: PictureTopic) -> Any:
        """The one of the same stream by its name, or else one of the same camera, frame and size."""
        name = _TRANSPORT.sub("", feed.topic.name)
        beside = f"{name.rpartition('/')[0]}/camera_info"
        others = {other.frame for other in self.feeds.values()} - {feed.frame, ""}

        def rank(topic: Topic) -> int:
            info, frame = self.bag.infos[topic], self.bag.infos[topic].header.frame_id.strip("/")
            if _without(topic.name, f"{_FORM}|rect") == _without(name, f"{_FORM}|rect"):
                return 3
            if topic.name == beside and frame not in others:
                return 2
            alike = frame and frame == feed.frame and (info.width, info.height) == feed.size
            return int(bool(alike) and _camera_of(topic) == _camera_of(feed.topic))

        best = max(self.bag.infos, key=rank, default=None)
        return self.bag.infos[best] if best and rank(best) else None

    def _is_rectified(self, feed: PictureTopic, info: Any) -> bool:
        return _has(feed, "rect|rectified") and info_field(info, "P")[0] > 0

    def lens(self, feed: PictureTopic) -> Lens | None:
        if (info := self._info(feed)) is None:
            return None
        model, coefficients, matrix = (
            info.distortion_model,
            info_field(info, "D").tolist(),
            info_field(info, "K").reshape(3, 3),
        )
        if self._is_rectified(feed, info):
            model, coefficients, matrix = "", [], info_field(info, "P").reshape(3, 4)
        (fx, _, cx), (_, fy, cy) = matrix[:2, :3].tolist()
        width, height, roi = info.width or feed.size[0], info.height or feed.size[1], info.roi
        if (width, height) != feed.size and roi.width and roi.height:
            width, height, cx, cy = roi.width, roi.height, cx - roi.x_offset, cy - roi.y_offset
        pinhole = {"width": width, "height": height, "fx": fx, "fy": fy, "cx": cx, "cy": cy}
        lens = self.build_lens(feed, pinhole, model, coefficients)
        binned = width // max(1, info.binning_x), height // max(1, info.binning_y)
        return lens.resized(*binned) if binned == feed.size != (width, height) else lens

    def color_from_depth(self, depth: PictureTopic, color: PictureTopic) -> Pose | None:
        if depth.frame == color.frame:  # registered, unless the driver names no frames at all
            return np.eye(4) if depth.frame or self.lens(depth) in (None, self.lens(color)) else None
        for static in (True, False):  # older drivers repeat their poses in /tf
            roots = [self._root_from(feed.frame, self._parents(static)) for feed in (depth, color)]
            if roots[0][0] == roots[1][0]:
                between = invert(roots[1][1]) @ roots[0][1]
                return self._rectification(color) @ between @ invert(self._rectification(depth))
        return None

    def _rectification(self, feed: PictureTopic) -> Pose:
        """A stereo pair's pictures are turned to face the same way."""
        info = self._info(feed)
        is_turned = info and self._is_rectified(feed, info) and info_field(info, "R").any()
        return make_pose(info_field(info, "R").reshape(3, 3), [0, 0, 0]) if is_turned else np.eye(4)

    def _parents(self, static: bool) -> dict[str, Any]:
        """By child frame. One with several poses moves, or is named alike by two drivers, and so is left out."""
        topics = [topic for topic in self.bag.of_type(*TF_TYPES) if topic.name.endswith("tf_static") or not static]
        parents: dict[str, Any] = {}
        for link in (link for topic in topics for message in topic.messages() for link in message.transforms):
            first = parents.setdefault(child := link.child_frame_id.strip("/"), link)
            if first and first.transform != link.transform:
                one, other = (pose_of_transform(each.transform) for each in (first, link))
                parents[child] = first if np.allclose(one, other, rtol=0, atol=_SAME_POSE) else None
        return parents

    @staticmethod
    def _root_from(frame: str, parents: dict[str, Any]) -> tuple[str, Pose]:
        pose = np.eye(4)
        while link := parents.pop(frame, None):
            frame, pose = link.header.frame_id.strip("/"), pose_of_transform(link.transform) @ pose
        return frame, pose
