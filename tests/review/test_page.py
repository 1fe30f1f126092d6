"""Real Chromium on the real server."""

import base64
import shutil

import numpy as np
import polars as pl
import pytest
from editing.handmade import (
    CLOTHES,
    FAULTY,
    LENS,
    POSES,
    TRUTH,
    annotate,
    assert_same,
    describe,
    editor_of,
    in_order,
    relabelled,
    tracks_csv,
    walk,
)
from review.test_findings import without_3
from review.test_following import head_of

from mmptrack.annotations.summary import SUMMARY
from mmptrack.annotations.tables import read_boxes
from mmptrack.editing.edits import Delete
from mmptrack.editing.log import read_log
from mmptrack.geometry.pairs import EDGES
from mmptrack.geometry.poses import invert, transform
from mmptrack.review.state import Run

playwright = pytest.importorskip("playwright.sync_api", reason="the page is driven through playwright")
expect = playwright.expect
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on PATH")
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=path) as browser:
        yield browser


@pytest.fixture
def visit(browser, serve):
    """Opens a link. The test fails if a script throws, or if anything is asked of another address.

    Asking for `serve` closes the pages before their server stops.
    """
    faults = []
    with browser.new_context(viewport={"width": 1366, "height": 650}) as context:

        def opened(link, ready="#stage[data-frame]"):
            page = context.new_page()
            page.on("pageerror", lambda error: faults.append(error))
            page.on("request", lambda asked: asked.url.startswith(link.split("?")[0]) or faults.append(asked.url))
            page.goto(link)
            expect(page.locator(ready)).to_be_visible()
            return page

        yield opened
    assert not faults


def keys(page, *pressed):
    for key in pressed:
        page.keyboard.press(key)


def answer(page, key, text):
    page.keyboard.press(key)
    page.keyboard.type(str(text))
    page.keyboard.press("Enter")


def go(page, frame, id=None):
    if id:
        answer(page, "/", id)
    answer(page, "g", frame)
    expect(page.locator("#stage")).to_have_attribute("data-frame", str(frame))


def saved(page, text):
    expect(page.locator("#status")).to_have_text(f"Saved: {text}")


def said(folder):
    return [entry.said for entry in read_log(folder).done]


def card(page, text=""):
    """Waits until the open doubt can be answered."""
    expect(page.locator("#case:not(.waiting, .settling):has(.panels)")).to_contain_text(text)


def exported(cli, folder, out):
    """The ground truth of each sequence of a MOT export."""
    cli("export", folder, "--format", "mot", "--no-images", "--out", out)
    files = {path.parents[1].name: path.read_text() for path in out.rglob("gt.txt")}
    assert len(files) == 2
    return files


def test_swap_merge_and_delete_by_keyboard_give_the_export_of_the_truth(visit, forwarded, faulty, cli, tmp_path):
    page = visit(forwarded)
    go(page, 100, id=1)
    keys(page, "x", "Enter")
    saved(page, "swap 1 and 2 from frame 100")
    go(page, 149, id=3)
    answer(page, "m", 1)
    expect(page.locator("#refusal")).to_contain_text("both present")
    answer(page, "m", 4)
    saved(page, "merge 4 into 3")
    answer(page, "/", 5)
    keys(page, "Delete", "Enter")
    saved(page, "delete 5")
    expect(page.locator("#changed")).to_have_text("5 is gone from 0:04.0 to 0:04.9")
    edited = exported(cli, faulty, tmp_path / "edited")
    assert_same(tracks_csv(faulty), TRUTH)
    (faulty / "corrections.jsonl").unlink()
    assert edited == exported(cli, annotate(faulty, TRUTH), tmp_path / "truth")


def test_split_span_fill_undo_and_redo_reach_the_export(visit, serve, bare, cli, tmp_path):
    page = visit(serve(annotate(bare, TRUTH)))
    for id in (1, 2):
        go(page, 20, id=id)
        keys(page, "i", "Shift+ArrowRight", "o", "Delete")
        saved(page, f"delete {id} from frame 20 to frame 30")
    keys(page, "f")
    saved(page, "fill the gap in 2 at frame 30")
    go(page, 120, id=3)
    keys(page, "s")
    saved(page, "split 3 at frame 120")
    keys(page, "Delete", "Enter")
    saved(page, "delete 3")
    keys(page, "Control+z", "Control+z", "Control+Shift+z")
    saved(page, "redo: split 3 at frame 120")
    rows = np.loadtxt(exported(cli, bare, tmp_path / "out")["monday-north"].splitlines(), delimiter=",")
    assert np.bincount(rows[:, 1].astype(int)).tolist() == [0, 189, 200, 120, 80]


