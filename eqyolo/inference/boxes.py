"""How much upright boxes overlap. Two arrays are compared box by box; `first[:, None]` compares every pair."""

import numpy as np
from jaxtyping import Float

Boxes = Float[np.ndarray, "*box 4"]  # x1, y1, x2, y2
PerBox = Float[np.ndarray, "*box"]


def areas(boxes: Boxes) -> PerBox:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def lengths(boxes: Boxes) -> PerBox:
    """Return the longer sides, never quite 0."""
    return np.maximum(np.maximum(boxes[..., 2] - boxes[..., 0], boxes[..., 3] - boxes[..., 1]), 1e-6)


def intersections(first: Boxes, second: Boxes) -> PerBox:
    width = np.minimum(first[..., 2], second[..., 2]) - np.maximum(first[..., 0], second[..., 0])
    height = np.minimum(first[..., 3], second[..., 3]) - np.maximum(first[..., 1], second[..., 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def overlaps(first: Boxes, second: Boxes) -> PerBox:
    """Return the intersection over union."""
    shared = intersections(first, second)
    return shared / np.maximum(areas(first) + areas(second) - shared, 1e-12)
