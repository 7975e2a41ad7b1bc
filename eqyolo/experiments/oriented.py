"""Scoring oriented boxes. An object along an axis fills its upright label, so its outline is known at any angle."""

import cv2
import numpy as np

from eqyolo.data.dataset import Dataset, Picture
from eqyolo.data.labels import Labels
from eqyolo.data.open import open_dataset
from eqyolo.errors import EqyoloError
from eqyolo.experiments.lab import Lab, Table
from eqyolo.geometry.rotated import axis_angle, axis_error, boxes_to_corners, rotated_iou
from eqyolo.inference.affine import turning
from eqyolo.inference.canvas import Canvas
from eqyolo.inference.loading import load
from eqyolo.inference.model import Model
from eqyolo.inference.oriented import oriented_corners
from eqyolo.inference.tracking import mismatch

MIN_ELONGATION = 1.7
MAX_TILT = 2.0
ANGLES = (0, 15, 30, 45, 60, 75)
MAX_PICTURES = 20


def edge_tilt(picture: Picture, box: np.ndarray) -> float:
    """Return by how many degrees the edges inside a box miss the picture's axes, from the pixels alone."""
    left, top, right, bottom = np.round(box).astype(int)
    grey = picture[top:bottom, left:right].astype(np.float32).mean(axis=2)
    gradients = (cv2.Scharr(grey, cv2.CV_32F, 1, 0) + 1j * cv2.Scharr(grey, cv2.CV_32F, 0, 1))[1:-1, 1:-1]
    # Four times the angle makes a car's sides and its ends agree.
    return abs(float(np.degrees(np.angle((np.abs(gradients) * np.exp(4j * np.angle(gradients))).sum())))) / 4


def _along_an_axis(picture: Picture, labels: Labels) -> Labels:
    """Return class 0's slim, uncut labels whose edges run along the picture's axes, as rotated boxes.

    The pixels decide, so that the choice favours no model: a slim label may still hold a car that is tilted by 15°.
    """
    sides = labels.boxes[:, 2:] - labels.boxes[:, :2]
    uncut = (labels.boxes[:, :2] > 1).all(axis=1) & (labels.boxes[:, 2:] < np.array(picture.shape[1::-1]) - 1).all(
        axis=1
    )
    slim = labels[(labels.classes == 0) & uncut & (sides.max(axis=1) >= MIN_ELONGATION * sides.min(axis=1).clip(4))]
    slim = slim[np.array([edge_tilt(picture, box) <= MAX_TILT for box in slim.boxes], bool)]
    return Labels.of_outlines(list(boxes_to_corners(slim.boxes)), slim.classes)


def measure(model: Model, dataset: Dataset) -> np.ndarray:
    """Return the angle, the axis error and the rotated IoU of class 0's objects at each angle; NaN for a miss."""
    rows = []
    for item in dataset.items[:: -(-len(dataset.items) // MAX_PICTURES)]:
        picture = item.read()
        truths, resized = _along_an_axis(picture, item.labels), model.resize(picture)
        for angle in ANGLES if len(truths) else ():
            turned, found = (
                truths.moved(turning((item.width, item.height), angle)),
                model.detect_canvas(Canvas(resized, angle)),
            )
            fitted = oriented_corners(found)
            for outline, apart in zip(turned.outlines, mismatch(turned.boxes[:, None], found.boxes), strict=True):
                assert outline is not None
                if not (apart < 1).any():
                    rows.append((angle, np.nan, np.nan))
                    continue
                corners = fitted[apart.argmin()]
                error = axis_error(axis_angle(corners), axis_angle(outline))
                rows.append((angle, float(error), float(rotated_iou(outline, corners))))
    if not rows:
        raise EqyoloError(f"{dataset.source} has no {dataset.class_names[0]} that lies along an axis.")
    return np.array(rows)


def oriented_boxes(lab: Lab) -> list[Table]:
    """Give each model a table of its rotated boxes' axis error and IoU against the angle."""
    dataset, tables = open_dataset(lab.own_data), []
    for name in lab.models or ["aerial-eq"]:
        results, rows = measure(load(name, lab.device), dataset), []
        for title, chosen in [*((f"{angle}°", results[results[:, 0] == angle]) for angle in ANGLES), ("all", results)]:
            _, errors, ious = chosen.T
            found = f"{np.isfinite(errors).sum()} of {len(errors)}"
            rows.append(
                [
                    title,
                    found,
                    f"{np.nanmedian(errors):.1f}°",
                    f"{np.nanpercentile(errors, 90):.1f}°",
                    f"{np.nanmedian(ious):.3f}",
                ]
            )
        headings = ("angle", "found", "median axis error", "90th percentile", "median rotated IoU")
        tables.append(Table(f"Oriented boxes of {name}, on the {dataset.split} split", headings, rows))
    return tables
