import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from editing.handmade import FAULTY, FRAMES, annotate, editor_of, tracks_csv, who_is_where

from mmptrack.editing.editor import KEPT_STATES, Outdated
from mmptrack.editing.edits import Delete, Fill, Merge, Name, parse_edit
from mmptrack.editing.log import read_log
from mmptrack.editing.tracks import Refusal
from mmptrack.pipeline.update import update_tables


def test_a_write_cut_at_any_byte_loses_nothing_that_was_acknowledged(faulty):
    editor, path = editor_of(faulty), faulty / "corrections.jsonl"
    editor.make([Delete(id=5)])
    safe = path.read_bytes()
    editor.make([Name(id=1, name="Zoë")])
    whole = path.read_bytes()
    for length in range(len(safe), len(whole) - 1, 41):
        path.write_bytes(whole[:length])
        editor.make([Merge(id=3, other=4)])
        assert [entry.said for entry in read_log(faulty).done] == ["delete 5", "merge 4 into 3"]
        assert path.read_bytes().startswith(whole[:length])


def test_a_log_saved_by_a_windows_editor_reads_the_same(faulty):
    editor_of(faulty).make([Delete(id=5)])
    path = faulty / "corrections.jsonl"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert 5 not in editor_of(faulty).tracks.by_id


@pytest.mark.parametrize(
    ("line", "message"),
    [({"version": 3}, "line 1 has format version 3, from a newer mmptrack"), ({"said": "x", "edist": []}, "edist")],
)
def test_a_line_that_is_not_understood_stops_the_command(cli, faulty, line, message):
    (faulty / "corrections.jsonl").write_text(json.dumps(line) + "\n")
    assert message in cli("edit", faulty, "delete", 5, status=1).err


def test_an_edit_chosen_on_an_old_view_is_refused(faulty):
    one, two = editor_of(faulty), editor_of(faulty)
    one.make([Delete(id=5)], seen_length=0)
    with pytest.raises(Outdated):
        two.make([Delete(id=4)], seen_length=0)
    assert set(two.tracks.by_id) == {1, 2, 3, 4}


def test_writers_at_once_all_get_into_the_log(faulty):
    def delete(frame):
        editor_of(faulty).make([Delete(id=1, first=frame, last=frame)])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(delete, range(8)))
    assert editor_of(faulty).tracks[1].first == 8


def test_edits_that_belong_together_are_made_together_or_not_at_all(faulty):
    editor = editor_of(faulty)
    with pytest.raises(Refusal):
        editor.make([Delete(id=5), Merge(id=1, other=2)])
    assert 5 in editor_of(faulty).tracks.by_id


def test_any_entry_can_be_undone_and_redone_unless_a_later_one_builds_on_it(faulty):
    editor = editor_of(faulty)
    ghost, merge = editor.make([Delete(id=5)]), editor.make([Merge(id=3, other=4)])
    editor.make([Delete(id=3, first=140, last=160)])
    editor.make([Fill(id=3, frame=150)])
    with pytest.raises(Refusal, match="Undo that first: fill the gap"):
        editor.undo(merge.key)
    editor.undo(ghost.key)
    editor.make([Name(id=1, name="one")])
    assert set(editor.tracks.by_id) == {1, 2, 3, 5}
    editor.redo(ghost.key)
    assert set(editor_of(faulty).tracks.by_id) == {1, 2, 3}


def random_edit(random, tracks):
    id, other = random.choice(list(tracks.by_id), 2).tolist()
    frame, later = sorted(random.integers(FRAMES, size=2).tolist())
    position = {"frame": frame, "x_m": random.uniform(-3, 3), "y_m": random.uniform(-3, 3)}
    edits = [
        {"op": "merge", "id": id, "other": other},
        {"op": "merge", "id": other, "other": max(tracks.by_id)},
        {"op": "split", "id": id, "frame": frame},
        {"op": "swap", "id": id, "other": other, "frame": frame},
        {"op": "swap", "id": id, "other": other, "frame": later},
        {"op": "identify", "claims": [{"id": id, "frame": later, "other": other, "other_frame": frame}]},
        {"op": "identify", "claims": [{"id": id, "frame": later}]},
        {"op": "delete", "id": id, "first": frame, "last": later},
        {"op": "place", "id": id if frame % 3 else None, "positions": [position]},
        {"op": "fill", "id": id, "frame": frame},
        {"op": "name", "id": id, "name": f"actor {frame % 4}"},
    ]
    return parse_edit(edits[random.integers(len(edits))])


def assert_equal(tracks, expected):
    np.testing.assert_allclose(who_is_where(tracks.people()), who_is_where(expected.people()), atol=1e-3)
    assert tracks.names == expected.names


@pytest.mark.parametrize("seed", range(8))
def test_any_history_replays_to_what_its_edits_give_directly(faulty, seed):
    random, editor = np.random.default_rng(seed), editor_of(faulty)
    done, undone = [editor.tracks], []
    while len(done) < KEPT_STATES + 10:
        choice = random.random()
        if choice < 0.15 and len(done) > 1:
            editor.undo()
            undone.append(done.pop())
        elif choice < 0.3 and undone:
            editor.redo()
            done.append(undone.pop())
        else:
            edit = random_edit(random, editor.tracks)
            try:
                result = edit.apply(done[-1])
            except Refusal:
                continue
            if result.by_id is done[-1].by_id:
                continue  # a claim that is already so
            done.append(result)
            editor.make([edit])
            undone.clear()
        assert_equal(editor.tracks, done[-1])
        assert all((np.diff(track.frames) > 0).all() for track in editor.tracks.by_id.values())
        if choice > 0.93:
            update_tables(editor.annotations)
    assert_equal(editor_of(faulty).tracks, done[-1])

    update_tables(editor.annotations)
    stepwise = shutil.move(faulty / "annotations", faulty / "stepwise")
    annotate(faulty, FAULTY)
    for name in ("tracks.csv", "boxes/north.csv", "boxes/south.csv"):
        assert (stepwise / name).read_text() == (faulty / "annotations" / name).read_text()
    assert len(tracks_csv(faulty)) == len(done[-1].people())

    while len(done) > 1:
        editor.undo()
        done.pop()
        assert_equal(editor.tracks, done[-1])
