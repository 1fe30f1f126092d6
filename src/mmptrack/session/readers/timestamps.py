"""Files that give the time of each picture: seconds, one line per frame."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mmptrack.errors import MmptrackError
from mmptrack.files import read_text

_MAX_BYTES = 2**26
_MAX_USUAL_STEP_S = 10.0
_NOTHING = r"""[\s"',;]*(?:#.*)?"""
_BLANK = re.compile(_NOTHING)
_TIME = re.compile(r"""[\s"']*([-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d{1,2})?)""" + _NOTHING)
# As in TUM's lists. Beside a name, a whole number may be the picture's number instead.
_TIME_AND_NAME = re.compile(r"""\s*(\d+\.\d+)[\s,;]+[^\s,;]*[^\W\d_e][^\s,;]*\s*""", re.IGNORECASE)
_TITLE = re.compile(r"\W*[^\W\d_]")


def read_timestamps(path: Path) -> NDArray[np.float64]:
    """Blank lines, comments, headings, a name after each time and decimal commas are all understood."""
    times_s: list[float] = []
    text = read_text(path, _MAX_BYTES)
    for number, line in enumerate(text.split("\n"), 1):
        if len(line) < 200 and (time := _TIME.fullmatch(line) or _TIME_AND_NAME.fullmatch(line)):
            times_s.append(float(time[1].replace(",", ".")))
            if len(times_s) > 1 and times_s[-1] < times_s[-2]:
                raise MmptrackError(
                    f"{path}, line {number}: {time[1]} is earlier than the time before it. "
                    "List the times in the natural order of the pictures' names."
                )
        elif not _BLANK.fullmatch(line) and (times_s or not _TITLE.match(line)):
            raise MmptrackError(
                f"{path}, line {number}: {line.strip()[:60]!r} is not a time. "
                "Give one number of seconds on each line, and no other number."
            )
    if not times_s:
        raise MmptrackError(f"{path} holds no time. Give one number of seconds on each line.")
    step_s = float(np.median(np.diff(times_s))) if len(times_s) > 1 else 1.0
    if len(times_s) > 2 and "," in text and (np.diff(np.floor(times_s)) == 1).all() and np.ptp(np.diff(times_s)) > 0.2:
        raise MmptrackError(f"{path} seems to have two columns, a number and a time. Keep only the times, in seconds.")
    if step_s >= _MAX_USUAL_STEP_S:
        raise MmptrackError(
            f"{path} puts the pictures {step_s:g} s apart. Are these milliseconds or a finer unit? Give seconds."
        )
    if step_s < 0.001:
        raise MmptrackError(f"{path} gives most pictures the same time. Give seconds with at least three decimals.")
    return np.array(times_s)
