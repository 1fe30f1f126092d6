"""Indexes of large recordings, kept in the user's cache folder so that only the first opening has to walk the file."""

import contextlib
import hashlib
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

from mmptrack.files import replacing

_VERSION = 1
_MIN_CACHED_BYTES = 2**26
_KEPT_S = 90 * 86400


def cached_index(path: Path, kind: str, build: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    """The result of `build`, reused while the file keeps its place, size and times. The cache may be unusable."""
    status = path.stat()
    if status.st_size < _MIN_CACHED_BYTES:
        return build()
    identity = ascii((_VERSION, kind, str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    folder = Path(os.environ.get("MMPTRACK_CACHE") or platformdirs.user_cache_dir("mmptrack")) / "indexes"
    entry = folder / f"{hashlib.sha256(identity.encode()).hexdigest()[:32]}.npy"
    with contextlib.suppress(OSError, ValueError, EOFError):
        return np.load(entry, allow_pickle=False)
    index = build()
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(entry) as scratch:
            np.save(scratch, index)
        for other in folder.glob("*.npy"):
            if other.stat().st_mtime < time.time() - _KEPT_S:
                other.unlink()
    return index
