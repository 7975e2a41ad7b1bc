import pytest
from PIL import Image
from playwright.sync_api import expect
from running_app import running_app

PATIENCE = 90_000  # milliseconds; only a failing test waits so long
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="session")
def address():
    with running_app() as (address, _):
        yield address


@pytest.fixture
def visit(browser, address):
    """Open the page as a new visitor. A script error, or a request to another host, fails the test."""
    contexts, faults = [], []

    def open_page(fragment="", at=address, width=1440, height=900, **settings):
        contexts.append(browser.new_context(viewport={"width": width, "height": height}, **settings))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", lambda request: request.url.startswith((at, "data:", "blob:")) or faults.append(request.url))
        page.goto(f"{at}/{fragment}")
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
def digits_file(digit_scene, tmp_path):
    Image.fromarray(digit_scene.read()).save(tmp_path / "four.png")
    return tmp_path / "four.png"
