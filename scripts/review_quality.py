"""How well the review queue leads to the tracker's errors, and what a reviewer who uses nothing else reaches.

    python scripts/review_quality.py WORK                  # simulates five rooms: ordinary, hard and harder
    python scripts/review_quality.py WORK SESSION...       # sessions with a truth/ folder, which are only read

Everything is written under WORK, and a second run reuses its recordings and detections.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Annotated

import numpy as np
import polars as pl
import typer

from mmptrack.annotations.tables import read_boxes, read_tracks
from mmptrack.annotations.writing import table_of
from mmptrack.calibration.calibrate import calibrate
from mmptrack.editing.tracks import Tracks
from mmptrack.evaluation.evaluate import evaluate
from mmptrack.evaluation.matching import Comparison, compare_boxes, compare_points
from mmptrack.geometry.pairs import EDGES
from mmptrack.pipeline.annotate import annotate
from mmptrack.review.doubts.doubt import Doubt
from mmptrack.review.state import Run
from mmptrack.session.locate import CORRECTIONS
from mmptrack.settings import load_settings
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.recording import simulate

ROOMS = ("shop", "lobby", "workshop", "cafe", "office")
HARD = {"alike": True, "hard": True, "people": 10, "cameras": 3, "sensor": "NFOV_2X2BINNED"}
HARDER = {**HARD, "people": 14, "cameras": 2, "fps": 5}
LEAD_IN_S = 3.0  # an error after a gap may be shown from this long before the person is found again
ERROR_WEIGHT = 50  # to the scripted reviewer, an identity error is worth this many missed or false rows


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

    def compare(self, tracks: Tracks, with_unscored: bool = False) -> Comparison:
        truth = self._truth.with_columns(scored=1) if with_unscored else self._truth
        options, whole = load_settings().evaluation, {"frame": pl.Int64, "id": pl.Int64}
        if self.on_floor:
            return compare_points(truth, table_of(tracks.people()).cast(whole), options.radius_m)
        boxes = table_of(self._frame_source.boxes(tracks.people())[self._camera]).cast(whole)
        visible = boxes.select("frame", "id", **{edge: f"visible_{edge}" for edge in EDGES}).drop_nulls()
        return compare_boxes(truth, visible, options.min_iou, options.excusing_iou)

    def loss(self, tracks: Tracks) -> float:
        """Also over all the truth, since a track is right or wrong even while its person is too hidden to be scored."""
        loss = 0
        for comparison in (self.compare(tracks), self.compare(tracks, with_unscored=True)):
            loss += len(comparison.truth) + len(comparison.results) - 2 * int(comparison.matched.sum())
            loss += ERROR_WEIGHT * len(list(changes(comparison)))
        return loss


def changes(comparison: Comparison) -> Iterator[Error]:
    truth = comparison.truth[comparison.pairs.first[comparison.matched]].select("frame", person="id")
    matches = truth.with_columns(comparison.results["id"].gather(comparison.pairs.second[comparison.matched]))
    for steady, changing in (("person", "id"), ("id", "person")):
        steps = matches.sort("frame").with_columns(pl.all().shift().over(steady).name.prefix("last_"))
        for step in steps.filter(pl.col(changing) != pl.col(f"last_{changing}")).iter_rows(named=True):
            yield Error(step["last_frame"], step["frame"], frozenset({step["id"], step["last_id"]}))


def identity_errors(comparison: Comparison) -> list[Error]:
    """An id that passes to someone who had another counts once, not as two changes."""
    errors = list(changes(comparison))
    return [e for e in errors if len(e.ids) > 1 or not any(o.frame == e.frame and o.ids > e.ids for o in errors)]


def review(run: Run, judge: Judge, verbose: bool) -> list[int | None]:
    """Answer the top of the queue until it is empty: with the best fix on offer, if any helps. Gives the answers."""
    answers = []
    while (queue := run.queue_builder.queue(run.editor.corrected)).open:
        case = queue.case(queue.open[0].key)
        results = [reduce(lambda tracks, edit: edit.apply(tracks), fix.edits, queue.tracks) for fix in case.fixes]
        losses = [judge.loss(tracks) for tracks in (queue.tracks, *results)]
        best = int(np.argmin(losses))
        answers.append(best - 1 if best else None)
        said = queue.answer(case.doubt.key, answers[-1]).said
        if verbose:
            print(f"  {case.doubt.score:.2f} {case.doubt.key} {case.doubt.ids}: {said if best else '-'} {losses}")
    return answers


def measure(folder: Path, config: Path | None, verbose: bool) -> dict[str, object]:
    (folder / CORRECTIONS).unlink(missing_ok=True)
    if not (folder / "calibration.json").exists():
        calibrate(folder)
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
    answers = review(run, judge, verbose)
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
        "items/min": len(doubts) / (len(tracks.frames) / tracks.fps / 60),
        "errors": len(errors),
        "in queue": len(errors) - len(missed),
        "answers": len(answers),
        "fixes": sum(answer is not None for answer in answers),
        "as proposed": answers.count(0),
        "IDF1": before,
        "reviewed": idf1(),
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
    verbose: bool = False,
) -> None:
    folders = (linked(work, session) for session in sessions) if sessions else simulated(work, duration_s)
    table = pl.DataFrame([measure(folder, config, verbose) for folder in folders])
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
