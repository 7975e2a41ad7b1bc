"""One frame of the live view: what both models make of the picture at one angle."""

import base64
import math
import statistics
import threading
import time
from collections import deque
from dataclasses import dataclass
from typing import Any

import cachetools
import numpy as np

from eqyolo.explain.subject import Subject, look
from eqyolo.figures.views.options import ViewOptions, fit_options
from eqyolo.inference.affine import Affine, transform, translation, turning, turning_between
from eqyolo.inference.canvas import Canvas
from eqyolo.inference.detections import Detections
from eqyolo.inference.merging import merge_tiles, merge_turns
from eqyolo.inference.model import Model
from eqyolo.inference.observation import Observation
from eqyolo.inference.tracking import changes

from ..settings import MAX_WINDOW, MIN_CONF, Settings
from . import captions
from .images import data_url, shrink
from .subjects import canvas_of, cut, subjects_of
from .tab import Tab
from .viewport import shows_selection

MAX_COMPARED = 1000  # detections on one side
MAX_CANDIDATES = 3000
MAX_SHOWN_SIDE = 1400


@dataclass(frozen=True)
class _Run:
    found: Detections
    upright: Detections
    seconds: float  # of the passes behind `found`


@cachetools.cached(cachetools.LRUCache(48), lambda model, canvas: (model.fingerprint, canvas), threading.Lock())
def _cell_less_pass(model: Model, canvas: Canvas) -> tuple[list[Detections], float]:
    started = time.perf_counter()
    return [found for (found,) in model.candidates([canvas], MIN_CONF)], time.perf_counter() - started


def _candidates(model: Model, canvas: Canvas, conf: float) -> tuple[list[Detections], float]:
    """Return each tile's candidates, and the passes' time. The passes are cached, so a new threshold runs no model."""
    if not model.strides:
        tiles, seconds = _cell_less_pass(model, canvas)
        return [found.take(found.scores > conf) for found in tiles], seconds
    seen = [(tile, look(model, canvas, tile.window)) for tile in model.tiles(canvas)]
    return [tile.own(each.candidates(conf), canvas) for tile, each in seen], sum(each.seconds for _, each in seen)


def _detect(model: Model, canvas: Canvas, settings: Settings, side: int) -> tuple[Detections, float]:
    """Return what `Model.detect_canvas` gives, and the time of the passes behind it."""
    iou, times = model.conventions.iou if settings.iou is None else settings.iou, []
    turns, merge = settings.turns_of(side)

    def one_pass(turned: Canvas, conf: float) -> Detections:
        tiles, seconds = _candidates(model, turned, conf)
        times.append(seconds)
        return merge_tiles([model.suppress(found, iou) for found in tiles], iou)

    conf = settings.conf
    found = one_pass(canvas, conf) if turns == 1 else merge_turns(one_pass, canvas, turns, conf, iou, merge)
    return found, sum(times)


def _run(model: Model, canvas: Canvas, settings: Settings, side: int) -> _Run:
    found, seconds = _detect(model, canvas, settings, side)
    return _Run(found, _detect(model, Canvas(canvas.resized), settings, side)[0], seconds)


def _matrix(matrix: Affine) -> list[float]:
    """Write an affine map as the browser's `DOMMatrix` takes it."""
    return matrix[:2].T.ravel().tolist()


