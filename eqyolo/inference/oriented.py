"""Rotated boxes as corners and as YOLO-OBB labels, also from an Eq-YOLO that was trained on upright boxes alone.

Its head's even orientations give the upright box and its odd ones the box turned by 45°: together, an octagon.
"""

import numpy as np
from jaxtyping import Float

from eqyolo.errors import EqyoloError
from eqyolo.geometry.decode import rectangle_corners
from eqyolo.inference.affine import Size, inverse, transform, turning
from eqyolo.inference.detections import Detections
from eqyolo.inference.model import Model
from eqyolo.inference.observation import UNIT_VECTORS

ROUNDING = 0.5  # the corners' radius over the width: the widths that a model gives to cars fit round ends best
DIRECTION_ANGLES = np.radians([0, 45, 90, 135])

Extents = Float[np.ndarray, "box 8"]


def why_not_oriented(model: Model, turns: int = 1) -> str | None:
    """Return one line on why a model gives no rotated boxes over this many turns, or None if it does."""
    if model.oriented or (model.format == "function" and not model.knows_its_boxes):
        return None
    if not model.has_octagons:
        return f"{model.name} gives only upright boxes. Oriented ones need an oriented model, or an Eq-YOLO."
    return None if turns == 1 else "Oriented boxes come from one pass, and test-time rotation merges several."


def extents_of(found: Detections) -> Extents:
    """Return the octagons, or refuse detections that have none."""
    if found.octagons is None:
        raise EqyoloError("Oriented boxes need an oriented model, or the eight distances of one pass of an Eq-YOLO.")
    return found.octagons


def octagon_corners(found: Detections) -> Float[np.ndarray, "box 8 2"]:
    """Return where each edge meets the next."""
    extents = extents_of(found)
    along_edge = np.sqrt(2) * np.roll(extents, -1, axis=1) - extents
    return extents[..., None] * UNIT_VECTORS + along_edge[..., None] * np.roll(UNIT_VECTORS, -2, axis=0)


def oriented_corners(found: Detections) -> Float[np.ndarray, "box 4 2"]:
    """Return rotated boxes.

    Args:
        found: The detections of an oriented model, or of one pass of an upright Eq-YOLO.

    Returns:
        Four corners for each, in order round the box: the model's own, or those that best explain its octagon.
    """
    if found.corners is not None:
        return found.corners
    if not len(found) and found.cells is None:  # a function that finds nothing does not show its kind of box
        return np.zeros((0, 4, 2))
    extents = extents_of(found)
    centres = extents @ UNIT_VECTORS / 4
    widths = extents[:, :4] + extents[:, 4:]
    squares = widths**2
    axis = np.arctan2(squares[:, 1] - squares[:, 3], squares[:, 0] - squares[:, 2]) / 2

    # A rectangle with rounded corners is length·|cos| + width·(|sin| − 2·ROUNDING·(|cos| + |sin| − 1)) across.
    cos, sin = (np.abs(part(DIRECTION_ANGLES - axis[:, None])) for part in (np.cos, np.sin))
    design = np.stack([cos, sin - 2 * ROUNDING * (cos + sin - 1)], axis=-1)
    length, width = (np.linalg.pinv(design) @ widths[..., None])[..., 0].clip(1e-3).T
    return rectangle_corners(np.column_stack([centres, length, width, axis]))


def within_picture(corners: Float[np.ndarray, "4 2"], size: Size) -> Float[np.ndarray, "4 2"] | None:
    """Shorten or narrow a rectangle until it fits, keeping its axis and most of its area. None if it lies outside.

    Readers of YOLO-OBB refuse a corner beyond the edge, and moving that corner alone would tilt the box.
    """
    for normal, limit in (((-1, 0), 0), ((0, -1), 0), ((1, 0), size[0]), ((0, 1), size[1])):
        heights = corners @ normal
        if heights.max() <= limit:
            continue
        innermost = int(heights.argmin())
        room = limit - heights[innermost]
        if room <= 0:
            return None
        anchor = corners[innermost]
        sides = corners[[(innermost + 1) % 4, innermost - 1]] - anchor
        rises = np.maximum(sides @ normal, 1e-9)
        # The area is largest when the two sides share the room as evenly as they can.
        allowed = np.minimum(rises, np.maximum(room / 2, room - rises[::-1]))
        first, second = sides * (allowed / rises)[:, None]
        corners = np.roll(anchor + np.stack([0 * first, first, first + second, second]), innermost, axis=0)
    return corners


def obb_label_text(found: Detections, picture_size: Size | None = None, angle: float = 0.0) -> str:
    """Return YOLO-OBB rows: a class index, then four corners as fractions of the picture, kept within it.

    Labels belong to the picture as it is stored, so those found at an angle are turned back to `picture_size`.
    """
    size = picture_size or found.size
    rectangles = transform(inverse(turning(size, angle)), oriented_corners(found))
    rows = []
    for class_index, rectangle in zip(found.classes, rectangles, strict=True):
        if (corners := within_picture(rectangle, size)) is not None:
            fractions = np.abs((corners / size).clip(0, 1))  # against rounding, and -0
            rows.append(f"{class_index} {' '.join(f'{value:.6f}' for value in fractions.ravel())}\n")
    return "".join(rows)
