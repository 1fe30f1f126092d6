"""Reader for folders of pictures."""

import io
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from mmptrack.errors import MmptrackError, explained
from mmptrack.files import fingerprint
from mmptrack.geometry.lens import Lens
from mmptrack.session.camera import ColorStream, DepthStream, Stream, placeholder_lens
from mmptrack.session.fields import MAX_IMAGE_SIDE
from mmptrack.session.locate import files_in, zeroed
from mmptrack.session.readers.decoding import (
    TRIED_ON_OPENING,
    DamagedPicture,
    check_depth_header,
    check_header,
    check_limits,
    decode_color,
    decode_depth,
    read_header,
    upright_jpeg,
)

_LOSSLESS = {".png", ".tif", ".tiff", ".pgm"}
_SUFFIXES = _LOSSLESS | {".jpg", ".jpeg", ".bmp", ".webp", ".ppm"}
_MAX_FILE_BYTES = 8 * MAX_IMAGE_SIDE**2
_NUMBER = re.compile(r"\d+(\.\d+)?")
_LAST_NUMBER = re.compile(r"(\d+)\D*$", re.ASCII)


class Folder(Stream):
    def __init__(self, folder: Path, lens: Lens | None, preferred: set[str]) -> None:
        names = files_in(folder, preferred) or files_in(folder, _SUFFIXES)
        if not names:
            raise MmptrackError(f"{folder} holds no pictures ({', '.join(sorted(preferred))}). Check the path.")
        self.folder = folder
        self.names, self.strays = _without_strays(names)
        self.times_s = np.arange(len(self.names), dtype=float)
        self.lens = lens or placeholder_lens(*self._usual_size())

    @cached_property
    def files(self) -> tuple[Path, ...]:  # type: ignore[override]
        return tuple(self.folder / name for name in self.names)

    def fingerprints(self, indices: NDArray[np.integer]) -> NDArray[np.uint64]:
        """Of each file by itself, so a picture keeps its own when others come, go or are renamed."""
        with explained():
            return np.array([fingerprint(self.folder / self.names[index]) for index in indices.tolist()], np.uint64)

    def first_after_gap(self) -> int | None:
        """Where names that otherwise count up by one leave numbers out."""
        numbers = [found[1] for name in self.names if (found := _LAST_NUMBER.search(name.rpartition(".")[0]))]
        steps = np.diff(np.array(numbers, float))
        counting = len(numbers) == len(self) > 1 and (steps == 1).mean() >= 0.7
        return int((steps > 1).argmax()) + 1 if counting and (steps > 1).any() else None

    def _bytes(self, index: int) -> bytes:
        path = self.folder / self.names[index]
        with explained():  # not damage: the picture may be whole, and skipping it would lose its labels
            if path.stat().st_size > _MAX_FILE_BYTES:
                raise DamagedPicture(f"is larger than the limit of {_MAX_FILE_BYTES >> 20} MiB")
            return path.read_bytes()

    def _usual_size(self) -> tuple[int, int]:
        """The commonest size among the first pictures."""
        self._check_start(_checked_size)
        sizes: Counter[tuple[int, int]] = Counter()
        for index in range(min(len(self), TRIED_ON_OPENING)):
            with suppress(DamagedPicture):
                sizes[_checked_size(self._bytes(index))] += 1
        return sizes.most_common(1)[0][0]

    def _check_start(self, check: Callable[[bytes], object]) -> None:
        """One bad picture is damage, but if the first ones all fail, the folder or its description is wrong."""
        faults = []
        for index in range(min(len(self), TRIED_ON_OPENING)):
            try:
                check(self._bytes(index))
                return
            except DamagedPicture as fault:
                faults.append(f"{self.folder / self.names[index]} {fault}")
        raise MmptrackError(f"{faults[0]}. Correct the pictures, or the camera's entry in session.yaml.")


def _checked_size(data: bytes) -> tuple[int, int]:
    size, _ = read_header(data)
    check_limits(*size)
    return size


def _without_strays(names: list[str]) -> tuple[list[str], list[str]]:
    """Where most names differ only in their numbers, a `preview.png` or `0007 copy.png` would shift every frame."""
    forms = zeroed(names)
    pattern_of = {form: _NUMBER.sub("/", form.rpartition(".")[0]).casefold() for form in set(forms)}
    patterns = [pattern_of[form] for form in forms]
    usual, count = Counter(patterns).most_common(1)[0]
    if not 0.6 * len(names) <= count < len(names) or "/" not in usual:
        return names, []
    strays = {name for name, pattern in zip(names, patterns, strict=True) if pattern != usual}
    return [name for name in names if name not in strays], sorted(strays)


class FolderDepth(Folder, DepthStream):
    def __init__(self, folder: Path, lens: Lens, unit_m: float) -> None:
        super().__init__(folder, lens, _LOSSLESS)
        self.unit_m = unit_m
        self._check_start(lambda data: check_depth_header(data, lens))

    def is_whole(self, index: int) -> bool:
        """A PNG's checksums tell in a fraction of the time that decoding takes."""
        with suppress(DamagedPicture, OSError, ValueError, SyntaxError):
            data = self._bytes(index)
            check_depth_header(data, self.lens)
            with Image.open(io.BytesIO(data), formats=["PNG"]) as picture:
                picture.verify()
            return True
        return super().is_whole(index)

    def read(self, index: int) -> NDArray[np.uint16] | None:
        try:
            return decode_depth(self._bytes(index), self.lens)
        except DamagedPicture as damage:
            self.skip(index, f"{self.folder / self.names[index]} {damage}")
            return None


class FolderColor(Folder, ColorStream):
    def __init__(self, folder: Path, lens: Lens | None) -> None:
        super().__init__(folder, lens, _SUFFIXES)
        self._check_start(lambda data: check_header(data, self.lens))

    def signatures(self, indices: NDArray[np.integer]) -> NDArray[np.uint64]:
        return self.fingerprints(indices)

    def read(self, index: int, reduction: int = 1) -> NDArray[np.uint8] | None:
        try:
            return decode_color(self._bytes(index), self.lens, reduction)
        except DamagedPicture as damage:
            self.skip(index, f"{self.folder / self.names[index]} {damage}")
            return None

    def jpeg(self, index: int) -> bytes | None:
        try:
            return upright_jpeg(self._bytes(index), self.lens)
        except DamagedPicture:
            return None