def _cells(observation: Observation) -> dict[str, Any]:
    """Return every cell's best score, its class and its box, so that hovering needs no request."""
    window, shapes = observation.window, observation.rectangles
    if shapes is None:  # as rectangles are: the centre's offset, then the sides
        before, after = observation.distances[:2], observation.distances[2:4]
        shapes = np.concatenate([(after - before) / 2, after + before])
    step = max(float(np.abs(shapes).max()), 1) / 32_000
    columns = {
        "scores": observation.best_scores.astype("<f4"),
        "classes": observation.scores.argmax(axis=0).astype("<u2"),
        "shapes": np.rint(shapes / step).astype("<i2"),
    }
    grids, first = [], 0
    for stride in observation.strides:
        cols, rows = (length // stride for length in window.size)
        grids.append({"stride": stride, "rows": rows, "cols": cols, "first": first})
        first += rows * cols
    return {
        "grids": grids,
        "origin": (window.left, window.top),
        "toTurned": _matrix(observation.canvas.to_turned @ translation(window.left, window.top)),
        "step": step,
        "columns": {name: base64.b64encode(column.tobytes()).decode() for name, column in columns.items()},
    }


def overlays(subjects: list[Subject], settings: Settings) -> list[dict[str, Any] | None]:
    """Return each side's Grad-CAM of its selection, to be drawn over the panel."""
    from eqyolo.figures.overlay import grad_cam_overlays  # the first screen does not wait for Captum

    if not any(subject.model.network for subject in subjects):
        return [None] * len(subjects)
    layers = (settings.layer,) if settings.layer else ()
    options = ViewOptions(layers=layers, target=settings.target, signed=settings.signed)
    drawn = grad_cam_overlays(subjects, fit_options("map", [subject.model for subject in subjects], options))
    return [{"image": data_url(each.rgba), "box": list(map(float, each.box))} if each else None for each in drawn]


def _usual_seconds(tab: Tab, settings: Settings, side: int, seconds: float) -> float:
    """One pass can be held up by anything, so take the median of the last few under the same conditions."""
    conditions = settings.models[side], settings.crop[2:], settings.scale, settings.turns[side]
    if tab.timings.get(side, (None,))[0] != conditions:
        tab.timings[side] = conditions, deque(maxlen=5)
    tab.timings[side][1].append(seconds)
    return statistics.median_low(tab.timings[side][1])


class Frame:
    """The passes for one snapshot of a tab's settings, and their description for the viewer."""

    def __init__(self, tab: Tab, settings: Settings) -> None:
        self.tab, self.settings, self.models = tab, settings, tab.models(settings)
        self.canvases = [canvas_of(tab, settings, model) for model in self.models]
        (left, top, *size), (x, y, width, height) = settings.crop, settings.window
        self.to_turned = turning((size[0], size[1]), settings.angle) @ translation(-left, -top)
        self.focus = transform(self.to_turned, np.array([x + width / 2, y + height / 2]))

    def _in_window(self, boxes: np.ndarray) -> np.ndarray:
        """Mark the boxes whose centres the panels show."""
        if not self.settings.whole:
            return np.ones(len(boxes), bool)
        offsets = ((boxes[:, :2] + boxes[:, 2:]) / 2 - self.focus) @ self.to_turned[:2, :2]
        return (np.abs(offsets) <= np.array(self.settings.window[2:]) / 2).all(axis=1)

    def _compared(self, found: Detections, focus: np.ndarray) -> Detections:
        """Return the strongest detections or, where only a part of the picture is shown, those nearest to it."""
        if not self.settings.whole or len(found) <= MAX_COMPARED:
            return found.take(slice(MAX_COMPARED))
        distances = np.hypot(*((found.boxes[:, :2] + found.boxes[:, 2:]) / 2 - focus).T)
        return found.take(np.sort(np.argsort(distances)[:MAX_COMPARED]))

    def _side(self, side: int, run: _Run, subject: Subject | None) -> dict[str, Any]:
        settings, model, canvas = self.settings, self.models[side], self.canvases[side]
        back = turning_between(settings.crop[2:], canvas.angle, 0)
        found = self._compared(run.found, self.focus)
        upright = self._compared(run.upright, transform(back, self.focus))
        changed = changes(upright, found, turning_between(settings.crop[2:], 0, canvas.angle))
        answer = subject.answer if subject else None
        shown = np.concatenate([self._in_window(found.boxes), self._in_window(changed.lost.boxes)])
        described = captions.describe_objects(found, changed, shown, settings, answer if settings.selection else None)
        described |= captions.describe_model(model, _usual_seconds(self.tab, settings, side, run.seconds))
        described |= {"count": len(run.found), "stride": settings.overlay, "firing": model.why_no_cells}
        described["tally"] = captions.describe_changes(len(run.found), changed)
        if not len(run.found) and not len(changed.lost):
            faint = _detect(model, canvas, settings.model_copy(update={"conf": captions.FAINT}), side)[0]
            explained = self.tab.picture.mismatch and settings.conf <= Settings().conf  # above the panels
            described["message"] = (
                "Nothing found." if explained else captions.nothing_found(model, faint, settings.conf)
            )
        else:
            described["message"] = captions.caveat(model, run.found, MAX_COMPARED, settings, side)
        if settings.boxes == "before":
            candidates = Detections.joined(_candidates(model, canvas, settings.conf)[0]).take(slice(MAX_CANDIDATES))
            described["candidates"] = captions.describe_candidates(candidates.take(self._in_window(candidates.boxes)))
        if model.strides:
            point = transform(canvas.from_picture @ back, self.focus)
            observation = look(model, canvas, model.tile_at(canvas, *point).window)
            described["cells"] = _cells(observation)
            described |= captions.describe_grids(model, observation, len(run.found), settings, side)
        if answer is not None:
            described["selected"] = captions.describe_selected(answer, canvas)
            if settings.view == "shift" and answer.cells is not None:
                described["stride"] = settings.overlay or int(answer.cells[0, 0])
        return described

    def _labels(self) -> list[dict[str, Any]]:
        if not (self.settings.labels and self.tab.picture.labelled):
            return []
        scene = self.tab.store.scene(self.tab.visitor, self.settings.picture)
        if scene.labels is None:
            return []
        left, top, width, height = self.settings.window
        centres = (scene.labels.boxes[:, :2] + scene.labels.boxes[:, 2:]) / 2 - (left, top)
        within = scene.labels[((centres >= 0) & (centres <= (width, height))).all(axis=1)].moved(self.to_turned)
        oriented = self.settings.boxes == "oriented" or any(model.oriented for model in self.models)
        return captions.describe_labels(within, scene.class_names, oriented)

    def describe(self) -> dict[str, Any]:
        """Run both models, and return all that the viewer draws."""
        settings, jobs = self.settings, list(zip(self.models, self.canvases, strict=True))
        if math.prod(settings.crop[2:]) * settings.scale**2 > 1.1 * MAX_WINDOW**2:  # must not hold up other visitors
            runs = [_run(*job, settings, side) for side, job in enumerate(jobs)]
        else:  # only the passes run at once: two threads of plain Python would take turns, more slowly than one
            pool = self.tab.scheduler.passes
            runs = [
                each.result() for each in [pool.submit(_run, *job, settings, side) for side, job in enumerate(jobs)]
            ]
        marked = settings.selection or settings.grad_cam or shows_selection(settings.view)
        subjects = subjects_of(self.tab, settings) if marked else []
        sides = [self._side(side, run, subjects[side] if marked else None) for side, run in enumerate(runs)]
        for described, heat in zip(sides, overlays(subjects, settings) if settings.grad_cam else (), strict=False):
            described["heat"] = heat
        finest = min((stride for model in self.models for stride in model.strides), default=0)
        chosen = settings.selection.stride if settings.selection else None
        return {
            "angle": int(settings.angle) if float(settings.angle).is_integer() else settings.angle,
            "shift": sum(settings.shift),
            "view": settings.view,
            "grid": settings.overlay,
            "gradCam": settings.grad_cam,
            "pointerStride": chosen if settings.grad_cam and chosen else finest,
            "size": settings.size,
            "window": settings.window,
            "pannable": settings.window[2:] != settings.size,
            "toTurned": _matrix(self.to_turned),
            "focus": (self.focus - np.array(settings.shift) / settings.scale).tolist(),
            "headline": captions.headline(self.models, sides, settings),
            "labels": self._labels(),
            "sides": sides,
        }

    @property
    def scene_key(self) -> str:
        """Names the window's pixels and the models, which are sent only when it changes."""
        settings = self.settings
        return str((settings.picture, settings.paper, settings.window, settings.models))

    def scene(self) -> dict[str, Any]:
        """Return what stays the same as the picture turns."""
        settings = self.settings
        return {
            "key": self.scene_key,
            "image": data_url(shrink(cut(self.tab, settings, settings.window), MAX_SHOWN_SIDE)),
            "overview": self.tab.store.scene(self.tab.visitor, settings.picture, settings.paper).overview,
            "classNames": [model.class_names for model in self.models],
        }
