"""What is wrong with a recording that can still be used, told in few messages and worst first."""

import itertools
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path

_NAMED = 4
_MINOR_SHARE = 0.2  # of a stream's pictures

log = logging.getLogger(__name__)


class Severity(IntEnum):
    WRONG = 0  # labels may be wrong
    LOST = 1  # a camera lacks a stretch of the take
    MINOR = 2  # single pictures are lacking, or the fault was mended

    @classmethod
    def of_lacking(cls, share: float) -> "Severity":
        return cls.MINOR if share < _MINOR_SHARE else cls.LOST


@dataclass(frozen=True)
class Problem:
    severity: Severity
    fact: str  # a sentence without its full stop
    advice: str  # problems with the same advice are told together, so it must suit several
    size: float = 0.0  # ranks it among those. Of many with a size, only the worst are named.

    def __str__(self) -> str:
        return f"{self.fact}. {self.advice}"


def cut_short(path: Path, held: str) -> Problem:
    return Problem(Severity.LOST, f"{path} is cut short: {held} are there, and are used", "Copy it again, if you can.")


def unreadable(path: Path, count: int, cause: str = "") -> Problem:
    advice = "The pictures there are skipped. Copy it from the recorder again, if you can."
    return Problem(Severity.LOST, f"{path} has {count:,} unreadable bytes{cause and f': it {cause}'}", advice, count)


def skipped(fact: str, pictures: int = 1) -> Problem:
    return Problem(Severity.MINOR, fact, "Damaged pictures are skipped; `mmptrack inspect` counts them all.", pictures)


def named_times(intervals_s: Sequence[tuple[float, float]]) -> str:
    """The first few, as "from 1.0 to 2.5 s, ..."."""
    times = ", ".join(f"{start_s:.1f} to {end_s:.1f} s" for start_s, end_s in intervals_s[:_NAMED])
    return f"from {times}" + f" and {len(intervals_s) - _NAMED} more times" * (len(intervals_s) > _NAMED)


def summarise(problems: Iterable[Problem]) -> list[Problem]:
    """One for each kind, worst first."""
    ranked = sorted(dict.fromkeys(problems), key=lambda problem: (problem.severity, problem.advice, -problem.size))
    summary = []
    for _, group in itertools.groupby(ranked, lambda problem: (problem.severity, problem.advice)):
        alike = list(group)
        facts = [problem.fact for problem in alike]
        if len(facts) > _NAMED + 1 and alike[0].size:
            facts[_NAMED:] = [f"and {len(facts) - _NAMED} more like these, which `mmptrack inspect --json` lists"]
        summary.append(replace(alike[0], fact="; ".join(facts)))
    return summary


def warn(problems: Iterable[Problem]) -> None:
    for problem in summarise(problems):
        log.warning("%s", problem)
