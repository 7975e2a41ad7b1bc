"""From what a cell says to its box, written once for NumPy arrays and for tensors.

A rectangle is centre x, centre y, length, width, and the angle of its length in radians, anticlockwise on screen.
Only operations that NumPy and PyTorch share are used, so gradients flow and tracers can follow.
"""

from types import ModuleType
from typing import Any

import numpy as np

Array = Any  # a NumPy array or a tensor


def boxes_from_distances(distances: Array, centres: Array, strides: Array, xp: ModuleType = np) -> Array:
    """Return upright boxes as x1, y1, x2, y2 in pixels.

    Args:
        distances: `… × 4` or more: how many cells away the left, top, right and bottom edges are.
        centres: `… × 2`: the cells' centres in pixels.
        strides: `… × 1`: the cells' sides in pixels.
        xp: `numpy` or `torch`, whichever the arrays belong to.
    """
    return xp.concatenate([centres - distances[..., :2] * strides, centres + distances[..., 2:4] * strides], -1)


def place_rectangles(rectangles: Array, centres: Array, strides: Array, xp: ModuleType = np) -> Array:
    """Return rectangles in pixels.

    Args:
        rectangles: `… × 5`: as cells give them, measured in cells and from their own centres.
        centres: `… × 2`: the cells' centres in pixels.
        strides: `… × 1`: the cells' sides in pixels.
        xp: `numpy` or `torch`, whichever the arrays belong to.
    """
    middles, sides = centres + rectangles[..., :2] * strides, rectangles[..., 2:4] * strides
    return xp.concatenate([middles, sides, rectangles[..., 4:]], -1)


def rectangle_corners(rectangles: Array, xp: ModuleType = np) -> Array:
    """Return `… × 4 × 2` corners, clockwise on screen. The first side is a length.

    Args:
        rectangles: `… × 5`.
        xp: `numpy` or `torch`, whichever the array belongs to.
    """
    cos, sin = xp.cos(rectangles[..., 4]), xp.sin(rectangles[..., 4])
    along = xp.stack([cos, -sin], -1) * rectangles[..., 2:3] / 2  # y points down
    across = xp.stack([sin, cos], -1) * rectangles[..., 3:4] / 2
    return rectangles[..., None, :2] + xp.stack([-along - across, along - across, along + across, across - along], -2)


def rectangles_from_corners(corners: np.ndarray) -> np.ndarray:
    """Return `… × 5` rectangles, each with its longer side as its length and an angle from 0 to π.

    Args:
        corners: `… × 4 × 2`, in order round each box. A parallelogram keeps its centre, longer side and area.
    """
    first, second, third, fourth = np.moveaxis(corners, -2, 0)
    one, other = (second - first + third - fourth) / 2, (fourth - first + third - second) / 2
    along = np.where(((one**2).sum(-1) >= (other**2).sum(-1))[..., None], one, other)
    length = np.maximum(np.hypot(along[..., 0], along[..., 1]), 1e-9)
    width = np.abs(one[..., 0] * other[..., 1] - one[..., 1] * other[..., 0]) / length
    angle = np.arctan2(-along[..., 1], along[..., 0]) % np.pi
    return np.concatenate([corners.mean(axis=-2), np.stack([length, width, angle], -1)], -1)