def test_positions_are_placed_by_keys_by_dragging_and_by_clicking_feet(visit, serve, bare, cli, tmp_path):
    page = visit(serve(annotate(bare, walk(1, 0, 199, (0, 0)))))
    keys(page, "ArrowDown", "p", "Shift+ArrowRight", "ArrowUp", "Enter")
    saved(page, "place 1 at frame 0")

    go(page, 100)
    plan, box = (
        page.evaluate("fetch('api/room').then(reply => reply.json())")["plan"],
        page.locator("#map").bounding_box(),
    )
    scale = min(box["width"] / plan["width_m"], box["height"] / plan["height_m"])
    x = box["x"] + box["width"] / 2 - scale * (plan["left_m"] + plan["width_m"] / 2)
    y = box["y"] + box["height"] / 2 + scale * (plan["top_m"] - plan["height_m"] / 2)
    for end in ((box["x"] - 20, y), (x - 2 * scale, y - scale)):
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(*end, steps=3)
        page.mouse.up()
        if end[0] < box["x"]:
            expect(page.locator("#refusal")).to_contain_text("off the map")
    saved(page, "place 1 at frame 100")
    assert len(said(bare)) == 2

    camera = page.locator("canvas.camera").first
    for key, frame, at_m, who in (("a", 150, (1, -2), "someone new"), ("p", 170, (2, -1), "2")):
        go(page, frame)
        keys(page, key)
        pixel = LENS.project(transform(invert(POSES["south"]), (*at_m, 0))) + 0.5
        camera.click(
            position=dict(zip("xy", (pixel * camera.bounding_box()["width"] / LENS.width).tolist(), strict=True))
        )
        expect(page.locator("#hint")).to_contain_text("Depth has no body there")
        keys(page, "Enter")
        saved(page, f"place {who} at frame {frame}")

    rows = np.loadtxt(exported(cli, bare, tmp_path / "out")["monday-north"].splitlines(), delimiter=",")
    assert np.bincount(rows[:, 1].astype(int)).tolist() == [0, 200, 21]
    tracks = tracks_csv(bare).filter(pl.col("frame").is_in([0, 100, 160])).select("x_m", "y_m")
    np.testing.assert_allclose(tracks, [(0.5, 0.05), (-2, 1), (0, 0), (1.5, -1.5)], atol=0.1)


def at_pixel(page, u, v, camera=0, width=LENS.width):
    box = page.locator("canvas.camera").nth(camera).bounding_box()
    return box["x"] + (u + 0.5) * box["width"] / width, box["y"] + (v + 0.5) * box["width"] / width


def drag(page, start, end, camera=0):
    page.mouse.move(*at_pixel(page, *start, camera))
    page.mouse.down()
    page.mouse.move(*at_pixel(page, *end, camera), steps=3)
    page.mouse.up()


def in_store(page, expression):
    return page.evaluate(f"import('./store.js').then(({{ store }}) => {expression})")


def test_a_box_is_dragged_drawn_and_hidden_a_region_is_ignored_and_a_height_is_set(visit, serve, bare, cli, tmp_path):
    page = visit(serve(annotate(bare, TRUTH)))
    go(page, 20)
    left, top, right, bottom = in_store(page, "store.shown.boxes[0].find(({ id }) => id === 1).edges")
    drag(page, (left, (top + bottom) / 2), (left - 10, 5))
    saved(page, "set the box of 1 in south at frame 20")
    dragged = in_store(page, "store.shown.boxes[0].find(({ id }) => id === 1).edges")
    np.testing.assert_allclose(dragged, (left - 10, top, right, bottom), atol=0.5)
    go(page, 60)
    keys(page, "y")
    drag(page, (30, 90), (10, 40))
    saved(page, "set the box of 1 in south at frame 60")
    keys(page, "i", "Shift+ArrowRight", "o")
    answer(page, "u", "nor")
    saved(page, "hide 1 from north, from frame 60 to frame 70")
    answer(page, "t", "1,9")
    saved(page, "make 1 1.90 m tall")
    keys(page, "Escape", "i", "ArrowRight", "o", "z")
    drag(page, (100, 10), (130, 50), camera=1)
    expect(page.locator("#prompt")).to_contain_text("from 0:07.0 to 0:07.1")
    keys(page, "Enter")
    saved(page, "ignore a region of north from frame 70 to frame 71")
    expect(page.locator("#changed")).to_have_text("A region is ignored in north from 0:07.0 to 0:07.1")
    np.testing.assert_allclose(in_store(page, "store.shown.ignored[1]"), [(100, 10, 130, 50)], atol=0.5)

    exported(cli, bare, tmp_path / "out")
    south, north = (read_boxes(bare / "annotations", name).filter(id=1) for name in POSES)
    np.testing.assert_allclose(south.filter(frame=60).select(EDGES), [(10, 40, 30, 90)], atol=0.5)
    assert set(range(200)) - set(north["frame"]) == set(range(60, 71))
    assert set(tracks_csv(bare).filter(id=1)["height_m"]) == {1.9}


