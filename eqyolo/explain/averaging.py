"""Saliency averaged over pictures that all have an object of one class under the selected cell."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from jaxtyping import Float

from eqyolo.data.dataset import Dataset
from eqyolo.errors import EqyoloError
from eqyolo.evaluation.class_match import find_class
from eqyolo.explain.cache import cached_arrays
from eqyolo.explain.cropping import cropped, padded
from eqyolo.explain.layers import network_of
from eqyolo.explain.saliency import ForwardPass, Maps, stacked
from eqyolo.explain.subject import Subject
from eqyolo.geometry.boxes import box_centre
from eqyolo.inference.affine import inverse, transform
from eqyolo.inference.canvas import Canvas
from eqyolo.inference.detections import DEFAULT_CONF

PICTURE_COUNT = 15
BATCH_PIXELS = 500_000

Example = tuple[Canvas, Float[np.ndarray, " 2"]]  # a picture, and its object's centre on that canvas


@dataclass(frozen=True, eq=False)
class Average:
    """Means over the subject's window.

    Attributes:
        maps: Each layer's mean maps.
        pixels: The mean picture.
        count: How many examples they hold.
    """

    maps: dict[str, Maps]
    pixels: Float[np.ndarray, "height width 3"]
    count: int


def why_no_examples(subject: Subject, class_name: str, dataset: Dataset | None, conf: float) -> str | None:
    """Return the line that says why `average_saliency` has nothing to average with these arguments, or None."""
    class_index = find_class(class_name, subject.model.class_names)
    if class_index is None:
        return f"{subject.model.name} has no class '{class_name}'."
    if dataset:
        wanted = find_class(class_name, dataset.class_names)
        if any(((item.labels.classes == wanted) & ~item.labels.crowd).any() for item in dataset.items):
            return None
        return f"The {dataset.split} split has no label of class '{class_name}' to average over."
    if next(_detected(subject, class_index, conf), None):
        return None
    return f"{subject.model.name} finds no object of class '{class_name}' above {conf:g} to average over."


@cached_arrays
def average_saliency(
    subject: Subject,
    layers: tuple[str, ...],
    class_name: str,
    dataset: Dataset | None,
    conf: float = DEFAULT_CONF,
    *,
    partial: Callable[[Average], None] | None = None,
) -> Average:
    """Average the raw maps of up to 15 examples, each moved by whole pixels until its object lies under the cell.

    Args:
        subject: Gives the model, the angle, the scale and the cell.
        layers: Their names.
        class_name: The examples' class.
        dataset: Where a seeded sample of examples is drawn. Without one, they are the model's own detections.
        conf: The score threshold of those detections.
        partial: Gets the average so far after each batch.
    """
    if reason := why_no_examples(subject, class_name, dataset, conf):
        raise EqyoloError(reason)
    class_index = replace(subject, class_name=class_name).class_index
    near, network, cell = cropped(subject), network_of(subject.model), subject.cell
    examples = _labelled(near, class_name, dataset) if dataset else _detected(subject, class_index, conf)
    pictures = (
        replace(canvas, shift=tuple(np.round(cell.centre - centre).tolist())).render(near.window)
        for canvas, centre in examples
    )
    sums: dict[str, Maps] = {}
    summed_pixels, count = np.zeros((*near.window.size[::-1], 3), np.float32), 0

    def mean() -> Average:
        maps = {layer: padded(total / count, near.window, subject.window) for layer, total in sums.items()}
        planes = padded((summed_pixels / count).transpose(2, 0, 1), near.window, subject.window)
        return Average(maps, planes.transpose(1, 2, 0), count)

    # The first example goes alone, so that something shows soon.
    while batch := list(islice(pictures, max(BATCH_PIXELS // math.prod(near.window.size), 1) if count else 1)):
        forward = ForwardPass(network, np.stack(batch), near.window, layers, [cell.stride])
        maps = stacked(list(forward.maps_by_target(cell, class_index)))
        del forward  # before the next one is made
        sums = {layer: sums.get(layer, 0) + maps[layer] for layer in layers}
        summed_pixels += sum(batch)
        count += len(batch)
        if partial:
            partial(mean())
    return mean()


def _labelled(subject: Subject, class_name: str, dataset: Dataset) -> Iterator[Example]:
    wanted = find_class(class_name, dataset.class_names)
    random = np.random.default_rng(0)
    by_picture = [
        random.permutation(np.flatnonzero((item.labels.classes == wanted) & ~item.labels.crowd))
        for item in dataset.items
    ]
    # One object from each picture before a second from any.
    order = random.permutation(len(by_picture))
    places = sorted(
        (rank, turn, index)
        for turn, picture in enumerate(order)
        for rank, index in enumerate(by_picture[picture][:PICTURE_COUNT])
    )
    for _, turn, index in places[:PICTURE_COUNT]:
        item = dataset.items[order[turn]]
        centre = box_centre(item.labels.boxes[index])
        reach = np.hypot(*subject.window.size) / subject.canvas.resized.scale
        left, top = np.maximum(centre - reach, 0).astype(int)
        right, bottom = (centre + reach).astype(int) + 1
        resized = subject.model.resize(item.read()[top:bottom, left:right], subject.canvas.resized.scale)
        canvas = Canvas(resized, subject.canvas.angle)
        yield canvas, transform(canvas.from_picture, centre - (left, top))


def _detected(subject: Subject, class_index: int, conf: float) -> Iterator[Example]:
    canvas = replace(subject.canvas, shift=(0.0, 0.0))
    found = subject.observation.detections(conf)
    to_canvas = inverse(canvas.to_turned)
    for box in found.boxes[found.classes == class_index][:PICTURE_COUNT]:
        yield canvas, transform(to_canvas, box_centre(box))
