"""Telling whether boxes at two angles are the same object.

The upright box of a long object changes shape as it turns, so its IoU is a poor guide, and centres and lengths are
compared instead. Rotated boxes turn exactly, so they are compared by their IoU.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from jaxtyping import Bool

from eqyolo.geometry.boxes import Boxes, PerBox, box_area, box_iou, box_length
from eqyolo.geometry.neighbours import Indices, neighbours, neighbours_between
from eqyolo.geometry.rotated import Corners, corners_to_boxes, rotated_iou
from eqyolo.inference.affine import Affine
from eqyolo.inference.detections import Detections

CENTRE_TOLERANCE = 0.4  # of the square root of the larger area
LENGTH_RATIO = 2.0
SAME_OBJECT_IOU = 0.2  # of rotated boxes; a car and the same car read at right angles have about 0.27
SECOND_GUESS_IOU = 0.6

Change = Literal["kept", "relabelled", "gained", "second guess"]


def reach(boxes: Boxes) -> PerBox:
    """Return how far from each box's centre that of another box of the same object may lie."""
    return CENTRE_TOLERANCE * np.sqrt(np.maximum(box_area(boxes), 1e-6))


def mismatch(first: Boxes, second: Boxes) -> PerBox:
    """Return how far apart upright boxes are, where anything under 1 may be one object. Broadcasts as `box_iou`."""
    twice_apart = (first[..., :2] + first[..., 2:]) - (second[..., :2] + second[..., 2:])
    apart = np.hypot(twice_apart[..., 0], twice_apart[..., 1]) / 2 / np.maximum(reach(first), reach(second))
    return np.where(np.abs(np.log(box_length(first) / box_length(second))) < np.log(LENGTH_RATIO), apart, np.inf)


def rotated_mismatch(first: Corners, second: Corners) -> PerBox:
    """Return `mismatch` for rotated boxes: 0 where they are equal, and 1 at the least IoU that one object may have."""
    return (1 - rotated_iou(first, second)) / (1 - SAME_OBJECT_IOU)


def second_guesses(found: Detections, within: Indices | None = None) -> Bool[np.ndarray, " box"]:
    """Mark the detections that only give another class to a stronger one's box, if need be `within` numbered groups."""
    shapes, iou = (found.boxes, box_iou) if found.corners is None else (found.corners, rotated_iou)

    def are_rivals(one: Indices, other: Indices) -> np.ndarray:
        rivals = found.classes[one] != found.classes[other]
        rivals[rivals] = iou(shapes[one[rivals]], shapes[other[rivals]]) > SECOND_GUESS_IOU
        return rivals

    marked = np.zeros(len(found), bool)
    groups = np.zeros_like(found.classes) if within is None else within
    marked[np.maximum(*neighbours(found.boxes, groups, are_rivals))] = True
    return marked


@dataclass(frozen=True, eq=False)
class Changes:
    """How one answer differs from an earlier one.

    Attributes:
        changes: What became of each present detection.
        former_labels: What each was called before, or None if it was not there.
        lost: The earlier detections that have no successor, moved to where they should now be.
    """

    changes: list[Change]
    former_labels: list[str | None]
    lost: Detections


def changes(before: Detections, now: Detections, turn: Affine) -> Changes:
    """Compare two answers, pairing the closest boxes first.

    Args:
        before: The earlier detections.
        now: The present ones.
        turn: The map from the earlier picture to the present one.

    Returns:
        What was kept, relabelled, gained and lost.
    """
    expected = before.take(~second_guesses(before)).moved(turn, now.size)
    second = second_guesses(now)
    kinds: list[Change] = ["second guess" if is_second else "gained" for is_second in second]
    former: list[str | None] = [None] * len(now)
    lost = np.ones(len(expected), bool)
    for present, earlier in zip(*_pairs_by_distance(now, expected), strict=True):
        if former[present] is None and lost[earlier] and not second[present]:
            lost[earlier] = False
            former[present] = expected.class_names[expected.classes[earlier]]
            kinds[present] = "kept" if now.classes[present] == expected.classes[earlier] else "relabelled"
    return Changes(kinds, former, expected.take(lost))


def _pairs_by_distance(first: Detections, second: Detections) -> tuple[Indices, Indices]:
    """Return the pairs that may be one object, closest first."""
    if first.corners is None or second.corners is None:
        shapes, distance = (first.boxes, second.boxes), mismatch
        near = [boxes + reach(boxes)[:, None] * (-1, -1, 1, 1) for boxes in shapes]
    else:
        shapes, distance = (first.corners, second.corners), rotated_mismatch
        near = [corners_to_boxes(corners) for corners in shapes]

    def apart(one: Indices, other: Indices) -> PerBox:
        return distance(shapes[0][one], shapes[1][other])

    groups = [np.zeros(len(boxes), int) for boxes in near]
    one, other = neighbours_between(near[0], groups[0], near[1], groups[1], lambda *pair: apart(*pair) < 1)
    order = np.lexsort((other, one, apart(one, other)))
    return one[order], other[order]