def test_a_missed_person_is_added_by_one_click_after_a_preview_and_stays_without_the_recordings(
    visit, serve, walked, cli
):
    run = Run(walked)
    (name, pixel), track = head_of(run, 1, 15), run.editor.tracks[1]
    run.editor.make([Delete(id=1)])
    page, cameras = visit(serve(walked)), run.frame_source.cameras
    for last in ("Escape", "Enter"):
        go(page, 15)
        keys(page, "a")
        page.mouse.click(*at_pixel(page, *pixel, list(cameras).index(name), cameras[name].labelled.lens.width))
        expect(page.locator("#hint")).to_contain_text("Found someone new from 0:00.0 to 0:02.9")
        left, top, right, bottom = in_store(page, "store.figures[15].boxes")[name]
        assert (left < pixel[0] < right, top < pixel[1] < bottom, said(walked)) == (True, True, ["delete 1"])
        keys(page, last)
    saved(page, "place someone new from frame 0 to 29")
    for recording in walked.glob("*.mkv"):
        recording.unlink()
    cli("edit", walked, "name", 4, "found")
    added = tracks_csv(walked).filter(id=4).select("x_m", "y_m", "height_m")
    np.testing.assert_allclose(added, track.rows[["x_m", "y_m", "height_m"]].tolist(), atol=0.15)


def test_a_doubt_of_one_camera_enlarges_it_and_the_end_of_the_queue_says_what_was_checked(visit, serve, bare):
    page = visit(serve(without_3(bare)))
    expect(page.locator("#progress")).to_contain_text("0 of 2 checked")
    keys(page, "n")
    card(page, "Colour sees someone without a track in north")
    expect(page.locator("canvas.camera").first).to_be_hidden()
    keys(page, "1")
    expect(page.locator("#hint")).to_contain_text("Enter saves")
    keys(page, "Enter")
    saved(page, "place someone new at frame 100")
    expect(page.locator("canvas.camera").first).to_be_visible()
    keys(page, "n")
    card(page, "Spot check")
    keys(page, "d")
    for text in ("Nothing is left", "Spot check: 1", "--color check", "mmptrack export"):
        expect(page.locator("#case")).to_contain_text(text)


def test_boxes_are_drawn_without_pictures(visit, serve, bare):
    (annotate(bare, walk(1, 0, 199, (0, 0))) / "session.yaml").unlink()
    page = visit(serve(bare))
    left, top, _, bottom = in_store(page, "store.shown.boxes[0][0].edges")
    assert in_store(page, "store.shown.pictures") == [None, None]
    painted = (
        "(canvas, [u, v]) => canvas.getContext('2d').getImageData(u * canvas.width, v * canvas.height, 1, 1).data[3]"
    )
    at = [(left + 0.5) / LENS.width, (top + bottom) / 2 / LENS.height]
    assert page.locator("canvas.camera").first.evaluate(painted, at) > 0


def test_a_position_shows_in_the_cameras_before_it_is_saved(visit, serve, bare):
    page = visit(serve(annotate(bare, TRUTH)))
    keys(page, "ArrowDown", "p", "Shift+ArrowRight", "Shift+ArrowRight")
    left = in_store(page, "store.shown.boxes[0].find(({ id }) => id === 1).edges[0]")
    for _ in range(500):
        if (in_store(page, "store.figures[0]?.at[0]") or -2) > -1.01:
            break
        page.wait_for_timeout(20)
    assert in_store(page, "store.figures[0].boxes.south[0]") > left + 5
    assert said(bare) == []


