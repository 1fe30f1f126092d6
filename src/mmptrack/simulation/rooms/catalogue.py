"""Furniture from a folder of meshes: `<category>/<name>.ply`, in metres with Z up."""

import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator

from mmptrack.errors import MmptrackError, import_extra
from mmptrack.simulation.chance import one_of
from mmptrack.simulation.rooms.furniture import Maker, Piece
from mmptrack.simulation.shapes import Finish, finish, solid
from mmptrack.simulation.world import Mesh

Catalogue = Mapping[str, Sequence[Mesh]]
"""Meshes by category."""

_MAX_FILE_BYTES = 50 * 2**20
_MAX_SIZE_M = 20.0


def load_furniture(folder: Path, held_out: bool = False) -> Catalogue:
    """The meshes for training, or else the fifth that is kept out of it. A file's name alone decides its side."""
    catalogue: dict[str, list[Mesh]] = {}
    for path in sorted(Path(folder).glob("*/*.[pP][lL][yY]")):
        if (zlib.crc32(path.stem.encode()) % 5 == 0) == held_out:
            catalogue.setdefault(path.parent.name.lower(), []).append(_read(path))
    if not catalogue:
        which = "held-out" if held_out else "training"
        raise MmptrackError(f"Found no {which} furniture in {folder}. It should hold <category>/<name>.ply files.")
    return catalogue


def _read(path: Path) -> Mesh:
    trimesh = import_extra("trimesh", "train")
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise MmptrackError(f"{path} is larger than the limit of {_MAX_FILE_BYTES >> 20} MiB. Decimate it.")
    try:
        mesh = trimesh.load_mesh(path, process=False)
        vertices, faces = np.asarray(mesh.vertices), np.asarray(mesh.faces, np.int32)
        low, high = vertices[faces].min((0, 1)), vertices[faces].max((0, 1))
    except (ValueError, LookupError) as error:
        raise MmptrackError(f"{path} is not a mesh of triangles ({error}). Save it again, or remove it.") from error
    if not (high - low).max() < _MAX_SIZE_M:
        raise MmptrackError(f"{path} is over {_MAX_SIZE_M:g} m across. Save it in metres.")
    return solid(vertices - (*(low + high)[:2] / 2, low[2]), faces, Finish((0, 0, 0), 1))


def from_catalogue(catalogue: Catalogue | None, categories: Sequence[str] | None = None) -> list[Maker]:
    """A maker that draws from those categories, or from all; none if the catalogue has nothing to offer."""
    by_category = [meshes for name, meshes in (catalogue or {}).items() if categories is None or name in categories]

    def make(rng: Generator) -> Piece:
        mesh = one_of(rng, one_of(rng, by_category))
        scaled = solid(mesh.vertices * rng.uniform(0.88, 1.12, 3), mesh.faces, finish(rng, dark=0.07))
        wide = np.ptp(mesh.vertices[:, 0]) > np.ptp(mesh.vertices[:, 1])
        return Piece((scaled.placed(0, 0, np.pi / 2 * wide + np.pi * rng.integers(2)),))

    return [make] if by_category else []
