"""Which cameras' times can be compared."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mmptrack.errors import MmptrackError
from mmptrack.session.camera import WIRED_CLOCK, Camera, Stream


def rig_times_s(camera: Camera, stream: Stream) -> NDArray[np.float64]:
    """The instants of the rig that the pictures belong to. A clock that was stepped back stands still instead."""
    return np.maximum.accumulate(stream.times_s) + ((camera.time_offset_s or 0.0) - stream.delay_s)


def masters(cameras: Sequence[Camera]) -> list[Camera]:
    return [camera for camera in cameras if camera.device and camera.device.sync_role == "master"]


def clock_groups(cameras: Sequence[Camera]) -> dict[str, list[Camera]]:
    """The cameras by the clock that they share."""
    rivals = masters(cameras)[1:]
    groups: dict[str, list[Camera]] = {}
    for camera in cameras:
        rival = camera in rivals and camera.clock == WIRED_CLOCK
        groups.setdefault(f"the clock of {camera.name}, a second master" if rival else camera.clock, []).append(camera)
    return groups


def untied_groups(cameras: Sequence[Camera]) -> dict[str, list[Camera]]:
    """The clocks of the cameras that have no `time_offset_s`. More than one leaves the rig without a common time."""
    groups = {
        clock: [camera for camera in group if camera.time_offset_s is None]
        for clock, group in clock_groups(cameras).items()
    }
    return {clock: group for clock, group in groups.items() if group}


def check_tied(cameras: Sequence[Camera], source: Path) -> None:
    groups = untied_groups(cameras)
    if len(groups) > 1:
        clocks = "; ".join(f"{', '.join(c.name for c in group)} by {clock}" for clock, group in groups.items())
        raise MmptrackError(
            f"The cameras share no clock. They are timed: {clocks}. In {source}, give `time_offset_s` to the cameras "
            "of all but one of these clocks. `mmptrack inspect` estimates it and prints the lines to add."
        )
