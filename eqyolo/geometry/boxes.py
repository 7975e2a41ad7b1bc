"""Measures of upright boxes, given as x1, y1, x2, y2.

Two arrays are compared box by box and broadcast, so `box_iou(first[:, None], second)` compares every pair.
"""

import numpy as np
from jaxtyping import Float

Boxes = Float[np.ndarray, "*box 4"]
PerBox = Float[np.ndarray, "*box"]

TINY_AREA = 1e-12  # keeps boxes with no area from dividing by 0


def box_area(boxes: Boxes) -> PerBox:
    """Return width times height."""
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def box_length(boxes: Boxes) -> PerBox:
    """Return the longer side, and at least 1e-6."""
    return np.maximum(np.maximum(boxes[..., 2] - boxes[..., 0], boxes[..., 3] - boxes[..., 1]), 1e-6)


def box_centre(boxes: Boxes) -> Float[np.ndarray, "*box 2"]:
    """Return x and y of the middle."""
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def box_intersection(first: Boxes, second: Boxes) -> PerBox:
    """Return the area that two boxes share."""
    width = np.minimum(first[..., 2], second[..., 2]) - np.maximum(first[..., 0], second[..., 0])
    height = np.minimum(first[..., 3], second[..., 3]) - np.maximum(first[..., 1], second[..., 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def box_iou(first: Boxes, second: Boxes) -> PerBox:
    """Return the intersection over union."""
    shared = box_intersection(first, second)
    return shared / np.maximum(box_area(first) + box_area(second) - shared, TINY_AREA)


def box_containment(inner: Boxes, outer: Boxes) -> PerBox:
    """Return the share of `inner`'s area that lies in `outer`."""
    return box_intersection(inner, outer) / np.maximum(box_area(inner), TINY_AREA)
