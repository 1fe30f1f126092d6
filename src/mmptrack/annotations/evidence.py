"""Whether a session is still the one that a result of version 1 was made from. That kept no lenses or fingerprints."""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.annotations.pictures import UNKNOWN, PictureRow
from mmptrack.annotations.stamp import FILE_TIME_STEP_S
from mmptrack.annotations.tables import read_boxes
from mmptrack.errors import MmptrackError
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.pairs import EDGES
from mmptrack.geometry.poses import Pose, invert, transform
from mmptrack.geometry.shapes import FIGURE, rings_of
from mmptrack.observations.people import Origin, People, PersonRow
from mmptrack.rows import floor_m, spread_indices
from mmptrack.session.calibration import Calibration
from mmptrack.session.session import Session

_PROBES, _FEWEST_PROBES = 24, 6
_WALKED_M = 0.5  # within a second
_CHEST, _ON_THE_BODY_M = 0.7, 0.35
_SAME_EDGE_PX = 0.1
_EXACT_SHARE = 0.25  # of the edges; the rest may be cut by the image, or moved by hand


def shows_the_walkers(
    session: Session, calibration: Calibration, listed: pl.DataFrame, people: People, fps: float
) -> bool:
    """Whether depth still has the walkers where the tracks have them. Numbers alone miss pictures that all shifted."""
    rows, step = people[np.argsort(people["id"], kind="stable")], max(1, round(fps))
    walked = np.linalg.norm(floor_m(rows[step:]) - floor_m(rows[:-step]), axis=1) > _WALKED_M
    rows = rows[:-step][walked & (rows["id"][step:] == rows["id"][:-step])]
    rows = rows[rows["origin"] == Origin.DETECTED]
    rows = rows[spread_indices(len(rows), _PROBES)]
    found = np.zeros(len(rows), bool)
    for name, camera in session.cameras.items():
        if (stream := camera.depth) is None:
            continue
        chests = np.column_stack([floor_m(rows), _CHEST * rows["height_m"]])
        chests = transform(invert(pose := calibration.world_from_depth(camera)), chests)
        pixels, indices = stream.lens.project(chests), _depth_indices(session, name, listed, rows["frame"])
        for n in np.flatnonzero(stream.lens.contains(pixels) & (indices >= 0) & ~found):
            if (depth := stream.read(int(indices[n]))) is not None:
                u, v = np.floor(pixels[n] + 0.5).astype(int)
                seen_m = transform(pose, chests[n] * depth[v, u] * stream.unit_m / chests[n, 2])
                found[n] = _is_on_upper_body(seen_m, rows[n])
    return len(rows) < _FEWEST_PROBES or found.mean() > 0.5


def _is_on_upper_body(point_m: NDArray[np.float64], person: PersonRow) -> bool:
    """From overhead, the ray to the chest meets the head or a shoulder."""
    height_m, aside_m = person["height_m"], np.hypot(point_m[0] - person["x_m"], point_m[1] - person["y_m"])
    return bool(aside_m < _ON_THE_BODY_M and height_m / 2 < point_m[2] < height_m + _ON_THE_BODY_M)


def _depth_indices(session: Session, name: str, listed: pl.DataFrame, frames: NDArray[np.int32]) -> NDArray[np.int64]:
    """The depth that goes with each frame's listed picture, whichever frame a new time offset puts it in; or -1."""
    depth_of = dict(zip(session.timeline.labelled[name].tolist(), session.timeline.depth[name].tolist(), strict=True))
    pictures = dict(listed.filter(camera=name).select("frame", "source_index").iter_rows())
    return np.array([depth_of.get(pictures.get(frame), -1) for frame in frames.tolist()], np.int64)


def changed_cameras(session: Session, pictures: NDArray[PictureRow]) -> Iterator[str]:
    """A phrase for each camera whose pictures cannot be the labelled ones."""
    prints = {name: pictures["fingerprint"][pictures["camera"] == n] for n, name in enumerate(session.cameras)}
    for name, own in prints.items():
        if (own == UNKNOWN).any():
            yield f"the frames of {name} have other pictures or times"
    for one, other in combinations(prints, 2):
        shared = np.setdiff1d(np.intersect1d(prints[one], prints[other]), [UNKNOWN])
        if len(shared) > max(1, min(len(prints[one]), len(prints[other])) / 2):
            yield f"{one} and {other} have the same pictures"


def changed_lenses(
    folder: Path, session: Session, calibration: Calibration, shown: People, shapes: NDArray[np.int8]
) -> Iterator[str]:
    """A phrase for each camera whose lens does not give its stored boxes. `shown` are the people in the tables."""
    numbers = pl.DataFrame({key: shown[key].astype(np.int64) for key in ("frame", "id")}).with_row_index("person")
    for name, camera in session.cameras.items():
        try:
            boxes = read_boxes(folder, name).join(numbers, on=["frame", "id"], maintain_order="left")
        except MmptrackError:
            continue  # whatever reads that table says so
        probes = boxes[spread_indices(len(boxes), 4 * _PROBES)]
        lens, pose = camera.labelled.lens, calibration.world_from_labelled(camera)
        projected = [_box(shown[[row]], shapes, lens, pose) for row in probes["person"]]
        if not _agree(probes, np.reshape(projected, (-1, 4)), lens):
            yield f"the lens of {name} does not give the boxes in boxes/{name}.csv"


def _box(person: People, shapes: NDArray[np.int8], lens: Lens, world_from_camera: Pose) -> NDArray[np.float64]:
    """The box round those vertices of one row's body that lie within the image."""
    columns = ["x_m", "y_m", "shape_dx_m", "shape_dy_m", "base_m", "height_m", "shape"]
    x_m, y_m, dx_m, dy_m, base_m, height_m, shape = person[columns].item()
    rings = rings_of(np.array(shapes[shape] if shape >= 0 else FIGURE), x_m + dx_m, y_m + dy_m, base_m, height_m)
    pixels = lens.project(transform(invert(world_from_camera), rings.reshape(3, -1).T))
    pixels = pixels[lens.contains(pixels)]
    return np.r_[pixels.min(axis=0, initial=np.inf), pixels.max(axis=0, initial=-np.inf)]


def _agree(stored: pl.DataFrame, projected: NDArray[np.float64], lens: Lens) -> bool:
    """Whether enough edges match on each axis. Visible boxes count too, since the whole ones may be cubes."""
    kinds = [[prefix + edge for edge in EDGES] for prefix in ("", "visible_")]
    edges = np.array([stored[names].to_numpy() for names in kinds if set(names) <= set(stored.columns)], float)
    inside = ((edges > 0) & (edges < [lens.width - 1, lens.height - 1] * 2))[-1]
    exact = (np.abs(edges - projected) < _SAME_EDGE_PX).any(axis=0)
    by_axis = (exact[:, axis::2][inside[:, axis::2]] for axis in range(2))
    return all(len(each) < _FEWEST_PROBES or each.mean() >= _EXACT_SHARE for each in by_axis)


def newer_cameras(session: Session, result: Path) -> list[str]:
    """Those whose labelled files alone are newer than the result. It proves nothing, since copying renews times."""
    limit_s = result.stat().st_mtime + FILE_TIME_STEP_S
    files = {name: camera.labelled.files for name, camera in session.cameras.items()}
    newer = [name for name, own in files.items() if any(path.stat().st_mtime > limit_s for path in own)]
    return newer if len(newer) < len(files) else []
