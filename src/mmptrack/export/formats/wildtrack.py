"""WILDTRACK, as MVDet, EarlyBird and TrackTacular read it."""

import logging
from pathlib import Path

import cv2
import numpy as np
import polars as pl

from mmptrack.errors import MmptrackError
from mmptrack.export.dataset import Clip, Dataset, Format, View
from mmptrack.export.writing import WHOLE_PIXELS, floor_bounds_m, texts_by_frame, write_file, write_json, write_texts
from mmptrack.geometry.pairs import EDGES
from mmptrack.geometry.poses import Pose, invert, make_pose, transform

log = logging.getLogger(__name__)

_NAMES = ["CVLab1", "CVLab2", "CVLab3", "CVLab4", "IDIAP1", "IDIAP2", "IDIAP3", "IDIAP4", "IDIAP5"]
_CORNER_M, _CELL_M, _CELLS = np.array([-3.0, -9.0]), 0.025, np.array([480, 1440])
_QUARTER_TURN = make_pose([[0, -1, 0], [1, 0, 0], [0, 0, 1]], [0, 0, 0])
_EDGE_KEYS = ("xmin", "ymin", "xmax", "ymax")
_XML = '<?xml version="1.0"?>\n<opencv_storage>\n{}</opencv_storage>\n'


def _check(dataset: Dataset) -> None:
    for clip in dataset.clips:
        if len(clip.views) > len(_NAMES):
            raise MmptrackError(
                f"{clip.name} has {len(clip.views)} cameras, and wildtrack's loaders tell only {len(_NAMES)} apart. "
                "Choose some with --cameras."
            )
        if len({(view.lens.width, view.lens.height) for view in clip.views}) > 1:
            log.warning("%s has pictures of several sizes, where wildtrack's loaders assume one.", clip.name)


def _root(dataset: Dataset, clip: Clip) -> str:
    return "." if len(dataset.clips) == 1 else f"{clip.split}/wildtrack_{clip.name}"


def _picture_path(dataset: Dataset, clip: Clip, view: View, index: int) -> str:
    return f"{_root(dataset, clip)}/Image_subsets/C{view.number}/{index:08d}.png"


def _place(clip: Clip) -> tuple[Pose, list[int]]:
    """`plane_from_world` and the cells along X and Y. Loaders assume their grid, so the room is moved onto it."""
    low, high = floor_bounds_m(clip.take.tracks)
    size = high - low
    turn = _QUARTER_TURN if size[0] > max(_CELLS[0] * _CELL_M, size[1]) else np.eye(4)
    corners = transform(turn, [[*low, 0], [*high, 0]])[:, :2]
    cells = np.maximum(_CELLS, np.round(np.ptp(corners, axis=0) / _CELL_M)).astype(int).tolist()
    if cells != _CELLS.tolist():
        log.warning("%s does not fit WILDTRACK's 12 x 36 m. Give your loader the grid in its dataset.json.", clip.name)
    return make_pose(np.eye(3), [*(_CORNER_M - corners.min(axis=0)), 0]) @ turn, cells


def _labels(clip: Clip, plane_from_world: Pose, cells_along_x: int) -> dict[str, str]:
    points = transform(plane_from_world, clip.tracks.select("x_m", "y_m", z_m=0.0).to_numpy())
    ix, iy = np.rint((points[:, :2] - _CORNER_M) / _CELL_M).astype(int).T
    people = clip.tracks.select("index", "id", position=ix + cells_along_x * iy)
    edges = [pl.col(edge).fill_null(-1).alias(key) for edge, key in zip(EDGES, _EDGE_KEYS, strict=True)]
    views = [
        people.join(view.shown.with_columns(WHOLE_PIXELS), ["index", "id"], "left", maintain_order="left")
        .select(pl.struct(pl.lit(view.number - 1).alias("viewNum"), *edges))
        .to_series()
        for view in clip.views
    ]
    person = pl.struct(personID="id", positionID="position", views=pl.concat_list(views)).struct.json_encode()
    texts = texts_by_frame(people, person, len(clip.frames), ",\n")
    return {f"{index:08d}.json": f"[{text}]\n" for index, text in enumerate(texts)}


def _write(dataset: Dataset, folder: Path) -> None:
    for clip in dataset.clips:
        root, (plane_from_world, cells) = folder / _root(dataset, clip), _place(clip)
        if not clip.withheld:
            write_texts(root / "annotations_positions", _labels(clip, plane_from_world, cells[0]))
        extrinsics = [invert(plane_from_world @ view.world_from_camera) * [1, 1, 1, 100] for view in clip.views]
        for view, name, extrinsic in zip(clip.views, _NAMES, extrinsics, strict=False):
            _write_calibration(root / "calibrations", name, view, extrinsic)
        write_json(
            root / "dataset.json",
            {
                "version": 1,
                "unit": "cm",
                "num_cam": len(clip.views),
                "num_frame": len(clip.frames),
                "frame_step": 1,
                "camera_names": _NAMES[: len(clip.views)],
                "img_shape": [clip.views[0].lens.height, clip.views[0].lens.width],
                "worldgrid_shape": cells,
                "indexing": "ij",
                "worldgrid2worldcoord_mat": [[2.5, 0, -300], [0, 2.5, -900], [0, 0, 1]],
                "intrinsic_matrices": [view.lens.matrix.tolist() for view in clip.views],
                "extrinsic_matrices": [extrinsic[:3].tolist() for extrinsic in extrinsics],
                "exported_from_annotated_world_m": plane_from_world.tolist(),
            },
        )


def _write_calibration(folder: Path, name: str, view: View, camera_from_plane_cm: Pose) -> None:
    """The loaders split `rvec` and `tvec` at single spaces, which `cv2.FileStorage` does not write."""
    vectors = cv2.Rodrigues(camera_from_plane_cm[:3, :3].copy())[0], camera_from_plane_cm[:3, 3]
    rvec, tvec = (" ".join(map(str, vector.ravel().tolist())) for vector in vectors)
    write_file(folder / "extrinsic" / f"extr_{name}.xml", _XML.format(f"<rvec>{rvec}</rvec>\n<tvec>{tvec}</tvec>\n"))
    storage = cv2.FileStorage(".xml", cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    storage.write("camera_matrix", view.lens.matrix)
    storage.write("distortion_coefficients", np.zeros((5, 1)))
    write_file(folder / "intrinsic_zero" / f"intr_{name}.xml", storage.releaseAndGetString())


FORMAT = Format(
    _write,
    _picture_path,
    "Frames count from 0. Extrinsics are world to camera, in centimetres. The room is moved onto WILDTRACK's own grid; "
    "dataset.json holds what a loader needs. A camera that does not see a person has -1 for all four edges.",
    _check,
    undistorted=True,
    ignores=False,
)
