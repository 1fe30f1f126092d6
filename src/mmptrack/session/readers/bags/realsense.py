"""The topics that the RealSense SDK writes. Its descriptions are typed in a ROS 1 bag, and text in a database."""

import re
import struct
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import Pose, invert, make_pose
from mmptrack.session.camera import EARLIEST_DATE_S
from mmptrack.session.readers.bags.bag import Bag, Topic, info_field
from mmptrack.session.readers.bags.index import LOG_NS
from mmptrack.session.readers.bags.layout import BagLayout, Group, PictureTopic, pose_of_transform
from mmptrack.session.readers.decoding import DamagedPicture

_STREAM = re.compile(r"(?P<sensor>/(?P<device>device_\d+)/sensor_\d+)/(?P<kind>[A-Za-z]+)_\d+(?=/image/data)")
_WITH_UNIT = b"\x01\0\0\x001"  # the frame id "1" of a picture that is followed by its depth unit
_HARDWARE_CLOCK_S = 2**32 / 1e6  # after which it starts again


def is_realsense(bag: Bag) -> bool:
    return any(map(_STREAM.match, bag.topics))


class RealSense(BagLayout):
    def message(self, topic: Topic, index: int) -> Any:
        data = topic.raw(index)
        return topic.parse(data[:-4] if topic.encoding == "ros1" and data[12:17] == _WITH_UNIT else data)

    @cached_property
    def groups(self) -> dict[str, Group]:
        """By the stream's name, since infrared may look just like depth."""
        groups: dict[str, Group] = {}
        for name, feed in self.feeds.items():
            if (stream := _STREAM.match(name)) and stream["kind"].lower() == feed.kind:
                getattr(groups.setdefault(stream["device"], Group()), feed.kind).append(feed)
        return groups

    def _topic(self, feed: PictureTopic, pattern: str) -> Topic | None:
        """The pattern may begin with {stream}, {sensor} or /{device}."""
        stream = _STREAM.match(feed.topic.name)
        wanted = stream and re.compile(pattern.format(stream=stream[0], **stream.groupdict()))
        return next((topic for name, topic in self.bag.topics.items() if wanted and wanted.fullmatch(name)), None)

    def _first(self, feed: PictureTopic, pattern: str, type: str) -> Any:
        topic = self._topic(feed, pattern)
        return next(topic.messages(), None) if topic and topic.type.endswith(type) else None

    def _fields(self, feed: PictureTopic, pattern: str) -> dict[str, str]:
        """The first value of each key."""
        if text := self._first(feed, pattern, "/String"):
            return {key: value for key, _, value in (field.partition("=") for field in text.data.split(";"))}
        topic = self._topic(feed, pattern)
        pairs = list(topic.messages()) if topic and topic.type.endswith("/KeyValue") else []
        return {pair.key: pair.value for pair in reversed(pairs)}

    def lens(self, feed: PictureTopic) -> Lens | None:
        if info := self._first(feed, "{stream}/info/camera_info", "/CameraInfo"):
            k, d = info_field(info, "K"), info_field(info, "D")
            pinhole = {"width": info.width, "height": info.height, "fx": k[0], "fy": k[4], "cx": k[2], "cy": k[5]}
            return self.build_lens(feed, pinhole, info.distortion_model, d.tolist())
        fields = self._fields(feed, "{stream}/camera_info")
        with suppress(KeyError, ValueError):
            pinhole = {key: fields[key] for key in ("width", "height", "fx", "fy")}
            pinhole |= {"cx": fields["ppx"], "cy": fields["ppy"]}
            return self.build_lens(feed, pinhole, fields["model"], _numbers(fields["coeffs"]))
        return None

    def color_from_depth(self, depth: PictureTopic, color: PictureTopic) -> Pose | None:
        depth_pose, color_pose = self._stream_from_reference(depth), self._stream_from_reference(color)
        return None if depth_pose is None or color_pose is None else color_pose @ invert(depth_pose)

    def _stream_from_reference(self, feed: PictureTopic) -> Pose | None:
        if transform := self._first(feed, "{stream}/tf/.*", "/Transform"):
            return pose_of_transform(transform)
        fields = self._fields(feed, "{stream}/tf/.*")
        with suppress(KeyError, ValueError):
            return make_pose(np.reshape(_numbers(fields["rotation"]), (3, 3)).T, _numbers(fields["translation"]))
        return None

    def unit_m(self, feed: PictureTopic) -> float:
        """A picture's own, or else the sensor's option, which is all that old files have."""
        stated: list[Any] = []
        with suppress(DamagedPicture):
            if feed.topic.encoding == "ros1" and (data := feed.topic.raw(0))[12:17] == _WITH_UNIT:
                stated += struct.unpack("<f", data[-4:])
        stated.append(self._fields(feed, "{stream}/image/metadata").get("depth_units"))
        if option := self._topic(feed, "{sensor}/option/Depth[ _]Units/value"):
            stated += [getattr(value, "data", None) for value in option.messages()][::-1]
        for text in stated:
            with suppress(TypeError, ValueError):
                if 0 < (unit_m := float(f"{float(text):.6g}")) < 1:
                    return unit_m
        return super().unit_m(feed)

    def times_s(self, feed: PictureTopic) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Arrivals count from the start of the file. The first metadata gives that as a date."""
        stamps_s, arrivals_s = super().times_s(feed)
        if not (metadata := self._topic(feed, "{stream}/image/metadata")):
            return stamps_s, arrivals_s
        if feed.topic.encoding == "cdr":
            logged_ns = feed.topic.rows[:, LOG_NS]
            order = np.argsort(metadata.rows[:, LOG_NS], kind="stable")
            own = order.take(metadata.rows[order, LOG_NS].searchsorted(logged_ns), mode="clip")
            stamps_s = np.where(metadata.rows[own, LOG_NS] == logged_ns, metadata.stamps_s[own], 0)
        with suppress(KeyError, ValueError):
            first_s = float(self._fields(feed, "{stream}/image/metadata")["system_time"]) / 1000
            if EARLIEST_DATE_S < first_s < 10 * EARLIEST_DATE_S:
                arrivals_s = arrivals_s + (first_s - metadata.arrivals_s[0])
        on_device = (stamps_s > 0) & (stamps_s < _HARDWARE_CLOCK_S)
        stamps_s[on_device] = np.unwrap(stamps_s[on_device], period=_HARDWARE_CLOCK_S)
        return stamps_s, arrivals_s

    def serial(self, feed: PictureTopic) -> str | None:
        return self._fields(feed, "/{device}/info").get("Serial Number", "")[:64] or None

    def stated_fps(self, feed: PictureTopic) -> float | None:
        with suppress(KeyError, ValueError, DamagedPicture):
            topic = self._topic(feed, "{stream}/info")
            if topic and topic.encoding == "ros1":  # a StreamInfo, which begins with it
                return int.from_bytes(topic.raw(0)[:4], "little") or None
            return int(self._fields(feed, "{stream}/info")["fps"]) or None
        return None


def _numbers(text: str) -> list[float]:
    return [float(number) for number in text.split(",")]
