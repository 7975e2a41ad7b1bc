"""Saliency averaged over pictures that all have an object of one class under the selected cell."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

from eqyolo.data.dataset import Dataset
from eqyolo.errors import EqyoloError
from eqyolo.evaluation.class_match import find_class
from eqyolo.explain.saliency import CellOutputs, Maps, all_maps
from eqyolo.explain.subject import Subject, remembered
from eqyolo.inference.affine import inverse, transform
from eqyolo.inference.canvas import Canvas
from eqyolo.progress import Progress, silent

PICTURE_COUNT = 15


@dataclass(frozen=True, eq=False)
class Average:
    maps: dict[str, Maps]
    pixels: Float[np.ndarray, "height width 3"]  # the mean of the pictures
    count: int


@remembered
def average_saliency(
    subject: Subject, layers: tuple[str, ...], class_name: str, dataset: Dataset | None, *, progress: Progress = silent
) -> Average:
    """Average the raw maps of up to 15 examples, each moved by whole pixels until its object lies under the cell.

    They are a seeded sample of the data set's objects or, without one, the model's detections in the picture.
    """
    class_index = find_class(class_name, subject.model.class_names)
    if class_index is None:
        raise EqyoloError(f"{subject.model.name} has no class '{class_name}'.")
    outputs = CellOutputs(subject.model.frozen, subject.window, subject.cell, class_index)
    examples = _labelled(subject, class_name, dataset) if dataset else _detected(subject, class_index)
    sums: dict[str, Maps] = {}
    summed_pixels, count = np.zeros((*subject.window.size[::-1], 3), np.float32), 0
    for canvas, centre in examples:
        across, down = np.round(subject.cell.centre - centre).tolist()
        pixels = replace(canvas, shift=(across, down)).render(subject.window)
        with subject.model.hook_lock:
            maps = all_maps(outputs, pixels, layers)
        sums = {layer: sums.get(layer, 0) + maps[layer] for layer in layers}
        summed_pixels += pixels
        count += 1
        progress(count, PICTURE_COUNT)
    if not count:
        where = f"The {dataset.split} split has no label" if dataset else f"{subject.model.name} finds no object"
        raise EqyoloError(f"{where} of class '{class_name}' to average over.")
    return Average({layer: total / count for layer, total in sums.items()}, summed_pixels / count, count)


def _labelled(subject: Subject, class_name: str, dataset: Dataset) -> Iterator[tuple[Canvas, np.ndarray]]:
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
        centre = item.labels.boxes[index].reshape(2, 2).mean(axis=0)
        reach = np.hypot(*subject.window.size) / subject.canvas.resized.scale
        left, top = np.maximum(centre - reach, 0).astype(int)
        right, bottom = (centre + reach).astype(int) + 1
        resized = subject.model.resize(item.read()[top:bottom, left:right], subject.canvas.resized.scale)
        canvas = Canvas(resized, subject.canvas.angle)
        yield canvas, transform(canvas.from_picture, centre - (left, top))


def _detected(subject: Subject, class_index: int) -> Iterator[tuple[Canvas, np.ndarray]]:
    canvas = replace(subject.canvas, shift=(0.0, 0.0))
    found = subject.observation.detections()
    to_canvas = inverse(canvas.to_turned)
    for box in found.boxes[found.classes == class_index][:PICTURE_COUNT]:
        yield canvas, transform(to_canvas, box.reshape(2, 2).mean(axis=0))
