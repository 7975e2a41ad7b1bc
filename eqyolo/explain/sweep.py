"""One object through the full circle, with a real pass at every angle."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

from eqyolo.explain.cache import cached_arrays, cached_points
from eqyolo.explain.cropping import cropped
from eqyolo.explain.subject import Subject, faint_detections
from eqyolo.inference.canvas import Canvas
from eqyolo.inference.detections import Detections
from eqyolo.inference.merging import VOTE_FLOOR, merge_turns

ANGLES = tuple(float(angle) for angle in range(0, 360, 5))


@dataclass(frozen=True, eq=False)
class SweepPoint:
    """What a model says of one object at one angle, in the turned picture's pixels.

    Attributes:
        scores: Each class's best among the boxes that hold the object. One pass of a model with cells has no
            threshold. Detections count from 0.02, and a class without one scores 0.
        box: The strongest of those boxes, or where the object should be if there is none.
        corners: That box's, if the model is oriented.
    """

    scores: Float[np.ndarray, " class"]
    box: Float[np.ndarray, " 4"]
    corners: Float[np.ndarray, "4 2"] | None


def follower(subject: Subject) -> Subject:
    """Return the upright subject that follows the selection as an object, on as small a window as serves."""
    upright = subject.turned(0)
    canvas = replace(upright.canvas, drawings=cached_arrays)  # quarter turns share one resampling
    return cropped(replace(upright, canvas=canvas, selection=upright.selected_object))


def object_at(subject: Subject, angle: float, iou: float | None = None) -> SweepPoint:
    """Run a subject's model at an angle, with its test-time rotation.

    Args:
        subject: As `follower` gives it.
        angle: Degrees anticlockwise.
        iou: The NMS threshold where detections are merged; by default the model's own.
    """
    turned = replace(subject.turned(angle), class_name=None)
    if subject.turns == 1 and not subject.model.why_no_cells:
        return _from_cells(turned)
    return _from_detections(turned, subject.model.conventions.iou if iou is None else iou)


@cached_points
def _from_cells(subject: Subject) -> SweepPoint:
    """Where no cell's box holds the object, the cell under its centre speaks."""
    scores = subject.observation.scores[:, np.append(subject.answering_cells(), subject.index)].max(axis=1)
    return _with_box(scores, subject.answer)


@cached_points
def _one_pass(subject: Subject, iou: float) -> Detections:
    if subject.model.why_no_cells:
        return faint_detections(subject.model, subject.canvas, iou)
    return subject.observation.detections(VOTE_FLOOR, iou)


@cached_points
def _from_detections(subject: Subject, iou: float) -> SweepPoint:
    def detect(canvas: Canvas, floor: float) -> Detections:
        return _one_pass(subject.turned(canvas.angle % 360), iou)

    if subject.turns == 1:
        found = detect(subject.canvas, VOTE_FLOOR)
    else:
        found = merge_turns(detect, subject.canvas, subject.turns, VOTE_FLOOR, iou, subject.merge)
    found = found.take(subject.holds_object(found.boxes, found.corners))
    scores = np.zeros(len(found.class_names))
    np.maximum.at(scores, found.classes, found.scores)
    return _with_box(scores, found) if len(found) else SweepPoint(scores, subject.expected_box()[0], None)


def _with_box(scores: np.ndarray, found: Detections) -> SweepPoint:
    return SweepPoint(scores, found.boxes[0], None if found.corners is None else found.corners[0])
