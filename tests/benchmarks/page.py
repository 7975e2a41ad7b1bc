"""The app's speed and memory, on Linux: `python tests/benchmarks/page.py [frames] [start] [memory]`."""

import io
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.request import Request, urlopen

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

sys.path.insert(0, str(Path(__file__).parents[1]))
from running_app import running_app, wait_for_scene

ROUNDS = 5
ANGLES_PER_ROUND = 24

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


def frames(browser):
    import eqyolo
    from eqyolo.inference.canvas import Canvas

    with running_app() as (address, _):
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        for family, scene, title in (("digits", "digits:0", "digits"), ("aerial", "aerial", "Public Lab")):
            page.goto(f"{address}/#scene={scene}")
            wait_for_scene(page, title, f"{family}-eq")
            page.wait_for_timeout(4000)
            question = page.evaluate("import('./js/state.js').then(({ frameQuestion }) => frameQuestion())")
            models = [eqyolo.load(f"{family}-{kind}") for kind in ("yolo", "eq")]
            resized = models[0].resize(np.zeros((*question["crop"][:1:-1], 3), np.uint8), question["scale"])
            rounds = []
            for offset in range(1, 2 * ROUNDS + 1):  # no angle comes twice, so nothing is remembered
                angles = list(range(offset, 360, 360 // ANGLES_PER_ROUND))
                canvases = [Canvas(resized, angle) for angle in angles]
                bare = sum(model.look(canvas, canvas.whole).seconds for canvas in canvases for model in models)
                rounds.append((page.evaluate(DRAG, angles), 1000 * bare / len(angles)))
            frame, bare = (statistics.median(column) for column in zip(*rounds, strict=True))
            print(
                f"{family}: {frame:.1f} ms a frame ({1000 / frame:.1f} a second); the two networks alone {bare:.1f} ms"
            )


def start(browser):
    """Gradio is no dependency, but with torch it is a yardstick that many know."""
    modules = (
        "torch, gradio"
        if subprocess.run([sys.executable, "-c", "import gradio"], capture_output=True).returncode == 0
        else "torch"
    )
    page, rounds = browser.new_page(), []
    for _ in range(ROUNDS + 1):
        began = time.perf_counter()
        with running_app() as (address, _):
            page.goto(address)
            page.wait_for_selector(".panel[data-detections]")
            shown = time.perf_counter() - began
        program = f"import time; began = time.perf_counter(); import {modules}; print(time.perf_counter() - began)"
        rounds.append((shown, float(subprocess.check_output([sys.executable, "-c", program]))))
    shown, imported = (statistics.median(column) for column in zip(*rounds[1:], strict=True))
    print(f"command to first result: {shown:.2f} s; import {modules}: {imported:.2f} s; ratio {shown / imported:.2f}")


def memory(browser):
    """100 uploads of 12 megapixels, each followed by 50 slider moves: a tenth on the upload, the rest on digits."""
    from eqyolo.bench.comparisons import sample_picture

    file = io.BytesIO()
    Image.fromarray(np.tile(sample_picture(), (5, 7, 1))[:3000, :4000]).save(file, "JPEG")
    random = np.random.default_rng(0)
    with (
        tempfile.TemporaryDirectory() as folder,
        running_app(env=os.environ | {"TMPDIR": folder}) as (address, process),
    ):

        def post(path, body):
            return json.load(urlopen(Request(f"{address}/api/{path}", body, {"X-Visitor": "bench"})))

        for upload in range(1, 101):
            picture = post("pictures?name=photo.jpg", file.getvalue())["id"]
            for move in range(50):
                family, scene, side = ("aerial", picture, 320) if move < 5 else ("digits", "digits:0", 134)
                models = [f"{family}-yolo", f"{family}-eq"]
                frame = {
                    "picture": scene,
                    "crop": [0, 0, side, side],
                    "scale": 1,
                    "models": models,
                    "angle": random.uniform(0, 360),
                }
                post("frame", json.dumps(frame).encode())
            if upload % 20 == 0:
                resident = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
                files = sum(path.is_file() for path in Path(folder).rglob("*"))
                print(f"{upload} uploads, {50 * upload} moves: {resident / 1e6:.0f} MB, {files} temporary files")


if __name__ == "__main__":
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=os.environ.get("EQYOLO_CHROMIUM") or shutil.which("chromium")
        )
        for benchmark in (frames, start, memory):
            if benchmark.__name__ in sys.argv or len(sys.argv) == 1:
                benchmark(chromium)
