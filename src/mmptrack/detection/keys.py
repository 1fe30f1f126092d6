"""Parts of a source's key. They are the same on every machine that sees the same files."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

import mmptrack
from mmptrack.session.camera import Stream

_SHARED_CODE = ("appearance/*.py", "geometry/*.py", "observations/*.py")


def code_key(patterns: Iterable[str]) -> bytes:
    """The text of those files of the package, so that a change to a source between releases is noticed too."""
    root = Path(mmptrack.__file__).parent
    paths = (path for pattern in (*_SHARED_CODE, *patterns) for path in sorted(root.glob(pattern)))
    return "".join([mmptrack.__version__, *(path.read_text(encoding="utf-8") for path in paths)]).encode()


def stream_key(stream: Stream, pictures: NDArray[np.int32]) -> bytes:
    """Given its picture in each frame."""
    stats = ((path.name, path.stat()) for path in stream.files)
    files = [(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats]
    return repr((stream.lens, files)).encode() + pictures.tobytes()


def rounded(values: ArrayLike) -> bytes:
    """To about a millionth. Linear algebra differs in its last bits from one processor to another."""
    return np.rint(np.multiply(values, 2**20)).astype("<i8").tobytes()
