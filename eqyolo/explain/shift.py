"""Sliding the picture under the grid, pixel by pixel, so that neighbouring cells take over from each other."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from eqyolo.explain.cache import cached_points
from eqyolo.explain.cropping import cropped
from eqyolo.explain.names import MAX_SHIFT
from eqyolo.explain.subject import Subject
from eqyolo.inference.detections import Cell

SHIFTS = tuple(range(-MAX_SHIFT, MAX_SHIFT + 1))
NEIGHBOURS = 2

Axis = Literal["x", "y"]


@dataclass(frozen=True, eq=False)
class Handover:
    """The selected cell with two neighbours on either side, as far as the canvas has them, and their best scores."""

    cells: list[Cell]
    scores: list[float]


def handover_at(subject: Subject, axis: Axis, shift: int) -> Handover:
    """Return the cells' scores with the picture moved right or down by `shift` of the canvas's pixels."""
    return _handover_at(replace(subject, canvas=replace(subject.canvas, shift=(0.0, 0.0))), axis, shift)


@cached_points
def _handover_at(subject: Subject, axis: Axis, shift: int) -> Handover:
    subject = cropped(subject)
    across, down = (1, 0) if axis == "x" else (0, 1)
    middle, steps = subject.cell, range(-NEIGHBOURS, NEIGHBOURS + 1)
    cells = [Cell(middle.stride, middle.row + step * down, middle.col + step * across) for step in steps]
    cells = [cell for cell in cells if subject.window.holds(np.array(cell.centre))]
    canvas = replace(subject.canvas, shift=(shift * across, shift * down))
    observation = subject.model.look(canvas, subject.window) if shift else subject.observation
    return Handover(cells, [float(observation.scores[:, observation.index(cell)].max()) for cell in cells])
