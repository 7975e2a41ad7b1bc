import threading
from dataclasses import replace

import pytest
from oracles.folders import write_digits
from PIL import Image
from playwright.sync_api import expect
from running_app import launched

from eqyolo.models.checkpoint import save_checkpoint

PATIENCE = 90_000  # milliseconds; only a failing test waits so long
ODD_NAMES = ("<b>x</b>", "=1+1", "<img src=x onerror=alert(1)>", "${1}", "{{2}}", *"56789")
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="session")
def app():
    with launched() as app:
        yield app


@pytest.fixture
def visit(browser, request):
    """Open the page as a new visitor. A script error, or a request to another host, fails the test."""
    contexts, faults = [], []

    def open_page(fragment="", at=None, width=1440, height=900, script="", wait=True, **settings):
        at = at or request.getfixturevalue("app").address
        contexts.append(browser.new_context(viewport={"width": width, "height": height}, **settings))
        contexts[-1].set_default_timeout(PATIENCE)
        contexts[-1].add_init_script(script)
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on(
            "request", lambda sent: sent.url.startswith((at, "data:", "blob:", "about:")) or faults.append(sent.url)
        )
        page.goto(f"{at}/{fragment}")
        if wait:
            page.wait_for_selector(".panel[data-detections] >> nth=1")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def page(visit):
    return visit()


@pytest.fixture
def hold(monkeypatch):
    """Return a function that makes the calls of one of the app's functions wait, as slow work would."""
    gates = []

    def hold_calls(owner, name, when=lambda *arguments: True):
        gate, original = threading.Event(), getattr(owner, name)
        gate.reached = threading.Event()

        def held(*arguments, **keywords):
            if when(*arguments):
                gate.reached.set()
                gate.wait()
            return original(*arguments, **keywords)

        monkeypatch.setattr(owner, name, held)
        gates.append(gate)
        return gate

    yield hold_calls
    for gate in gates:
        gate.set()


@pytest.fixture
def digits_file(digit_scene, tmp_path):
    Image.fromarray(digit_scene.read()).save(tmp_path / "four.png")
    return tmp_path / "four.png"


@pytest.fixture
def odd_model(shipped, tmp_path):
    save_checkpoint(replace(shipped("digits-yolo").checkpoint, class_names=ODD_NAMES), tmp_path / "<i>odd.safetensors")
    return tmp_path / "<i>odd.safetensors"


@pytest.fixture
def folder(tmp_path):
    """Three scenes as a YOLO data set, with the odd names, whose description names the place where it was made."""
    description = write_digits(tmp_path / "my digits", {"test": 3})
    description.write_text(f"path: /home/me/digits\ntest: images/test\nnames: {list(ODD_NAMES)}\n")
    return description.parent
