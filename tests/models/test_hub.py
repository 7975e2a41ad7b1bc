"""`hf://` against a hub of our own on loopback. The client reads its address at import, so it gets a process."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files

import pytest

WEIGHTS = (files("eqyolo_assets") / "models" / "digits-eq.safetensors").read_bytes()
SERVED = {
    "/me/digits/resolve/main/weights/best.safetensors": WEIGHTS,
    "/me/digits/resolve/main/notes.pt": b"not weights",
    "/me/digits/resolve/v1/old.safetensors": WEIGHTS,
    "/me/digits/resolve/main/huge.pt": b"",
    "/me/digits/resolve/refs%2Fpr%2F3/proposed.safetensors": WEIGHTS,
    "/me/digits/resolve/team%2Fv1/branched.safetensors": WEIGHTS,
    "/datasets/me/digits/resolve/main/kept.safetensors": WEIGHTS,
}
GOOD = "hf://me/digits/weights/best.safetensors"
LOADED = "loaded 10 classes"
CLIENT = """
import json, sys, eqyolo
for line in sys.stdin:
    try:
        answer = f"loaded {len(eqyolo.load(line.strip()).class_names)} classes"
    except eqyolo.EqyoloError as error:
        answer = str(error)
    print(json.dumps(answer), flush=True)
"""


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        body = SERVED.get(self.path)
        if body is not None:
            tag, commit = hashlib.sha1(self.path.encode()).hexdigest(), ("b" if "v1" in self.path else "a") * 40
            status, headers = 200, {"ETag": f'"{tag}"', "X-Repo-Commit": commit}
        elif self.path.startswith("/me/digits/"):
            status, headers = 404, {"X-Error-Code": "EntryNotFound" if "/main/" in self.path else "RevisionNotFound"}
        elif self.path.startswith("/me/gated/"):
            status, headers = 401, {"X-Error-Code": "GatedRepo"}
        else:
            status, headers = (500, {}) if "broken" in self.path else (404, {"X-Error-Code": "RepoNotFound"})
        self.send_response(status)
        for header in (headers | {"Content-Length": 5 * 10**9 if "huge" in self.path else len(body or b"")}).items():
            self.send_header(*header)
        self.end_headers()

    def do_GET(self):
        self.server.downloads.append(self.path)
        self.do_HEAD()
        self.wfile.write(SERVED.get(self.path, b""))

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    """What loading gives while the hub is up, the files that it sent, and what loading gives once it is down."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.downloads = []
    threading.Thread(target=server.serve_forever, daemon=True).start()
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "HUGGING"))} | {
        "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
        "HF_HOME": str(tmp_path_factory.mktemp("hub")),
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "NO_PROXY": "127.0.0.1",
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CLIENT], env=environment, **pipes) as client:

        def ask(address):
            print(address, file=client.stdin, flush=True)
            return json.loads(client.stdout.readline())

        try:
            ask(GOOD)
            up = {address: ask(address) for address in WHILE_UP}
        finally:
            server.shutdown()
            server.server_close()
        return up, server.downloads, {address: ask(address) for address in (GOOD, "hf://me/digits/other.pt")}


WHILE_UP = {
    GOOD: LOADED,
    "hf://me/digits@v1/old.safetensors": LOADED,
    "hf://models/me/digits/weights/best.safetensors": LOADED,
    "hf://me/digits@refs/pr/3/proposed.safetensors": LOADED,
    "hf://me/digits@team%2Fv1/branched.safetensors": LOADED,
    "hf://datasets/me/digits/kept.safetensors": LOADED,
    "hf://buckets/me/nothing/best.pt": "Cannot download",
    "hf://me/digits/missing.pt": "me/digits has no file missing.pt",
    "hf://me/digits@v9/old.safetensors": "has no revision v9",
    "hf://me/nothing/best.pt": "no repository me/nothing",
    "hf://me/gated/best.pt": "is gated",
    "hf://me/broken/best.pt": "500",
    "hf://me/digits/huge.pt": "too large: 5.0 GB",
    "hf://me/digits/notes.pt": "hf://me/digits/notes.pt is not a checkpoint",
    "hf://me/digits": "is incomplete",
    "hf://m e/digits/best.pt": "Repo id",
}


@pytest.mark.parametrize("address", WHILE_UP)
def test_a_download_works_or_says_why_not_in_one_line(answers, address):
    assert WHILE_UP[address] in answers[0][address]
    assert "\n" not in answers[0][address]


def test_a_file_is_fetched_once_and_an_oversized_one_never(answers):
    assert [path.rpartition("/")[2] for path in answers[1] if "/resolve/" in path] == [
        "best.safetensors",
        "old.safetensors",
        "proposed.safetensors",
        "branched.safetensors",
        "kept.safetensors",
        "notes.pt",
    ]


def test_with_the_hub_down_a_cached_copy_serves_and_another_file_says_why(answers):
    assert answers[2][GOOD] == LOADED
    assert "refused" in answers[2]["hf://me/digits/other.pt"]
