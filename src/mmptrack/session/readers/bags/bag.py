"""A bag of one file or several, as topics whose messages can be read in any order."""

import itertools
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from mmptrack.errors import MmptrackError
from mmptrack.files import read_text
from mmptrack.session.locate import ROS2_METADATA, recordings_in
from mmptrack.session.problems import Problem, Severity, cut_short, unreadable
from mmptrack.session.readers.bags.compression import MAX_BYTES, ZSTD_START, unpack
from mmptrack.session.readers.bags.index import (
    BLOCK,
    CHANNEL,
    LOG_NS,
    OFFSET,
    PICTURE_TYPES,
    SIZE,
    STAMP_NS,
    FileIndex,
    index_file,
)
from mmptrack.session.readers.decoding import DamagedPicture
from mmptrack.session.readers.signatures import raw_signatures
from mmptrack.session.readers.table import BAGS

INFO_TYPE = "sensor_msgs/msg/CameraInfo"
TF_TYPES = "tf2_msgs/msg/TFMessage", "tf/msg/tfMessage"

_PART_NUMBER = re.compile(r"(.*)_(\d+)(\.[a-z3.]+)")
_PART_GAP_S, _PART_OVERLAP_S = 10.0, 2.0
_MAX_DESCRIPTION_BYTES = 2**20


@dataclass(frozen=True, eq=False)
class Topic:
    """Has at least one message. They are in the order in which they were written."""

    name: str
    type: str
    encoding: str
    files: tuple[FileIndex, ...]
    rows: NDArray[np.int64]  # as in `FileIndex`, but with the file's number in place of the channel's

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def arrivals_s(self) -> NDArray[np.float64]:
        return self.rows[:, LOG_NS] / 1e9

    @property
    def stamps_s(self) -> NDArray[np.float64]:
        return self.rows[:, STAMP_NS] / 1e9

    def raw(self, index: int) -> memoryview:
        row, most = self.rows[index].tolist(), MAX_BYTES if self.type in PICTURE_TYPES else _MAX_DESCRIPTION_BYTES
        data = memoryview(self.files[row[CHANNEL]].container.read(*row[BLOCK:]))
        if self.encoding == "cdr" and data[:4] == ZSTD_START:  # only ROS 2 says so, and only in its metadata.yaml
            data = memoryview(unpack("zstd", data, most + 1))
        if len(data) > most:
            raise DamagedPicture(f"is over the limit of {most >> 20} MiB")
        return data

    def signatures(self, indices: NDArray[np.integer]) -> NDArray[np.int64] | None:
        """As `ColorStream.signatures`. Messages of one size have them only if they lie bare in their files."""
        rows = self.rows[indices]
        if np.ptp(self.rows[:, SIZE]):
            return rows[:, SIZE]
        if rows[:, BLOCK].any():
            return None
        found = np.zeros(len(rows), np.int64)
        for number, file in enumerate(self.files):
            own = rows[:, CHANNEL] == number
            found[own] = raw_signatures(file.container.path, rows[own, OFFSET], rows[own, SIZE])
        return found

    def parse(self, data: memoryview) -> Any:
        store = _typestore(self.encoding)
        try:
            return (store.deserialize_ros1 if self.encoding == "ros1" else store.deserialize_cdr)(data, self.type)
        except (SerdeError, IndexError, KeyError, OverflowError) as error:
            raise DamagedPicture(f"is not a whole {self.type.rpartition('/')[2]} message") from error

    def messages(self) -> Iterator[Any]:
        """The messages that can be parsed."""
        for index in range(len(self)):
            with suppress(DamagedPicture):
                yield self.parse(self.raw(index))


@cache
def _typestore(encoding: str) -> Typestore:
    """The messages that are read here are the same in every release of ROS 1, and in every release of ROS 2."""
    store = get_typestore(Stores.ROS1_NOETIC if encoding == "ros1" else Stores.ROS2_HUMBLE)
    for name in TF_TYPES:
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", name))
    return store


