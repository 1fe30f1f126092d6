"""From colour recordings to sightings: one camera seeing one marker for as long as it stays put."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.markers.aruco import FAMILIES, Dictionary, FoundMarker
from mmptrack.calibration.markers.corners import fit_pattern, window
from mmptrack.errors import MmptrackError
from mmptrack.geometry.lens import Lens
from mmptrack.rows import spread_indices
from mmptrack.session.camera import Camera
from mmptrack.session.session import Session

_MIN_MOMENTS = 12
_MOMENT_S = 1.0
_MAX_WIDTH = 2600

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class MarkerSighting:
    camera: str
    id: int
    moments: frozenset[int]
    corners_px: NDArray[np.float64]  # (4, 2), in the picture as recorded
    rays: NDArray[np.float64]  # (4, 3), with z = 1
    focal_px: float

    @property
    def side_px(self) -> float:
        """Of a square with the same area."""
        return float(np.sqrt(cv2.contourArea(self.rays[:, :2].astype(np.float32))) * self.focal_px)


@dataclass(frozen=True, eq=False)
class GreyPictures:
    """One camera's grey pictures by moment."""

    camera: Camera
    lens: Lens
    pictures: dict[int, NDArray[np.uint8]]

    def mirrored(self) -> "GreyPictures":
        return replace(self, pictures={moment: picture[:, ::-1].copy() for moment, picture in self.pictures.items()})

    def background(self) -> NDArray[np.uint8]:
        """A trimmed mean over time, which removes noise and passers-by."""
        pictures = list(self.pictures.values())
        few = np.sort([pictures[index] for index in spread_indices(len(pictures), 9)], axis=0)
        return few[len(few) // 3 : len(few) - len(few) // 3].mean(axis=0).round().astype(np.uint8)


def choose_moments(session: Session, max_moments: int) -> dict[str, NDArray[np.intp]]:
    """For each colour camera, its picture at each of some instants of the whole rig; -1 for none."""
    streams = {name: camera.color for name, camera in session.cameras.items() if camera.color is not None}
    duration_s = max(np.ptp(stream.times_s) for stream in streams.values())
    wanted = min(max_moments, max(_MIN_MOMENTS, round(duration_s / _MOMENT_S) + 1))
    try:
        timeline = session.timeline
    except MmptrackError:
        log.info("The cameras share no clock, so markers must stay where they are during the recording.")
        return {
            name: np.linspace(0, len(stream) - 1, wanted).round().astype(np.intp) for name, stream in streams.items()
        }
    indices = np.array([timeline.color[name] for name in streams], np.intp)
    present = (indices >= 0).sum(axis=0)
    # In each part of the recording, the frame that most cameras have.
    parts = np.array_split(np.arange(len(present)), min(wanted, len(present)))
    return dict(zip(streams, indices[:, [part[present[part].argmax()] for part in parts]], strict=True))


def read_grey(camera: Camera, indices: Iterable[int]) -> GreyPictures:
    stream = camera.color
    assert stream is not None
    reduction = 2 if stream.lens.width > _MAX_WIDTH else 1
    pictures = {
        moment: cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
        for moment, index in enumerate(indices)
        if index >= 0 and (picture := stream.read(int(index), reduction)) is not None
    }
    if not pictures:
        raise MmptrackError(f"Camera {camera.name} has no readable colour picture. Check it with `mmptrack inspect`.")
    height, width = next(iter(pictures.values())).shape
    return GreyPictures(camera, stream.lens.resized(width, height), pictures)


def count_by_family(grey: GreyPictures) -> Counter[str]:
    """How many markers of each family of dictionaries a few of the pictures show."""
    counts: Counter[str] = Counter()
    pictures = list(grey.pictures.values())
    probes = [(grey.background(), _zoom(grey.lens))] + [(pictures[i], 1) for i in spread_indices(len(pictures), 3)]
    for family in FAMILIES:
        dictionary = Dictionary(family)
        ids = set()
        for picture, zoom in probes:
            for found in dictionary.detect(picture, zoom):
                patch, black = picture[window(found.corners_px, grey.lens)], dictionary.black_cells(found.id)
                if found.id not in ids and fit_pattern(patch, found.corners_px, black, grey.lens) is not None:
                    ids.add(found.id)
        counts[family] = dictionary.cells * len(ids)  # longer codes count for more: clutter often spells a short one
    return +counts


def _zoom(lens: Lens) -> int:
    return 2 if lens.width <= 2000 else 1


def find_sightings(grey: GreyPictures, dictionary: Dictionary) -> list[MarkerSighting]:
    background = grey.background()
    searches: list[tuple[int | None, NDArray[np.uint8], int]] = [
        (None, background, zoom) for zoom in range(1, _zoom(grey.lens) + 2)
    ]
    searches += [(moment, picture, 1) for moment, picture in grey.pictures.items()]
    assert grey.camera.color is not None
    recorded = grey.camera.color.lens
    sightings: list[MarkerSighting] = []
    for moment, picture, zoom in searches:
        for found in dictionary.detect(picture, zoom):
            if _is_known(found, moment, sightings, grey.lens):
                continue
            region = window(found.corners_px, grey.lens)
            moments = _moments_like(picture[region], {key: other[region] for key, other in grey.pictures.items()})
            if not moments:
                continue
            patch = np.mean([grey.pictures[key][region] for key in moments], axis=0)
            corners_px = fit_pattern(patch, found.corners_px, dictionary.black_cells(found.id), grey.lens)
            if corners_px is not None:
                rays = grey.lens.unproject(corners_px)
                sightings.append(
                    MarkerSighting(grey.camera.name, found.id, moments, recorded.project(rays), rays, recorded.fx)
                )
    merged = _merged(sightings)
    return [sighting for sighting in merged if not any(_is_part(sighting, other) for other in merged)]


def _is_part(small: MarkerSighting, large: MarkerSighting) -> bool:
    """A piece of one marker's pattern can spell another."""
    outline, middle = large.corners_px.astype(np.float32), tuple(small.corners_px.mean(axis=0))
    together = bool(small.moments & large.moments) and small.side_px < 0.7 * large.side_px
    return together and cv2.pointPolygonTest(outline, middle, False) > 0


def _is_known(found: FoundMarker, moment: int | None, sightings: Sequence[MarkerSighting], lens: Lens) -> bool:
    return any(
        known.id == found.id
        and (moment is None or moment in known.moments)
        and np.abs(lens.project(known.rays) - found.corners_px).mean() < np.ptp(found.corners_px, axis=0).max() / 4
        for known in sightings
    )


def _moments_like(patch: NDArray[np.uint8], others: dict[int, NDArray[np.uint8]]) -> frozenset[int]:
    """When the marker is in the same place to half a pixel, and nothing covers it."""

    def differ(a: NDArray[np.uint8], b: NDArray[np.uint8]) -> float:
        return 1 - float(cv2.matchTemplate(a, b, cv2.TM_CCOEFF_NORMED)[0, 0])

    one_pixel = min(differ(patch[1:], patch[:-1]), differ(patch[:, 1:], patch[:, :-1]))
    return frozenset(moment for moment, other in others.items() if differ(patch, other) <= max(0.005, one_pixel / 4))


def _merged(sightings: Sequence[MarkerSighting]) -> list[MarkerSighting]:
    """Noise, a shadow or a passer-by changes a marker's look but not its corners. The first fit is of most pictures."""
    kept: list[MarkerSighting] = []
    for new in sorted(sightings, key=lambda sighting: -len(sighting.moments)):
        for index, old in enumerate(kept):
            apart_px = np.abs(old.corners_px - new.corners_px).mean()
            if old.id == new.id and apart_px < (old.side_px / 4 if old.moments & new.moments else 0.5):
                kept[index] = replace(old, moments=old.moments | new.moments)
                break
        else:
            kept.append(new)
    return kept
