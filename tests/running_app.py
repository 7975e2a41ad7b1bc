"""Starting the real app, and driving its page. Shared by the browser tests and the benchmarks."""

import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def running_app(*arguments, env=None):
    """Yield the address and the process of an app on a free port."""
    command = [sys.executable, "-m", "eqyolo", "app", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as process:
        try:
            address = process.stdout.readline().strip()
            assert address.startswith("http://"), "the app did not start"
            yield address, process
        finally:
            process.terminate()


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
