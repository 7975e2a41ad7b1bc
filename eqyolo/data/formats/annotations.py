"""Labels as a file gives them, and the repairs that every format needs before they become `Labels`."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import cv2
import numpy as np

from eqyolo.data.classes import Classes
from eqyolo.data.labels import BOX_CORNERS, Labels, Outline, bounds
from eqyolo.data.notes import Notes

Box = tuple[float, float, float, float]  # x1, y1, x2, y2
ROUNDING = 0.05  # pixels; a difference this small comes from writing few digits
OUTSIDE = "Labels left out as they lie outside their picture"


@dataclass(frozen=True, eq=False, slots=True)
class Annotation:
    """One label as its file gives it, in pixels."""

    where: str  # its file, and its line or entry there
    class_id: str
    box: Box
    outline: Outline | None = None
    crowd: bool = False
    corners: Outline | None = None  # a rotated box's own, which stay as they are when the outline is clipped
    rotatable: bool = False  # has CVAT's rotation, which is there, as 0, also where nobody turned any box

    @classmethod
    def of_polygon(cls, where: str, class_id: str, outline: Outline, crowd: bool = False) -> "Annotation":
        """Make the label of a polygon. One of four points also gives `corners`."""
        outline = open_ring(outline)
        return cls(where, class_id, box_round(outline), outline, crowd, outline if len(outline) == 4 else None)

    @classmethod
    def of_cvat_box(cls, where: str, class_id: str, box: Box, degrees: float, crowd: bool) -> "Annotation":
        """CVAT gives the box before its turn, which is clockwise about its centre."""
        if not degrees % 360:
            return cls(where, class_id, box, crowd=crowd, rotatable=True)
        left, top, right, bottom = box
        corners = rotated_box((left + right) / 2, (top + bottom) / 2, right - left, bottom - top, math.radians(degrees))
        return cls(where, class_id, box_round(corners), corners, crowd, corners, rotatable=True)


@dataclass
class LabelFile:
    """What one picture's file of labels holds, in a format that names its classes."""

    annotations: list[Annotation] = field(default_factory=list)
    size: tuple[float, float] | None = None  # the width and height that it states
    angles: list[float] = field(default_factory=list)  # as written, where the file does not say their unit


def box_round(outline: Outline) -> Box:
    """Return the upright box round a polygon."""
    left, top, right, bottom = bounds(outline).tolist()
    return left, top, right, bottom


def box_corners(box: Box) -> Outline:
    """Return an upright box's four corners, clockwise on screen from the top left."""
    return np.array(box, float)[BOX_CORNERS]


def rotated_box(x: float, y: float, width: float, height: float, radians: float) -> Outline:
    """Return the corners of a box that is turned about its centre (x, y), clockwise on screen."""
    cos, sin = math.cos(radians), math.sin(radians)
    upright = box_corners((-width / 2, -height / 2, width / 2, height / 2))
    return (upright @ [[cos, sin], [-sin, cos]] + (x, y)).round(9)  # so that a quarter turn is exact


def open_ring(outline: Outline) -> Outline:
    """Drop a polygon's last point if it repeats the first."""
    return outline[:-1] if len(outline) > 3 and (outline[0] == outline[-1]).all() else outline


def hull(points: Outline) -> Outline:
    """Return the points that make up the convex hull, in order round it."""
    return points[cv2.convexHull(points.astype(np.float32), returnPoints=False).ravel()]


def is_upright_box(outline: Outline) -> bool:
    """Tell whether a polygon is no more than the four corners of its own upright box."""
    if len(outline) > 8:  # some tools add the middle of each side
        return False
    points = outline.tolist()
    xs, ys = zip(*points, strict=True)
    corners = [(x, y) for x in (min(xs), max(xs)) for y in (min(ys), max(ys))]
    has_corners = all(any(math.dist(corner, point) <= ROUNDING for point in points) for corner in corners)
    return has_corners and all(any(min(abs(x - a), abs(y - b)) <= ROUNDING for a, b in corners) for x, y in points)


def to_labels(annotations: Iterable[Annotation], width: float, height: float, classes: Classes, notes: Notes) -> Labels:
    """Clip labels to their picture, and leave out the unchosen, the empty and the repeated."""
    kept: dict[tuple[int, Box, bool, bytes], tuple[Outline | None, Outline | None]] = {}
    for annotation in annotations:
        if annotation.class_id not in classes.indices:
            notes.count("Labels left out as their class was not chosen", classes.source[annotation.class_id])
            continue
        (left, top, right, bottom), outline = annotation.box, annotation.outline
        if right <= left or bottom <= top or (outline is not None and _is_line(outline)):
            notes.count("Labels left out as they have no area", annotation.where)
            continue
        overhang = max(-left, -top, right - width, bottom - height)
        if overhang > 0 and outline is not None:
            outline = _clip(outline, width, height)
            left, top, right, bottom = box_round(outline) if len(outline) else (0, 0, 0, 0)
        box = (max(left, 0), max(top, 0), min(right, width), min(bottom, height))
        shape = b"" if outline is None else outline.tobytes()
        key = (classes.indices[annotation.class_id], box, annotation.crowd, shape)
        if np.float32(box[2]) <= np.float32(box[0]) or np.float32(box[3]) <= np.float32(box[1]):
            notes.count(OUTSIDE, annotation.where)
        elif key in kept:
            notes.count("Labels left out as exact repeats", annotation.where)
        else:
            unclipped = None if annotation.corners is outline else annotation.corners
            kept[key] = None if outline is None else outline.astype(np.float32), unclipped
            if overhang > ROUNDING:
                notes.count("Labels clipped to the edge of their picture", annotation.where)
    whole = [corners for _, corners in kept.values()]
    return Labels(
        np.array([box for _, box, _, _ in kept], np.float32).reshape(-1, 4),
        np.array([index for index, _, _, _ in kept], np.int64),
        tuple(outline for outline, _ in kept.values()),
        np.array([crowd for _, _, crowd, _ in kept], bool),
        np.array([np.full((4, 2), np.nan) if each is None else each for each in whole], np.float32)
        if any(each is not None for each in whole)
        else None,
    )


def _is_line(outline: Outline) -> bool:
    return min(cv2.minAreaRect((outline - outline[0]).astype(np.float32))[1]) < 1e-3


def _clip(outline: Outline, width: float, height: float) -> Outline:
    """Cut a polygon along each edge of the picture in turn. Moving its corners inside would change its shape."""
    for axis, edge, inward in ((0, 0, 1), (0, width, -1), (1, 0, 1), (1, height, -1)):
        depths = (outline[:, axis] - edge) * inward
        points = []
        for here in range(len(outline)):
            before = here - 1
            if depths[before] * depths[here] < 0:
                share = depths[before] / (depths[before] - depths[here])
                crossing = outline[before] + share * (outline[here] - outline[before])
                crossing[axis] = edge
                points.append(crossing)
            if depths[here] >= 0:
                points.append(outline[here])
        outline = np.array(points).reshape(-1, 2)
    return outline
