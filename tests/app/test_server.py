import asyncio
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

import numpy as np
import pytest
from running_app import running_app

from eqyolo.data.digits import ten_digits
from eqyolo_app.frames import answer_frame
from eqyolo_app.questions import Frame
from eqyolo_app.scheduler import MAX_VISITORS, Scheduler
from eqyolo_app.shelf import Shelf

FRAME = {
    "picture": "digits:0",
    "crop": [0, 0, 134, 134],
    "scale": 1,
    "models": ["digits-yolo", "digits-eq"],
    "angle": 0,
}


def post(address, path, body=b"{}", headers=None):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    try:
        with urlopen(
            Request(f"{address}/api/{path}", body, {"X-Visitor": "a"} if headers is None else headers)
        ) as response:
            return response.status, json.load(response)
    except HTTPError as error:
        return error.code, json.load(error)


@pytest.fixture(scope="module")
def address():
    """An app of its own, so that these visitors do not crowd the browser tests' out."""
    with running_app() as (address, _):
        yield address


def test_it_binds_to_loopback(address):
    assert address.startswith("http://127.0.0.1:")


def test_a_port_in_use_and_an_unknown_model_get_one_line(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert (
            cli("app", "--port", port).err
            == f"eqyolo: Port {port} is in use. Stop what is using it, or choose another with --port.\n"
        )
    result = cli("app", "--port", 0, "--left", "digits")
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert "no model 'digits'" in result.err


def test_other_sites_are_kept_out(address):
    assert post(address, "frame", FRAME)[0] == 200
    assert post(address, "frame", FRAME, headers={})[0] == 403
    assert post(address, "frame", FRAME, headers={"X-Visitor": "a", "Host": "site.example"})[0] == 403


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"angle": 400}, "angle"),
        ({"crop": [100, 0, 134, 134]}, "outside the picture"),
        ({"scale": 50}, "at most 1280"),
        ({"picture": "gone"}, "Upload it again"),
        ({"models": ["pyproject.toml", "digits-eq"]}, "no longer in memory"),
    ],
)
def test_a_bad_question_gets_its_cause(address, change, cause):
    status, answer = post(address, "frame", FRAME | change)
    assert 400 <= status < 500
    assert cause in answer["error"]


def test_an_uploaded_folder_can_neither_write_nor_read_outside_itself(address, digits_file):
    folder = post(address, "folders")[1]["id"]
    for path in ("../escaped.txt", str(digits_file.with_name("escaped.txt"))):
        assert "not a path inside" in post(address, f"folders/{folder}/files?path={quote(path)}", b"x")[1]["error"]
    post(address, f"folders/{folder}/files?path=set/data.yaml", f"val: {digits_file.parent}\nnames: [a]".encode())
    assert "outside its folder" in post(address, f"folders/{folder}/open", {"name": "set"})[1]["error"]


def test_five_visitors_get_their_own_answers_and_past_the_limit_a_message(address, shipped):
    def drag(visitor):
        frames = [FRAME | {"picture": f"digits:{visitor}", "angle": 10 * step + visitor} for step in range(6)]
        return [post(address, "frame", frame, {"X-Visitor": str(visitor)})[1] for frame in frames]

    with ThreadPoolExecutor(5) as threads:
        for visitor, answers in enumerate(threads.map(drag, range(5))):
            for step, answer in enumerate(answers):
                expected = shipped("digits-eq").detect(ten_digits(visitor)[0], 10 * step + visitor).boxes
                np.testing.assert_allclose(
                    [each["box"] for each in answer["sides"][1]["detections"]], expected, atol=1e-3
                )
    replies = [post(address, "frame", FRAME, {"X-Visitor": f"new {visitor}"}) for visitor in range(MAX_VISITORS + 1)]
    assert replies[0][0] == 200
    assert replies[-1][0] == 429
    assert "which is its limit" in replies[-1][1]["error"]


def test_each_new_angle_is_a_real_pass_and_a_new_threshold_is_none():
    shelf, passes = Shelf(None), []
    for name in FRAME["models"]:
        model = shelf.model(name)
        model.runtime = lambda pixels, run=model.runtime: passes.append(1) or run(pixels)
    for change, total in (
        ({}, 2),
        ({"angle": 90}, 4),
        ({"angle": 90, "conf": 0.6, "iou": 0.2}, 4),
        ({"angle": 180}, 6),
    ):
        answer_frame(shelf, Frame(**FRAME | change))
        assert len(passes) == total


def test_a_job_stops_when_its_reader_leaves():
    stopped = threading.Event()

    def endless(progress, say):
        try:
            while not stopped.wait(0.01):
                progress(1, 2)
        finally:
            stopped.set()

    async def read_one_line():
        lines = Scheduler().stream(endless)
        await anext(lines)
        assert not stopped.is_set()
        await lines.aclose()

    try:
        with ThreadPoolExecutor(1) as thread:  # Playwright holds this thread's event loop
            thread.submit(asyncio.run, read_one_line()).result()
        assert stopped.wait(30)
    finally:
        stopped.set()
