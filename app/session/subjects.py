"""From a tab's settings to what the library works on: each model, its canvas, and the selection."""

import threading

import numpy as np
from cachetools import LRUCache

from eqyolo.data.dataset import Picture
from eqyolo.explain.subject import SelectedCell, SelectedObject, Subject, strongest
from eqyolo.explain.subject import Selection as SubjectSelection
from eqyolo.inference.affine import transform, turning
from eqyolo.inference.canvas import Canvas, Resized
from eqyolo.inference.model import Model

from ..settings import Box, Selection, Settings
from .tab import Tab

RESIZED_BYTES = 30_000_000

# The library's caches know a picture by its `Resized`, so each is made once. The last two always fit.
_resized: LRUCache[tuple, Resized] = LRUCache(
    RESIZED_BYTES, lambda resized: min(max(resized.pixels.nbytes, RESIZED_BYTES // 200), RESIZED_BYTES // 3)
)
_lock = threading.Lock()


def cut(tab: Tab, settings: Settings, box: Box) -> Picture:
    """Return a part of the picture, as the models get it."""
    left, top, width, height = box
    pixels = tab.store.scene(tab.visitor, settings.picture, settings.paper).pixels
    # A view of a part would keep the whole picture in memory for as long as the part is cached.
    return pixels if (width, height) == settings.size else pixels[top : top + height, left : left + width].copy()


def canvas_of(tab: Tab, settings: Settings, model: Model) -> Canvas:
    """Return what a model sees."""
    key = (tab.store.id, settings.picture, settings.paper, settings.crop, settings.scale, model.fingerprint)
    with _lock:
        resized = _resized.get(key)
    if resized is None:
        resized = model.resize(cut(tab, settings, settings.crop), settings.scale)
        with _lock:
            resized = _resized.setdefault(key, resized)
    return Canvas(resized, settings.angle % 360, settings.shift)


def _in_crop(chosen: Selection, crop: Box) -> SubjectSelection:
    point = np.array([chosen.x - crop[0], chosen.y - crop[1]])
    if chosen.stride:
        return SelectedCell(float(point[0]), float(point[1]), chosen.stride)
    centre, half = transform(turning(crop[2:], chosen.angle), point), np.array(chosen.size) / 2
    return SelectedObject(tuple(np.concatenate([centre - half, centre + half]).tolist()), chosen.angle)


def subjects_of(tab: Tab, settings: Settings) -> list[Subject]:
    """Return both sides. With nothing chosen, the selection is the right-hand model's strongest box at 0°."""
    models = tab.models(settings)
    canvases = [canvas_of(tab, settings, model) for model in models]
    chosen = settings.selection
    selection = _in_crop(chosen, settings.crop) if chosen else strongest(models[1], Canvas(canvases[1].resized))
    return [
        Subject(model, canvas, selection, settings.class_name, *settings.turns_of(side))
        for side, (model, canvas) in enumerate(zip(models, canvases, strict=True))
    ]
