"""The detector's background model: the empty room as voxels, and the people in it who never move."""

import threading
from dataclasses import dataclass, field

from mmptrack.detection.depth.network import Network
from mmptrack.detection.depth.still import Still, find_still_places
from mmptrack.fusion.room import Room
from mmptrack.fusion.scene import Scene


@dataclass(frozen=True)
class BackgroundModel:
    room: Room
    still: Still
    _threads: threading.local = field(default_factory=threading.local)

    @staticmethod
    def of(room: Room, network: Network, workers: int | None = None) -> "BackgroundModel":
        return BackgroundModel(room, Still.at(find_still_places(room, network, workers), room))

    @property
    def scene(self) -> Scene:
        """This thread's own. Fresh memory for each chunk would cost as much as several frames."""
        if not hasattr(self._threads, "scene"):
            self._threads.scene = Scene(self.room)
        return self._threads.scene
