"""The observation stage: each chunk by itself, on this machine or on many, and none twice."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from mmptrack.annotations.spans import Span
from mmptrack.detection.source import Source
from mmptrack.errors import MmptrackError
from mmptrack.observations.chunks import chunk_path, load_chunks, save_chunk
from mmptrack.observations.observations import Observations
from mmptrack.parallel import ordered_map
from mmptrack.pipeline.cluster import observe_on_cluster
from mmptrack.pipeline.workspace import Workspace
from mmptrack.progress import Progress
from mmptrack.rows import common

log = logging.getLogger(__name__)


def observe(
    spans: Sequence[Span],
    sources: Sequence[Source],
    workspace: Workspace,
    workers: int | None,
    scheduler: str | None,
    progress: Progress,
) -> tuple[Observations, int]:
    """Each span has its source. Also counts the frames that no earlier run had observed."""
    if len({source.appearance for source in sources}) > 1:
        raise MmptrackError(
            "Only some of the frames would use these features or reid weights, so the earlier ones cannot be kept. "
            "Give the same --color and --reid as then, or annotate all of it again, without --start and --end."
        )
    first_pass = not workspace.caches  # a later one reuses this run's own work
    caches = workspace.open_caches([source.key for source in sources])
    wanted = [
        [chunk for chunk in source.chunks if common(chunk, span.frames)]
        for span, source in zip(spans, sources, strict=True)
    ]
    if not any(wanted):
        raise MmptrackError("No camera has a picture between --start and --end.")
    files = [
        (chunk_path(cache, chunk), common(chunk, span.frames))
        for span, cache, chunks in zip(spans, caches, wanted, strict=True)
        for chunk in chunks
    ]
    total = sum(len(frames) for _, frames in files)
    reused = done = sum(len(frames) for path, frames in files if path.is_file())
    if reused and first_pass:
        log.info("Reusing the detections of %d of %d frames from an earlier run.", reused, total)
    progress("Finding people", done, total)
    for span, source, cache, chunks in zip(spans, sources, caches, wanted, strict=True):
        if not (missing := [chunk for chunk in chunks if not chunk_path(cache, chunk).is_file()]):
            continue
        if scheduler:
            finished = observe_on_cluster(workspace.session_folder, span, cache, missing, scheduler)
        else:
            finished = _observe_here(source, cache, missing, workers)
        for _, chunk in zip(finished, missing, strict=True):
            done += len(common(chunk, span.frames))
            progress("Finding people", done, total)
    frames = range(spans[0].frames.start, spans[-1].frames.stop)
    return load_chunks(files, frames, workspace.session_folder), total - reused


def _observe_here(source: Source, cache: Path, chunks: Sequence[range], workers: int | None) -> Iterator[None]:
    source.prepare(workers)
    return ordered_map(lambda chunk: save_chunk(cache, source.observe(chunk)), chunks, workers)
