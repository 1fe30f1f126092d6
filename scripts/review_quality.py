"""How well the review queue leads to the tracker's errors, and what a reviewer who uses nothing else reaches.

    python scripts/review_quality.py WORK                  # simulates five rooms: ordinary, hard and harder
    python scripts/review_quality.py WORK SESSION...       # sessions with a truth/ folder, which are only read

Everything is written under WORK, and a second run reuses its recordings and results.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import depth_only  # noqa: F401
import numpy as np
import polars as pl
import typer

from mmptrack.annotations.store import is_annotated
from mmptrack.annotations.tables import read_boxes, read_tracks
from mmptrack.annotations.writing import table_of
from mmptrack.calibration.calibrate import calibrate
from mmptrack.editing.edits import Claim, Identify, applied
from mmptrack.editing.tracks import Refusal, Tracks
from mmptrack.evaluation.evaluate import evaluate
from mmptrack.evaluation.matching import Comparison, compare_boxes, compare_points
from mmptrack.geometry.pairs import EDGES
from mmptrack.pipeline.annotate import annotate
from mmptrack.review.doubts.doubt import Case, Doubt
from mmptrack.review.doubts.queue import Queue
from mmptrack.review.state import Run
from mmptrack.session.locate import CORRECTIONS
from mmptrack.settings import load_settings
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.recording import simulate

ROOMS = ("shop", "lobby", "workshop", "cafe", "office")
HARD = {"alike": True, "hard": True, "people": 10, "cameras": 3, "sensor": "NFOV_2X2BINNED"}
HARDER = {**HARD, "people": 14, "cameras": 2, "fps": 5}
LEAD_IN_S = 3.0  # an error after a gap may be shown from this long before the person is found again
GLANCE_S = 0.6  # the scripted reviewer tells who someone is from this much of their track


@dataclass(frozen=True)
class Error:
    """A true person changes id, or an id changes true person, between two matched frames."""

    previous_frame: int
    frame: int
    ids: frozenset[int]

    def is_shown_by(self, doubt: Doubt, fps: float) -> bool:
        since = max(self.previous_frame, self.frame - LEAD_IN_S * fps)
        asks = doubt.kind != "spot" and not self.ids.isdisjoint(doubt.ids)
        return asks and doubt.span[0] <= self.frame and doubt.span[1] >= since


class Judge:
    """Knows the truth: on the floor, or else as the visible boxes of the first camera."""

    def __init__(self, run: Run, folder: Path) -> None:
        self._frame_source, self._camera = run.frame_source, next(iter(run.frame_source.cameras))
        self.on_floor = (folder / "tracks.csv").is_file()
        self._truth = read_tracks(folder) if self.on_floor else read_boxes(folder, self._camera)
        self._options = load_settings().evaluation
        self.compare = lru_cache(16)(self._compare)

    def _compare(self, tracks: Tracks, with_unscored: bool = False) -> Comparison:
        truth = self._truth.with_columns(scored=1) if with_unscored else self._truth
        options, whole = self._options, {"frame": pl.Int64, "id": pl.Int64}
        if self.on_floor:
            return compare_points(truth, table_of(tracks.people()).cast(whole), options.radius_m)
        boxes = table_of(self._frame_source.boxes(tracks.people(), tracks)[self._camera]).cast(whole)
        visible = boxes.select("frame", "id", **{edge: f"visible_{edge}" for edge in EDGES}).drop_nulls()
        return compare_boxes(truth, visible, options.min_iou, options.excusing_iou)

    def persons(self, tracks: Tracks) -> dict[tuple[int, int], int]:
        """Who each (frame, id) truly is, also while they are too hidden to be scored."""
        found = matches(self.compare(tracks, with_unscored=True))
        return {(frame, id): person for frame, person, id in found.iter_rows()}

    def loss(self, tracks: Tracks) -> float:
        """Missed and false rows, whatever their ids. Those that are too hidden to be scored only settle ties."""
        scored, every = self.compare(tracks), self.compare(tracks, with_unscored=True)
        wrong = [len(each.truth) + len(each.results) - 2 * int(each.matched.sum()) for each in (scored, every)]
        return wrong[0] + wrong[1] / 1e6


def matches(comparison: Comparison) -> pl.DataFrame:
    truth = comparison.truth[comparison.pairs.first[comparison.matched]].select("frame", person="id")
    return truth.with_columns(comparison.results["id"].gather(comparison.pairs.second[comparison.matched]))


def changes(comparison: Comparison) -> Iterator[Error]:
    for steady, changing in (("person", "id"), ("id", "person")):
        steps = matches(comparison).sort("frame").with_columns(pl.all().shift().over(steady).name.prefix("last_"))
        for step in steps.filter(pl.col(changing) != pl.col(f"last_{changing}")).iter_rows(named=True):
            yield Error(step["last_frame"], step["frame"], frozenset({step["id"], step["last_id"]}))


def identity_errors(comparison: Comparison) -> list[Error]:
    """An id that passes to someone who had another counts once, not as two changes."""
    errors = list(changes(comparison))
    return [e for e in errors if len(e.ids) > 1 or not any(o.frame == e.frame and o.ids > e.ids for o in errors)]


class Reviewer:
    """Gives true answers, from those on the card or a key away. It moves the cut if the clip shows it elsewhere."""

    def __init__(self, judge: Judge, queue: Queue, doubt: Doubt) -> None:
        self._judge, self._queue, self._tracks, self._doubt = judge, queue, queue.tracks, doubt
        self._persons, self._fixer = judge.persons(queue.tracks), queue.fixer(doubt)

    def _who(self, id: int, rows: np.ndarray) -> int | None:
        """Whom the first of those rows show."""
        frames = rows["frame"][: self._tracks.count(GLANCE_S)].tolist()
        return Counter(self._persons.get((frame, id)) for frame in frames).most_common(1)[0][0] if frames else None

    def _sides(self, id: int, frame: int) -> tuple[int | None, int | None]:
        track = self._tracks[id].solid
        return self._who(id, track.before(frame)[::-1]), self._who(id, track.since(frame))

    def _named(self, claim: Claim) -> int | None:
        """Who the other is, at a glance round the frame that the claim names, within the stretch on the card."""
        rows = self._fixer.before(claim.other, claim.frame).rows
        rows = rows[np.array([(frame, claim.other) in self._persons for frame in rows["frame"].tolist()], bool)]
        steps = np.arange(len(rows)) - rows["frame"].searchsorted(claim.other_frame)
        return self._who(claim.other, rows[np.argsort(np.abs(steps), kind="stable")])

    def _known_as(self, claim: Claim) -> int | None:
        """Who the track was before, as the card shows them."""
        return self._named(self._fixer.claim(claim.id, claim.frame, claim.id))

    def _worth(self, claims: Sequence[Claim]) -> int:
        """-1 if any is false; otherwise more for naming someone than for calling them new."""
        worth = 0
        for claim in claims:
            before, who = self._sides(claim.id, claim.frame)
            named = claim.other is not None and self._named(claim)
            if claim.other is None and before is not None:
                before = self._known_as(claim)
            if who is not None and (who == before if claim.other is None else who != named):
                return -1
            worth += 0 if who is None else 1 if claim.other is None else 2
        return worth

    def _cut(self, doubt: Doubt) -> int | None:
        """Where in the clip the track changes person, if that is not where the card has it."""
        earliest = latest = None
        for id in doubt.ids if doubt.can_be_cut else ():
            frames = self._tracks[id].solid.during(*doubt.span)["frame"].tolist()
            steps = pairwise((frame, self._persons[frame, id]) for frame in frames if (frame, id) in self._persons)
            changes = [(a + 1, b) for (a, one), (b, two) in steps if one != two and self._sides(id, b) == (one, two)]
            if self._tracks[id].visit_at(doubt.frame)[0] == doubt.frame:
                return None
            if changes:
                first, last = min(changes, key=lambda change: abs(change[1] - doubt.frame))
                if earliest is None or latest is None:
                    earliest, latest = first, last
                elif max(earliest, first) <= min(latest, last):
                    earliest, latest = max(earliest, first), min(latest, last)
        return None if earliest is None or latest is None or earliest <= doubt.frame <= latest else latest

    def choose(self) -> tuple[Case, int | None]:
        """The truest on who is who, and then on where they are. No answer may add or delete rows for the worse."""
        case, loss = self._queue.case(self._doubt.key, self._cut(self._doubt)), self._judge.loss(self._tracks)
        as_it_is = self._worth(case.confirmed)
        ranks: dict[int | None, tuple[int, float]] = {None: (as_it_is, -loss)}
        for number, fix in enumerate(case.fixes):
            claims = [claim for edit in fix.edits if isinstance(edit, Identify) for claim in edit.claims]
            if (worth := self._worth(claims)) > 0 or not claims:
                with suppress(Refusal):
                    after = self._judge.loss(applied(fix.edits, self._tracks))
                    if after < loss or all(isinstance(edit, Identify) for edit in fix.edits):
                        ranks[number] = worth if claims else as_it_is, -after
        return case, max(ranks, key=ranks.__getitem__)


def review(run: Run, judge: Judge, seed: int | None, verbose: bool = False) -> list[tuple[Case, int | None]]:
    """Answer until the queue is empty: from its top, or in the random order of a seed."""
    answers, random = [], np.random.default_rng(seed)
    while (queue := run.queue_builder.queue(run.editor.corrected)).open:
        doubt = queue.open[0 if seed is None else random.integers(len(queue.open))]
        answers.append(Reviewer(judge, queue, doubt).choose())
        said = queue.answer(*answers[-1]).said
        if verbose:
            case, fix = answers[-1]
            print(f"  {doubt.score:.3f} {doubt.key} {doubt.ids}: {said} (fix {fix}, proposed {case.proposed})")
    return answers


def measure(folder: Path, config: Path | None, orders: int, verbose: bool) -> dict[str, object]:
    (folder / CORRECTIONS).unlink(missing_ok=True)
    if not (folder / "calibration.json").exists():
        calibrate(folder)
    if not is_annotated(folder):
        annotate(folder, load_settings(config))
    run = Run(folder)
    judge, tracks = Judge(run, folder / "truth"), run.editor.tracks

    def idf1() -> float | None:
        scores = evaluate(
            folder, folder / "truth", load_settings(evaluation={"boxes": None if judge.on_floor else "visible"})
        )
        return (scores.floor or scores.images).idf1

    before, doubts = idf1(), run.queue_builder.queue(run.editor.corrected).open
    errors = identity_errors(judge.compare(tracks))
    missed = [error for error in errors if not any(error.is_shown_by(doubt, tracks.fps) for doubt in doubts)]
    shuffled = []
    for seed in range(orders):
        review(run, judge, seed)
        shuffled.append(idf1())
        (folder / CORRECTIONS).unlink()
        run.editor.refresh()
    answers = review(run, judge, None, verbose)
    if verbose:
        print(
            folder.name,
            "not in the queue:",
            *missed,
            "left:",
            *identity_errors(judge.compare(run.editor.tracks)),
            sep="\n  ",
        )
    return {
        "session": folder.name,
        "doubts/min": sum(doubt.kind != "spot" for doubt in doubts) / (len(tracks.frames) / tracks.fps / 60),
        "errors": len(errors),
        "in queue": len(errors) - len(missed),
        "answers": len(answers),
        "fixes": sum(fix is not None for _, fix in answers),
        "as proposed": sum(fix == case.proposed for case, fix in answers),
        "wrong fix proposed": sum(case.proposed not in (None, fix) for case, fix in answers),
        "off the card": sum(fix is not None and fix >= case.shown for case, fix in answers),
        "IDF1": before,
        "reviewed": idf1(),
        "worst order": min(shuffled, default=None),
    }


def simulated(work: Path, duration_s: float) -> Iterator[Path]:
    for suffix, options in (("", {}), ("-hard", HARD), ("-harder", HARDER)):
        for seed, room in enumerate(ROOMS, 500):
            if not (folder := work / f"{room}{suffix}").exists():
                simulate(folder, SimulationSettings(room=room, seed=seed, duration_s=duration_s, **options))
            yield folder


def linked(work: Path, session: Path) -> Path:
    folder = work / session.resolve().name
    folder.mkdir(parents=True, exist_ok=True)
    for path in session.resolve().iterdir():
        if path.name not in ("annotations", CORRECTIONS) and path.name[0] != "." and not (folder / path.name).exists():
            (folder / path.name).symlink_to(path)
    return folder


def main(
    work: Path,
    sessions: Annotated[list[Path] | None, typer.Argument()] = None,
    duration_s: float = 60,
    config: Path | None = None,
    orders: int = 3,
    verbose: bool = False,
) -> None:
    folders = (linked(work, session) for session in sessions) if sessions else simulated(work, duration_s)
    table = pl.DataFrame([measure(folder, config, orders, verbose) for folder in folders])
    with pl.Config(
        tbl_formatting="MARKDOWN",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
        tbl_cols=-1,
        tbl_rows=-1,
        tbl_width_chars=200,
        float_precision=2,
    ):
        print(table)
    print(f"{table['in queue'].sum()} of {table['errors'].sum()} identity errors are in the queue.")


if __name__ == "__main__":
    typer.run(main)