def test_a_name_stays_text(visit, serve, faulty):
    page, name = visit(serve(faulty)), "<img src=x onerror=alert(1)>"
    keys(page, "w", "ArrowDown")
    answer(page, "r", name)
    saved(page, f'name 1 "{name}"')
    expect(page.locator("#gallery h2")).to_contain_text(name)
    expect(page.locator("#gallery img").first).to_have_js_property("naturalWidth", 140)
    keys(page, "e")
    expect(page.locator("#history")).to_contain_text(name)
    assert page.locator("img[src=x]").count() == 0
    assert editor_of(faulty).tracks.names == {1: name}


def test_the_queue_alone_leads_to_the_truth_and_keeps_its_progress(visit, serve, faulty):
    page = visit(serve(faulty))
    expect(page.locator("#progress")).to_contain_text("0 of 4 checked")
    keys(page, "n")
    for done in range(4):
        card(page, "Spot check" if done == 3 else "")
        keys(page, "Enter")
        expect(page.locator("#progress")).to_contain_text(f"{done + 1} of 4 checked")
    assert_same(editor_of(faulty).tracks.people(), TRUTH)
    page.reload()
    expect(page.locator("#queue")).to_contain_text("4 of 4 checked")
    expect(page.locator("#case")).to_contain_text("of which 3 changed the labels")
    expect(page.locator("#case code").last).to_contain_text("mmptrack export")


def test_a_second_tab_follows_and_cannot_edit_what_it_has_not_seen(visit, serve, faulty):
    link = serve(faulty)
    one, two = visit(link), visit(link)
    go(two, 160, id=4)
    keys(two, "m")
    go(one, 160, id=4)
    keys(one, "s")
    saved(one, "split 4 at frame 160")
    expect(two.locator("#facts")).to_contain_text("6 people")
    keys(two, "3", "Enter")
    expect(two.locator("#refusal")).to_contain_text("changed elsewhere")
    assert [entry.said for entry in editor_of(faulty).log.done] == ["split 4 at frame 160"]


def test_a_double_press_answers_one_doubt_and_an_answer_can_be_reopened(visit, serve, faulty):
    page = visit(serve(faulty))
    expect(page.locator("#progress")).to_contain_text("0 of 4 checked")
    keys(page, "n")
    card(page)
    first = page.locator("#case").get_attribute("data-key")
    # The second press lands just as the next card appears, which is the worst moment.
    page.evaluate("""() => new MutationObserver((_, observer) => {
        observer.disconnect();
        queueMicrotask(() => document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "d", bubbles: true })));
    }).observe(document.querySelector("#case"), { childList: true })""")
    keys(page, "d", "d")
    expect(page.locator("#progress")).to_contain_text("1 of 4 checked")
    card(page)
    assert len(said(faulty)) == 1
    keys(page, "e")
    page.get_by_text("Reopen").click()
    expect(page.locator("#case")).to_have_attribute("data-key", first)
    expect(page.locator("#case")).to_be_visible()
    assert said(faulty) == []


def test_a_card_fits_the_window_and_its_cut_moves_only_when_asked(visit, serve, faulty):
    page = visit(serve(faulty))
    page.locator("#doubts").get_by_text("Close encounter").click()
    card(page, "From 0:10.0, is each of 1 and 2 as before?")
    for part in page.locator("#case .question, #case button").filter(visible=True).all():
        expect(part).to_be_in_viewport(ratio=1)
    sizes = {
        tuple(round(each.bounding_box()[side]) for side in ("width", "height"))
        for each in page.locator(".panel img").all()
    }
    assert len(sizes) == 1
    go(page, 105)
    card(page, "1 and 2 change places at 0:10.0")
    keys(page, "k")
    card(page, "1 and 2 change places at 0:10.5")
    keys(page, "0")
    answer(page, "Home", "change places")
    saved(page, "1 and 2 change places at 0:10.5")


