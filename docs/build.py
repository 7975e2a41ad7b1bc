"""Make the parts of the manual that come from code: `python docs/build.py [text] [tutorials] [views] [page]`.

`text` is the API reference and the notebook, which the tests hold to their sources. The others draw pictures.
"""

import inspect
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import is_dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from PIL import Image

import eqyolo

DOCS = Path(__file__).resolve().parent
TUTORIALS = sorted((DOCS / "tutorials").glob("*.md"))
NOTEBOOK = DOCS / "tutorials" / "equivariance.ipynb"
CODE_BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```\n", re.MULTILINE | re.DOTALL)
SECTIONS = {
    "Models": ("load", "wrap", "Model", "Detections", "Detection", "Cell", "Observation", "oriented_corners"),
    "Scale": ("best_scale", "search_scale", "scale_from_labels"),
    "Data": ("open_dataset", "list_splits", "Dataset", "Item", "Labels", "read_picture", "load_picture"),
    "Evaluation and audit": ("evaluate", "Evaluation", "run_audit", "AuditSettings", "AuditResult", "read_audit"),
    "Views": ("look_inside", "ViewOptions", "Sheet", "to_plotly", "draw_detections", "animate_turn"),
    "Training and export": ("train", "Recipe", "History", "export_onnx", "to_escnn"),
    "Errors": ("EqyoloError",),
}
WIDTH = 800
VIEW_ANGLES = {"channels": 45, "strongest": 45, "equivariance": 30, "consistency": 90}


def api_reference() -> str:
    import eqyolo_app
    from eqyolo_app.serve import serve

    lines = ["# API reference", "", "`docs/build.py` makes this page from the docstrings.", ""]
    for title, names in SECTIONS.items():
        lines += [f"## {title}", ""]
        for name in names:
            lines += _entry(f"eqyolo.{name}", getattr(eqyolo, name), "###")
    lines += ["## The app", "", *_entry("eqyolo_app.build", eqyolo_app.build, "###")]
    return "\n".join([*lines, *_entry("eqyolo_app.serve.serve", serve, "###")])


def _entry(name: str, thing: Any, level: str) -> Iterator[str]:
    is_call = inspect.isroutine(thing) and not isinstance(thing, cached_property)
    is_settings = is_dataclass(thing) and name.endswith(("Recipe", "Settings", "Options"))
    yield from (f"{level} `{name}`", "")
    if is_call or is_settings:
        yield from ("```text", f"{name}{_signature(thing)}", "```", "")
    yield from (_as_markdown(inspect.getdoc(thing) or ""), "")
    for member, value in vars(thing).items() if inspect.isclass(thing) else ():
        if not member.startswith("_") and (inspect.isroutine(value) or isinstance(value, property)):
            yield from _entry(f"{thing.__name__}.{member}", getattr(thing, member), "####")


def _signature(function: Any) -> str:
    """Without annotations, whose spelling differs between versions of Python."""
    parameters = [
        each.replace(annotation=each.empty, default=... if inspect.isroutine(each.default) else each.default)
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]
    return str(inspect.Signature(parameters)).replace("Ellipsis", "…")


def _as_markdown(docstring: str) -> str:
    text = re.sub(r"\n {8}", " ", docstring)
    text = re.sub(r"^ {4}(>>> .*)", r"```pycon\n\1\n```", text, flags=re.MULTILINE)
    text = re.sub(r"^ {4}(\*{0,2}\w+): ", r"- `\1`: ", text, flags=re.MULTILINE)
    text = re.sub(r"^(Args|Attributes|Returns|Yields|Raises|Example):$", r"**\1**\n", text, flags=re.MULTILINE)
    return re.sub(r"^ {4}", "", text, flags=re.MULTILINE)


def notebook() -> str:
    """The first tutorial's cells, without its pictures, which the cells draw."""
    text = re.sub(r"^!\[.*\n\n", "", NOTEBOOK.with_suffix(".md").read_text(), flags=re.MULTILINE)
    text = re.sub(r", and is also a\s\[notebook\]\(.*?\)", "", text)
    cells = []
    for index, part in enumerate(CODE_BLOCK.split(text)):
        if index % 3 != 1 and part.strip():
            code = {"cell_type": "code", "execution_count": None, "outputs": []}
            kind = code if index % 3 else {"cell_type": "markdown"}
            cells.append(kind | {"id": f"cell-{len(cells)}", "metadata": {}, "source": part.strip().splitlines(True)})
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    return json.dumps({"cells": cells, "metadata": kernel, "nbformat": 4, "nbformat_minor": 5}, indent=1) + "\n"


def run_tutorial(tutorial: Path, folder: Path) -> str:
    """Run a tutorial's code in order, in one Python process, and return what it prints."""
    steps = ["import pathlib, subprocess"]
    for language, code in CODE_BLOCK.findall(tutorial.read_text()):
        if language == "sh":
            steps.append(f"subprocess.run(['bash', '-ec', {code!r}], check=True)")
        elif file := re.match(r"# (\w+\.py)\n", code):
            steps.append(f"pathlib.Path({file[1]!r}).write_text({code!r})")
        else:
            steps.append(code)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = [sys.executable, "-u", "-c", "\n".join(steps)]
    return subprocess.check_output(command, cwd=folder, env=os.environ | {"PATH": path}, text=True)


def _save(picture: Image.Image, path: Path) -> None:
    picture.thumbnail((WIDTH, WIDTH), Image.Resampling.LANCZOS)
    path.parent.mkdir(exist_ok=True)
    picture.convert("RGB").save(path, quality=85, method=6)


def _screenshot(page: Path, out: Path) -> None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.set_viewport_size({"width": 1100, "height": 1000})
        tab.goto(page.as_uri())
        tab.wait_for_selector(".main-svg")
        tab.screenshot(path=out)


def text() -> None:
    (DOCS / "api.md").write_text(api_reference())
    NOTEBOOK.write_text(notebook())


def tutorials() -> None:
    for tutorial in TUTORIALS:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            print(run_tutorial(tutorial, folder))
            for report in folder.glob("*/report.html"):
                _screenshot(report, folder / "report.png")
            for stem in re.findall(r"\(pictures/(.*)\.webp\)", tutorial.read_text()):
                source = next(path for suffix in ("png", "jpg") for path in folder.rglob(f"{stem}.{suffix}"))
                _save(Image.open(source), tutorial.parent / "pictures" / f"{stem}.webp")


def views() -> None:
    from eqyolo.figures.views.catalogue import VIEWS
    from eqyolo.figures.views.draw import draw_view, subjects_for

    models = [eqyolo.load("digits-yolo"), eqyolo.load("digits-eq")]
    upright = subjects_for(models, eqyolo.open_dataset("od-mnist").items[0].read())
    two_layers = eqyolo.ViewOptions(layers=("backbone.stage4", "backbone.stage8"))
    for name in VIEWS:
        subjects = [subject.turned(VIEW_ANGLES.get(name, 0)) for subject in upright]
        sheet = draw_view(name, subjects, two_layers if name in ("saliency", "average") else None)
        blocks = sheet.blocks[1:] if name == "costs" else sheet.blocks  # the times belong to one machine
        figure = replace(sheet, title="", notice="", blocks=blocks).render()
        _save(Image.open(io.BytesIO(figure)), DOCS / "views" / f"{name}.webp")


def page() -> None:
    """The README's animation and the app's screenshot."""
    from playwright.sync_api import sync_playwright

    import eqyolo_app

    app, frames = eqyolo_app.build(), []
    address = app.launch(prevent_thread_lock=True, quiet=True)[1]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1440, "height": 900})
        tab.goto(f"{address}#view=circle")
        for angle in range(0, 360, 15):
            tab.get_by_label("Angle", exact=True).fill(str(angle))
            tab.wait_for_selector(f'#view:not(.stale) [data-complete="1"][data-angle="{angle}"]', state="attached")
            tab.wait_for_timeout(400)
            frames.append(Image.open(io.BytesIO(tab.screenshot())).convert("RGB"))
    app.close()
    frames[6].save(DOCS / "page.png", optimize=True)
    first, *others = (frame.resize((1080, 675), Image.Resampling.LANCZOS) for frame in frames)
    first.save(DOCS / "turning.webp", save_all=True, append_images=others, duration=350, loop=0, quality=70)


if __name__ == "__main__":
    for part in (text, tutorials, views, page):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
