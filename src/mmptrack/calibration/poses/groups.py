"""Saying why the graph falls apart, and where a marker would join it."""

from collections.abc import Sequence

import numpy as np

from mmptrack.calibration.markers.sightings import MarkerSighting


def explain_groups(groups: Sequence[Sequence[str]], sightings: Sequence[MarkerSighting]) -> str:
    lines = [f"The cameras form {len(groups)} separate groups, with no marker in common:"]
    for group in groups:
        ids = sorted({sighting.id for sighting in sightings if sighting.camera in group})
        seen = f"markers {', '.join(map(str, ids))}" if ids else "no marker"
        lines.append(f"  {', '.join(group)} ({seen})")
    for index, group in enumerate(groups[1:], 1):
        others = [name for earlier in groups[:index] for name in earlier]
        lines.append(
            f"Lay a marker where {_one_of(group)} and {_one_of(others)} both see it{_hint(group, others, sightings)}."
        )
    return "\n".join(lines)


def _one_of(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"one of {', '.join(names)}"


def _hint(group: Sequence[str], others: Sequence[str], sightings: Sequence[MarkerSighting]) -> str:
    own = [sighting for sighting in sightings if sighting.camera in group]
    rest = [sighting for sighting in sightings if sighting.camera in others]
    if shared := sorted({sighting.id for sighting in own} & {sighting.id for sighting in rest}):
        return (
            f". Both see id {', '.join(map(str, shared))}, but not at one time or not in one place: "
            "leave each marker lying for some seconds, and print each id only once"
        )
    if not own or not rest:
        return ". Markers need their white margin, and 25 pixels of width in the picture"
    return f", such as on the way from {_outermost(own)} to {_outermost(rest)}"


def _outermost(sightings: Sequence[MarkerSighting]) -> str:
    """A marker that few cameras see, at the edge of a picture, is where the group's reach ends."""
    edge = min(
        sightings,
        key=lambda s: (len({other.camera for other in sightings if other.id == s.id}), -np.linalg.norm(s.rays.mean(0))),
    )
    return f"marker {edge.id} in the view of {edge.camera}"
