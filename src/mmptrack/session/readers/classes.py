"""Which rows of a table of detections are of people, where it has a column of classes."""

import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from mmptrack.errors import MmptrackError
from mmptrack.session.problems import Problem, Severity, warn

_CLASS = re.compile(r"(pred_)?(class|cls|category|label)(e?s)?(_?(id|name))?")
_MAYBE_CLASS = ("name", "type")  # only if a row calls itself a person there
_PERSON = r"(?i)(^|[^a-z])(person|people|pedestrian|human|(wo)?m[ae]n|child(ren)?|boy|girl|adult)s?($|[^a-z])"
_PERSON_NUMBER = r"^(-1|0|1)(\.0*)?$"  # none, YOLO's and COCO's
_MOST_VALUES, _LISTED = 2000, 5


def of_people(path: Path, blocks: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Rows that name another class are skipped. Numbers differ between detectors, so several are refused."""
    values: dict[str, set[str]] = {}
    named = None
    for block in blocks:
        for column in (name for name in block.columns if _CLASS.fullmatch(name) or name in _MAYBE_CLASS):
            values.setdefault(column, set()).update(block[column].drop_nulls().unique().head(_MOST_VALUES))
            if not named and block[column].str.contains(_PERSON).any():
                named = column
        yield block.filter(pl.col(named).str.contains(_PERSON).fill_null(True)) if named else block
    if named:
        if others := {value for value in values[named] if not re.search(_PERSON, value)}:
            fact = f"{path}: skipped the rows whose {named} is {_listing(others)}"
            warn([Problem(Severity.LOST, fact, "If they are people, remove that column.")])
        return
    for column, own in values.items():
        if _CLASS.fullmatch(column) and (len(own) > 1 or not all(re.match(_PERSON_NUMBER, value) for value in own)):
            raise MmptrackError(
                f"{path} may have boxes of other things than people: its {column} is {_listing(own)}. Keep only the "
                "rows of people, and remove that column."
            )


def _listing(values: set[str]) -> str:
    return ", ".join(repr(value[:20]) for value in sorted(values)[:_LISTED]) + ", ..." * (len(values) > _LISTED)
