"""How long each command, view and kind of model takes, on a small and a large input, through each interface."""

import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from PIL import Image

import eqyolo
from eqyolo.bench.timing import seconds_of
from eqyolo.data.dataset import Picture
from eqyolo.data.pictures import aerial_sample
from eqyolo.figures.views.catalogue import ANIMATION, VIEWS
from eqyolo.inference.model import Model

SIZES = ((300, 260), (1400, 900))  # neither square nor a multiple of 32
PICTURES_IN_A_SET = 4
PAIR = ("aerial-yolo", "aerial-eq")
COMMAND = (sys.executable, "-m", "eqyolo")


@dataclass(frozen=True)
class Timing:
    """The median seconds on each of `SIZES`. What takes no picture has only the first."""

    what: str
    interface: Literal["Python", "command line", "page"]
    small: float
    large: float | None = None


def survey_picture(size: tuple[int, int], seed: int = 0) -> Picture:
    """Return the aerial sample at the models' scale, turned by a seeded angle and mirrored out to this size."""
    sample, angle = aerial_sample(), np.random.default_rng(seed).uniform(0, 360)
    matrix = cv2.getRotationMatrix2D((180, 60), angle, 1.7).astype(float)  # about a car park
    matrix[:, 2] += np.array(size) / 2 - (180, 60)
    return np.asarray(cv2.warpAffine(sample, matrix, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT))


def _on_both_sizes(work: Callable[[Picture], object], rounds: int) -> list[float]:
    """Every round has a new picture, so that no cache answers."""
    pictures = [[survey_picture(size, seed) for seed in range(rounds)] for size in SIZES]
    return [statistics.median(seconds_of(partial(work, picture)) for picture in each) for each in pictures]


def models(rounds: int, given: Sequence[Model]) -> Iterator[Timing]:
    """`detect` with each kind of model. Ultralytics' files are among them only if one is `given`."""
    own = eqyolo.load(PAIR[1])

    def predict(rgb: Picture) -> tuple[np.ndarray, ...]:
        found = own.detect(rgb)
        return found.boxes, found.scores, found.classes

    with tempfile.TemporaryDirectory() as folder:
        exported = Path(folder, "aerial-eq.onnx")
        writing = seconds_of(partial(eqyolo.export_onnx, own, exported))
        others = [eqyolo.load(source) for source in ("aerial-eq-fast", PAIR[0], str(exported))]
    wrapped = eqyolo.wrap(predict, own.class_names, "aerial-eq in a function")
    for model in (own, *others, wrapped, *given):
        model.detect(survey_picture(SIZES[0]))
        yield Timing(f"detect, {model.name}", "Python", *_on_both_sizes(model.detect, rounds))
    for name, work in (("at 30°", partial(own.detect, angle=30)), ("with 4 turns", partial(own.detect, turns=4))):
        yield Timing(f"detect {name}", "Python", *_on_both_sizes(work, rounds))
    yield Timing("best_scale", "Python", *_on_both_sizes(partial(eqyolo.best_scale, own), 1))
    with _data_sets() as folders:
        seconds = [seconds_of(partial(eqyolo.evaluate, own, eqyolo.open_dataset(folder))) for folder in folders]
    yield Timing(f"evaluate, {PICTURES_IN_A_SET} pictures", "Python", *seconds)
    yield Timing("export_onnx", "Python", writing)


def views(rounds: int, given: Sequence[Model]) -> Iterator[Timing]:
    """Each view of two models at 30°, once."""
    pair = [*map(eqyolo.load, PAIR), *given][-2:]
    eqyolo.look_inside(pair, survey_picture(SIZES[0]), "circle")  # the first pass builds the runtime
    for name, view in VIEWS.items():
        if not all(map(view.why_not, pair)):
            work = partial(eqyolo.look_inside, pair, view=name, angle=30)
            seconds = _on_both_sizes(work, 1)
            yield Timing(f"view {name}", "Python", *seconds[: 1 if name == "costs" else 2])  # it keeps its figures
    yield Timing(f"view {ANIMATION}", "Python", *_on_both_sizes(partial(eqyolo.animate_turn, pair), 1))


