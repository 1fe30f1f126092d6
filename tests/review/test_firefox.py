"""The page in Firefox."""

import json
import shutil
import subprocess
import threading
import time
import urllib.request

import pytest
from editing.handmade import TRUTH, assert_same, editor_of

from mmptrack.editing.log import read_log

ENTER = "\ue007"
PATIENCE_S = 60


class Firefox:
    """Playwright drives only a build of its own, so this speaks WebDriver."""

    def __init__(self, address, binary):
        self._address, self._opener = address, urllib.request.build_opener(urllib.request.ProxyHandler({}))
        options = {"binary": binary, "args": ["-headless"]}
        session = self.ask("session", capabilities={"alwaysMatch": {"moz:firefoxOptions": options}})
        self._address += f"session/{session['sessionId']}/"

    def ask(self, name, method="POST", **fields):
        body = json.dumps(fields).encode() if method == "POST" else None
        request = urllib.request.Request(
            (self._address + name).rstrip("/"), body, {"Content-Type": "application/json"}, method=method
        )
        with self._opener.open(request, timeout=PATIENCE_S) as reply:
            return json.load(reply)["value"]

    def value(self, expression):
        return self.ask("execute/sync", script=f"return {expression}", args=[])

    def shows(self, selector, text=""):
        end = time.monotonic() + PATIENCE_S
        while text not in (shown := self.value(f"document.querySelector('{selector}')?.outerHTML") or "") or not shown:
            assert time.monotonic() < end, (selector, shown)
            time.sleep(0.05)

    def type(self, keys):
        actions = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.ask("actions", actions=[{"type": "key", "id": "keys", "actions": actions}])

    def drag(self, start, end):
        start, end = ({"type": "pointerMove", "x": round(x), "y": round(y), "duration": 0} for x, y in (start, end))
        actions = [start, {"type": "pointerDown", "button": 0}, end, {"type": "pointerUp", "button": 0}]
        self.ask("actions", actions=[{"type": "pointer", "id": "mouse", "actions": actions}])


@pytest.fixture
def firefox():
    binary, driver = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
    if not binary or not driver:
        pytest.skip("no firefox and geckodriver on PATH")
    command = [driver, "--port", "0", "--websocket-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            listening = next(line for line in process.stdout if "Listening on" in line)
            threading.Thread(target=process.stdout.read, daemon=True).start()
            browser = Firefox(f"http://{listening.split()[-1]}/", binary)
            yield browser
            browser.ask("", "DELETE")
        finally:
            process.terminate()


def test_the_queue_is_answered_and_a_box_is_drawn_in_firefox_through_a_forwarded_port(forwarded, firefox, faulty):
    firefox.ask("url", url=forwarded)
    firefox.shows("#progress", "0 of 4 checked")
    firefox.shows("#stage[data-frame]")
    firefox.type("n")
    for done, key in enumerate("111d", 1):
        firefox.shows("#case:not(.waiting, .settling):has(.panels)")
        firefox.type(key)
        firefox.shows("#progress", f"{done} of 4 checked")
    firefox.shows("#case", "Nothing is left")
    assert_same(editor_of(faulty).tracks.people(), TRUTH)

    firefox.type(f"/1{ENTER}g30{ENTER}y")
    firefox.shows("#stage", 'data-frame="30"')
    view = firefox.value("document.querySelector('canvas.camera').getBoundingClientRect().toJSON()")
    firefox.drag(*((view["x"] + share * view["width"], view["y"] + share * view["height"]) for share in (0.25, 0.5)))
    firefox.shows("#status", "Saved: set the box of 1 in south at frame 30")
    assert read_log(faulty).done[-1].edits[0].drawing.box == pytest.approx((39.5, 29.5, 79.5, 59.5), abs=1)
    assert firefox.value("document.querySelector('canvas.camera').getContext('2d').getImageData(5, 5, 1, 1).data[3]")
