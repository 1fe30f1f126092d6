import numpy as np
import pytest
from tracking.walks import BLUE, GREY, RED, run, walk

from mmptrack.observations.people import Origin


@pytest.mark.parametrize("fps", [1, 4, 15, 30])
def test_two_people_who_cross_keep_their_ids_at_any_rate(fps):
    _, ids = run(walk((0, 0, 0), (8, 8, 0), color=RED), walk((0, 8, 0.45), (8, 0, 0.45), color=BLUE), fps=fps)
    assert ids == [{1}, {2}]


@pytest.mark.parametrize("fps", [4, 15, 30])
def test_without_colour_motion_carries_people_through_a_crossing(fps):
    _, ids = run(walk((0, 0, 0), (8, 8, 0)), walk((0, 8, 0.45), (8, 0, 0.45)), fps=fps)
    assert ids == [{1}, {2}]


def test_a_swap_after_a_hidden_encounter_is_undone_by_colour():
    walks = (
        *(walk((0, 0, 0), (3, 2.8, 0), color=RED), walk((3.6, 2.8, 0), (7, 0, 0), color=RED)),
        *(walk((0, 6, 0), (3, 3.2, 0), color=BLUE), walk((3.6, 3.2, 0), (7, 6, 0), color=BLUE)),
    )
    assert run(*walks)[1] == [{1}, {1}, {2}, {2}]


def test_someone_who_returns_gets_the_same_id_and_a_stranger_a_new_one():
    walks = [walk((start, 0, 0), (start + 5, 5, 0), color=color) for start, color in ((0, RED), (20, BLUE), (40, RED))]
    tracks, ids = run(*walks)
    assert ids == [{1}, {2}, {1}]
    assert not ((tracks.people["frame"] > 75) & (tracks.people["frame"] < 300)).any()


def test_the_papers_pass_alone_neither_joins_nor_fills():
    walks = (
        walk((0, 0, 0), (2, 2, 0), color=RED),
        walk((2.3, 2.3, 0), (4, 4, 0), color=RED),
        walk((20, 0, 0), (25, 5, 0), color=RED),
    )
    tracks, ids = run(*walks, offline=False)
    assert ids == [{1}, {1}, {2}]
    assert not np.isnan(tracks.people["score"]).any()


def test_height_tells_apart_people_who_are_dressed_alike():
    tall, short = {"color": GREY, "height_m": 1.85}, {"color": GREY, "height_m": 1.6}
    first = walk((0, 0, 0), (6, 6, 0), **tall), walk((0, 0, 1), (6, 6, 1), **short)
    assert run(*first, walk((20, 6, 0), (26, 0, 0), **short), walk((30, 6, 1), (36, 0, 1), **tall))[1] == [
        {1},
        {2},
        {2},
        {1},
    ]


def test_a_return_that_could_be_either_of_two_is_left_for_review():
    twins = walk((0, 0, 0), (6, 6, 0), color=GREY), walk((0, 0, 1), (6, 6, 1), color=GREY)
    tracks, ids = run(*twins, walk((20, 6, 0.5), (26, 0, 0.5), color=GREY))
    assert ids[2] == {3}
    (doubt,) = tracks.joins[(tracks.joins["id"] == 3) & (tracks.joins["previous_frame"] < 0)]
    assert doubt["rival_id"] in (1, 2) and doubt["confidence"] < 0.8


def test_cameras_that_disagree_on_colour_are_evened_out():
    tints = (0, 0, 0), (0.7, -0.35, 0.35)
    guide = walk((0, 0, 3), (30, 20, 3), color=GREY, camera=(0, 1), height_m=1.5)
    visits = walk((0, 0, 0), (5, 5, 0), color=RED, camera=0), walk((20, 12, 0), (25, 7, 0), color=RED, camera=1)
    assert run(guide, *visits, tints=tints)[1] == [{1}, {2}, {2}]


