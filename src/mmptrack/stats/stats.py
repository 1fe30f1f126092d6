"""Annotated sessions to their statistics."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mmptrack.export.labels import chosen_takes
from mmptrack.export.splits import split_into_blocks
from mmptrack.export.takes import Take, open_takes
from mmptrack.settings import Settings
from mmptrack.stats import room
from mmptrack.stats.contents import contents


def statistics(folders: Sequence[Path], settings: Settings | None = None) -> dict[str, Any]:
    """Of every annotated session in or below `folders`, split as `settings.export` says. Needs no recording."""
    settings, takes = settings or Settings(), open_takes(folders)
    blocks = split_into_blocks(chosen_takes(takes, settings.export), settings.export, cuts_sessions=True)
    sessions = {take.name: _room(take, settings) for take in dict.fromkeys(block.take for block in blocks)}
    return contents(blocks, takes, settings.export) | {"sessions": sessions}


def _room(take: Take, settings: Settings) -> dict[str, Any]:
    """From every frame of the chosen time, in whichever split. Ids are the session's own."""
    annotations, options, fps = take.annotations, settings.stats, take.annotations.summary.fps
    frames = annotations.frames_between(settings.export.start_s, settings.export.end_s)
    tracks = take.tracks.filter(np.isin(take.tracks["frame"].to_numpy(), frames)).select("frame", "id", "x_m", "y_m")
    return {
        "environment": take.environment,
        "minutes": len(frames) / fps / 60,
        "people": tracks["id"].n_unique(),
        "occupancy": room.occupancy(tracks, frames, fps),
        "heat_map": room.heat_map(tracks, fps),
        "zones": {
            name: room.zone_figures(tracks, np.array(zone.polygon), frames, fps, options.reentry_s)
            for name, zone in take.description.zones.items()
            if zone.polygon
        },
        "proximity": room.proximity(tracks, fps, options.distance_m),
        "groups": room.groups(tracks, fps),
    }
