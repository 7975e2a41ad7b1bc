"""Choosing the scale and the place at which a picture opens."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import torch

from eqyolo.data.dataset import Picture
from eqyolo.evaluation.class_match import find_class
from eqyolo.inference.model import Model
from eqyolo.inference.scale import scale_from_labels, search_scale
from eqyolo.progress import Progress

from ..settings import DEFAULT_WINDOW, MAX_WINDOW
from .store import Scene, family_of

MAX_WEIGHED = 2000
SMALL = 200_000  # pixels
BLOCK_SIDE, BLOCKS = 640, 6  # in the model's pixels, and along each side
SURE = 0.35


@dataclass(frozen=True)
class Fit:
    """The scale and the window at which a picture opens."""

    scale: float
    centre: tuple[float, float]
    window_side: int
    mismatch: str = ""  # what the models know, if the picture seems to hold none of it


def own_window(models: Sequence[Model]) -> int:
    """Return the window's side for these models: an Ultralytics model's is its letterbox."""
    return min(max(max(model.conventions.letterbox or (0,)) for model in models) or DEFAULT_WINDOW, MAX_WINDOW)


def at_scale(models: Sequence[Model], scene: Scene, scale: float) -> Fit:
    """Return the fit that shows the middle of a scene at a given scale."""
    height, width = scene.pixels.shape[:2]
    return Fit(scale, (width / 2, height / 2), own_window(models))


def whole_picture(models: Sequence[Model], scene: Scene, side: int, mismatch: str = "") -> Fit:
    """Show all of a picture, at the first model's own scale or below."""
    height, width = scene.pixels.shape[:2]
    scale = min(models[0].default_scale(width, height), side / max(width, height))
    return Fit(scale, (width / 2, height / 2), side, mismatch)


def what_they_know(models: Sequence[Model]) -> str:
    """Return the notice for a picture that does not suit the models."""
    purposes = {model.class_names: model.purpose for model in models}  # one sentence serves a pair that are alike
    return " ".join(["These models see little that they know here.", *purposes.values()])


def knows_people(model: Model) -> bool:
    """Return whether a model has anything to find in an everyday photo."""
    return find_class("person", model.class_names) is not None


def fit(models: Sequence[Model], scene: Scene, progress: Progress, side: int | None = None) -> Fit:
    """Choose how a picture opens.

    Args:
        models: Those that will look at it.
        scene: The picture. Its labels, if it has any, give the scale and the place.
        progress: Told how the search goes.
        side: The window's side. Given, the scale is searched for even where a model has an input size of its own.
    """
    height, width = scene.pixels.shape[:2]
    if side is None:
        side = own_window(models)
        if letterboxed := [model for model in models if model.conventions.letterbox]:
            return at_scale(models, scene, letterboxed[0].default_scale(width, height))
        if unsized := [model for model in models if not model.object_size]:  # it resizes pictures as it sees fit
            scale = unsized[0].default_scale(width, height)
            side = min(max(math.ceil(max(width, height) * scale), side), MAX_WINDOW)
            return Fit(scale, (width / 2, height / 2), side)
    if scene.labels is not None:
        if not len(scene.labels):
            return whole_picture(models, scene, side)
        if family_of(scene.class_names) == "everyday" and not any(map(knows_people, models)):
            return whole_picture(models, scene, side, what_they_know(models))
        if labelled := scale_from_labels(models, scene.labels):
            return Fit(labelled, _among_most(scene.labels.boxes[:MAX_WEIGHED], side / labelled), side)
    # A runtime keeps the memory of its largest pass, so the search gets runtimes of its own, and they go with it.
    searchers = [model.with_threads(torch.get_num_threads()) for model in models] if width * height > SMALL else models
    search = search_scale(searchers, scene.pixels, progress)
    if search.weak:
        return whole_picture(models, scene, side, what_they_know(models))
    if max(width, height) * search.scale <= side:
        return Fit(search.scale, (width / 2, height / 2), side)
    return Fit(search.scale, _busiest_place(searchers[1], scene.pixels, search.scale, side, progress), side)


def _busiest_place(model: Model, pixels: Picture, scale: float, side: int, progress: Progress) -> tuple[float, float]:
    """Look through the picture's middle in small blocks, which take little memory, and return where most is found."""
    height, width = pixels.shape[:2]
    block = math.ceil(BLOCK_SIDE / scale)
    lefts, tops = (range(max(length - BLOCKS * block, 0) // 2, length, block)[:BLOCKS] for length in (width, height))
    found = []
    for left, top in product(lefts, tops):
        boxes = model.detect(pixels[top : top + block, left : left + block], scale=scale, conf=SURE).boxes
        found.append(boxes + np.array([left, top, left, top]))
        progress(len(found), len(lefts) * len(tops))
    boxes = np.concatenate(found)[:MAX_WEIGHED]
    return _among_most(boxes, side / scale) if len(boxes) else (width / 2, height / 2)


def _among_most(boxes: np.ndarray, side: float) -> tuple[float, float]:
    """Return the centre of a square that holds the most boxes."""
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    neighbours = (np.abs(centres[:, None] - centres) < side / 2).all(axis=-1)
    members = centres[neighbours[neighbours.sum(axis=1).argmax()]]
    x, y = (members.min(axis=0) + members.max(axis=0)) / 2
    return float(x), float(y)
