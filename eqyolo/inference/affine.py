"""Maps between the pixels of a picture and those of its moved or turned copy."""

import math
from functools import lru_cache

import numpy as np
from jaxtyping import Float

Affine = Float[np.ndarray, "3 3"]  # acts on (x, y, 1); pixel (0, 0) covers the square from (0, 0) to (1, 1)
Size = tuple[int, int]  # width, height


def translation(x: float, y: float) -> Affine:
    """Return the move by `x` to the right and `y` down."""
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


@lru_cache(maxsize=1024)
def _cos_sin(angle: float) -> tuple[float, float]:
    """Rounded, so that quarter turns are exact."""
    radians = math.radians(angle % 360)
    return round(math.cos(radians), 15), round(math.sin(radians), 15)


def rotation(angle: float) -> Affine:
    """Return the turn by `angle` degrees, anticlockwise on screen, about the origin."""
    cos, sin = _cos_sin(angle)
    return np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])


def inverse(matrix: Affine) -> Affine:
    """Return the map that undoes another."""
    # Written out, since `np.linalg.inv` wakes OpenBLAS's threads, which then spin on the network's cores.
    (xx, xy, x), (yx, yy, y), _ = matrix.tolist()
    area = xx * yy - xy * yx
    return np.array([[yy, -xy, xy * y - yy * x], [-yx, xx, yx * x - xx * y], [0, 0, area]]) / area


def transform(matrix: Affine, points: Float[np.ndarray, "*any 2"]) -> Float[np.ndarray, "*any 2"]:
    """Return where a map takes points."""
    return (points.reshape(-1, 2) @ matrix[:2, :2].T + matrix[:2, 2]).reshape(points.shape)


def turned_size(size: Size, angle: float) -> Size:
    """Return the size that holds the whole picture after the turn, corners included."""
    (width, height), (cos, sin) = size, map(abs, _cos_sin(angle))
    return math.ceil(cos * width + sin * height - 1e-6), math.ceil(sin * width + cos * height - 1e-6)


def turning(size: Size, angle: float) -> Affine:
    """Return the map from a picture's pixels to those of the turned picture."""
    return turning_between(size, 0, angle)


def turning_between(size: Size, angle: float, other_angle: float) -> Affine:
    """Return the map from a picture turned by one angle to the same picture turned by another."""
    (width, height), (new_width, new_height) = turned_size(size, angle), turned_size(size, other_angle)
    cos, sin = _cos_sin(other_angle - angle)
    x, y = new_width - cos * width - sin * height, new_height + sin * width - cos * height
    return np.array([[cos, sin, x / 2], [-sin, cos, y / 2], [0, 0, 1]])
