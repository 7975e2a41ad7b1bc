"""Whether the findings of Limberg et al. hold here: few cells fire, and each output's map has its own shape."""

import numpy as np

from eqyolo.data.dataset import Dataset
from eqyolo.data.digits import OD_MNIST
from eqyolo.data.open import open_dataset
from eqyolo.errors import EqyoloError
from eqyolo.experiments.lab import Lab, Table
from eqyolo.explain.names import TARGETS
from eqyolo.explain.saliency import saliency_sheet
from eqyolo.explain.subject import SelectedObject, Subject
from eqyolo.inference.canvas import Canvas
from eqyolo.inference.detections import DEFAULT_CONF
from eqyolo.inference.loading import load
from eqyolo.inference.model import Model

OBJECTS = 100
LAYERS = ("backbone.stage4", "backbone.stage8")
WINDOW_REACH = 96  # the model's pixels round each object


def shape_of(values: np.ndarray, stride: float, centre: np.ndarray) -> tuple[float, float]:
    """Return a map's root-mean-square reach from a point, across and down. Places weigh by their squared value."""
    weights = values**2 / (values**2).sum()
    across, down = (
        (np.arange(count) + 0.5) * stride - at for count, at in zip(values.shape[::-1], centre, strict=True)
    )
    return float(np.sqrt(weights.sum(axis=0) @ across**2)), float(np.sqrt(weights.sum(axis=1) @ down**2))


def _found_objects(model: Model, dataset: Dataset) -> list[Subject]:
    places = [(item, box) for item in dataset.items for box in item.labels.boxes]
    subjects = []
    for index in np.random.default_rng(0).permutation(len(places))[:OBJECTS]:
        item, box = places[index]
        scale = model.default_scale(item.width, item.height)
        left, top = np.maximum(box[:2] - WINDOW_REACH / scale, 0).astype(int)
        right, bottom = (box[2:] + WINDOW_REACH / scale).astype(int)
        canvas = Canvas(model.resize(item.read()[top:bottom, left:right], scale))
        subjects.append(Subject(model, canvas, SelectedObject(tuple((box - (left, top, left, top)).tolist()))))
    return [subject for subject in subjects if subject.answer.scores[0] > DEFAULT_CONF]


def cell_findings(lab: Lab) -> list[Table]:
    """Count the cells that fire for each found object, and measure the shape of each output's Grad-CAM."""
    dataset = open_dataset(lab.data or OD_MNIST)
    family = "digits" if dataset.source == OD_MNIST else "aerial"
    firing, shapes = [], []
    for name in lab.models or [f"{family}-yolo", f"{family}-eq"]:
        subjects = _found_objects(load(name, lab.device), dataset)
        if not subjects:
            raise EqyoloError(f"{name} finds none of the objects in {dataset.source}.")
        counts = np.array(
            [
                [
                    (subject.observation.best_scores[subject.answering_cells()] > conf).sum()
                    for conf in (DEFAULT_CONF, 0.5)
                ]
                for subject in subjects
            ]
        )
        firing.append(
            [
                name,
                str(len(subjects)),
                *(f"{np.median(column):.0f} ({column.min()}–{column.max()})" for column in counts.T),
            ]
        )
        for layer in LAYERS:
            reaches = []
            for subject in subjects:
                box, maps = subject.canvas_box.reshape(2, 2), saliency_sheet(subject, LAYERS)[layer][: len(TARGETS)]
                stride = subject.window.size[0] / maps.shape[-1]
                reaches.append([shape_of(values, stride, box.mean(axis=0)) / (box[1] - box[0]) for values in maps])
            across, down = np.moveaxis(np.array(reaches), -1, 0)
            cells = [
                f"{ratio:.2f}, {reach:.2f}"
                for ratio, reach in zip(
                    np.median(across / down, axis=0), np.median(np.hypot(across, down), axis=0), strict=True
                )
            ]
            shapes.append([name, layer, *cells])
    return [
        Table(
            "Cells that fire for one found object: median (range)",
            ("model", "objects", f"score above {DEFAULT_CONF}", "above 0.5"),
            firing,
        ),
        Table(
            "Median shape of the maps, in units of the object's box: width over height, then reach",
            ("model", "layer", *TARGETS),
            shapes,
        ),
    ]
