"""What the three kinds of bag file have in common: topics, and messages that can be found again."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mmptrack.session.readers.bags.compression import Read


class Channel(NamedTuple):
    key: int
    topic: str
    type: str  # as ROS 2 spells it
    encoding: str  # ros1 or cdr, where it can be parsed


class Message(NamedTuple):
    key: int  # of its channel
    log_ns: int
    block: int  # the place of its compressed chunk or of its row; 0 if it lies bare in the file
    offset: int  # in that
    size: int
    read: Read  # from that, until the walk goes on


class BagDamage(NamedTuple):
    cause: str  # continues a sentence that begins with the file's name
    lost_bytes: int  # 0 where the file ends too soon


CUT_SHORT = BagDamage("is cut short, or was never closed", 0)


class Container(ABC):
    start: bytes  # of every such file

    def __init__(self, path: Path) -> None:
        self.path = path

    @abstractmethod
    def walk(self) -> Iterator[Channel | Message | BagDamage]:
        """In the order of the file. It needs no index, which a recorder writes last."""

    @abstractmethod
    def read(self, block: int, offset: int, size: int) -> bytes | memoryview:
        """One message, from any thread. Raises `DamagedPicture`."""
