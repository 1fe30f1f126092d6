import signal
import subprocess
import sys

import httpx
import pytest
from editing.handmade import TRUTH, annotate, describe, editor_of, tracks_csv

from mmptrack.editing.edits import Name


class Client(httpx.Client):
    def __init__(self, link):
        self.link, (self.root, self.token) = link, link.split("?token=")
        super().__init__(base_url=self.root + self.token, trust_env=False, timeout=60)

    def edit(self, **edit):
        return self.post("api/edit", json={"revision": self.get("api/status").json()["revision"], "edits": [edit]})


@pytest.fixture
def client(serve, faulty):
    with Client(serve(faulty)) as client:
        yield client


def test_nothing_is_served_without_the_token(client):
    assert client.link.startswith("http://127.0.0.1:")
    assert client.get(client.link).status_code == client.get("api/state").status_code == 200
    for path in ("", "?token=", "?token=wrong", "?token=é", "api/state", "main.js", "wrong/api/state"):
        reply = client.get(client.root + path)
        assert reply.status_code == 403
        assert client.token not in reply.text


def test_foreign_host_and_origin_headers_are_refused(client, faulty):
    body = {"revision": client.get("api/status").json()["revision"], "edits": [{"op": "delete", "id": 5}]}
    for headers in (
        {"host": "other.invalid"},
        {"host": "localhost.other.invalid"},
        {"origin": "null"},
        {"origin": "http://other.invalid"},
    ):
        assert client.get(client.link, headers=headers).status_code == 403
        assert client.post("api/edit", json=body, headers=headers).status_code == 403
    assert not (faulty / "corrections.jsonl").exists()
    assert client.post("api/edit", json=body, headers={"origin": client.root.rstrip("/")}).status_code == 200


def test_only_the_page_is_served_as_files_and_nothing_is_cached(client):
    reply = client.get("main.js")
    assert reply.headers["cache-control"] == "no-store"
    assert "default-src 'self'" in reply.headers["content-security-policy"]
    for path in ("%2e%2e/server.py", "..%2fserver.py", "session.yaml"):
        assert client.get(path).status_code == 404


def test_a_bad_request_gets_its_reason(client):
    replies = {
        "outside the annotated frames": client.get("api/frame?frame=200&width=100"),
        "width": client.get("api/frame?frame=0&width=0"),
        "not on the floor": client.get("api/floor?camera=south&frame=0&u=80&v=0"),
        "no longer open": client.get("api/case?doubt=none"),
        "not JSON": client.post("api/edit", content="{"),
        "Nobody has the id 9": client.edit(op="delete", id=9),
    }
    for reason, reply in replies.items():
        assert reply.status_code == 400
        assert reason in reply.json()["error"]


def test_a_match_with_someone_who_is_no_candidate_is_refused(serve, recordings, tmp_path):
    (folder := tmp_path / "week").mkdir()
    for name in ("monday", "tuesday"):
        annotate(describe(folder / name, recordings), TRUTH, truth=TRUTH)
    with Client(serve(folder)) as client:
        proposal = client.get("api/proposal").json()
        reply = client.post("api/match", json={"revision": proposal["revision"], "choice": 3})
        assert (len(proposal["candidates"]), reply.status_code) == (3, 400)
        assert not list(folder.glob("*/corrections.jsonl"))
        assert client.post("api/match", json={"revision": proposal["revision"], "choice": 2}).status_code == 200


def test_an_edit_from_the_shell_shows_at_once(client, faulty):
    editor_of(faulty).make([Name(id=2, name="two")])
    assert client.get("api/state").json()["people"][1]["name"] == "two"


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("ending", ["SIGKILL", "SIGTERM", "SIGHUP"])
def test_an_acknowledged_edit_outlives_the_server(faulty, cli, tmp_path, ending):
    command = [sys.executable, "-m", "mmptrack", "review", faulty]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            with Client(server.stdout.readline().strip()) as client:
                assert client.edit(op="delete", id=5).status_code == 200
        finally:
            server.send_signal(getattr(signal, ending))
    if ending == "SIGKILL":
        cli("export", faulty, "--format", "mot", "--no-images", "--out", tmp_path / "out")
    assert set(tracks_csv(faulty)["id"]) == {1, 2, 3, 4}
