from editing.handmade import FPS, FRAMES, in_order, walk

from mmptrack.editing.edits import Claim, Identify, applied
from mmptrack.editing.tracks import Tracks


def test_a_visit_that_conflicts_with_an_earlier_answer_breaks_at_the_conflict():
    rows = in_order(walk(1, 0, 20, (0, 0)), walk(2, 10, 80, (9, 0)), walk(1, 150, 199, (0, 0)))
    claims = Claim(id=1, frame=170, other=1, other_frame=15), Claim(id=1, frame=150, other=2, other_frame=80)
    tracks = applied((Identify(claims=(claim,)) for claim in claims), Tracks.of_rows(rows, FPS, range(FRAMES)))
    assert all(map(tracks.holds, tracks.links))
    assert tracks[2].during(0, 80)["id"].tolist() == [1] * 16 + [2] * 65


def test_saying_who_the_end_of_a_track_is_does_not_keep_its_start_from_being_them_too():
    visits = [walk(id, first, first + 30, (0, 0)) for id, first in ((1, 0), (2, 50), (1, 100))]
    claims = Claim(id=1, frame=100, other=2, other_frame=65), Claim(id=2, frame=50, other=1, other_frame=15)
    raw = Tracks.of_rows(in_order(*visits), FPS, range(FRAMES))
    assert len(Identify(claims=claims[:1]).apply(raw).by_id) == 2
    (track,) = applied((Identify(claims=(claim,)) for claim in claims), raw).by_id.values()
    assert len(track.rows) == 93


def test_a_cut_that_an_answer_made_stays_when_both_sides_have_one_id_for_a_while():
    rows = in_order(walk(1, 0, 30, (0, 0)), walk(2, 0, 30, (1, 0)), walk(3, 60, 90, (0, 0)), walk(3, 150, 199, (0, 0)))
    claims = (3, 170, 1, 15), (3, 60, 1, 15), (1, 150, 2, 15)
    edits = (
        Identify(claims=(Claim(id=id, frame=at, other=other, other_frame=then),)) for id, at, other, then in claims
    )
    tracks = applied(edits, Tracks.of_rows(rows, FPS, range(FRAMES)))
    visits = {id: track.visits.tolist() for id, track in tracks.by_id.items()}
    assert visits == {1: [[0, 30], [60, 90], [170, 199]], 2: [[0, 30], [150, 169]]}