@contextmanager
def _data_sets(class_name: str = "car") -> Iterator[list[Path]]:
    """Yield a YOLO-OBB folder for each size. A shipped model labels the vehicles, all as one class."""
    from eqyolo.inference.oriented import obb_label_text

    labeller = eqyolo.load(PAIR[1])
    with tempfile.TemporaryDirectory() as root:
        folders = [Path(root, str(size[0])) for size in SIZES]
        for folder, size in zip(folders, SIZES, strict=True):
            folder.mkdir()
            (folder / "classes.txt").write_text(class_name, "utf-8")
            for seed in range(PICTURES_IN_A_SET):
                found = labeller.detect(picture := survey_picture(size, seed))
                Image.fromarray(picture).save(folder / f"{seed}.jpg", quality=95)
                (folder / f"{seed}.txt").write_text(obb_label_text(replace(found, classes=0 * found.classes)))
        yield folders


def commands(rounds: int, given: Sequence[Model]) -> Iterator[Timing]:
    """Each command from a cold start, once, with each model that is `given` or else with `aerial-eq`."""
    once = {
        "--help": "--help",
        "train, 10 steps": "train --data {data} --arch eq --steps 10 --out {out}",
        "reproduce looks": "reproduce looks --data {data} --model aerial-eq --out {out}",
    }
    yield from _time_commands(once, "car")
    for model in given or [eqyolo.load(PAIR[1])]:
        served = [name for name, view in VIEWS.items() if not view.why_not(model)]
        lines = {
            "detect": "detect {data}/0.jpg --json",
            "detect --out": "detect {data}/0.jpg --out {out}",
            **{f"explain {name}": f"explain {{data}}/0.jpg --view {name} --out {{out}}" for name in served},
            f"eval of {PICTURES_IN_A_SET} pictures": "eval --data {data}",
            f"audit of {PICTURES_IN_A_SET} pictures, --step 45": "audit --data {data} --step 45 --out {out}",
            **({"export": "export --out {out}.onnx"} if model.network else {}),
        }
        named = {f"{name}, {model.name}": line for name, line in lines.items()}
        yield from _time_commands(named, model.class_names[0], "--model", model.source)


def _time_commands(lines: dict[str, str], class_name: str, *last: str) -> Iterator[Timing]:
    with _data_sets(class_name) as folders:
        for index, (name, line) in enumerate(lines.items()):
            filled = [[word.format(data=each, out=f"{each}-{index}") for word in line.split()] for each in folders]
            yield Timing(
                name, "command line", *(seconds_of(partial(_run, [*COMMAND, *each, *last])) for each in filled)
            )


def _run(command: Sequence[str]) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise eqyolo.EqyoloError(f"`{' '.join(command[2:])}` failed: {done.stderr.strip()[-300:]}")


def page(rounds: int, given: Sequence[Model]) -> Iterator[Timing]:
    """The app's server, through its API. tests/benchmarks/page.py times the browser's part."""
    from gradio_client import Client, handle_file

    with (
        _data_sets() as folders,
        subprocess.Popen([*COMMAND, "app", "--port", "0"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as app,
    ):
        try:
            assert app.stdout is not None
            client = Client(app.stdout.readline().decode().strip(), verbose=False, analytics_enabled=False)

            def detect(folder: Path, model: str, angle: int) -> None:
                client.predict(handle_file(folder / "0.jpg"), model, angle, api_name="/detect")

            for model in (*PAIR, "aerial-eq-fast"):
                detect(folders[0], model, 0)
                seconds = [
                    statistics.median(seconds_of(partial(detect, folder, model, angle + 1)) for angle in range(rounds))
                    for folder in folders
                ]
                yield Timing(f"upload and /detect, {model}", "page", *seconds)
            client.close()
        finally:
            app.terminate()


SURVEYS = {"models": models, "views": views, "commands": commands, "page": page}
