"""Starting the real app, and driving its page. Shared by the browser tests and the benchmarks."""

import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def running_app(*arguments, env=None, python=sys.executable, cwd=None):
    """Yield the address and the process of `eqyolo app` on a free port."""
    command = [python, "-m", "eqyolo", "app", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env, cwd=cwd) as process:
        try:
            address = process.stdout.readline().strip()
            assert address.startswith("http://"), "the app did not start"
            yield address, process
        finally:
            process.terminate()


@contextmanager
def launched(*sources, **options):
    """Yield an app that runs in this process, where a test can hold up or break a part of it."""
    import eqyolo_app
    from eqyolo_app.serve import free_port

    app = eqyolo_app.build(*sources)
    app.launch(server_port=free_port("127.0.0.1", 0), prevent_thread_lock=True, quiet=True, **options)
    app.address = app.local_url.rstrip("/")
    try:
        yield app
    finally:
        app.close(verbose=False)


def settle(page, angle):
    """Wait until both panels show this angle, and return their counts."""
    page.wait_for_selector(f'.panel[data-angle="{angle}"] >> nth=1')
    return [int(panel.get_attribute("data-detections")) for panel in page.locator(".panel").all()]


def turn(page, angle):
    page.get_by_label("Angle", exact=True).fill(str(angle))
    return settle(page, angle)


def wait_for_scene(page, text, model):
    page.locator("#scene-name", has_text=text).wait_for()
    page.wait_for_selector(f'.panel[data-model="{model}"]')


def ready(page, view, angle=None):
    """Wait until a view is complete and up to date, and return its box."""
    stamp = f'[data-view={view}][data-complete="1"]' + (f'[data-angle="{angle}"]' if angle is not None else "")
    page.wait_for_selector("#grids:visible" if view == "grids" else f"#view:not(.stale) {stamp}", state="attached")
    return page.locator("#view")


def choose(page, label, option):
    """Pick from one of Gradio's menus."""
    page.get_by_label(label, exact=True).click()
    page.get_by_role("option", name=option, exact=True).click()


def open_view(page, name):
    from eqyolo.figures.views.catalogue import TABS, VIEWS

    view = VIEWS[name]
    page.get_by_role("tab", name=view.tab).click()
    if len(TABS[view.tab]) > 1:
        page.locator("#views").get_by_text(view.title, exact=True).click()


def upload(page, path, button="#upload"):
    page.locator(f"input:has(+ {button})").set_input_files(path)


def saved(page, name):
    with page.expect_download() as download:
        page.get_by_role("button", name=name).click()
    return download.value.path()


def frames_of(page):
    """Return a function that gives the last frame that the viewer was sent from now on."""
    responses = []
    page.on("response", lambda each: is_frame(each.request) and responses.append(each))
    return lambda: responses[-1].json()["frame"]


def is_frame(request):
    return "component_server" in request.url and request.post_data_json["fn_name"] == "frame"


def wait_until(page, gate):
    """Wait until a call that the `hold` fixture holds has begun."""
    while not gate.reached.is_set():
        page.wait_for_timeout(50)
