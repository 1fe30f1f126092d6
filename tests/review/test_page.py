"""Real Chromium on the real server."""

import base64
import shutil

import numpy as np
import polars as pl
import pytest
from editing.handmade import FAULTY, LENS, POSES, TRUTH, annotate, assert_same, editor_of, in_order, tracks_csv, walk

from mmptrack.editing.edits import Delete
from mmptrack.geometry.poses import invert, transform

playwright = pytest.importorskip("playwright.sync_api", reason="the page is driven through playwright")
expect = playwright.expect
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on PATH")
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=path) as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens a link. The test fails if a script throws, or if anything is asked of another address."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 720}) as context:

        def opened(link):
            page = context.new_page()
            page.on("pageerror", lambda error: faults.append(error))
            page.on("request", lambda asked: asked.url.startswith(link.split("?")[0]) or faults.append(asked.url))
            page.goto(link)
            expect(page.locator("#stage")).to_have_attribute("data-frame", "0")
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


def saved(page, said):
    expect(page.locator("#status")).to_have_text(f"Saved: {said}")


def exported(cli, folder, out):
    """The ground truth of each sequence of a MOT export."""
    cli("export", folder, "--format", "mot", "--no-images", "--out", out)
    files = {path.parents[1].name: path.read_text() for path in out.rglob("gt.txt")}
    assert len(files) == 2
    return files


def test_swap_merge_and_delete_by_keyboard_give_the_export_of_the_truth(visit, serve, faulty, cli, tmp_path):
    page = visit(serve(faulty))
    go(page, 100, id=1)
    keys(page, "x", "Enter")
    saved(page, "swap 1 and 2 from frame 100")
    go(page, 149, id=3)
    answer(page, "m", 1)
    expect(page.locator("#refusal")).to_contain_text("both present")
    answer(page, "m", 4)
    saved(page, "merge 4 into 3")
    answer(page, "/", 5)
    keys(page, "Delete")
    saved(page, "delete 5")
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
    keys(page, "Delete")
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
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x - 2 * scale, y - scale, steps=3)
    page.mouse.up()
    saved(page, "place 1 at frame 100")

    camera = page.locator("canvas.camera").first
    for key, frame, at_m, said in (("a", 150, (1, -2), "someone new"), ("p", 170, (2, -1), "2")):
        go(page, frame)
        keys(page, key)
        pixel = LENS.project(transform(invert(POSES["south"]), (*at_m, 0))) + 0.5
        camera.click(
            position=dict(zip("xy", (pixel * camera.bounding_box()["width"] / LENS.width).tolist(), strict=True))
        )
        saved(page, f"place {said} at frame {frame}")

    rows = np.loadtxt(exported(cli, bare, tmp_path / "out")["monday-north"].splitlines(), delimiter=",")
    assert np.bincount(rows[:, 1].astype(int)).tolist() == [0, 200, 21]
    tracks = tracks_csv(bare).filter(pl.col("frame").is_in([0, 100, 160])).select("x_m", "y_m")
    np.testing.assert_allclose(tracks, [(0.5, 0.05), (-2, 1), (0, 0), (1.5, -1.5)], atol=0.1)


def test_a_name_stays_text(visit, serve, faulty):
    page, name = visit(serve(faulty)), "<img src=x onerror=alert(1)>"
    keys(page, "w", "ArrowDown")
    answer(page, "r", name)
    saved(page, f'name 1 "{name}"')
    expect(page.locator("#gallery h2")).to_contain_text(name)
    expect(page.locator("#gallery img").first).to_have_js_property("naturalWidth", 112)
    keys(page, "e")
    expect(page.locator("#history")).to_contain_text(name)
    assert page.locator("img[src=x]").count() == 0
    assert editor_of(faulty).tracks.names == {1: name}


def test_the_queue_alone_leads_to_the_truth_and_keeps_its_progress(visit, serve, faulty):
    page = visit(serve(faulty))
    expect(page.locator("#progress")).to_contain_text("0 of 4 checked")
    keys(page, "n")
    for done, key in enumerate(["Enter", "Enter", "Enter", "d"]):
        expect(page.locator("#case:not(.waiting) h2")).to_be_visible()
        expect(page.locator("#case h2")).to_contain_text("Spot check" if key == "d" else "0:")
        keys(page, key)
        expect(page.locator("#progress")).to_contain_text(f"{done + 1} of 4 checked")
    assert_same(editor_of(faulty).tracks.people(), TRUTH)
    page.reload()
    expect(page.locator("#queue")).to_contain_text("4 of 4 checked")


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


def test_the_page_follows_a_new_run_and_lists_what_lapsed(visit, serve, faulty):
    editor_of(faulty).make([Delete(id=5)])
    page = visit(serve(faulty))
    annotate(faulty, in_order())
    expect(page.locator("#history .lapsed")).to_contain_text("No longer applies: delete 5")
    expect(page.locator("#facts")).to_contain_text("0 people")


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
