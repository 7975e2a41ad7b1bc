"""Measures of rotated boxes, given as four corners in order round the box, either way round.

Two arrays are compared box by box and broadcast, so `rotated_iou(first[:, None], second)` compares every pair.
"""

import numpy as np
from jaxtyping import Float

from eqyolo.geometry.boxes import TINY_AREA, Boxes, PerBox
from eqyolo.geometry.decode import rectangles_from_corners

Corners = Float[np.ndarray, "*box 4 2"]

CHUNK = 2048  # pairs whose 16 pairs of edges fit the processor's cache
NEXT_CORNER = [1, 2, 3, 0]


def boxes_to_corners(boxes: Boxes) -> Corners:
    """Return the corners of upright boxes, clockwise on screen from the top left."""
    return boxes[..., [[0, 1], [2, 1], [2, 3], [0, 3]]]


def corners_to_boxes(corners: Corners) -> Boxes:
    """Return the upright boxes round rotated ones."""
    a, b, c, d = np.moveaxis(corners, -2, 0)  # several times faster than reducing over so short an axis
    low, high = np.minimum(np.minimum(a, b), np.minimum(c, d)), np.maximum(np.maximum(a, b), np.maximum(c, d))
    return np.concatenate([low, high], axis=-1)


def polygon_area(corners: Corners) -> PerBox:
    """Return the area: half the cross product of the diagonals."""
    one, other = corners[..., 2, :] - corners[..., 0, :], corners[..., 3, :] - corners[..., 1, :]
    return np.abs(one[..., 0] * other[..., 1] - one[..., 1] * other[..., 0]) / 2


def rectangle_sides(corners: Corners) -> Float[np.ndarray, "*box 2"]:
    """Return the length and the width, the longer first."""
    return rectangles_from_corners(corners)[..., 2:4]


def axis_angle(corners: Corners) -> PerBox:
    """Return the direction of the longer side, from 0 to 180 degrees anticlockwise on screen."""
    return np.degrees(rectangles_from_corners(corners)[..., 4])


def axis_error(first: PerBox | float, second: PerBox | float) -> PerBox:
    """Return the angle between two axes, from 0 to 90 degrees, given their directions in degrees."""
    return np.abs((np.subtract(first, second) + 90) % 180 - 90)


def rotated_intersection(first: Corners, second: Corners) -> PerBox:
    """Return the exact area that two rotated boxes share."""
    first, second = np.broadcast_arrays(first, second)
    shape, first, second = first.shape[:-2], first.reshape(-1, 4, 2), second.reshape(-1, 4, 2)
    shared = np.empty(len(first))
    for start in range(0, len(first), CHUNK):
        part = slice(start, start + CHUNK)
        shared[part] = _shared_area(first[part].astype(float), second[part].astype(float))
    return shared.reshape(shape)


def rotated_iou(first: Corners, second: Corners) -> PerBox:
    """Return the exact intersection over union."""
    one, other = polygon_area(first.astype(float)), polygon_area(second.astype(float))
    shared = np.minimum(rotated_intersection(first, second), np.minimum(one, other))  # against rounding
    return shared / np.maximum(one + other - shared, TINY_AREA)


def rotated_containment(inner: Corners, outer: Corners) -> PerBox:
    """Return the share of `inner`'s area that lies in `outer`."""
    area = polygon_area(inner.astype(float))
    return np.minimum(rotated_intersection(inner, outer), area) / np.maximum(area, TINY_AREA)


def _shared_area(first: Float[np.ndarray, "pair 4 2"], second: Float[np.ndarray, "pair 4 2"]) -> PerBox:
    """Intersect without clipping, so that touching or coincident edges are no special case.

    A polygon is the sum of the trapezoids under its edges, with sign s = ±1 by the edge's direction along x. So the
    shared area is Σ s_a·s_b·∫ min(y_a, y_b) dx over pairs of edges a and b. Now min = (y_a + y_b − |y_a − y_b|) / 2,
    and the first two terms cancel over a closed polygon, which leaves −½ Σ s_a·s_b·∫ |y_a − y_b| dx.
    """
    origin = first[:, :1]
    left_a, right_a, y_a, slope_a, sign_a = (part[:, None] for part in _edges(first - origin))
    left_b, right_b, y_b, slope_b, sign_b = _edges(second - origin)
    start = np.maximum(left_a, left_b)
    width = np.maximum(np.minimum(right_a, right_b) - start, 0)
    gap_at_start = y_a + slope_a * (start - left_a) - y_b - slope_b * (start - left_b)
    gap_at_end = gap_at_start + (slope_a - slope_b) * width
    gaps = np.abs(gap_at_start) + np.abs(gap_at_end)
    mean_gap = gaps / 2 + np.minimum(gap_at_start * gap_at_end, 0) / (gaps + 1e-300)  # less, where the edges cross
    return np.abs((width * mean_gap * sign_a * sign_b).sum(axis=(0, 1))) / 2


def _edges(corners: Float[np.ndarray, "pair 4 2"]) -> tuple[Float[np.ndarray, "4 pair"], ...]:
    """Return each edge's least and greatest x, its y at the least, its slope, and its direction along x."""
    x, y = np.ascontiguousarray(corners.T)
    next_x, next_y = x[NEXT_CORNER], y[NEXT_CORNER]
    run = next_x - x
    slope = np.divide(next_y - y, run, out=np.zeros_like(run), where=np.abs(run) > 1e-100)
    return np.minimum(x, next_x), np.maximum(x, next_x), np.where(run > 0, y, next_y), slope, np.sign(run)
