import numpy as np
import pytest
from tracking.walks import run, walk


def test_flickers_doubles_and_doubtful_furniture_are_dropped_but_a_still_person_is_kept():
    tracks, ids = run(
        walk((0, 0, 0), (20, 20, 0)),
        walk((0, 5, 5), (20, 5, 5), foreground=0),
        walk((4, 9, 9), (4.15, 9, 9)),
        walk((9, 3, 9), (9.8, 3, 9)),
        walk((6, 6, 0.25), (7, 7, 0.25), score=0.8),
        walk((0, 2, 7), (20, 2, 7), foreground=0, score=0.7),
        walk((5, 8, 3), (20, 8, 3), score=0.6),
    )
    assert ids == [{1}, {2}, *[set()] * 5]
    assert (np.hypot(tracks.rejected["x_m"] - 2, tracks.rejected["y_m"] - 7) < 0.1).sum() == 301


def test_a_recording_of_one_frame_has_its_people():
    assert run(walk((0, 0, 0), foreground=0), walk((0, 0.3, 0), foreground=0))[1] == [{1}, {2}]


def test_someone_who_leans_on_a_wall_for_a_while_is_not_furniture():
    walks = (
        walk((0, 0, 0), (5, 5, 0)),
        walk((5.05, 5, 0), (25, 5, 0), foreground=0.25),
        walk((25.05, 5, 0), (60, 40, 0)),
    )
    tracks, ids = run(*walks)
    assert ids == [{1}] * 3
    assert len(tracks.people) == 901


@pytest.mark.parametrize(
    "observed",
    [
        lambda times_s: [(times_s < 3) | (times_s > 18)] * 2,
        lambda times_s: [True, (times_s < 1) | (times_s > 19)],
        lambda times_s: [True, np.arange(len(times_s)) % 6 == 0],
    ],
    ids=["the rig pauses", "another camera drops out", "another camera is slow"],
)
def test_a_flicker_is_nobody_whatever_happens_at_other_times_or_to_other_cameras(observed):
    assert run(walk((0, 0, 0), (2.9, 3, 0)), walk((1, 5, 5), (1.2, 5, 5)), seconds=20, observed=observed)[1] == [
        {1},
        set(),
    ]


def test_a_slow_camera_finds_people_in_a_fast_rig():
    tracks, ids = run(
        walk((2, 0, 0), (4, 2, 0), camera=1), seconds=9, observed=lambda t: [True, np.arange(len(t)) % 6 == 0]
    )
    assert ids == [{1}]
    assert tracks.people["frame"].tolist() == list(range(30, 61))


@pytest.mark.parametrize(("stops_s", "ids"), [(7, {1}), (30, set())])
def test_someone_in_the_background_must_be_there_for_as_long_as_their_camera_runs(stops_s, ids):
    still = walk((0, 1, 1), (6.9, 1, 1), foreground=0, camera=1)
    assert run(still, seconds=30, observed=lambda times_s: [True, times_s < stops_s])[1] == [ids]


def test_two_tracklets_that_take_turns_on_one_body_give_one_track():
    # A second detection starts a tracklet, which then wins every other frame since the body seems to jump.
    turns = [walk((n / 15, n / 15, 0.25 * (n % 2)), (n / 15 + 1e-6, n / 15, 0.25 * (n % 2))) for n in range(30, 60)]
    tracks, _ = run(
        walk((0, 0, 0), (1.99, 1.99, 0)), walk((1.9, 1.9, 0.25), (1.99, 1.99, 0.25)), *turns, walk((4, 4, 0), (6, 6, 0))
    )
    assert tracks.people["frame"].tolist() == list(range(91))


@pytest.mark.parametrize("fps", [5, 15])
@pytest.mark.parametrize(
    ("apart_m", "hollow", "kept"),
    [(0.45, 0.4, False), (0.45, 0.15, True), (0.7, 0.4, True)],
    ids=["a second image of one body", "a close friend", "someone half seen"],
)
def test_a_hollow_track_beside_a_solid_one_is_a_double(fps, apart_m, hollow, kept):
    solid = walk((0, 0, 0), (10, 8, 0), score=1, own_m2=0.6, hollow=0.1)
    beside = walk((3, 2.4, apart_m), (7, 5.6, apart_m), score=1, own_m2=0.4, hollow=hollow)
    assert run(solid, beside, fps=fps)[1] == [{1}, {2} if kept else set()]


