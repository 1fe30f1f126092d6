import polars as pl

from mmptrack.evaluation.matching import compare_boxes, compare_points, true_rows
from mmptrack.evaluation.metrics import scores_of, tally


def boxes(*rows):
    """From (frame, id, left, scored); all are 100 pixels square."""
    table = pl.DataFrame(rows, ["frame", "id", "left", "scored"], orient="row")
    return table.with_columns(top=0.0, right=pl.col("left") + 100.0, bottom=100.0)


def counts(truth, results):
    scores = scores_of(tally([compare_boxes(truth, results, 0.5, 0.25)]))
    return scores.matches, scores.misses, scores.false_alarms, scores.id_switches


def test_an_unscored_box_is_neither_a_miss_nor_a_false_alarm():
    assert counts(boxes((0, 1, 0, 0), (1, 1, 0, 0)), boxes((0, 7, 0, 1))) == (0, 0, 0, 0)


def test_an_unscored_box_cannot_take_the_result_of_a_scored_one():
    assert counts(boxes((0, 1, 0, 1), (0, 2, 20, 0)), boxes((0, 7, 20, 1))) == (1, 0, 0, 0)


def test_a_loose_overlap_with_an_unscored_box_excuses_but_a_slight_one_does_not():
    assert counts(boxes((0, 1, 0, 0)), boxes((0, 7, 55, 1))) == (0, 0, 0, 0)
    assert counts(boxes((0, 1, 0, 0)), boxes((0, 7, 65, 1))) == (0, 0, 1, 0)


def test_a_match_is_kept_although_a_closer_result_appears():
    truth = boxes((0, 1, 0, 1), (1, 1, 0, 1))
    assert counts(truth, boxes((0, 7, 20, 1), (1, 7, 20, 1), (1, 8, 0, 1))) == (2, 0, 1, 0)


def test_a_new_id_after_an_unscored_stretch_is_a_switch():
    truth = boxes((0, 1, 0, 1), (1, 1, 0, 0), (2, 1, 0, 1))
    assert counts(truth, boxes((0, 7, 0, 1), (2, 8, 0, 1))) == (2, 0, 0, 1)


def test_an_unscored_person_excuses_only_results_within_the_radius():
    truth = pl.DataFrame({"frame": [0], "id": 1, "x_m": 0.0, "y_m": 0.0, "scored": 0})
    results = pl.DataFrame({"frame": 0, "id": [1, 2], "x_m": [0.4, -0.6], "y_m": 0.0})
    assert compare_points(truth, results, 0.5).results["id"].to_list() == [2]


def test_thousands_of_short_lived_ids_are_scored_exactly():
    truth = boxes(*((frame, 1, 0, 1) for frame in range(30_000)))
    scores = scores_of(tally([compare_boxes(truth, truth.with_columns(id=pl.col("frame").clip(2_999)), 0.5, 0.25)]))
    assert (scores.id_switches, scores.ids, round(scores.idf1, 6)) == (27_000, 27_001, 10)


def test_of_two_people_in_line_a_box_is_on_the_one_whom_its_id_follows():
    def boxes(*rows):
        table = pl.DataFrame(rows, ["frame", "id", "left"], orient="row").with_columns(pl.col("left") * 1.0)
        return table.with_columns(top=0.0, right=pl.col("left") + 50, bottom=100.0)

    truth = boxes((0, 1, 0), (1, 1, 0), (2, 1, 0), (2, 2, 4))
    results = boxes((0, 7, 0), (1, 7, 0), (2, 7, 3), (2, 8, 500))
    assert true_rows(truth, results, 0.25).tolist() == [0, 1, 2, -1]
