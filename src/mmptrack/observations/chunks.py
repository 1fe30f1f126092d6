"""The files of finished chunks. They are a cache: a run that finds none for its key observes again."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mmptrack.files import replacing
from mmptrack.geometry.shapes import DIRECTIONS, SLICES
from mmptrack.observations.observations import DAMAGE, Observations

CHUNK_FRAMES = 50


def chunk_path(folder: Path, frames: range) -> Path:
    return folder / f"{frames.start:09d}.npz"


def save_chunk(folder: Path, chunk: Observations) -> None:
    arrays = {name: value for name, value in vars(chunk).items() if name != "frames"}
    with replacing(chunk_path(folder, chunk.frames)) as scratch:
        np.savez(scratch, first_frame=chunk.frames.start, **arrays)


def load_chunks(chunks: Sequence[tuple[Path, range]], frames: range, scratch_folder: Path) -> Observations:
    """One or more files as one run of `frames`. Each comes with the frames that are wanted of it, in order.

    The shapes are most of the data, so they go to a nameless file in `scratch_folder`, which is then mapped.
    """
    detections, views, descriptors, damage, seen, count = [], [], [], [], [], 0
    with tempfile.TemporaryFile(dir=scratch_folder) as file:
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
            file.write(chunk["shapes"][start:stop].tobytes())
            rows, cameras = np.nonzero(chunk["observed"])
            rows += chunk["first_frame"]
            inside = (wanted.start <= rows) & (rows < wanted.stop)
            seen.append((rows[inside] - frames.start, cameras[inside]))
        file.flush()
        shape = count, SLICES, DIRECTIONS
        shapes = np.asarray(np.memmap(file, np.int8, "r", shape=shape)) if count else np.empty(shape, np.int8)
    observed, total = np.zeros((len(frames), len(damage[0])), bool), np.zeros(len(damage[0]), DAMAGE)
    for cells in seen:
        observed[cells] = True
    for stream in ("depth", "color"):
        total[stream] = np.sum([each[stream] for each in damage], axis=0)
    return Observations(
        frames, observed, np.concatenate(detections), shapes, np.concatenate(views), np.concatenate(descriptors), total
    )
