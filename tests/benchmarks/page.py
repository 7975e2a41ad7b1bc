"""The app's speed and memory, on Linux.

    python tests/benchmarks/page.py [--before CHECKOUT] [frames] [start] [views] [pointer] [memory]

CHECKOUT is a checkout of commit a2ea487 with its own `.venv`. `frames` then also times its page, the two taking turns.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from importlib.resources import files
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

sys.path.insert(0, str(Path(__file__).parents[1]))
from running_app import ready, running_app, turn, upload, wait_for_scene

ROUNDS = int(os.environ.get("ROUNDS", 5))
ANGLES_PER_ROUND = 24
FAMILIES = ("digits", "aerial")
SCENES = {"digits": ("scene=digits:0", "digits"), "aerial": ("scene=aerial&scale=1.7&centre=160,160", "Public Lab")}

# Each angle is set as soon as the last one is on both panels, which is what a continuous drag comes to.
DRAG = """async (angles) => {
    const slider = document.getElementById("angle"), panel = document.querySelectorAll(".panel")[1];
    const started = performance.now();
    for (const angle of angles) {
        const shown = new Promise((resolve) => new MutationObserver((_, observer) => {
            if (panel.dataset.angle === String(angle)) resolve(observer.disconnect());
        }).observe(panel, { attributes: true }));
        slider.value = angle;
        slider.dispatchEvent(new Event("input"));
        await shown;
    }
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    return (performance.now() - started) / angles.length;
}"""

# From a click on a tab or a view's name to the refreshes that show its first words, and its first picture or plot.
FIRST_PAINT = """async ([target, name]) => {
    const started = performance.now(), view = document.getElementById("view"), times = [];
    target.click();
    for (const part of [`[data-view=${name}]`, ".sheet img, .plot .main-svg :is(.trace, .point)"]) {
        while (!view.querySelector(part)) await new Promise(requestAnimationFrame);
        times.push(Math.round(performance.now() - started));
    }
    return times;
}"""

# The pointer moves on to another cell as soon as the last one's maps are drawn.
POINT = """async (count) => {
    const canvas = document.querySelector(".stage canvas"), { x, y, width, height } = canvas.getBoundingClientRect();
    const pen = canvas.getContext("2d"), drawImage = pen.drawImage, seen = new Set();
    let onNewImage = () => {};
    pen.drawImage = function (image, ...place) {
        if (!seen.has(image)) onNewImage(seen.add(image));
        drawImage.call(this, image, ...place);
    };
    const point = (step) => canvas.dispatchEvent(new PointerEvent("pointermove", {
        clientX: x + width * (0.25 + 0.1 * (step % 6)), clientY: y + height * (0.3 + 0.08 * Math.floor(step / 6)),
    }));
    point(count);
    await new Promise((resolve) => setTimeout(resolve, 2000));
    const started = performance.now();
    for (let step = 0; step < count; step++) await new Promise((resolve) => point(step, (onNewImage = resolve)));
    return (1000 * count) / (performance.now() - started);
}"""


def opened(browser, address, family, more=""):
    fragment, title = SCENES[family]
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.set_default_timeout(120_000)
    page.goto(f"{address}/#{fragment}&left={family}-yolo&right={family}-eq{more}")
    wait_for_scene(page, title, f"{family}-eq")
    page.wait_for_timeout(4000)  # as a newcomer reads the first screen, the page loads what the views need
    return page


def frames(browser, before):
    with ExitStack() as apps:
        addresses = {"now": apps.enter_context(running_app())[0]}
        if before:
            addresses["a2ea487"] = apps.enter_context(running_app(python=before / ".venv/bin/python", cwd=before))[0]
        for family in FAMILIES:
            pages = {name: opened(browser, address, family) for name, address in addresses.items()}
            times = {name: [] for name in pages}
            for offset in range(1, 2 * ROUNDS + 2):  # no angle comes twice, so nothing is remembered
                for name in sorted(pages, reverse=offset % 2):
                    times[name].append(pages[name].evaluate(DRAG, list(range(offset, 360, 360 // ANGLES_PER_ROUND))))
            line = "; ".join(f"{name} {statistics.median(each):.1f} ms" for name, each in times.items())
            if before:
                line += f"; ratio {statistics.median(np.divide(times['now'], times['a2ea487'])):.2f}"
            print(f"a slider frame, {family}: {line}")
            for page in pages.values():
                page.close()


def start(browser, before):
    program = "import time; began = time.perf_counter(); import torch, gradio; print(time.perf_counter() - began)"
    rounds = []
    for _ in range(ROUNDS):
        page = browser.new_page()
        began = time.perf_counter()
        with running_app() as (address, _):
            page.goto(address)
            page.wait_for_selector(".panel[data-detections]", timeout=120_000)
            shown = time.perf_counter() - began
            page.close()
        rounds.append((shown, float(subprocess.check_output([sys.executable, "-c", program]))))
    shown, imported = (statistics.median(column) for column in zip(*rounds, strict=True))
    print(
        f"command to first result: {shown:.2f} s; import torch, gradio: {imported:.2f} s; ratio {shown / imported:.2f}"
    )


def views(browser, before):
    from eqyolo.figures.views.catalogue import TABS

    with running_app() as (address, _):
        for family in FAMILIES:
            page, times = opened(browser, address, family, "&angle=30"), {}
            for tab, members in TABS.items():
                for view in members:
                    if view.name == "grids":  # it comes with the frame
                        continue
                    named = page.locator("#views").get_by_text(view.title, exact=True)
                    target = page.get_by_role("tab", name=tab) if view is members[0] else named
                    times[view.name] = page.evaluate(FIRST_PAINT, [target.element_handle(), view.name])
                    ready(page, view.name)
                    page.wait_for_timeout(500)
            print(f"ms to a view's first words and first picture, {family}: {times}")
            page.close()


def pointer(browser, before):
    with running_app() as (address, _):
        for family in FAMILIES:
            page = opened(browser, address, family, "&gradCam=true")
            print(f"Grad-CAM under the pointer, {family}: {page.evaluate(POINT, 30):.1f} cells a second, both models")
            page.close()


def memory(browser, before):
    """Each round uploads a new photo of 12 megapixels and a model, and turns the slider."""
    import eqyolo

    photo = np.tile(eqyolo.read_picture((files("eqyolo_assets") / "samples" / "aerial.png").read_bytes()), (13, 17, 1))
    with (
        tempfile.TemporaryDirectory() as folder,
        running_app(env=os.environ | {"TMPDIR": folder}) as (address, process),
    ):
        page = opened(browser, address, "aerial", "&view=map")
        for number in range(1, 25):
            picture, model = Path(folder, f"photo {number}.jpg"), Path(folder, f"model {number}.safetensors")
            Image.fromarray(np.roll(photo[:3000, :4000], number, axis=1)).save(picture)
            shutil.copy(eqyolo.load("aerial-yolo").path, model)
            upload(page, model)
            page.wait_for_selector(f'.panel[data-model="{model.name}"]')
            upload(page, picture)
            wait_for_scene(page, picture.name, model.name)
            for step in range(5):
                turn(page, 14 * number + step)
            if number % 4 == 0:
                status = dict(line.split(":") for line in Path(f"/proc/{process.pid}/status").read_text().splitlines())
                now, peak = (int(status[name].split()[0]) * 1024 / 1e6 for name in ("VmRSS", "VmHWM"))
                print(
                    f"{number} pictures and {number} models uploaded: {now:.0f} MB, at most {peak:.0f} MB", flush=True
                )


if __name__ == "__main__":
    benchmarks = {each.__name__: each for each in (frames, start, views, pointer, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--before", type=lambda text: Path(text).resolve(), metavar="CHECKOUT")
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=os.environ.get("EQYOLO_CHROMIUM") or shutil.which("chromium")
        )
        for name in arguments.names or benchmarks:
            benchmarks[name](chromium, arguments.before)
