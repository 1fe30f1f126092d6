"""The files of finished chunks. They are a cache: a run that finds none for its key observes again."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from mmptrack.files import replacing
from mmptrack.observations.observations import DAMAGE, Observations

CHUNK_FRAMES = 49  # so that its last frame is a key frame anyway, at any usual step


def key_step(interval_s: float, fps: float) -> int:
    """The frames from one key frame to the next."""
    return max(1, int(interval_s * fps))


def chunks_with(streams: Iterable[NDArray[np.int32]], frames: range, size: int = CHUNK_FRAMES) -> list[range]:
    """Only those in which some stream has a picture, so that a pause in the recording costs nothing."""
    shown = np.any([pictures[frames.start : frames.stop] >= 0 for pictures in streams], axis=0)
    return [frames[n * size :][:size] for n in np.unique(np.flatnonzero(shown) // size).tolist()]


def chunk_path(folder: Path, frames: range) -> Path:
    return folder / f"{frames.start:09d}.npz"


def save_chunk(folder: Path, chunk: Observations) -> None:
    arrays = {name: value for name, value in vars(chunk).items() if name != "frames"}
    with replacing(chunk_path(folder, chunk.frames)) as scratch:
        np.savez(scratch, first_frame=chunk.frames.start, **arrays)


def load_chunks(chunks: Sequence[tuple[Path, range]], frames: range, scratch_folder: Path) -> Observations:
    """One or more files as one run of `frames`. Each comes with the frames that are wanted of it, in order.

    Shapes and sightings are most of the data, so they go to nameless files in `scratch_folder`, which are then mapped.
    """
    detections, views, descriptors, damage, by_frame, count = [], [], [], [], [], 0
    with tempfile.TemporaryFile(dir=scratch_folder) as shapes, tempfile.TemporaryFile(dir=scratch_folder) as sightings:
        for path, wanted in chunks:
            with np.load(path) as stored:
                chunk = dict(stored)
            start, stop = np.searchsorted(chunk["detections"]["frame"], [wanted.start, wanted.stop]).tolist()
            own = slice(*np.searchsorted(chunk["views"]["detection"], [start, stop]))
            chunk["views"]["detection"] += count - start
            count += stop - start
            detections.append(chunk["detections"][start:stop])
            views.append(chunk["views"][own])
            descriptors.append(chunk["descriptors"][own])
            damage.append(chunk["damage"])
            shapes.write(chunk["shapes"][start:stop].tobytes())
            sightings.write(chunk["sightings"][start:stop].tobytes())
            rows = slice(wanted.start - chunk["first_frame"], wanted.stop - chunk["first_frame"])
            by_frame.append((np.subtract(wanted, frames.start), chunk["observed"][rows], chunk["blind"][rows]))
        mapped = _mapped(shapes, chunk["shapes"], count), _mapped(sightings, chunk["sightings"], count)
    size = len(frames), len(damage[0])
    observed, blind, total = np.zeros(size, bool), np.zeros(size, np.uint64), np.zeros(len(damage[0]), DAMAGE)
    for numbers, *columns in by_frame:
        observed[numbers], blind[numbers] = columns
    for column in ("depth", "color", "mismatched"):
        total[column] = np.sum([each[column] for each in damage], axis=0)
    described = np.concatenate(views), np.concatenate(descriptors)
    return Observations(frames, observed, blind, np.concatenate(detections), *mapped, *described, total)


def _mapped(file: IO[bytes], like: NDArray[Any], count: int) -> NDArray[Any]:
    file.flush()
    return np.asarray(np.memmap(file, like.dtype, "r", shape=(count, *like.shape[1:]))) if count else like[:0]