@dataclass(frozen=True)
class Bag:
    path: Path
    files: tuple[FileIndex, ...]

    @classmethod
    def at(cls, path: Path) -> "Bag":
        """A folder is one bag. A file goes on in the numbered files that its recorder split off."""
        files = list(map(index_file, recordings_in(path, BAGS.suffixes))) if path.is_dir() else _parts_from(path)
        if not files:
            raise MmptrackError(f"{path} holds no .db3, .mcap or .bag file. Name a recording, or a ROS 2 bag's folder.")
        return cls(path, tuple(files))

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(file.container.path for file in self.files)

    @cached_property
    def topics(self) -> dict[str, Topic]:
        parts: dict[tuple[str, str, str], list[NDArray[np.int64]]] = {}
        for number, file in enumerate(self.files):
            rows = file.rows[np.argsort(file.rows[:, CHANNEL], kind="stable")]
            ends = np.searchsorted(rows[:, CHANNEL], np.arange(len(file.channels) + 1))
            rows[:, CHANNEL] = number
            for channel, (first, end) in zip(file.channels, itertools.pairwise(ends), strict=True):
                if end > first and channel.encoding in ("ros1", "cdr"):
                    key = topic_name(channel.topic), channel.type, channel.encoding
                    parts.setdefault(key, []).append(rows[first:end])
        return {key[0]: Topic(*key, self.files, np.concatenate(parts[key])) for key in sorted(parts)}

    @cached_property
    def infos(self) -> dict[Topic, Any]:
        """The first CameraInfo of each topic that is of a calibrated camera."""
        infos = {
            topic: next((info for info in itertools.islice(topic.messages(), 10) if info_field(info, "K")[0]), None)
            for topic in self.of_type(INFO_TYPE)
        }
        return {topic: info for topic, info in infos.items() if info}

    def of_type(self, *types: str) -> list[Topic]:
        return [topic for topic in self.topics.values() if topic.type in types]

    @property
    def damage(self) -> str | None:
        """The first damage, as a sentence."""
        return next((f"{file.container.path} {each.cause}." for file in self.files for each in file.damage), None)

    def refusal(self, fault: str) -> MmptrackError:
        """Damage comes first, since it may be why something is lacking."""
        if (part := _PART_NUMBER.fullmatch(self.path.name)) and int(part[2]):
            fault += " If it continues another file, the part before it is missing, or ends at another time."
        return MmptrackError(f"{self.damage} Copy it again, if you can. {fault}" if self.damage else fault)

    def problems(self) -> Iterator[Problem]:
        for file in self.files:
            if lost := [each for each in file.damage if each.lost_bytes]:
                yield unreadable(file.container.path, sum(each.lost_bytes for each in lost), lost[0].cause)
            if not all(each.lost_bytes for each in file.damage):
                yield cut_short(file.container.path, f"{np.ptp(_span_s(file)):.1f} s")
        if (metadata := self.paths[0].with_name(ROS2_METADATA)).is_file():
            listed = set(re.findall(r"(?<![\w.-])[\w.-]+_\d+\.(?:db3|mcap)", read_text(metadata, 2**24)))
            held = {path.name for path in self.paths}
            if listed & held and (lacking := sorted(listed - held)):
                yield Problem(Severity.LOST, f"{metadata.parent} lacks {lacking[0]}", "Copy all of the bag's files.")


def topic_name(text: str) -> str:
    return "/" + "/".join(filter(None, text.strip().split("/")))


def _span_s(file: FileIndex) -> NDArray[np.float64]:
    """When its first picture arrived, and its last, by a clock that may have been set back."""
    keys = [channel.key for channel in file.channels if channel.type in PICTURE_TYPES]
    times_s = file.rows[np.isin(file.rows[:, CHANNEL], keys), LOG_NS] / 1e9
    return np.array(times_s[[0, -1]] if len(times_s) else [0.0, 0.0])


def _parts_from(path: Path) -> list[FileIndex]:
    """`a_1.bag` may also be another camera than `a_0.bag`. Then it has other intrinsics, or other times."""
    parts = [index_file(path)]
    for other in recordings_in(path.parent, BAGS.suffixes) if _PART_NUMBER.fullmatch(path.name) else ():
        if _is_next_name(parts[-1].container.path.name, other.name):
            (start_s, end_s), next_s = _span_s(parts[-1]), _span_s(following := index_file(other))[0]
            follows = -min(_PART_OVERLAP_S, abs(end_s - start_s) / 2) < next_s - end_s < _PART_GAP_S
            if follows and _have_the_same_lenses(parts[-1], following):
                parts.append(following)
    return parts


def _have_the_same_lenses(*files: FileIndex) -> bool:
    """As far as both state them. No two devices have the same factory intrinsics."""
    first, second = (
        {topic.name: info_field(info, "K").tobytes() for topic, info in Bag(file.container.path, (file,)).infos.items()}
        for file in files
    )
    return all(first[name] == second[name] for name in first.keys() & second.keys())


def info_field(info: Any, name: str) -> Any:
    """ROS 2 spells a CameraInfo's matrices in lower case."""
    return getattr(info, name if hasattr(info, name) else name.lower())


def _is_next_name(name: str, following: str) -> bool:
    """ROS 1 may put each part's own date before its number."""
    a, b = _PART_NUMBER.fullmatch(name), _PART_NUMBER.fullmatch(following)
    undated = [re.sub(r"\d{4}(-\d\d){5}$", "", each[1]) + each[3] for each in (a, b) if each]
    return bool(a and b and int(b[2]) == int(a[2]) + 1 and undated[0] == undated[1])