def test_a_short_gap_is_filled_and_smoothing_does_not_lag():
    tracks, _ = run(walk((0, 0, 0), (3, 3.6, 0)), walk((3.8, 4.56, 0), (8, 9.6, 0)))
    assert tracks.people["frame"].tolist() == list(range(121))
    errors = tracks.people["x_m"] - 1.2 * tracks.people["frame"] / 15
    assert abs(errors.mean()) < 0.005 and errors.std() < 0.012


def test_nobody_is_labelled_in_a_zone():
    zone = np.array([(-1, 2), (9, 2), (9, 4), (-1, 4)], float)
    assert run(walk((0, 0, 0), (5, 5, 0)), walk((0, 0, 3), (5, 5, 3)), zones=[zone])[1] == [{1}, set()]


@pytest.mark.parametrize("offline", [True, False])
def test_no_detections_give_no_tracks(offline):
    tracks, _ = run(seconds=5, offline=offline)
    assert not any(map(len, vars(tracks).values()))


def test_nobody_is_labelled_while_they_cross_a_zone_and_they_keep_their_id():
    zone = np.array([(3, -1), (4.5, -1), (4.5, 1), (3, 1)], float)
    tracks, ids = run(walk((0, 0, 0), (8, 8, 0), color=RED), zones=[zone])
    assert ids == [{1}]
    assert not ((tracks.people["x_m"] > 3) & (tracks.people["x_m"] < 4.5)).any()


@pytest.mark.parametrize(
    ("away_s", "max_speed_m_s", "second_id"), [(4, 4, 2), (6, 4, 2), (14, 4, 2), (16, 4, 1), (6, 12, 1)]
)
def test_nobody_returns_faster_than_the_top_speed_allows(away_s, max_speed_m_s, second_id):
    visits = walk((0, 0, 0), (5, 5, 0), color=RED), walk((5 + away_s, 65, 0), (10 + away_s, 70, 0), color=RED)
    assert run(*visits, max_speed_m_s=max_speed_m_s)[1] == [{1}, {second_id}]


@pytest.mark.parametrize(("uncertain", "count"), [("variance_x_m2", 1), ("variance_y_m2", 2)])
def test_a_jump_is_forgiven_only_along_the_direction_in_which_detections_are_uncertain(uncertain, count):
    doubt = {uncertain: 0.4**2}
    tracks, _ = run(walk((0, 0, 0), (3, 0, 3), **doubt), walk((3.05, 0.9, 3.05), (6, 0.9, 6), **doubt))
    assert len(np.unique(tracks.people["id"])) == count


class Embeddings:
    """Unit vectors of another length than colour bands have, compared by their cosine."""

    def features(self, descriptors):
        return descriptors.astype(np.float32)

    def equalise_cameras(self, descriptors, cameras, tracklets):
        pass

    def log_odds(self, a, b, noise):
        return np.nan_to_num(40 * ((a.values * b.values).sum(axis=1) - 0.8)).clip(-6, 6)

    @staticmethod
    def describe(color, rng):
        vector = np.random.default_rng(round(100 * color[0])).normal(size=128) + rng.normal(0, 0.1, 128)
        return vector / np.linalg.norm(vector)


def test_a_source_with_its_own_descriptors_and_no_girth_is_tracked_alike():
    visits = ((0, RED), (20, BLUE), (40, RED))
    walks = [walk((start, 0, 0), (start + 5, 5, 0), color=color, girth_m=np.nan) for start, color in visits]
    tracks, ids = run(*walks, kind=(Embeddings(), Embeddings.describe))
    assert ids == [{1}, {2}, {1}]
    assert tracks.descriptors.shape == (len(tracks.people), 128)


def test_each_row_says_whether_it_was_detected_interpolated_or_filled():
    tracks, _ = run(
        walk((0, 0, 0), (2, 2, 0)), walk((2.05, 2.05, 0), (3, 3, 0), interpolated=True), walk((3.5, 3.5, 0), (5, 5, 0))
    )
    origins = [Origin.DETECTED, Origin.INTERPOLATED, Origin.FILLED, Origin.DETECTED]
    assert tracks.people["origin"].tolist() == np.repeat(origins, [31, 15, 7, 23]).tolist()
