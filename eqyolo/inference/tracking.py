"""Telling whether boxes at two angles are the same object.

The upright box of a long object changes shape as it turns, so overlap is a poor guide. Centres and lengths are used.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from jaxtyping import Bool

from eqyolo.data.labels import moved_boxes
from eqyolo.inference.affine import Affine
from eqyolo.inference.boxes import Boxes, PerBox, areas, lengths, overlaps
from eqyolo.inference.detections import Detections
from eqyolo.inference.neighbours import Indices, neighbours

CENTRE_TOLERANCE = 0.4  # of the square root of the larger area
LENGTH_RATIO = 2.0
SECOND_GUESS_OVERLAP = 0.6

Fate = Literal["kept", "relabelled", "gained", "second guess"]


def reach(boxes: Boxes) -> PerBox:
    """Return how far from each box's centre that of another box of the same object may lie."""
    return CENTRE_TOLERANCE * np.sqrt(np.maximum(areas(boxes), 1e-6))


def mismatch(first: Boxes, second: Boxes) -> PerBox:
    """Return how far apart boxes are, where anything under 1 may be one object. It pairs them as `overlaps` does."""
    twice_apart = (first[..., :2] + first[..., 2:]) - (second[..., :2] + second[..., 2:])
    apart = np.hypot(twice_apart[..., 0], twice_apart[..., 1]) / 2 / np.maximum(reach(first), reach(second))
    return np.where(np.abs(np.log(lengths(first) / lengths(second))) < np.log(LENGTH_RATIO), apart, np.inf)


def second_guesses(found: Detections) -> Bool[np.ndarray, " box"]:
    """Mark the detections that only give another class to a stronger one's box."""
    boxes, classes = found.boxes, found.classes

    def are_rivals(one: Indices, other: Indices) -> np.ndarray:
        return (overlaps(boxes[one], boxes[other]) > SECOND_GUESS_OVERLAP) & (classes[one] != classes[other])

    marked = np.zeros(len(found), bool)
    marked[np.maximum(*neighbours(boxes, np.zeros_like(classes), are_rivals))] = True
    return marked


@dataclass(frozen=True, eq=False)
class Changes:
    fates: list[Fate]  # of each present detection
    former_labels: list[str | None]  # what each was called before
    lost: Detections  # earlier detections with no successor, where they should now be


def changes(before: Detections, now: Detections, turn: Affine) -> Changes:
    """Compare two answers, given the map from the first picture to the second."""
    before = before.take(~second_guesses(before))
    expected = moved_boxes(before.boxes, turn)
    second = second_guesses(now)
    apart = np.where(second[:, None], np.inf, mismatch(now.boxes[:, None], expected))
    fates: list[Fate] = ["second guess" if is_second else "gained" for is_second in second]
    former: list[str | None] = [None] * len(now)
    lost = np.ones(len(before), bool)
    pairs = np.argwhere(apart < 1)
    for present, earlier in pairs[np.argsort(apart[apart < 1], kind="stable")]:
        if former[present] is None and lost[earlier]:
            lost[earlier] = False
            former[present] = before.class_names[before.classes[earlier]]
            fates[present] = "kept" if now.classes[present] == before.classes[earlier] else "relabelled"
    moved = Detections(expected, before.scores, before.classes, before.cells, None, before.class_names, now.size)
    return Changes(fates, former, moved.take(lost))
