import hashlib
import json
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import httpx
import numpy as np
import pytest
import torch
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from oracles.ultralytics_files import write_yolov8
from playwright.sync_api import expect
from running_app import launched, running_app, settle, turn, upload, wait_for_scene

import eqyolo
from eqyolo.data.digits import ten_digits
from eqyolo_app import serve


def call(address, name, data, client=httpx, **options):
    """Call one of the viewer's server functions."""
    components = client.get(f"{address}/config").json().get("components", [])
    viewer = next((each["id"] for each in components if each["props"].get("elem_id") == "viewer"), 0)
    body = {"data": data, "component_id": viewer, "fn_name": name, "session_hash": "test"}
    return client.post(f"{address}/gradio_api/component_server/", json=body, timeout=90, **options)


@contextmanager
def local_site(files):
    """Serve files on loopback, as the hub would. Yields the address, and the list of what was asked for."""
    asked = []

    class Site(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            body = files.get(self.path, b"")
            self.send_response(200 if self.path in files else 404)
            tag = f'"{hashlib.sha1(body).hexdigest()}"'
            headers = {"ETag": tag, "X-Repo-Commit": "a" * 40, "Content-Length": len(body), "Content-Type": "text/html"}
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(files.get(self.path, b""))

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def test_a_port_in_use_an_unknown_model_and_half_a_login_get_one_line(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        line = f"eqyolo: Port {port} is in use. Stop what is using it, or choose another with --port.\n"
        assert cli("app", "--port", port).err == line
    for arguments, cause in ((("--left", "digits"), "no model 'digits'"), (("--auth", "me"), "USER:PASSWORD")):
        result = cli("app", "--port", 0, *arguments)
        assert (result.code, result.err.count("\n")) == (2, 1)
        assert cause in result.err


def test_other_sites_and_the_servers_files_are_kept_out(app, digits_file):
    assert app.address.startswith("http://127.0.0.1:")
    assert call(app.address, "open_tab", {}).status_code == 200
    assert httpx.get(app.address, headers={"Host": "site.example"}).status_code == 403
    for origin in ("https://site.example", "null"):
        assert call(app.address, "open_tab", {}, headers={"Origin": origin}).status_code == 403
    for path in (digits_file, Path(__file__), eqyolo.load("digits-eq").path):
        assert httpx.get(f"{app.address}/gradio_api/file={path}").status_code == 403

    with local_site({"/four.png": digits_file.read_bytes()}) as (site, asked):
        assert "fetches no address" in httpx.get(f"{app.address}/gradio_api/file={site}/four.png").text
        with pytest.raises(AppError, match="opens no path or address"):
            Client(app.address, verbose=False).predict(
                handle_file(f"{site}/four.png"), "digits-eq", 0, api_name="/detect"
            )
        assert not asked


def test_the_client_gets_what_detect_prints_and_no_other_endpoint(app, digits_file, cli):
    client = Client(app.address, verbose=False)
    assert list(client.view_api(return_format="dict")["named_endpoints"]) == ["/detect"]
    answer = client.predict(handle_file(digits_file), "digits-eq", 90, api_name="/detect")
    (printed,) = json.loads(cli("detect", digits_file, "--model", "digits-eq", "--angle", 90, "--json").out)
    assert answer.keys() == printed.keys() and answer["image"] == "four.png"
    for ours, theirs in zip(answer["detections"], printed["detections"], strict=True):
        assert (ours["label"], ours["box"]) == (theirs["label"], pytest.approx(theirs["box"], abs=0.02))
    with pytest.raises(AppError, match="no model"):  # a model is chosen by its name in the menu, never by a path
        client.predict(handle_file(digits_file), str(eqyolo.load("digits-eq").path), 0, api_name="/detect")


def test_a_class_of_forty_each_get_their_own_answers(app, shipped):
    def drag(visitor):
        tab = call(app.address, "open_tab", {"link": f"#scene=digits:{visitor}"}, client).json()["tab"]
        return call(app.address, "frame", {"tab": tab, "changes": {"angle": 9 * visitor}}, client).json()["frame"]

    with httpx.Client(timeout=90) as client, ThreadPoolExecutor(40) as threads:
        for visitor, frame in enumerate(threads.map(drag, range(40))):
            boxes = [each["box"] for each in frame["sides"][1]["objects"] if each["change"] != "lost"]
            expected = shipped("digits-eq").detect(ten_digits(visitor)[0], 9 * visitor).boxes
            np.testing.assert_allclose(boxes, expected, atol=1e-2)


def test_it_works_in_a_frame_of_another_site(app, browser):
    course = f'<iframe src="{app.address}/#angle=90" width="1000" height="800"></iframe>'.encode()
    with local_site({"/course": course}) as (site, _), browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{site.replace('127.0.0.1', 'localhost')}/course")
        expect(page.frame_locator("iframe").locator('.panel[data-angle="90"]')).to_have_count(2)


def test_serve_returns_in_a_notebook_answers_at_its_shared_name_and_changes_no_setting(monkeypatch):
    addresses, threads = [], (torch.get_num_threads(), cv2.getNumThreads())
    monkeypatch.setattr(serve, "ipython_check", lambda: True)
    monkeypatch.setattr("gradio.networking.setup_tunnel", lambda **asked: "https://abc.share.test")
    monkeypatch.setattr("gradio.networking.url_ok", lambda address: True)
    app = serve.serve(port=0, on_ready=addresses.append, share=True)
    try:
        assert (torch.get_num_threads(), cv2.getNumThreads()) == threads
        for name, status in (("abc.share.test", 200), ("other.share.test", 403)):
            assert httpx.get(f"{addresses[0]}/config", headers={"Host": name}, timeout=90).status_code == status
        assert not app.is_private()
    finally:
        app.close(verbose=False)


def test_a_password_covers_the_viewer_and_behind_a_proxy_no_folder_is_taken(visit):
    with launched(auth=("me", "secret"), allowed_hosts=["demo.test"]) as app:
        assert httpx.get(app.address, headers={"Host": "demo.test"}, timeout=90).status_code == 200
        for name in ("open_tab", "frame", "grad_cam", "report"):
            assert call(app.address, name, {}).status_code == 401
        page = visit(at=app.address, wait=False)
        page.get_by_label("username").fill("me")
        page.get_by_label("password").fill("secret")
        page.get_by_role("button", name="Login").click()
        assert min(settle(page, 0)) > 0
        page.get_by_role("button", name="Gallery").click()
        expect(page.locator("#gallery img").first).to_be_visible()
        expect(page.get_by_role("button", name="Add a folder")).to_be_hidden()


def test_one_click_fetches_the_everyday_model_and_the_command_leaves_no_file(visit, tmp_path, digits_file):
    names = ("person", *(f"thing {number}" for number in range(79)))
    weights = write_yolov8(tmp_path / "yolov8n.pt", names=names).read_bytes()
    (tmp_path / "temporary").mkdir()
    with local_site({"/Ultralytics/YOLOv8/resolve/main/yolov8n.pt": weights}) as (hub, asked):
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "HUGGING"))}
        environment |= {"HF_ENDPOINT": hub, "HF_HOME": str(tmp_path / "hub"), "TMPDIR": str(tmp_path / "temporary")}
        with running_app(env=environment) as (address, process):
            page = visit(at=address)
            page.get_by_role("button", name="Everyday photo").click()
            wait_for_scene(page, "NASA", "aerial-eq")
            for fact in ("yolov8n.pt", "huggingface.co", "AGPL-3.0"):
                expect(page.locator("#notices")).to_contain_text(fact)
            assert not asked
            page.get_by_role("button", name="Download YOLOv8n").click()
            expect(page.locator('.panel[data-model="yolov8n.pt"]')).to_have_count(2)
            expect(page.get_by_label("Right test-time rotation")).to_have_value("4 turns, best")
            expect(page.locator("#notices")).to_be_hidden()
            photo = Path(eqyolo.load("digits-eq").path).parents[1] / "samples" / "everyday.jpg"
            model = eqyolo.load(tmp_path / "yolov8n.pt")
            assert turn(page, 30) == [len(model.detect(photo, 30)), len(model.detect(photo, 30, turns=4, merge="max"))]

            upload(page, digits_file)
            wait_for_scene(page, "four.png", "digits-eq")
            expect(page.get_by_label("Right test-time rotation")).to_have_value("one pass")
            assert list((tmp_path / "temporary").rglob("four.png"))
            page.close()
            process.terminate()
            assert process.wait(60) == 0
    assert not list((tmp_path / "temporary").rglob("four.png"))
