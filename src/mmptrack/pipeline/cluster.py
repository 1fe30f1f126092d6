"""The same chunks on a Dask cluster whose workers see the session at the same path."""

import pickle
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from threading import Lock

from mmptrack.annotations.spans import Span
from mmptrack.detection.source import Source
from mmptrack.errors import MmptrackError, import_extra
from mmptrack.observations.chunks import save_chunk
from mmptrack.pipeline.rig_check import learn_backgrounds
from mmptrack.pipeline.sources import open_source
from mmptrack.pipeline.workspace import ANSWERS
from mmptrack.session.session import open_session

_CONNECT_S = 15
_OPENING = Lock()


def observe_on_cluster(folder: Path, span: Span, cache: Path, chunks: Sequence[range], address: str) -> Iterator[None]:
    """Yields as each chunk is saved. Dask gives the chunks of a worker that dies to another."""
    distributed = import_extra("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=_CONNECT_S)
    except (OSError, ValueError) as error:
        raise MmptrackError(f"Cannot reach a Dask scheduler at {address} ({error}). Check --scheduler.") from error
    with client:
        # As bytes, the span can be the key under which a worker keeps its source.
        order = {"folder": folder.resolve(), "span": pickle.dumps(span), "cache": cache.resolve()}
        futures = client.map(_observe, [(chunk.start, chunk.stop) for chunk in chunks], **order, pure=False)
        for future in distributed.as_completed(futures):
            try:
                future.result()
            except (distributed.KilledWorker, ImportError) as error:
                raise MmptrackError(f"The cluster could not run a chunk: {error}") from error
            yield


def _observe(frames: tuple[int, int], folder: Path, span: bytes, cache: Path) -> None:
    with _OPENING:
        source = _open(folder, span, cache)
    save_chunk(cache, source.observe(range(*frames)))


@lru_cache(maxsize=2)
def _open(folder: Path, pickled_span: bytes, cache: Path) -> Source:
    if not cache.is_dir():
        raise MmptrackError(f"A worker does not see {folder}. All machines must share it, under the same path.")
    session, span = open_session(folder, quiet=True), pickle.loads(pickled_span)
    source = open_source(session, span, learn_backgrounds(session, span, workers=1), cache.parent / ANSWERS)
    if source.key != cache.name:
        raise MmptrackError(f"A worker has another version of mmptrack, or sees other files in {folder}.")
    source.prepare(workers=1)
    return source
