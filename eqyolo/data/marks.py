"""Labels as a file gives them, and the repairs that every format needs before they become `Labels`."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from eqyolo.data.classes import Classes
from eqyolo.data.labels import Labels, Outline, bounds
from eqyolo.data.notes import Notes

Box = tuple[float, float, float, float]  # x1, y1, x2, y2
ROUNDING = 0.05  # pixels; a label over the edge by less is clipped without a note


@dataclass(frozen=True, eq=False, slots=True)
class Mark:
    """One label, in pixels."""

    where: str  # its file, and its line or entry there
    class_id: str
    box: Box
    outline: Outline | None = None
    crowd: bool = False


def box_round(outline: Outline) -> Box:
    left, top, right, bottom = bounds(outline).tolist()
    return left, top, right, bottom


def tidy(marks: Iterable[Mark], width: float, height: float, classes: Classes, notes: Notes) -> Labels:
    """Clip labels to their picture, and leave out the unchosen, the empty and the repeated."""
    kept: dict[tuple[int, Box, bool, bytes], Outline | None] = {}
    for mark in marks:
        if mark.class_id not in classes.indices:
            notes.count("Labels left out as their class was not chosen", classes.source[mark.class_id])
            continue
        (left, top, right, bottom), outline = mark.box, mark.outline
        if right <= left or bottom <= top:
            notes.count("Labels left out as they have no area", mark.where)
            continue
        overhang = max(-left, -top, right - width, bottom - height)
        if overhang > 0 and outline is not None:
            outline = _clip(outline, width, height)
            left, top, right, bottom = box_round(outline) if len(outline) else (0, 0, 0, 0)
        box = (max(left, 0), max(top, 0), min(right, width), min(bottom, height))
        key = (classes.indices[mark.class_id], box, mark.crowd, b"" if outline is None else outline.tobytes())
        if box[2] <= box[0] or box[3] <= box[1]:
            notes.count("Labels left out as they lie outside their picture", mark.where)
        elif key in kept:
            notes.count("Labels left out as exact repeats", mark.where)
        else:
            kept[key] = None if outline is None else outline.astype(np.float32)
            if overhang > ROUNDING:
                notes.count("Labels clipped to the edge of their picture", mark.where)
    return Labels(
        np.array([box for _, box, _, _ in kept], np.float32).reshape(-1, 4),
        np.array([index for index, _, _, _ in kept], np.int64),
        tuple(kept.values()),
        np.array([crowd for _, _, crowd, _ in kept], bool),
    )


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
