"""How quickly the review page answers in headless Chromium, on an hour made by looping a simulated clip.

    python scripts/review_speed.py WORK [--cameras 6] [--minutes 60] [--no-browser]

The browser and the server share the machine. Each time runs from the key to the drawn frame.
"""

import json
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import depth_only  # noqa: F401
import numpy as np
import typer
from loops import loop_folders, loop_result
from playwright.sync_api import Page, sync_playwright

from mmptrack.annotations.store import open_annotations
from mmptrack.editing.editor import Editor
from mmptrack.pipeline.annotate import annotate
from mmptrack.pipeline.update import open_corrected
from mmptrack.session.locate import CORRECTIONS
from mmptrack.settings import load_settings
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.recording import simulate

CLIP_S, FPS = 10, 15
TRIALS = 20

# Resolves once an attribute has changed and the browser has painted, with the time since the last key.
CHANGE = """([selector, attribute]) => {
  addEventListener("keydown", (event) => (window.pressed = event.timeStamp), { capture: true });
  const element = document.querySelector(selector), old = element.getAttribute(attribute);
  window.changed = new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error(`No change. ${document.querySelector("#refusal").textContent}`)), 10000);
    const look = () => element.getAttribute(attribute) === old
      ? requestAnimationFrame(look) : setTimeout(() => resolve(performance.now() - window.pressed));
    look();
  });
}"""
PLAYBACK = """async (seconds) => {
  const stage = document.querySelector("#stage"), drawn = new Set();
  new MutationObserver(() => drawn.add(stage.dataset.frame)).observe(stage, { attributes: true });
  const start = performance.now();
  await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
  return (1000 * drawn.size) / (performance.now() - start);
}"""


def timed_ms(page: Page, key: str, selector: str, attribute: str) -> float:
    page.evaluate(CHANGE, [selector, attribute])
    page.keyboard.press(key)
    return page.evaluate("window.changed")


def drive(page: Page, link: str, frames: int) -> dict[str, list[float]]:
    page.goto(link, wait_until="commit")
    times: dict[str, list[float]] = {}
    for name, selector in (("open_ms", "#stage[data-frame]"), ("queue_ms", "#doubts button")):
        times[name] = [
            page.wait_for_function(f"() => document.querySelector('{selector}') && performance.now()").json_value()
        ]
    page.keyboard.press("Space")
    times["playback_fps"] = [page.evaluate(PLAYBACK, 10)]
    page.keyboard.press("Space")
    page.wait_for_timeout(1000)
    for trial, frame in enumerate(np.random.default_rng(0).integers(frames, size=TRIALS)):
        page.keyboard.type(f"g{frame}")
        times.setdefault("jump_ms", []).append(timed_ms(page, "Enter", "#stage", "data-frame"))
        for key in ("Escape", "ArrowDown"):
            page.keyboard.press(key)
        name, *keys = (("split_ms", "s"), ("swap_ms", "x", "Enter"), ("move_ms", "p", "ArrowUp", "Enter"))[trial % 3]
        for key in keys[:-1]:
            page.keyboard.press(key)
        times.setdefault(name, []).append(timed_ms(page, keys[-1], "#stage", "data-revision"))
        page.wait_for_timeout(1000)
    for name, key, selector, attribute in (
        ("undo_ms", "Control+z", "#stage", "data-revision"),
        ("next_doubt_ms", "n", "#case", "data-key"),
        ("answer_ms", "d", "#case", "data-key"),
    ):
        for _ in range(TRIALS // 2):
            times.setdefault(name, []).append(timed_ms(page, key, selector, attribute))
            page.wait_for_timeout(1000)
    return times


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main(work: Path, cameras: int = 6, minutes: int = 60, browser: bool = True) -> None:
    clip, folder = work / f"clip-{cameras}", work / f"loop-{cameras}-{minutes}"
    if not clip.exists():
        simulate(clip, SimulationSettings(room="shop", cameras=cameras, duration_s=CLIP_S, fps=FPS, format="folders"))
    if not folder.exists():
        annotate(clip, load_settings())
        loop_folders(clip, folder, minutes * 60 // CLIP_S)
        loop_result(clip, folder)
    (folder / CORRECTIONS).unlink(missing_ok=True)
    open_corrected(folder)

    command, start = [sys.executable, "-m", "mmptrack"], time.perf_counter()
    with subprocess.Popen([*command, "review", folder], stdout=subprocess.PIPE, text=True) as server:
        try:
            link = server.stdout.readline().strip()
            times = {"start_s": [time.perf_counter() - start]}
            if browser:
                with sync_playwright() as driver:
                    chromium = driver.chromium.launch(executable_path=shutil.which("chromium"))
                    times |= drive(chromium.new_page(viewport={"width": 1600, "height": 900}), link, minutes * 60 * FPS)
        finally:
            server.terminate()
    tracks = Editor(open_annotations(folder)).tracks
    for id in sorted(tracks.by_id, key=lambda id: len(tracks[id].rows))[-3:]:
        frame, x_m, y_m = tracks[id].rows[["frame", "x_m", "y_m"]][len(tracks[id].rows) // 2].item()
        for name, *edit in (("shell_move", "place", id, "--at", x_m + 0.05, y_m), ("shell_split", "split", id)):
            start, cpu_s = time.perf_counter(), children_cpu_s()
            subprocess.run([*command, "edit", folder, *map(str, edit), "--frame", str(frame)], check=True)
            times.setdefault(f"{name}_s", []).append(time.perf_counter() - start)
            times.setdefault(f"{name}_cpu_s", []).append(children_cpu_s() - cpu_s)
    times["peak_mb"] = [resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024]
    for name, values in times.items():
        print(json.dumps({name: {"median": round(float(np.median(values)), 2), "worst": round(max(values), 2)}}))


if __name__ == "__main__":
    typer.run(main)