@pytest.mark.parametrize("fps", [5, 15])
def test_someone_keeps_their_id_when_a_double_outlasts_their_first_tracklet(fps):
    first = walk((0, 0, 0), (4, 0, 0), own_m2=0.6, hollow=0.15)
    double = walk((3.6, 0.4, 0), (4.01, 0.4, 0), own_m2=0.4, hollow=0.35)
    rest = walk((4.05, 0.4, 0), (4.8, 0, 0), (20, 0, 0), own_m2=0.6, hollow=0.15)
    tracks, ids = run(first, double, rest, fps=fps)
    assert ids == [{1}, set(), {1}]
    assert len(tracks.people) == 20 * fps + 1


def test_a_bag_does_not_become_someone_when_its_most_hollow_end_is_trimmed():
    owner = walk((0, 0, 0), (10, 0, 0), score=1, own_m2=0.6, hollow=0.1)
    end = walk((3, 0.5, 0), (3.5, 0.5, 0), score=0.85, own_m2=0.3, hollow=0.5)
    bag = walk((3.55, 0.5, 0), (5, 0.5, 0), score=0.85, own_m2=0.3, hollow=0.18)
    assert run(owner, end, bag)[1] == [{1}, set(), set()]


@pytest.mark.parametrize(("foreground", "ids"), [(0.75, set()), (0.95, {1})])
def test_what_is_partly_the_room_is_not_plainly_someone(foreground, ids):
    assert run(walk((5, 3, 3), (9, 3, 3), score=0.8, own_m2=0.4, foreground=foreground), seconds=20)[1] == [ids]


@pytest.mark.parametrize(("min_score", "ids"), [(0.5, set()), (0.25, {1})])
def test_a_weak_walker_is_someone_under_a_low_min_score(min_score, ids):
    assert run(walk((0, 0, 0), (10, 10, 0), score=0.49), fps=30, min_score=min_score)[1] == [ids]


@pytest.mark.parametrize(("fps", "seconds"), [(0.7, 0), (4, 0.25), (15, 0.35), (30, 0.35)])
def test_someone_whom_a_picture_plainly_shows_is_kept_however_briefly(fps, seconds):
    passing = (10, 3, 3), (10 + seconds, 3.2, 3)
    steady = walk((0, 0, 0), (20, 20, 0))
    assert run(steady, walk(*passing, score=0.8, own_m2=0.5), fps=fps)[1] == [{1}, {2}]
    assert run(steady, walk(*passing, score=0.8, own_m2=0.12), fps=fps)[1] == [{1}, set()]


@pytest.mark.parametrize("fps", [5, 15])
@pytest.mark.parametrize(
    ("apart_m", "seconds", "kept"),
    [(0.5, 0.6, False), (0.5, 3, True), (1.5, 0.6, True)],
    ids=["an arm", "a friend", "someone who looks in"],
)
def test_a_brief_track_beside_someone_is_a_part_of_them_however_plain(fps, apart_m, seconds, kept):
    steady = walk((0, 0, 0), (20, 10, 0), own_m2=0.6)
    brief = walk((10, 5, apart_m), (10 + seconds, 5 + seconds / 2, apart_m), score=1, own_m2=0.5)
    assert run(steady, brief, fps=fps)[1] == [{1}, {2} if kept else set()]


def test_a_track_that_owns_next_to_nothing_needs_longer():
    steady = walk((0, 0, 0), (30, 20, 0))
    assert run(steady, walk((5, 3, 3), (9, 3, 3), own_m2=0.02))[1] == [{1}, set()]
    assert run(steady, walk((5, 3, 3), (25, 3, 3), own_m2=0.02))[1] == [{1}, {2}]


@pytest.mark.parametrize(
    ("companion", "kept"),
    [
        ({"score": 0.78, "hollow": 0.27}, False),
        ({"score": 0.93, "hollow": 0.6}, False),
        ({"score": 0.78, "hollow": 0.1}, True),
        ({"score": 0.99, "hollow": 0.45}, True),
    ],
    ids=["laden cart", "bag at arm's length", "far friend", "child in a crowd"],
)
def test_what_is_pushed_or_carried_is_nobody_but_a_companion_is_someone(companion, kept):
    _, ids = run(walk((0, 0, 0), (10, 8, 0), score=1), walk((0, 0, 0.8), (10, 8, 0.8), own_m2=0.2, **companion))
    assert (len(ids[0]), len(ids[1])) == (1, kept)


def test_the_middle_of_a_long_gap_in_a_walk_is_a_guess_but_not_that_of_a_rest():
    tracks, _ = run(walk((0, 0, 0), (4, 4, 0)), walk((5.6, 5.6, 0), (9, 9, 0)))
    assert tracks.people["frame"][tracks.people["guessed"] > 0].tolist() == list(range(67, 78))
    tracks, _ = run(walk((0, 0, 0), (4, 0, 0)), walk((5.6, 0, 0), (9, 0, 0)))
    assert len(tracks.people) == 136 and not tracks.people["guessed"].any()