def test_what_a_doubt_asks_about_stands_out_while_stepping_and_can_be_replayed(visit, serve, bare):
    spare = TRUTH[TRUTH["id"] == 3][50:120][["frame", "x_m", "y_m", "height_m", "score"]].tolist()
    page = visit(serve(annotate(bare, TRUTH[TRUTH["id"] != 3], truth=TRUTH, rejected=spare)))
    page.locator("#doubts").get_by_text("Something with no track").click()
    card(page, "Is a person in the dashed box")
    go(page, 84)
    keys(page, "ArrowRight")
    expect(page.locator("#stage")).to_have_attribute("data-frame", "85")
    left, top, right, bottom = in_store(page, "store.doubt.outlines[85].north")
    red = "(canvas, [u, v]) => canvas.getContext('2d').getImageData(u * canvas.width, v * canvas.height, 1, 1).data[0]"
    chest = [(left + right + 1) / 2 / LENS.width, (top + bottom) / 2 / LENS.height]
    shown = [page.locator("canvas.camera").last.evaluate(red, at) for at in (chest, [0.9, 0.1])]
    assert shown == pytest.approx([CLOTHES[3][2], 0.6 * 110], abs=15)
    keys(page, "End", "v")
    assert in_store(page, "[store.playing, store.loop]") == [True, [61, 109]]


def test_a_search_lists_everyone_and_a_click_on_a_person_leaves_their_row_in_place(visit, serve, bare):
    page = visit(serve(annotate(bare, in_order(*(walk(id, 0, 9, (id / 2 - 2, 0)) for id in range(1, 9))))))
    keys(page, "/")
    expect(page.locator("#prompt-choices button")).to_have_count(8)
    keys(page, "Escape", "w")
    row = page.locator("#roster .row").nth(1)
    before = row.bounding_box()
    row.click()
    expect(page.locator("#gallery img").first).to_be_visible()
    assert row.bounding_box() == before


def test_slips_with_marks_and_delete_lose_nothing(visit, serve, bare):
    page = visit(serve(annotate(bare, TRUTH)))
    go(page, 20, id=1)
    keys(page, "o", "Shift+ArrowRight", "i")
    page.locator("#tools").get_by_text("Delete").dblclick()
    saved(page, "delete 1 from frame 20 to frame 30")
    go(page, 50)
    keys(page, "i", "ArrowRight", "o", "ArrowDown", "Delete", "Delete")
    expect(page.locator("#prompt")).to_contain_text("Delete all of 2")
    keys(page, "Escape")

    box = page.locator("#timeline").bounding_box()
    page.keyboard.down("Shift")
    for share, act in ((0.752, page.mouse.down), (0.502, page.mouse.up)):
        page.mouse.move(box["x"] + 120 + share * (box["width"] - 132), box["y"] + 10)
        act()
    page.keyboard.up("Shift")
    keys(page, "Delete")
    saved(page, "delete 2 from frame 100 to frame 150")
    assert len(said(bare)) == 2


def test_typing_stays_in_the_prompt_and_a_name_is_never_thrown_away(visit, serve, faulty):
    link = serve(faulty)
    one, two = visit(link), visit(link)
    keys(one, "ArrowDown", "r")
    one.keyboard.insert_text("Josés")
    one.locator("canvas.camera").first.click()
    keys(one, "Backspace")
    go(two, 160, id=4)
    keys(two, "s")
    saved(two, "split 4 at frame 160")
    keys(one, "Enter")
    saved(one, 'name 1 "José"')

    keys(two, "Control+z")
    saved(two, "undo: split 4 at frame 160")
    assert said(faulty) == ['name 1 "José"']
    keys(two, "Control+z")
    expect(two.locator("#refusal")).to_contain_text("nothing to undo")
    saved(two, "undo: split 4 at frame 160")

    keys(one, "ArrowDown", "r")
    one.keyboard.insert_text("JOSÉ")
    keys(one, "Enter")
    expect(one.locator("#refusal")).to_contain_text("already named")
    expect(one.locator("#prompt-input")).to_be_focused()
    expect(one.locator("#prompt-input")).to_have_value("JOSÉ")
    keys(one, "Escape", "/", "x")
    expect(one.locator("#prompt-choices")).to_have_text("No match.")
    keys(one, "Backspace", *"jose", "Enter")
    one.locator("canvas.camera").first.dblclick(position={"x": 3, "y": 3})
    one.reload()
    expect(one.locator("#selection .chip")).to_have_text("1")


def test_the_status_is_true_when_a_reply_is_lost_or_the_tables_cannot_be_written(visit, serve, faulty):
    page = visit(serve(faulty))
    go(page, 160, id=4)
    page.route("**/api/edit?*", lambda route: route.abort(), times=1)
    keys(page, "s")
    expect(page.locator("#status")).to_have_text("Not saved")
    with (faulty / "annotations" / "tracks.csv").open("a") as file:
        file.write("typed by hand\n")
    page.route("**/api/edit?*", lambda route: route.fetch() and route.abort(), times=1)
    keys(page, "ArrowRight", "s")
    saved(page, "split 4 at frame 161")
    expect(page.locator("#tables")).to_contain_text("the CSV files do not show them")


