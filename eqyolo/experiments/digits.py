"""On OD-MNIST: the Eq-YOLO paper's Fig. 1a, and its box read-outs."""

from dataclasses import replace

import numpy as np

from eqyolo.data.digits import OD_MNIST, od_mnist
from eqyolo.evaluation.evaluate import evaluate
from eqyolo.experiments.lab import Figures, Lab, Table, spread
from eqyolo.inference.model import Model
from eqyolo.models.architecture import STRIDES, BoxReadout
from eqyolo.training.recipe import Recipe

EQ = Recipe("eq", steps=400, turns="90", mirrors=True, clutter=False)  # the paper's augmentation
YOLO = replace(EQ, arch="yolo")
EQUIVARIANCE_SCENES = 20


def quarter_turn_box_error(model: Model, picture: np.ndarray) -> float:
    """Return how far, in pixels, the sides of the firing cells' boxes are on average from turning with the picture."""
    upright, turned = model.observe(picture), model.observe(picture, angle=90)
    errors = []
    for stride in STRIDES:
        sides = [
            each.distances[:4, each.cells[:, 0] == stride].reshape(4, *each.grid(stride).shape)
            for each in (upright, turned)
        ]
        expected = np.roll(np.rot90(sides[0], axes=(1, 2)), -1, axis=0)  # the top becomes the left
        errors.append(
            stride * np.abs(sides[1] - expected)[:, turned.grid(stride) >= turned.best_scores.max() / 2].ravel()
        )
    return float(np.concatenate(errors).mean())


def measure(model: Model) -> Figures:
    """Return a model's mean scores on the test digits at random angles, and its `quarter_turn_box_error`."""
    test = od_mnist("test")
    result = evaluate(model, test, angle=None)
    box_error = np.mean([quarter_turn_box_error(model, item.read()) for item in test.items[:EQUIVARIANCE_SCENES]])
    return {figure: result.mean(figure) for figure in ("precision", "recall", "ap50", "ap50_95")} | {
        "box_error": float(box_error)
    }


def paper_figure(lab: Lab) -> list[Table]:
    """Compare YOLOv8, its smoothed control and Eq-YOLO's three class heads, all with the paper's augmentation."""
    recipes = {
        "YOLOv8": YOLO,
        "YOLOv8, smoothed (control)": replace(EQ, arch="smooth"),
        "Eq-YOLO v1 (pooled last)": replace(EQ, class_pooling="last"),
        "Eq-YOLO v2 (pooled first)": replace(EQ, class_pooling="first"),
        "Eq-YOLO, log-sum-exp (default)": EQ,
    }
    rows = []
    for name, recipe in recipes.items():
        runs = lab.runs(OD_MNIST, recipe, measure)
        rows.append(
            [
                name,
                f"{runs[0]['parameters'] / 1e6:.2f} M",
                *(spread(runs, figure) for figure in ("precision", "recall", "ap50")),
            ]
        )
    return [
        Table("OD-MNIST test digits at random angles", ("model", "parameters", "precision", "recall", "mAP50"), rows)
    ]


def readouts(lab: Lab) -> list[Table]:
    """Compare Eq-YOLO's three box read-outs, by mAP and by how exactly their boxes follow a quarter turn."""
    names: dict[BoxReadout, str] = {
        "first-orientation": "orientation 0 of four fields",
        "one-field": "four orientations of one field (default)",
        "average": "average of four matched estimates",
    }
    rows = []
    for readout, name in names.items():
        runs = lab.runs(OD_MNIST, replace(EQ, box_readout=readout), measure)
        rows.append(
            [name, spread(runs, "ap50"), spread(runs, "ap50_95"), f"{np.mean([run['box_error'] for run in runs]):.1g}"]
        )
    return [Table("Box read-outs of Eq-YOLO", ("read-out", "mAP50", "mAP50-95", "quarter-turn error, px"), rows)]
