"""True answers end in the true result, in whatever order they are given. The reviewer is that of the measurements."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from editing.handmade import FRAMES, annotate, in_order, walk

from mmptrack import api
from mmptrack.annotations.writing import table_of
from mmptrack.review.state import Run
from mmptrack.session.locate import CORRECTIONS
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.recording import simulate

SCRIPTS = Path(__file__).parents[2] / "scripts"
with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(SCRIPTS)
    script = runpy.run_path(str(SCRIPTS / "review_quality.py"))


def knot(random):
    """Five people who come and go; the same in pieces under random ids; and a doubtful join at each piece."""
    truth, pieces = [], []
    for person in range(1, 6):
        ends = np.sort(random.choice(np.arange(0, FRAMES + 1, 25), 4, replace=False))
        for first, end in ends.reshape(2, 2).tolist():
            truth.append(rows := walk(person, first, end - 1, (14 + 2 * person, 0), (14 + 2 * person, 3)))
            pieces += np.split(rows.copy(), [len(rows) // 50 * 25] if len(rows) >= 50 else [])
    lasts, joins = {}, []
    for piece in sorted(pieces, key=lambda rows: rows["frame"][0]):
        first = piece["frame"][0]
        piece["id"] = id = random.choice([len(lasts) + 1, *(id for id, last in lasts.items() if last < first)])
        joins.append((id, first, lasts.get(id, -1), 0.5, 0))
        lasts[id] = piece["frame"][-1]
    return in_order(*truth), in_order(*pieces), joins


@pytest.mark.parametrize("seed", range(6))
def test_any_order_of_true_answers_unties_a_random_knot(bare, seed):
    truth, people, joins = knot(np.random.default_rng(seed))
    run = Run(annotate(bare, people, joins=joins))
    (bare / "truth").mkdir()
    table_of(truth).select("frame", "id", "x_m", "y_m").write_csv(bare / "truth" / "tracks.csv")
    judge = script["Judge"](run, bare / "truth")
    assert script["identity_errors"](judge.compare(run.editor.tracks))
    script["review"](run, judge, seed)
    result = Run(bare).editor.tracks
    assert (script["identity_errors"](judge.compare(result)), judge.loss(result)) == ([], 0)


def test_no_answer_undoes_another_in_a_hard_room(tmp_path):
    take = simulate(tmp_path / "take", SimulationSettings(room="shop", seed=500, duration_s=25, **script["HARDER"]))
    api.annotate(take)
    for seed in range(3):
        (take / CORRECTIONS).unlink(missing_ok=True)
        run = Run(take)
        judge = script["Judge"](run, take / "truth")
        # Against everyone: a hidden person's track would otherwise be matched to a scored neighbour.
        errors = script["identity_errors"](judge.compare(run.editor.tracks, with_unscored=True))
        doubts = run.queue_builder.queue(run.editor.corrected).open
        unasked = [error for error in errors if not any(error.is_shown_by(doubt, 5) for doubt in doubts)]
        assert script["review"](run, judge, seed)
        tracks = Run(take).editor.tracks
        latest = {link.row: link for link in tracks.links if link.same}
        assert all(map(tracks.holds, latest.values()))
        assert len(script["identity_errors"](judge.compare(tracks, with_unscored=True))) <= len(unasked)