def test_nobody_is_placed_outside_the_room_and_a_double_click_places_once(visit, serve, bare):
    page = visit(serve(annotate(bare, TRUTH)))
    camera = page.locator("canvas.camera").first
    size = camera.bounding_box()
    keys(page, "a")
    camera.click(position={"x": size["width"] / 2, "y": 0.225 * size["height"]})
    expect(page.locator("#refusal")).to_contain_text("outside the room")
    keys(page, "a")
    camera.dblclick(position={"x": size["width"] / 2, "y": 0.8 * size["height"]})
    expect(page.locator("#hint")).to_contain_text("Enter saves")
    keys(page, "Enter", "Enter")
    saved(page, "place someone new at frame 0")
    expect(page.locator("#map")).to_be_visible()
    assert len(said(bare)) == 1


def test_people_are_matched_across_sessions_with_one_key(visit, serve, recordings, tmp_path):
    people, folder = {"monday": TRUTH, "tuesday": relabelled(TRUTH, {1: 3, 3: 1})}, tmp_path / "week"
    folder.mkdir()
    for name, rows in people.items():
        annotate(describe(folder / name, recordings), rows, truth=TRUTH)
    page = visit(serve(folder), ready="#match .panels")
    expect(page.locator("#takes")).to_contain_text("people: 3, named: 0")
    for left, key in ((3, "Enter"), (2, "d"), (1, "Control+z"), (2, "Enter"), (1, "Enter")):
        expect(page.locator("#match:not(.waiting, .settling)")).to_contain_text(f"at most {left}")
        keys(page, key)
    expect(page.locator("#match")).to_contain_text("Nobody is left")
    monday, tuesday = (editor_of(folder / name).tracks.names for name in people)
    assert (len(set(monday.values())), tuesday) == (3, {3: monday[1], 2: monday[2], 1: monday[3]})
    page.get_by_text("tuesday", exact=True).click()
    expect(page.locator("#stage")).to_have_attribute("data-frame", "0")
    page.get_by_text("All sessions").click()
    expect(page.locator("#takes")).to_contain_text("named: 3")


def test_the_page_follows_a_new_run_and_lists_what_lapsed(visit, serve, faulty):
    editor_of(faulty).make([Delete(id=5)])
    page = visit(serve(faulty))
    annotate(faulty, in_order())
    expect(page.locator("#history .lapsed")).to_contain_text("No longer applies: delete 5")
    expect(page.locator("#facts")).to_contain_text("0 people")


def test_a_page_that_loads_while_the_result_is_away_says_so_and_then_opens(visit, serve, faulty):
    page = visit(serve(faulty))
    summary = faulty / "annotations" / SUMMARY
    away = summary.rename(faulty / "away")
    page.reload()
    expect(page.locator("#status")).to_contain_text("has no annotations")
    away.rename(summary)
    expect(page.locator("#stage")).to_have_attribute("data-frame", "0")
    expect(page.locator("#status")).to_have_text("")


def test_playing_stepping_and_scrubbing_move_the_pictures(visit, serve, bare):
    page = visit(serve(annotate(bare, FAULTY)))
    stage, timeline = page.locator("#stage"), page.locator("#timeline")
    keys(page, "End", "Shift+ArrowLeft", "ArrowRight")
    expect(stage).to_have_attribute("data-frame", "190")
    keys(page, "Space")
    expect(stage).to_have_attribute("data-frame", "199")
    timeline.click(position={"x": 120 + 0.502 * (timeline.bounding_box()["width"] - 132), "y": 10})
    expect(stage).to_have_attribute("data-frame", "100")
    keys(page, "?")
    expect(page.locator("#help")).to_contain_text("Swap with someone")


def test_the_rendered_video_plays_in_the_browser(browser, faulty, cli):
    cli("render", faulty, "--end", 1, "--width", 640)
    with browser.new_page() as page:
        data = base64.b64encode((faulty / "preview.mp4").read_bytes()).decode()
        page.set_content(f'<video autoplay muted src="data:video/mp4;base64,{data}"></video>')
        expect(page.locator("video")).to_have_js_property("ended", True)
        expect(page.locator("video")).to_have_js_property("videoWidth", 640)
